#!/usr/bin/env bash
# Stands in for nvcc under a crate that knows nothing of kdump, and then builds an example with kdump-build.
# It installs the compilers that are missing, needs no GPU, and uses a cache of its own.
set -euo pipefail
cd "$(dirname "$0")/.."
source scripts/tools.sh

need_clang
need_cuda
need_kdump

KDUMP_CACHE_DIR=$(mktemp -d)
trap 'rm -rf "$KDUMP_CACHE_DIR"' EXIT
export KDUMP_CACHE_DIR CUDA_HOME=$CUDA CUDA_COMPUTE_CAP=80 CARGO_TARGET_DIR=$PWD/target/examples
unset NVCC KDUMP_CACHE

show() {
  printf '\n$ %s\n' "$*"
  "$@"
}

cd examples/unmodified
show cargo clean --package unmodified-example
show cargo kdump build
show cargo kdump list
show cargo kdump show scale:scale --stage sass --source
show cargo clean --package unmodified-example
show cargo kdump build

# With no toolkit, clang compiles simple kernels by itself. It also shows their LLVM IR.
export KDUMP_COMPILER=clang CUDA_HOME=none
cd ../ptx
show cargo kdump build
show cargo run --quiet
show cargo kdump list
show cargo kdump show saxpy:saxpy --stage opt-ir
show cargo kdump show saxpy:saxpy
show cargo clean --package ptx-example
show cargo kdump build
show cargo kdump list
