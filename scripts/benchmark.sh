#!/usr/bin/env bash
# Runs the benchmark that the first argument names; see docs/benchmarks.md.
set -euo pipefail
cd "$(dirname "$0")/.."
source scripts/tools.sh

need_clang
need_cuda
need_candle
need_programs ccache ccache
cargo fetch --locked
cargo run --locked --release --package kdump-tests --bin benchmark -- "$@"
