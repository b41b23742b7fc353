#!/usr/bin/env bash
# Measures the commands on large caches; see docs/benchmarks.md. Arguments are numbers of units.
set -euo pipefail
cd "$(dirname "$0")/.."
source scripts/tools.sh

need_clang
need_cuda
cargo run --locked --release --package kdump-tests --bin scale -- "$@"
