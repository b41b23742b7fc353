# shellcheck shell=bash
# Installs what it takes to build for other systems and to run the result. Source it after tools.sh.

# Takes a target, and has Cargo use a standard library for it: rustup's, conda-forge's, or one built from source.
need_rust_std() {
  local target=$1 version sysroot
  [[ -d $(rustc --print target-libdir --target "$target") ]] && return
  version=$(rustc --version | cut -d' ' -f2)
  sysroot=$TOOLS/rust-$version-$target
  if [[ ! -d $sysroot ]]; then
    echo "Installing Rust's standard library for $target"
    timeout 60 rustup target add "$target" 2>/dev/null && return
    from_conda_forge "$sysroot.partial" "rust-std-$target=$version" 2>/dev/null ||
      build_rust_library "$target" std,test "$sysroot.partial"
    mv "$sysroot.partial" "$sysroot"
  fi
  set_for_target "$target" RUSTFLAGS "--sysroot=$sysroot"
}

# Takes a target, the name of one of Cargo's settings for it, and the value.
set_for_target() {
  local target=${1//-/_}
  export "CARGO_TARGET_${target^^}_$2=$3"
}

# Takes a folder's name, pip's name for a platform, and the parts of the toolkit beyond nvcc's own.
need_foreign_cuda() {
  local folder=$TOOLS/$1 wheels=() name
  [[ -d $folder ]] && return
  for name in cuda-nvcc nvvm cuda-crt cuda-runtime cuda-cccl "${@:3}"; do
    wheels+=("nvidia-$name==$CUDA_VERSION.*")
  done
  download_wheels "$folder" "$2" "${wheels[@]}"
}

# Takes a folder, pip's name for a platform, and wheels.
download_wheels() {
  python3 -m pip --version >/dev/null 2>&1 || need_programs pip3 python3-pip
  echo "Installing wheels for $2 into $1"
  rm -rf "$1.partial"
  python3 -m pip install --quiet --no-deps --no-compile --only-binary :all: --platform "$2" --target "$1.partial" "${@:3}"
  mv "$1.partial" "$1"
}

# Wine, NVIDIA's toolkit for Windows, and Zig, whose wheel holds a clang that runs on Windows.
need_windows() {
  # Without the preloader, a process now and then fails to start.
  need_programs wine wine /usr/lib/wine/wine64 wine64 /usr/lib/wine/wine64-preloader wine64-preloader \
    x86_64-w64-mingw32-gcc gcc-mingw-w64-x86-64-win32 pgrep procps
  need_foreign_cuda cuda-windows win_amd64 cuda-nvdisasm cuda-cuobjdump
  [[ -d $TOOLS/zig-windows ]] || download_wheels "$TOOLS/zig-windows" win_amd64 ziglang==0.14.1
  need_rust_std x86_64-pc-windows-gnu

  # With these off, Wine asks to download neither Mono nor Gecko.
  export WINEPREFIX=$TOOLS/wine WINEDEBUG=-all WINEDLLOVERRIDES='mscoree,mshtml='
  local random=$WINEPREFIX/drive_c/windows/system32/bcryptprimitives.dll
  [[ -e $random ]] && return
  wineboot --init
  [[ -e $random ]] && return
  # Rust takes its random numbers from a library that Wine 8 lacks. An older function does the same.
  printf 'EXPORTS\nProcessPrng = advapi32.SystemFunction036\n' >"$WINEPREFIX/random.def"
  x86_64-w64-mingw32-gcc -shared "$WINEPREFIX/random.def" -o "$random"
}

# qemu, gcc for Arm, and NVIDIA's toolkit for Arm servers.
need_arm() {
  need_programs qemu-aarch64 qemu-user aarch64-linux-gnu-g++ g++-aarch64-linux-gnu
  need_foreign_cuda cuda-arm manylinux2014_aarch64
  need_rust_std aarch64-unknown-linux-gnu
}

# Installs the mock of Visual Studio under Wine, laid out and registered as the real one is. Takes the mock's program.
install_mock_visual_studio() {
  local programs="$WINEPREFIX/drive_c/Program Files (x86)" toolset=14.44.35207 sdk=10.0.26100.0
  local studio="$programs/Microsoft Visual Studio" kits="$programs/Windows Kits/10"
  local toolset_folder=$studio/2022/VC/Tools/MSVC/$toolset
  local bin=$toolset_folder/bin/Hostx64/x64 scripts=$studio/2022/VC/Auxiliary/Build
  mkdir -p "$studio/Installer" "$bin" "$scripts" "$toolset_folder/include" "$kits"/{include,lib}/$sdk/ucrt
  cp "$1" "$studio/Installer/vswhere.exe"
  cp "$1" "$bin/cl.exe"
  cp "$1" "$bin/lib.exe"
  winepath --windows "$TOOLS/zig-windows/ziglang/zig.exe" >"$bin/zig-path.txt"
  local header
  for header in {assert,crtdefs,ctype,limits,math,stddef,stdio,stdlib,string,time}.h cmath cstdarg cstdlib functional new utility; do
    echo '#include <corecrt.h>' >"$toolset_folder/include/$header"
  done
  cp tests/platforms/corecrt.h "$toolset_folder/include"
  echo $toolset >"$scripts/Microsoft.VCToolsVersion.default.txt"

  local windows_kits windows_tools
  windows_kits=$(winepath --windows "$kits")
  windows_tools=$(winepath --windows "$toolset_folder")
  printf '%s\r\n' '@echo off' 'echo ** Developer Command Prompt' 'set VSCMD_VER=17.14.0' \
    "set \"INCLUDE=$windows_tools\\include;$windows_kits\\include\\$sdk\\ucrt;%INCLUDE%\"" \
    "set \"PATH=$windows_tools\\bin\\Hostx64\\x64;%PATH%\"" >"$scripts/vcvars64.bat"
  # nvcc knows an installation by this file.
  cp "$scripts/vcvars64.bat" "$scripts/vcvarsall.bat"
  wine reg add 'HKLM\SOFTWARE\Microsoft\Windows Kits\Installed Roots' /reg:32 /f /v KitsRoot10 /d "$windows_kits" >/dev/null
}
