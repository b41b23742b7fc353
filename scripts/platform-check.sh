#!/usr/bin/env bash
# Tests kdump for other systems, and installs what that takes.
#
#   scripts/platform-check.sh windows   under Wine, with NVIDIA's nvcc.exe and a mock of Microsoft's compiler
#   scripts/platform-check.sh arm       cross builds, and an Arm kdump with NVIDIA's Arm nvcc, under qemu
#   scripts/platform-check.sh types     clippy for Windows with MSVC and with MinGW, and for macOS
#   scripts/platform-check.sh native    the same tests on this machine, whichever system it has
#
# Further arguments choose among the tests in tests/platforms.
set -euo pipefail
cd "$(dirname "$0")/.."
source scripts/tools.sh
source scripts/platform-tools.sh

MODE=${1-}
FILTERS=("${@:2}")
CRATES=(--package kdump-cache --package kdump-build --package cargo-kdump)
PACKAGES=(--locked "${CRATES[@]}" --package kdump-platform-tests)
READING=archives::every_system_s_archive_is_read

scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT

step() { printf '\n== %s\n' "$*"; }

# Takes a target, and then arguments for the tests.
platform_tests() {
  cargo test "${PACKAGES[@]}" --target "$1" --test platform -- --ignored "${@:2}"
}

