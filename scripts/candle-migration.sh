#!/usr/bin/env bash
# Moves a scratch copy of candle-kernels from cudaforge to kdump, as docs/migration.md does, and checks the result
# against the crate's own build. It compiles all 26 files twice, so it is no part of scripts/test.sh.
set -euo pipefail
cd "$(dirname "$0")/.."
source scripts/tools.sh

need_cuda
need_candle
need_kdump

repository=$PWD
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
export KDUMP_CACHE_DIR=$scratch/cache CUDA_HOME=$CUDA CUDA_COMPUTE_CAP=80 PATH=$CUDA/bin:$PATH LD_LIBRARY_PATH=$CUDA/lib
unset CARGO_TARGET_DIR KDUMP_ARCH KDUMP_CACHE KDUMP_COMPILER NVCC
cd "$scratch"

step() { printf '\n== %s\n' "$*"; }

# Succeeds if this many units of the latest build have this outcome.
expect() {
  local found
  found=$(cargo kdump list --json | grep -c "\"outcome\": \"$2\"" || true)
  ((found == $1)) || { echo "expected $1 units with the outcome '$2', found $found" >&2; return 1; }
}

# One line for each kernel, with all its instructions. Private kernels' names hold a hash of the path, so none is kept.
instructions() {
  cuobjdump -sass "$1" | awk '/Function :/ { printf "\n" } /^[ \t]*\/\*/ { $1 = $1; printf "%s", $0 } END { printf "\n" }' | grep . | sort
}

step "Building with kdump"
cp -r "$CANDLE" moved
sed -i -e 's/^\[build-dependencies.cudaforge\]/[build-dependencies.kdump-build]/' \
  -e "/^\[build-dependencies.kdump-build\]/{n;s|.*|path = \"$repository/build-support\"|}" moved/Cargo.toml
awk '/^```/ { copying = 0 } /^\/\/ build.rs of candle-kernels, with kdump/ { copying = 1 } copying' \
  "$repository/docs/migration.md" >moved/build.rs
cargo new --quiet --vcs none program
cd program
cargo add --quiet --path ../moved
cat >src/main.rs <<'RUST'
use candle_kernels::{ALL_IDS, AFFINE, ffi};

fn main() {
    std::hint::black_box([ffi::moe_gemm_wmma as *const (), ffi::moe_gemm_gguf as *const ()]);
    println!("{} modules; the edit is {}", ALL_IDS.len(), if AFFINE.ptx().contains("edited") { "in" } else { "out" });
}
RUST
time cargo kdump build
expect 26 compiled
cargo run --quiet | grep '11 modules; the edit is out'

step "Building with cudaforge"
cp -r "$CANDLE" ../original
time cargo build --quiet --manifest-path ../original/Cargo.toml

step "Comparing the machine code"
for ours in target/debug/build/candle-kernels-*/out/kdump/ptx/*.ptx; do
  unit=$(basename "$ours" .sm_80.ptx)
  ptxas -O3 -arch=sm_80 -lineinfo "$ours" -o ../ours.cubin &
  ptxas -O3 -arch=sm_80 ../original/target/debug/build/candle-kernels-*/out/"$unit".ptx -o ../theirs.cubin
  wait $!
  instructions ../ours.cubin >../ours.sass
  instructions ../theirs.cubin | cmp - ../ours.sass
  echo "$unit: $(wc -l <../ours.sass) kernels are the same"
done
instructions target/debug/build/candle-kernels-*/out/libmoe.a >../ours.sass
instructions ../original/target/debug/build/candle-kernels-*/out/libmoe.a | cmp - ../ours.sass
echo "libmoe.a: $(wc -l <../ours.sass) kernels are the same"

step "Building again after cargo clean"
cargo clean --quiet
time cargo kdump build
expect 26 hit

step "Editing cuda_utils.cuh"
echo 'extern "C" __global__ void edited() {}' >>../moved/src/cuda_utils.cuh
cargo run --quiet | grep 'the edit is in'
cargo kdump list

step "All checks passed"
