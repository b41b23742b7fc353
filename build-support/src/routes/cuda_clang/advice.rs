//! What to do when clang fails on CUDA, where its own words would not say.

use super::CudaClang;
use crate::tools::advice::Failure;
use crate::tools::draft::Draft;
use crate::vendors::nvidia::toolkit::GET_TOOLKIT;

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

pub(super) fn add(draft: &mut Draft<'_, '_>, tools: &CudaClang) {
    let Some(toolkit) = &tools.toolkit else { return draft.advise(without_toolkit) };
    let cuda = toolkit.version.clone();
    let clang = tools.llvm.version.clone();
    draft.advise(move |failure| with_toolkit(failure, &cuda, &clang));
}

fn without_toolkit(failure: &Failure<'_>) -> Option<String> {
    if !LACKING.iter().any(|words| failure.says(words)) {
        return None;
    }
    Some(format!(
        "No CUDA toolkit was found, so only kdump's small built-in header was available. If this kernel needs more: \
         {GET_TOOLKIT}"
    ))
}

/// `cuda` and `clang` are their versions.
fn with_toolkit(failure: &Failure<'_>, cuda: &str, clang: &str) -> Option<String> {
    let is_in_clang_header = |line: &str| line.starts_with("$CLANG/include/") && line.contains("error: ");
    if failure.says("'curand_mtgp32_kernel.h' file not found") {
        Some(format!(
            "clang needs cuRAND's headers in CUDA {cuda}. Install them: `pip install nvidia-curand` or `conda install \
             libcurand-dev`."
        ))
    } else if failure.messages.lines().any(is_in_clang_header) {
        Some(format!(
            "clang {clang} seems too old for CUDA {cuda}. Set KDUMP_CLANG to a newer clang, or CUDA_HOME to an older \
             toolkit."
        ))
    } else {
        None
    }
}
