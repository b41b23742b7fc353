//! clang's two passes over a HIP source: for a GPU, and for the host.

use super::HipClang;
use crate::Result;
use crate::model::graph::Graph;
use crate::model::options::Options;
use crate::model::roots::work_file;
use crate::model::scan::READ_LIST;
use crate::model::target::Target;
use crate::tools::draft::Draft;
use crate::tools::gnu::preprocessor::PREPROCESS_FOR_ASM;
use crate::tools::llvm::clang::{self, UnoptimizedIr};
use crate::tools::llvm::host_pass;
use crate::tools::words;
use crate::vendors::amd::bundle::BUNDLE_FILE;
use crate::vendors::amd::clang::{debug_flags, library_flags, with_cure};

const RUNTIME_HEADER: &str = "hip/hip_runtime.h";

pub fn supply_bare_header(graph: &mut Graph) {
    graph.supply(&format!("include/{RUNTIME_HEADER}"), include_str!("bare_hip.h"));
}

pub(super) fn plan_device_pass(draft: &mut Draft<'_, '_>, tools: &HipClang, target: &Target) -> Result<UnoptimizedIr> {
    let mut args = words!["--offload-device-only", "--no-gpu-bundle-output", format!("--offload-arch={}", target.name)];
    // Newer drivers ask only the host pass to list what it reads.
    for word in ["-dependency-file", &work_file(READ_LIST), "-sys-header-deps"] {
        args.extend(words!["-Xclang", word]);
    }
    args.extend(numeric_flags(&draft.spec.options));
    args.extend(flags_for_both_passes(draft, tools)?);
    args.extend(debug_flags(draft));
    clang::plan_front_end(draft, &tools.llvm, &PREPROCESS_FOR_ASM, target, args, &[])
        .map_err(|cause| with_cure(cause, &tools.llvm, target))
}

pub(super) fn plan_host_pass(draft: &mut Draft<'_, '_>, tools: &HipClang) -> Result<()> {
    let spec = draft.spec;
    let mut args = words!["--offload-host-only"];
    args.extend(spec.targets.iter().map(|target| format!("--offload-arch={}", target.name)));
    let flags = flags_for_both_passes(draft, tools)?;
    let step = host_pass::object_step(draft, &tools.llvm, args, flags, BUNDLE_FILE)?;
    draft.add(step);
    Ok(())
}

fn flags_for_both_passes(draft: &Draft<'_, '_>, tools: &HipClang) -> Result<Vec<String>> {
    let options = &draft.spec.options;
    // The newer driver leaves code generation and the registration of kernels to its own linker.
    let mut args = words!["-x", "hip", "--no-offload-new-driver"];
    args.push(format!("-std={}", options.code.standard.as_deref().unwrap_or("gnu++17")));
    if let Some(triple) = options.host.llvm_triple() {
        args.push(format!("--target={triple}"));
    }
    args.extend(library_flags(draft, tools.rocm.as_ref())?);
    if !tools.has_whole_rocm() {
        args.extend(words!["-nogpuinc", "-include", work_file(&format!("include/{RUNTIME_HEADER}"))]);
        args.extend(words!["-isystem", work_file("include")]);
    } else if draft.graph.source.to_lowercase().ends_with(".cu") {
        // CUDA's compilers include their runtime's header by themselves.
        args.extend(words!["-include", RUNTIME_HEADER]);
    }
    args.extend(clang::common_flags(draft));
    Ok(args)
}

/// The flags that do what nvcc's for numerics do. clang's `-ffast-math` would also assume that there are no NaNs.
fn numeric_flags(options: &Options) -> Vec<String> {
    let is_fast = options.code.fast_math;
    let is_on = |name: &str, default: bool| options.gpu.numerics.get(name).copied().unwrap_or(default);
    let flags = [
        (!is_on("fmad", true), "-ffp-contract=off"),
        (is_on("ftz", is_fast), "-fgpu-flush-denormals-to-zero"),
        (is_fast, "-fgpu-approx-transcendentals"),
        // One flag stands for both, so either that is to be exact keeps the other so.
        (!is_on("prec-div", !is_fast) && !is_on("prec-sqrt", !is_fast), "-fno-hip-fp32-correctly-rounded-divide-sqrt"),
    ];
    flags.into_iter().filter(|(is_wanted, _)| *is_wanted).map(|(_, flag)| flag.to_owned()).collect()
}
