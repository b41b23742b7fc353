//! clang's two passes over a CUDA source: for a GPU, and for the host.

use super::CudaClang;
use crate::error::error;
use crate::model::graph::Graph;
use crate::model::roots::{label, work_file};
use crate::model::target::Target;
use crate::tools::draft::Draft;
use crate::tools::gnu::driver;
use crate::tools::gnu::preprocessor::PREPROCESS_FOR_PTX;
use crate::tools::llvm::clang::{self, UnoptimizedIr};
use crate::tools::llvm::find::Llvm;
use crate::tools::llvm::host_pass;
use crate::tools::words;
use crate::vendors::nvidia::arch::Arch;
use crate::vendors::nvidia::clang::{gpu_flags, toolkit_flags};
use crate::vendors::nvidia::images::FATBIN_FILE;
use crate::{Error, Result};

const BARE_HEADER_FILE: &str = "include/cuda_runtime.h";
/// The toolkit's other headers for which the bare one stands in.
const BARE_HEADER_ALIASES: [&str; 5] =
    ["cuda.h", "cuda_runtime_api.h", "device_launch_parameters.h", "vector_functions.h", "vector_types.h"];

pub fn supply_bare_headers(graph: &mut Graph) {
    graph.supply(BARE_HEADER_FILE, include_str!("bare_cuda.h"));
    for name in BARE_HEADER_ALIASES {
        graph.supply(&format!("include/{name}"), "#include \"cuda_runtime.h\"\n");
    }
}

pub(super) fn plan_device_pass(draft: &mut Draft<'_, '_>, tools: &CudaClang, target: &Target) -> Result<UnoptimizedIr> {
    let arch = Arch::parse(&target.name)?;
    let mut args = words!["--cuda-device-only", format!("--cuda-gpu-arch={arch}")];
    args.extend(flags_for_both_passes(draft, tools)?);
    args.extend(numeric_flags(draft, &tools.llvm));
    args.extend(gpu_flags(draft, arch));
    clang::plan_front_end(draft, &tools.llvm, &PREPROCESS_FOR_PTX, target, args, &[])
        .map_err(|cause| with_cure(cause, &tools.llvm, arch))
}

fn with_cure(refusal: Error, llvm: &Llvm, arch: Arch) -> Error {
    if refusal.to_string().contains("gpu architecture") {
        error!("clang {} does not know the architecture {arch}; check it, or use a newer clang", llvm.version)
    } else if refusal.to_string().contains("unknown argument") {
        error!("{refusal}\nA flag that only nvcc knows belongs in .nvcc_flag().")
    } else {
        refusal
    }
}

pub(super) fn plan_host_pass(draft: &mut Draft<'_, '_>, tools: &CudaClang) -> Result<()> {
    let spec = draft.spec;
    // The newer driver leaves the registration of kernels to its own linker.
    let mut args = words!["--cuda-host-only", "--no-offload-new-driver"];
    args.extend(spec.targets.iter().map(|target| format!("--cuda-gpu-arch={}", target.name)));
    let flags = flags_for_both_passes(draft, tools)?;
    let mut step = host_pass::object_step(draft, &tools.llvm, args, flags, FATBIN_FILE)?;
    if spec.options.gpu.relocatable {
        // The symbol that registers relocatable code is made from the module's name, and must differ between libraries
        // and variants. clang lets only a module that is read from standard input be named.
        let source = &draft.graph.source;
        let module = format!("{}/{}", draft.seed(), label(source));
        step.command.args.pop();
        step.command.args.extend(words!["-include", source, "-Xclang", "-main-file-name", "-Xclang", module, "-"]);
    }
    draft.add(step);
    Ok(())
}

fn flags_for_both_passes(draft: &mut Draft<'_, '_>, tools: &CudaClang) -> Result<Vec<String>> {
    let options = &draft.spec.options;
    // The default is nvcc's, since clang's changes between versions.
    let mut args = words!["-x", "cuda", format!("-std={}", options.code.standard.as_deref().unwrap_or("gnu++17"))];
    if let Some(triple) = options.host.llvm_triple() {
        args.push(format!("--target={triple}"));
    }
    if options.gpu.relocatable {
        args.push("-fgpu-rdc".into());
    }
    args.extend(toolkit_flags(draft)?);

    let Some(toolkit) = &tools.toolkit else {
        args.extend(words!["-nocudainc", "-nocudalib", "-include", work_file(BARE_HEADER_FILE)]);
        args.extend(clang::common_flags(draft));
        args.extend(words!["-isystem", work_file("include")]);
        return Ok(args);
    };
    args.extend(clang::common_flags(draft));
    // CUDA 13 moved these headers, and only nvcc knows.
    let cccl = toolkit.clang_root.join("include/cccl");
    if draft.prober.trail.is_folder(&cccl) {
        args.extend(words!["-isystem", draft.portable(&cccl)?]);
    }
    Ok(args)
}

/// The flags that do what nvcc's for numerics do. clang's `-ffast-math` would also assume that there are no NaNs.
fn numeric_flags(draft: &mut Draft<'_, '_>, llvm: &Llvm) -> Vec<String> {
    let options = &draft.spec.options;
    let is_fast = options.code.fast_math;
    let is_on = |name: &str, default: bool| options.gpu.numerics.get(name).copied().unwrap_or(default);

    let mut flags = Vec::new();
    if !is_on("fmad", true) {
        flags.push("-ffp-contract=off".into());
    }
    if is_on("ftz", is_fast) {
        flags.push("-fgpu-flush-denormals-to-zero".into());
    }
    if is_fast {
        // clang has had two names for this flag.
        let newer = "-fgpu-approx-transcendentals";
        let knows_newer = driver::accepts(draft.prober, &llvm.clang.path, newer);
        flags.push(if knows_newer { newer } else { "-fcuda-approx-transcendentals" }.into());
    }
    if !is_on("prec-div", !is_fast) {
        flags.extend(words!["-mllvm", if is_fast { "-nvptx-prec-divf32=0" } else { "-nvptx-prec-divf32=1" }]);
    }
    if !is_on("prec-sqrt", !is_fast) {
        flags.extend(words!["-mllvm", "-nvptx-prec-sqrtf32=0"]);
    }
    flags
}
