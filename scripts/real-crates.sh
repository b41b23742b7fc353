#!/usr/bin/env bash
# Builds published crates through `cargo kdump build`, with their own build scripts, and checks them against plain builds.
# Each is a scratch copy that is cut down to a few of its CUDA files. It needs micromamba.
#
#   scripts/real-crates.sh            a user of each of cudaforge, bindgen_cuda, cc and cmake, and then the two below
#   scripts/real-crates.sh incremental incremental_templates    candle's and llama.cpp's kernels, in groups and whole
#   scripts/real-crates.sh cmake      only this one
set -euo pipefail
cd "$(dirname "$0")/.."
source scripts/tools.sh

# Two of the crates name architectures that CUDA 13 has dropped.
need_conda_cuda 12.4
need_programs cmake cmake make make g++ g++
need_kdump

scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
toolkit=$TOOLS/cuda-12.4
export KDUMP_CACHE_DIR=$scratch/cache CUDA_COMPUTE_CAP=80 PATH=$toolkit/bin:$PATH CUDA_ROOT=$toolkit/targets/x86_64-linux
unset CARGO_TARGET_DIR CUDACXX CUDA_HOME KDUMP_ARCH KDUMP_CACHE KDUMP_COMPILER KDUMP_REMOTE NVCC

step() { printf '\n== %s: %s\n' "$crate" "$*"; }

# Takes a crate and its version. Copies it to ../copy, and enters a new package that depends on that.
depend_on() {
  crate=$1
  cd "$(mktemp -d -p "$scratch")"
  cargo info --quiet --registry crates-io "$1@$2" >/dev/null
  local copies=("${CARGO_HOME:-$HOME/.cargo}"/registry/src/*/"$1-$2")
  cp -r "${copies[0]}" copy
  cargo new --quiet --lib --vcs none user
  cd user
  cargo add --quiet --path ../copy
  printf '[profile.other]\ninherits = "release"\n' >>Cargo.toml
}

# Takes a folder of the copy and a pattern. Prints the CUDA files in that folder that do not match.
all_but() { find "../copy/$1" -name '*.cu' | grep -Ev "/($2)\.cu$"; }

# Takes a profile's folder. Prints one line for each kernel, with its name and all its instructions.
machine_code() {
  local file
  find "target/$1/build/$crate"-*/out -maxdepth 1 -name '*.ptx' -o -name '*.a' | while read -r file; do
    if [[ $file == *.ptx ]]; then
      ptxas -arch=sm_80 "$file" -o ../assembled.cubin
      file=../assembled.cubin
    fi
    # A library of host code alone is an error to cuobjdump.
    cuobjdump -sass "$file" 2>/dev/null || true
  done | awk '/Function :/ { printf "\n%s", $3 } /^[ \t]*\/\*/ { $1 = $1; printf "%s", $0 } END { printf "\n" }' | grep . | sort
}

# Takes a profile. Builds it anew through kdump, and prints how many units were compiled and how many hit.
build_anew() {
  cargo clean --quiet --profile "$1" --package "$crate"
  cargo kdump build --quiet --profile "$1" --json >../report.json
  echo "$(grep -c '"outcome": "compiled"' ../report.json) compiled, $(grep -c '"outcome": "hit"' ../report.json) hit"
}

# Takes two profiles that give nvcc the same flags, a kernel, and a part of its source.
check() {
  local folder=${1/dev/debug}
  step "the plain build"
  cargo build --quiet --profile "$1"
  machine_code "$folder" >../plain.sass
  cargo kdump list 2>&1 | grep 'built without kdump'

  step "through kdump"
  build_anew "$1" | grep -v '^0 compiled'
  machine_code "$folder" | cmp - ../plain.sass
  echo "$(wc -l <../plain.sass) kernels have the same machine code"

  step "after cargo clean, and in another profile"
  build_anew "$1" | grep '^0 compiled, [1-9]'
  build_anew "$2" | grep '^0 compiled, [1-9]'

  step "a kernel beside its source"
  cargo kdump show "$3" --stage sass --source --arch "${5-sm_80}" >../shown
  grep -m1 -F -- "$4" ../shown
  cargo kdump stats --cache
}

with_cudaforge() {
  depend_on candle-kernels 0.11.1
  all_but src 'affine|fill|sort|mmq_quantize' | xargs truncate --size 0
  check dev release fill_f32 'buf[i] = value'

  step "an edit to a header"
  echo 'extern "C" __global__ void edited() {}' >>../copy/src/cuda_utils.cuh
  if cargo kdump status; then return 1; fi
  cargo kdump build --quiet
  grep 'entry edited' target/debug/build/candle-kernels-*/out/affine.ptx
}

with_bindgen_cuda() {
  depend_on candle-kernels 0.9.1
  all_but src 'affine|fill|sort' | xargs truncate --size 0
  check dev release fill_f32 'buf[i] = value'
}

# `cc` and CMake give a debug build other flags, so two optimized profiles are compared.
with_cc() {
  depend_on pasta-msm 0.1.5
  all_but cuda pallas | xargs truncate --size 0
  check release other pallas:breakdown 'threadIdx'
}

with_cmake() {
  depend_on tfhe-cuda-backend 0.1.3
  all_but cuda/src 'keyswitch|addition' | xargs rm
  check release other 'addition:addition<unsigned int>' 'input_1[index] + input_2[index]' sm_70
}

# Takes a cubin. Prints one line for each kernel, without the places in the table of addresses.
kernels_in() {
  cuobjdump -sass "$1" | awk -F '[*]/|;' '
    /Function :/ { sub(/.*: /, ""); sub(/_(INTERNAL|GLOBAL__N_).*/, ""); printf "\n%s", $0 }
    /;/ { gsub(/c\[0x4\]\[[^]]*\]/, "ADDRESS", $2); gsub(/ +/, " ", $2); printf "%s", $2 }
    END { printf "\n" }' | grep . | sort
}