# Takes a target, and then arguments for the tests. The archive that they make is read last.
all_tests() {
  cargo build "${PACKAGES[@]}" --target "$1" --bins
  ((${#FILTERS[@]})) || cargo test "${PACKAGES[@]}" --target "$1" --quiet --no-fail-fast --lib --bins --test store --test record
  platform_tests "$@" --skip $READING "${FILTERS[@]}"
  ((${#FILTERS[@]})) || platform_tests "$1" $READING
}

# Takes one of the tests of archives, and runs it on this machine with the folder that the other system uses.
archive_test_here() {
  ((${#FILTERS[@]} == 0)) || return 0
  cargo build --locked --workspace --bins
  KDUMP_TEST_CUDA_HOME=$CUDA KDUMP_TEST_ARCHIVES=$scratch/archives KDUMP_TEST_PROGRAMS=$PWD/target/debug \
    env -u NVCC_CCBIN cargo test --locked --workspace --test platform -- --ignored "$1"
}

check_types() {
  local target
  # Nothing is linked, so the C libraries need not be compiled.
  local without_c=('zstd.rustc-link-lib=[]' "ring_core_$(cargo pkgid ring | sed 's/.*@//; s/\./_/g')_.rustc-link-lib=[]")
  for target in "$@"; do
    step "Checking for $target"
    need_rust_std "$target"
    CARGO_FEATURE_PURE=1 cargo clippy "${PACKAGES[@]}" --all-targets --target "$target" \
      "${without_c[@]/#/--config=target.$target.}" -- -D warnings
  done
}

check_windows() {
  local target=x86_64-pc-windows-gnu
  need_cuda
  need_windows
  trap 'wineserver --kill; rm -rf "$scratch"' EXIT
  set_for_target $target RUNNER wine
  cargo build "${PACKAGES[@]}" --target $target --bins
  install_mock_visual_studio target/$target/debug/mock-visual-studio.exe
  mkdir "$scratch/archives"
  archive_test_here an_archive_is_made

  step "The tests under Wine"
  KDUMP_TEST_CUDA_HOME=$(winepath --windows "$TOOLS/cuda-windows/nvidia/cu13")
  KDUMP_TEST_ARCHIVES=$(winepath --windows "$scratch/archives")
  export KDUMP_TEST_CUDA_HOME KDUMP_TEST_ARCHIVES
  all_tests $target
  archive_test_here $READING
  check_ctrl_c "$PWD/target/$target/debug/cargo-kdump.exe"
}

# Wine turns the signal into the console's event. Only kdump gets it, so it must end the paused compiler itself.
check_ctrl_c() (
  step "Ctrl-C under Wine"
  mkdir -p "$scratch/interrupted/temporary"
  cd "$scratch/interrupted"
  touch pause k.cu
  # Without job control, a command in the background would ignore the signal.
  set -m
  CUDA_HOME=$KDUMP_TEST_CUDA_HOME KDUMP_ARCH=80 KDUMP_CACHE_DIR=$(winepath --windows cache) \
    wine "$1" compile k.cu --out out </dev/null &
  timeout 60 sh -c 'until [ -e paused ]; do sleep 0.1; done'
  local left=("$WINEPREFIX"/drive_c/users/*/Temp/kdump-scratch-*)
  [[ -d ${left[0]} ]]
  pgrep --full 'x64.cl[.]exe' >/dev/null
  kill -INT $!
  if wait $!; then return 1; fi
  timeout 10 sh -c 'while pgrep --full "x64.cl[.]exe" >/dev/null; do sleep 0.1; done'
  [[ ! -d ${left[0]} ]]
  echo "The compiler has ended, and its scratch folder is gone"
)

ARM=aarch64-unknown-linux-gnu
QEMU=(qemu-aarch64 -L /usr/aarch64-linux-gnu)

check_arm() {
  need_clang
  need_cuda
  need_arm
  set_for_target $ARM LINKER aarch64-linux-gnu-gcc
  set_for_target $ARM RUNNER "${QEMU[*]}"
  if ((${#FILTERS[@]} == 0)); then
    cross_build nvcc sbsa
    cross_build nvcc aarch64
    cross_build clang sbsa
  fi
  mkdir "$scratch/archives" "$scratch/programs"
  archive_test_here an_archive_is_made

  step "The tests under qemu, with a toolkit laid out as on Jetson"
  local toolkit=$scratch/jetson for_arm=$TOOLS/cuda-arm/nvidia/cu13 name
  lay_out_toolkit "$toolkit" "$for_arm" aarch64 "$for_arm"
  # qemu does not follow a program into those that it starts.
  for name in "$toolkit"/bin/{nvcc,cudafe++,fatbinary,nvlink,ptxas} "$toolkit/nvvm/bin/cicc"; do
    mv "$name" "$name.arm"
    run_through_qemu "$name.arm" "$name"
  done
  cp "$CUDA"/bin/{cuobjdump,nvdisasm} "$toolkit/bin"
  for name in cargo-kdump build-script; do
    run_through_qemu "$PWD/target/$ARM/debug/$name" "$scratch/programs/$name"
  done
  export KDUMP_TEST_CUDA_HOME=$toolkit KDUMP_TEST_ARCHIVES=$scratch/archives KDUMP_TEST_PROGRAMS=$scratch/programs
  export NVCC_CCBIN=aarch64-linux-gnu-g++
  # The stand-in's script would start the Arm kdump without qemu.
  all_tests $ARM --skip stand_in::
  archive_test_here $READING
}

# Takes a program, and the path of a script that is to run it.
run_through_qemu() {
  printf '#!/bin/sh\nexec %s "%s" "$@"\n' "${QEMU[*]}" "$1" >"$2"
  chmod +x "$2"
}

# Lays a toolkit out as NVIDIA's installer does. Takes its folder, the wheels with its programs, and then pairs of a
# target's name and the wheels with that target's files.
lay_out_toolkit() {
  local toolkit=$1
  mkdir -p "$toolkit"
  cp -r "$2"/{bin,nvvm} "$toolkit"
  cp tests/layouts/installer.profile "$toolkit/bin/nvcc.profile"
  ln -s "targets/$3-linux/include" "$toolkit/include"
  ln -s "targets/$3-linux/lib" "$toolkit/lib64"
  shift 2
  while (($#)); do
    mkdir -p "$toolkit/targets/$1-linux"
    ln -s "$2"/{include,lib} "$toolkit/targets/$1-linux"
    shift 2
  done
}

# Takes a compiler, and the name that the toolkit has for Arm. Builds the example with a library, and starts it.
cross_build() (
  step "A cross build with $1, and the runtime in targets/$2-linux"
  export CUDA_HOME=$scratch/cross-$2 KDUMP_COMPILER=$1 KDUMP_CACHE_DIR=$scratch/cache KDUMP_ARCH=80
  [[ -d $CUDA_HOME ]] || lay_out_toolkit "$CUDA_HOME" "$CUDA" x86_64 "$CUDA" "$2" "$TOOLS/cuda-arm/nvidia/cu13"
  local example=(--quiet --locked --manifest-path examples/Cargo.toml --target-dir target/examples --target "$ARM")
  cargo run "${example[@]}" --package static-library-example | tee "$scratch/said"
  [[ -s $scratch/said ]]
  grep -hF "link-search=native=$CUDA_HOME/targets/$2-linux/lib" target/examples/$ARM/debug/build/static-library-*/output

  # Device code takes the target's types too, even with no library.
  cargo new --quiet --vcs none "$scratch/signs-$1-$2"
  echo "[build-dependencies]
kdump-build.path = '$PWD/build-support'" >>"$scratch/signs-$1-$2/Cargo.toml"
  cd "$scratch/signs-$1-$2"
  echo 'fn main() { kdump_build::Build::new().file("k.cu").compile("k").unwrap() }' >build.rs
  echo 'static_assert(char(-1) > 0, "char has a sign"); __global__ void k() {}' >k.cu
  cargo check --quiet --target $ARM --target-dir "$OLDPWD/target/examples"
)

check_native() {
  local target
  target=$(rustc --print host-tuple)
  export KDUMP_TEST_ARCHIVES=${KDUMP_TEST_ARCHIVES-$scratch}
  case $target in
    *-apple-*)
      cargo build "${PACKAGES[@]}" --target "$target" --bins
      cargo test "${PACKAGES[@]}" --target "$target" --lib --bins --test store --test record
      # There is no CUDA here, so KDUMP_TEST_ARCHIVES must hold the archives of other systems.
      platform_tests "$target" $READING
      ;;
    *)
      need_cuda
      export KDUMP_TEST_CUDA_HOME=$CUDA
      all_tests "$target" --skip with_the_mock
      ;;
  esac
}

case $MODE in
  windows) check_windows ;;
  arm) check_arm ;;
  types)
    ((${#FILTERS[@]})) || FILTERS=(x86_64-pc-windows-{msvc,gnu} aarch64-apple-darwin)
    check_types "${FILTERS[@]}"
    ;;
  native) check_native ;;
  *)
    echo "Usage: scripts/platform-check.sh windows|arm|types|native" >&2
    exit 2
    ;;
esac
echo "Passed: $MODE"
