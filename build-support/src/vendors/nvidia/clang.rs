//! The flags that clang needs for NVIDIA's GPUs, in any language.

use super::arch::Arch;
use super::toolkit;
use crate::Result;
use crate::tools::draft::Draft;
use crate::tools::gnu::driver_search::NO_TOOLKIT;
use crate::tools::words;

/// The PTX version where no toolkit suggests one, times ten. Warp functions need it.
const LEAST_PTX: u32 = 70;

/// Left alone, clang would look for a toolkit by itself.
pub fn toolkit_flags(draft: &mut Draft<'_, '_>) -> Result<Vec<String>> {
    let place = match toolkit::find_if_sound(draft.prober) {
        Some(toolkit) => format!("--cuda-path={}", draft.portable(&toolkit.clang_root)?),
        None => NO_TOOLKIT.to_owned(),
    };
    Ok(words!["-Wno-unknown-cuda-version", place])
}

/// The flags for line tables and the PTX version. They must follow the user's.
pub fn gpu_flags(draft: &mut Draft<'_, '_>, arch: Arch) -> Vec<String> {
    // `-gline-tables-only` can mark the PTX `debug`, which stops ptxas from optimizing.
    let mut args = if draft.spec.options.gpu.debug { words!["-O0", "-g"] } else { words!["-gline-directives-only"] };
    if toolkit::find_if_sound(draft.prober).is_none() {
        args.push(format!("--cuda-feature=+ptx{}", arch.first_ptx().max(LEAST_PTX)));
    }
    args
}