# Takes a compiler, a source and flags. Compares each kernel's machine code with that of the whole file.
compare_with_whole() {
  local compile=(cargo kdump compile --quiet "$2" --compiler "$1" --emit cubin) way
  "${compile[@]}" --out whole -- "${@:3}" 2>/dev/null
  "${compile[@]}" --out joined --incremental -- "${@:3}" 2>/dev/null
  for way in whole joined; do kernels_in $way/*.cubin >$way.sass; done
  echo "$1 $2: $(comm -12 whole.sass joined.sass | wc -l) of $(wc -l <whole.sass) kernels are the same" \
    "$(cargo kdump why "$2" --toolchain "$1" | grep -o 'compiled whole')"
  # A few of clang's kernels are known to differ; see docs/build-script.md.
  [[ $1 == clang ]] || cmp --quiet whole.sass joined.sass || differing+=("$2")
  rm -r whole joined
}

# Takes a source that nvcc has compiled incrementally. A file that stayed whole would prove nothing.
require_split() {
  cargo kdump show "$1" --toolchain nvcc --stage log | grep -c '^# compile-part' | grep -v '^0$' | sed 's/$/ groups/'
}

with_incremental() {
  need_clang
  need_cuda
  local file differing=() flags=(-O3 -std=c++17 --expt-relaxed-constexpr)
  local -x CUDA_HOME=$CUDA PATH=$CUDA/bin:$PATH LC_ALL=C
  depend_on candle-kernels 0.11.1
  cd ../copy
  for file in affine binary cast conv fill indexing quantized reduce sort ternary unary; do
    # nvcc comes last, since a compile replaces the one before it to the same folder.
    compare_with_whole clang "src/$file.cu" "${flags[@]}"
    compare_with_whole nvcc "src/$file.cu" "${flags[@]}"
  done
  require_split quantized
  ((${#differing[@]} == 0))
}

# Nearly all of llama.cpp's kernels are templates. Its files are too small to be split, so several are compiled as one.
with_incremental_templates() {
  need_cuda
  [[ -d $TOOLS/cublas-headers ]] || from_conda_forge "$TOOLS/cublas-headers" libcublas-dev=13.3
  local differing=()
  local -x CUDA_HOME=$CUDA PATH=$CUDA/bin:$PATH LC_ALL=C
  depend_on llama-cpp-sys-2 0.1.161
  cd ../copy/llama.cpp/ggml
  printf '#include "src/ggml-cuda/%s.cu"\n' convert norm quantize rope ssm-scan unary >several.cu
  compare_with_whole nvcc several.cu -O3 -std=c++17 --use_fast_math --extended-lambda \
    -Iinclude -Isrc -I"$TOOLS/cublas-headers/targets/x86_64-linux/include"
  require_split several
  ((${#differing[@]} == 0))
}

(($#)) || set -- cudaforge bindgen_cuda cc cmake incremental incremental_templates
for helper; do
  "with_$helper"
done
printf '\nPassed: %s\n' "$*"
