#!/usr/bin/env bash
# Installs the compilers and tools that are missing, and runs every test. Arguments go to `cargo test`.
#
# With --quick first, it installs nothing, and runs only the tests that need no kernel compiler.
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

cargo test --locked --workspace "$@"
