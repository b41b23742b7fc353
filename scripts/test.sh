#!/usr/bin/env bash
# Installs the compilers and tools that are missing, and runs the tests.
#
#   scripts/test.sh             all but those in tests/long.txt, which take as long again
#   scripts/test.sh --long      only those
#   scripts/test.sh --quick     only those that need no kernel compiler; it installs nothing
#   scripts/test.sh ARGUMENTS   those that `cargo test` chooses by them, long or not
set -euo pipefail
cd "$(dirname "$0")/.."

if [[ ${1-} == --quick ]]; then
  exec cargo test --locked --workspace --quiet --lib --bins --test layers "${@:2}"
fi

source scripts/tools.sh

need_clang
need_cuda
need_nvrtc "$CUDA_VERSION"
need_candle
need_rocm
need_crate rocm-rs 0.5.2
need_languages
need_llvm_library
need_rust_for_gpus
need_servers
need_farm
need_programs dot graphviz chromium chromium strace strace "clangd-$LLVM" "clangd-$LLVM"
# The tests build their own projects offline.
cargo fetch --locked
cargo fetch --locked --manifest-path examples/Cargo.toml

mapfile -t long <tests/long.txt
case ${1-} in
  '') cargo test --locked --workspace -- --exact "${long[@]/#/--skip=}" ;;
  --long) cargo test --locked --workspace --test e2e -- --exact "${long[@]}" ;;
  *) cargo test --locked --workspace "$@" ;;
esac
