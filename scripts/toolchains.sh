#!/usr/bin/env bash
# Runs the tests that depend on the toolchain with each release of CUDA, clang and NVRTC, and says which passed.
# They include three of candle's files, whose SASS is compared with that of the compiler run directly.
#
#   scripts/toolchains.sh                      all of them; it downloads 3 GB and needs micromamba
#   scripts/toolchains.sh cuda-12.4 clang-19   only these
#   scripts/toolchains.sh sample               a few tests with one old release of CUDA
set -euo pipefail
cd "$(dirname "$0")/.."
source scripts/tools.sh

ALL=(cuda-{11.8,12.0,12.4,12.8,12.9,13.2,newest} debian clang-{16,19,22} nvrtc-{11.8,12.4,12.9})

# Each of these is a test for nvcc and one for clang.
ON_BOTH_ROUTES=(
  advice::each_rule_finds_its_line_and_is_silent_once_cured
  audit::{device_code,objects}
  candle::the_sass_is_that_of_the_compiler_run_directly
  differences::only_real_changes_show
  figures::{the_figures_are_those_of_the_vendor_s_tools,lines_are_ranked_and_spills_found}
  figures::relocatable_code_has_its_shared_memory_and_its_lines
  graphs::blocks_have_their_lines_and_loops_are_marked
  hits::{another_checkout_with_absolute_paths,a_toolkit_at_another_path}
  images::a_fatbin_holds_every_cubin_and_the_newest_ptx
  inside::source_lines_stand_above_their_code
  libraries::{a_program_links_and_calls_a_library,objects_are_the_same_from_any_checkout,relocatable_device_code_is_linked}
  incremental::random_edits_compile_one_group_each
  moved_lines::{random_moves_are_the_same_as_cold,a_library_s_lines_are_moved}
  options::options_give_the_code_of_the_compiler_run_directly
  releases::{private_names_are_the_same_in_every_run,variants_of_one_source_link_together}
  releases::a_crate_builds_candle_s_kernels_and_every_view_reads_them
  stages::{later_stages_are_made_once_on_request,line_tables_can_be_stripped_or_made_absolute}
)
WITH_NVCC=(
  "${ON_BOTH_ROUTES[@]/%/::nvcc}"
  figures::relocatable_code_has_the_figures_of_after_its_link
  foreign::every_kind_of_file_is_known_by_its_content
  releases::a_device_link_takes_the_host_compiler_of_its_units_and_is_cached
  incremental::nvcc::{what_kernels_share_keeps_its_meaning,a_library_of_templates_links_and_has_the_same_code}
  releases::kernels_over_private_types_stay_apart_in_a_program
  stand_in::fidelity::{relocatable_code_is_compiled_archived_and_linked,the_calls_of_published_helpers}
  releases::the_host_compiler_is_the_one_that_the_variable_names
)
WITH_CLANG=(
  "${ON_BOTH_ROUTES[@]/%/::clang}"
  as_the_compiler::flags_whose_names_differ_between_versions_of_llvm
  host::the_instructions_are_those_of_the_compiler_run_directly
  incremental::clang::an_edit_compiles_one_group_and_gives_what_cold_does
  inside::passes_and_remarks_tell_what_the_optimizer_did
  no_toolkit::ordinary_headers_shared_memory_and_launches_compile_for_old_and_new_gpus
)
# These meet what an nvcc before 12.9 does in other ways.
SAMPLE=(
  {audit::objects,libraries::relocatable_device_code_is_linked,releases::private_names_are_the_same_in_every_run}::nvcc
  stand_in::fidelity::the_calls_of_published_helpers
)
WITH_NVRTC=(
  audit::nvrtc
  nvrtc::{the_code_is_that_of_nvrtc_called_directly,headers_are_inputs,templates_and_headers_as_text_need_only_the_wheel}
)

# Takes the full names of tests. A name that matches none is an error, so that a renamed test is not skipped.
run_tests() {
  local test=(cargo test --locked --quiet --workspace --test e2e -- --exact --include-ignored)
  if (($("${test[@]}" --list --format terse "$@" | grep -c ': test$') != $#)); then
    echo "Some of these tests do not exist: $*" >&2
    return 1
  fi
  "${test[@]}" "$@"
}

# Takes a release of CUDA, installs it, and has the tests use it.
use_cuda() {
  local toolkit=$TOOLS/cuda-$1
  case $1 in
    11.8) need_cuda_11 ;;
    12.*) need_conda_cuda "$1" ;;
    *)
      need_cuda_wheels "$1"
      toolkit=$(echo "$toolkit"/nvidia/cu[0-9]*)
      ;;
  esac
  export KDUMP_TEST_CUDA_HOME=$toolkit
  "$toolkit/bin/nvcc" --version | grep release
}

# Takes clang's major version. Each gets the newest of our toolkits that it knows.
use_clang() {
  need_programs "clang-$1" "clang-$1" "opt-$1" "llvm-$1"
  export KDUMP_TEST_LLVM=$1
  "clang-$1" --version | grep version
  if (($1 < 17)); then use_cuda 11.8; elif (($1 < 22)); then use_cuda 12.4; else use_cuda "$CUDA_VERSION"; fi
}

# Debian's package works only at its own paths. It is laid over /usr and /etc, for this process alone.
test_debian_s_package() {
  local folder
  for folder in /usr /etc; do
    mount -t overlay overlay -o "lowerdir=$TOOLS/debian-cuda$folder:$folder" "$folder"
  done
  nvcc --version | grep release
  run_tests layouts::debian_s_package
}

test_one() {
  case $1 in
    sample)
      use_cuda 12.4
      run_tests "${SAMPLE[@]}"
      ;;
    cuda-*)
      use_cuda "${1#cuda-}"
      run_tests "${WITH_NVCC[@]}"
      ;;
    clang-*)
      use_clang "${1#clang-}"
      run_tests "${WITH_CLANG[@]}"
      ;;
    nvrtc-*)
      need_nvrtc "${1#nvrtc-}"
      KDUMP_TEST_NVRTC=$TOOLS/$1 run_tests "${WITH_NVRTC[@]}"
      ;;
    debian)
      need_debian_cuda
      unshare --map-root-user --mount scripts/toolchains.sh --only debian-in-own-mounts
      ;;
    debian-in-own-mounts) test_debian_s_package ;;
    *)
      echo "Unknown toolchain $1; the known ones are: ${ALL[*]}" >&2
      return 1
      ;;
  esac
}

if [[ ${1-} == --only ]]; then
  test_one "$2"
  exit
fi

need_clang
need_cuda
need_candle
need_programs strace strace
cargo fetch --locked

(($#)) || set -- "${ALL[@]}"
failed=()
for name; do
  printf '\n== %s\n' "$name"
  # A process of its own stops at its first error, and keeps its variables to itself.
  scripts/toolchains.sh --only "$name" || failed+=("$name")
done
if ((${#failed[@]})); then
  echo "Failed: ${failed[*]}" >&2
  exit 1
fi
echo "Passed: $*"
