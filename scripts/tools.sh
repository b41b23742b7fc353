# shellcheck shell=bash
# Installs what the other scripts need, unless it is there already. Source it from the repository's root.

LLVM=22
TOOLS=$PWD/.tools
CUDA_VERSION=13.2
CUDA=$TOOLS/cuda-$CUDA_VERSION/nvidia/cu13
CANDLE=$TOOLS/candle-kernels-0.11.1

# Takes pairs of a program or absolute path and the Debian package that has it.
need_programs() {
  local packages=() root=()
  while (($#)); do
    [[ $1 == /* && -e $1 ]] || command -v "$1" >/dev/null || packages+=("$2")
    shift 2
  done
  ((${#packages[@]})) || return 0
  if ! command -v apt-get >/dev/null; then
    echo "Install these with your system's package manager, then run this again: ${packages[*]}" >&2
    return 1
  fi
  ((EUID == 0)) || root=(sudo)
  echo "Installing with ${root[*]:+sudo }apt-get: ${packages[*]}"
  "${root[@]}" apt-get update -qq
  "${root[@]}" env DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends "${packages[@]}" >/dev/null
}

need_clang() {
  need_programs "clang-$LLVM" "clang-$LLVM" "opt-$LLVM" "llvm-$LLVM" g++ g++
}

need_cuda() {
  [[ -d $CUDA ]] && return
  python3 -m pip --version >/dev/null 2>&1 || need_programs pip3 python3-pip
  local folder=$TOOLS/cuda-$CUDA_VERSION wheels=('nvidia-curand==10.4.*') name
  for name in cuda-nvcc nvvm cuda-crt cuda-runtime cuda-cccl cuda-nvdisasm cuda-cuobjdump; do
    wheels+=("nvidia-$name==$CUDA_VERSION.*")
  done
  echo "Installing NVIDIA's CUDA $CUDA_VERSION wheels (about 550 MB) into $folder"
  rm -rf "$folder" "$folder.partial"
  python3 -m pip install --quiet --target "$folder.partial" "${wheels[@]}"
  mv "$folder.partial" "$folder"
}

need_candle() {
  [[ -d $CANDLE ]] && return
  echo "Fetching the crate candle-kernels 0.11.1 into $CANDLE"
  cargo info --quiet --registry crates-io candle-kernels@0.11.1 >/dev/null
  local copies=("${CARGO_HOME:-$HOME/.cargo}"/registry/src/*/candle-kernels-0.11.1)
  mkdir -p "$TOOLS"
  rm -rf "$CANDLE.partial"
  cp -r "${copies[0]}" "$CANDLE.partial"
  mv "$CANDLE.partial" "$CANDLE"
}

# nginx for HTTP, and moto for S3.
need_servers() {
  need_programs /usr/sbin/nginx nginx curl curl openssl openssl
  [[ -d $TOOLS/moto ]] && return
  echo "Installing moto into $TOOLS/moto"
  rm -rf "$TOOLS/moto.partial"
  python3 -m pip install --quiet --no-compile --target "$TOOLS/moto.partial" 'moto[s3]==5.*' flask flask-cors
  mv "$TOOLS/moto.partial" "$TOOLS/moto"
}

need_actionlint() {
  PATH=$PATH:$TOOLS/actionlint/bin
  command -v actionlint >/dev/null && return
  echo "Installing actionlint from conda-forge into $TOOLS/actionlint"
  micromamba create --yes --quiet --prefix "$TOOLS/actionlint" --channel conda-forge --no-deps actionlint >/dev/null
}

# ESLint and TypeScript, for the report's script.
need_script_checkers() {
  need_programs npm npm
  SCRIPT_CHECKERS=$TOOLS/script-checkers/node_modules
  [[ -x $SCRIPT_CHECKERS/.bin/tsc ]] && return
  echo "Installing ESLint and TypeScript into $TOOLS/script-checkers"
  npm install --silent --no-audit --no-fund --no-update-notifier --prefix "$TOOLS/script-checkers" \
    eslint@9 @eslint/js@9 globals@16 typescript@5
}

# Builds the command, and puts it on PATH.
need_kdump() {
  cargo build --locked --package cargo-kdump --target-dir target
  PATH=$PWD/target/debug:$PATH
}

need_languages() {
  need_programs "mlir-opt-$LLVM" "mlir-$LLVM-tools" /usr/lib/clc/nvptx64--nvidiacl.bc "libclc-$LLVM"
}

# What the feature `llvm22` links with.
need_llvm_library() {
  need_programs "/usr/lib/llvm-$LLVM/include/llvm-c" "llvm-$LLVM-dev"
}

# A sysroot with Rust's `core` for NVIDIA's GPUs. It is built from source where rustup cannot fetch it.
need_rust_for_gpus() {
  local target=nvptx64-nvidia-cuda version sysroot
  version=$(rustc --version | cut -d' ' -f2)
  sysroot=$TOOLS/rust-$version
  [[ -d $sysroot ]] && return
  mkdir -p "$TOOLS"
  echo "Installing Rust's core library for $target"
  if [[ -d $(rustc --print target-libdir --target $target) ]] || timeout 60 rustup target add $target 2>/dev/null; then
    ln -sfn "$(rustc --print sysroot)" "$sysroot"
    return
  fi
  local work=$sysroot.partial libraries=lib/rustlib/$target/lib
  rm -rf "$work"
  micromamba create --yes --quiet --prefix "$work/source" --channel conda-forge --no-deps "rust-src=$version" >/dev/null
  mkdir -p "$work/empty/src" "$work/sysroot/$libraries"
  printf '[package]\nname = "empty"\nedition = "2021"\n[workspace]\n' >"$work/empty/Cargo.toml"
  echo '#![no_std]' >"$work/empty/src/lib.rs"
  RUSTC_BOOTSTRAP=1 __CARGO_TESTS_ONLY_SRC_ROOT=$work/source/lib/rustlib/src/rust/library \
    RUSTFLAGS=--remap-path-prefix=$work/source/lib/rustlib/src/rust=/rustc/$version \
    cargo build --quiet --release -Zbuild-std=core --target $target --manifest-path "$work/empty/Cargo.toml" \
    --target-dir "$work/target"
  cp "$work/target/$target"/release/deps/lib{core,compiler_builtins}-*.{rlib,rmeta} "$work/sysroot/$libraries"
  mv "$work/sysroot" "$sysroot"
  rm -rf "$work"
}
