#!/usr/bin/env bash
# Builds the PTX example through clang, looks at the result, and rebuilds it from the cache.
# It installs clang and LLVM if they are missing, needs no CUDA toolkit and no GPU, and uses a cache of its own.
set -euo pipefail
cd "$(dirname "$0")/.."
source scripts/tools.sh

need_clang
need_kdump

KDUMP_CACHE_DIR=$(mktemp -d)
trap 'rm -rf "$KDUMP_CACHE_DIR"' EXIT
export KDUMP_CACHE_DIR KDUMP_COMPILER=clang CUDA_HOME=none CARGO_TARGET_DIR=$PWD/target/examples
unset NVCC KDUMP_CACHE

show() {
  printf '\n$ %s\n' "$*"
  "$@"
}

cd examples/ptx
show cargo kdump build
show cargo run --quiet
show cargo kdump list
show cargo kdump show saxpy:saxpy --stage opt-ir
show cargo kdump show saxpy:saxpy
show cargo clean --package ptx-example
show cargo kdump build
show cargo kdump list
