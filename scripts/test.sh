#!/usr/bin/env bash
# Installs clang, LLVM and the CUDA tools if they are missing, and runs every test. Arguments go to `cargo test`.
set -euo pipefail
cd "$(dirname "$0")/.."
source scripts/tools.sh

need_clang
need_cuda
need_candle
# The tests build their own projects offline.
cargo fetch --locked
cargo fetch --locked --manifest-path examples/Cargo.toml

cargo test --locked --workspace "$@"
