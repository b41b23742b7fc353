//! What to do about a failed step, where the tool's own words would not say.

use super::Plan;
use crate::record::Run;
use crate::toolchain::{GET_TOOLKIT, Toolchain};

/// What clang or llc says when a kernel uses something that only the toolkit has.
const LACKING: [&str; 9] = [
    "Cannot select",
    "file not found",
    "is unavailable",
    "no libcall",
    "no matching function",
    "no template named",
    "reference to __host__",
    "undeclared identifier",
    "unknown type name",
];

pub fn advise(run: &Run, plan: &Plan, toolchain: &Toolchain) -> Option<String> {
    let said = |text: &str| run.messages.contains(text);
    if run.was_killed() {
        return Some(
            "The system may have run out of memory. Run fewer compilers at once, for example with KDUMP_JOBS=1.".into(),
        );
    }
    let Some(toolkit) = toolchain.toolkit() else {
        let advice = "No CUDA toolkit was found, so only kdump's small built-in header was available.";
        return LACKING.into_iter().any(said).then(|| format!("{advice} If this kernel needs more: {GET_TOOLKIT}"));
    };
    let cuda = &toolkit.version;
    let is_in_wrapper = |line: &str| line.starts_with("$CLANG/include/") && line.contains("error: ");
    if said("unsupported GNU version") || said("unsupported clang version") {
        let host = plan.host_compiler.as_deref().unwrap_or("this host compiler");
        Some(format!(
            "CUDA {cuda} does not support {host}. Set NVCC_CCBIN to an older host compiler, or CUDA_HOME to a newer toolkit."
        ))
    } else if said("'curand_mtgp32_kernel.h' file not found") {
        Some(format!(
            "clang needs cuRAND's headers in CUDA {cuda}. Install them: `pip install nvidia-curand` or `conda install libcurand-dev`."
        ))
    } else if run.messages.lines().any(is_in_wrapper) {
        let clang = toolchain.version();
        Some(format!(
            "clang {clang} seems too old for CUDA {cuda}. Set KDUMP_CLANG to a newer clang, or CUDA_HOME to an older toolkit."
        ))
    } else if said("is not defined for option 'gpu-name'") {
        Some(format!(
            "CUDA {cuda} does not support {}. Choose another architecture, or set CUDA_HOME to a toolkit that has it.",
            run.arch
        ))
    } else {
        None
    }
}
