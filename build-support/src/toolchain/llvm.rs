//! Finding clang, and the opt and llc of the same LLVM.

use std::path::{Path, PathBuf};

use super::Prober;
use super::program::{Found, find_in, versioned};
use crate::Result;
use crate::error::{bail, error};
use crate::roots::Roots;

/// The first clang that has all the flags that kdump passes.
const OLDEST: u32 = 16;

#[derive(Clone, Debug)]
pub struct Llvm {
    pub clang: Found,
    pub opt: PathBuf,
    pub llc: PathBuf,
    pub version: String,
    /// The folder that holds clang's own headers.
    pub resources: PathBuf,
}

impl Prober<'_> {
    /// The clang that `KDUMP_CLANG` names; else the first usable of `clang` and `clang-N` on `PATH`, newest first.
    pub fn llvm(&mut self) -> Result<Llvm> {
        if let Some(clang) = self.named_by("KDUMP_CLANG")? {
            return self.llvm_of(clang);
        }
        let path = self.environment.search_path();
        let mut numbered: Vec<_> = path.iter().flat_map(|folder| versioned(folder, "clang-")).collect();
        numbered.sort_by(|a, b| b.0.cmp(&a.0));
        let plain = find_in(&path, "clang").map(|clang| Found::new(clang, "on PATH"));
        let numbered = numbered.into_iter().map(|(_, clang)| Found::new(clang, "the newest on PATH"));

        let mut first_refusal = None;
        for clang in plain.into_iter().chain(numbered) {
            match self.llvm_of(clang) {
                Ok(llvm) => return Ok(llvm),
                Err(refusal) => first_refusal = first_refusal.or(Some(refusal)),
            }
        }
        Err(first_refusal.unwrap_or_else(|| {
            error!("no clang is on PATH. Install clang and LLVM (on Debian: apt install clang-22 llvm-22), or set KDUMP_CLANG.")
        }))
    }

    fn llvm_of(&mut self, clang: Found) -> Result<Llvm> {
        let place = clang.path.display().to_string();
        let expansion = self.expand(&clang.path, &["-E", "-x", "c", "-"].map(String::from), &Roots::default())?;
        let (Some(version), Some(resources)) =
            (expansion.version.strip_prefix("clang "), expansion.operands("-resource-dir").next())
        else {
            bail!("{place} is not clang; set KDUMP_CLANG to one");
        };
        let major = major(version);
        if major < OLDEST {
            bail!(
                "{place} is clang {version}, and kdump needs clang {OLDEST} or newer; install one, or set KDUMP_CLANG"
            );
        }
        let mut companion = |name: &str| {
            self.companion(name, &clang.path, Path::new(&expansion.compiler), major).ok_or_else(|| {
                error!("{place} is clang {version}, but no {name} of LLVM {major} was found; on Debian: apt install llvm-{major}")
            })
        };
        let (opt, llc) = (companion("opt")?, companion("llc")?);
        Ok(Llvm { clang, opt, llc, version: version.to_owned(), resources: resources.into() })
    }

    /// An LLVM tool of clang's version. One that is not installed with clang has to say so itself.
    fn companion(&mut self, name: &str, clang: &Path, real_clang: &Path, wanted: u32) -> Option<PathBuf> {
        let beside = |program: &Path| find_in(&[program.canonicalize().ok()?.parent()?.to_owned()], name);
        let (path, installed) = (self.environment.search_path(), beside(real_clang));
        let candidates =
            [beside(clang), installed.clone(), find_in(&path, &format!("{name}-{wanted}")), find_in(&path, name)];
        candidates.into_iter().flatten().find(|candidate| {
            let says_so =
                |text: String| text.split_once("LLVM version ").is_some_and(|(_, version)| major(version) == wanted);
            installed.as_ref() == Some(candidate)
                || self.ask(candidate, &["--version"]).is_ok_and(|answer| says_so(answer.text))
        })
    }
}

fn major(version: &str) -> u32 {
    version.split('.').next().and_then(|major| major.parse().ok()).unwrap_or(0)
}
