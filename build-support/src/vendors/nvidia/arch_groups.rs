//! The words that stand for several architectures.

use super::arch::{Arch, DEFAULT_ARCH};
use super::image_choice::{REAL, VIRTUAL};
use super::{gpus, toolkit};
use crate::Result;
use crate::error::bail;
use crate::tools::probe::Prober;

const NATIVE: &str = "native";
/// What nvcc's `-arch=native` means: machine code alone.
pub const NATIVE_CUBINS: &str = "native-real";

/// Takes a word in lower case.
pub fn is_group(word: &str) -> bool {
    [NATIVE, NATIVE_CUBINS, "all", "all-major"].contains(&word)
}

pub fn members(group: &str, prober: &mut Prober<'_>) -> Result<Vec<Arch>> {
    if !group.starts_with(NATIVE) {
        return ask_nvcc(group, prober);
    }
    let present = gpus::present(prober);
    if present.is_empty() {
        // nvcc does the same.
        prober.warn(format!(
            "no GPU answered, so kernels are compiled for {DEFAULT_ARCH}. To choose, name an architecture, \
             for example with KDUMP_ARCH=sm_80"
        ));
        return Ok(vec![DEFAULT_ARCH]);
    }
    present.iter().map(|arch| Arch::parse(&group.replace(NATIVE, &arch.to_string()))).collect()
}

/// The images that nvcc would bundle for `-arch=GROUP`.
fn ask_nvcc(group: &str, prober: &mut Prober<'_>) -> Result<Vec<Arch>> {
    let Some(nvcc) = toolkit::find(prober)?.and_then(|toolkit| toolkit.nvcc) else {
        bail!("only nvcc knows which architectures `{group}` stands for. {}", toolkit::GET_TOOLKIT);
    };
    let answer = prober.ask(&nvcc, &["--dryrun", "--fatbin", &format!("-arch={group}"), "kdump.cu"])?.text;
    let mut archs = Vec::new();
    for (kind, ending) in [("kind=elf,sm=", REAL), ("kind=ptx,sm=", VIRTUAL)] {
        for rest in answer.split(kind).skip(1) {
            let code = rest.split(',').next().unwrap_or_default();
            archs.push(Arch::parse(&format!("{code}{ending}"))?);
        }
    }
    if archs.is_empty() {
        bail!("nvcc does not say which architectures `{group}` stands for:\n{}", answer.trim());
    }
    Ok(archs)
}
