//! Finding clang, and the other tools and libraries of the same LLVM.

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
    /// Where its other programs may be.
    folders: Vec<PathBuf>,
}

impl Llvm {
    pub fn major(&self) -> u32 {
        major(&self.version)
    }

    /// One of the programs that are installed with it, or the bare name if it is not.
    pub fn program(&self, name: &str) -> PathBuf {
        find_in(&self.folders, name).unwrap_or_else(|| name.into())
    }
}

impl Prober<'_> {
    /// The clang that `KDUMP_CLANG` names; else the first usable of `clang` and `clang-N` on `PATH`, newest first.
    pub fn llvm(&mut self) -> Result<Llvm> {
        self.llvm_preferring(|_| true)
    }

    /// The first of those that `is_fit` accepts, or else the newest.
    pub fn llvm_preferring(&mut self, is_fit: impl Fn(&Llvm) -> bool) -> Result<Llvm> {
        if let Some(clang) = self.named_by("KDUMP_CLANG")? {
            return self.llvm_of(clang);
        }
        let path = self.environment.search_path();
        let mut numbered: Vec<_> = path.iter().flat_map(|folder| versioned(folder, "clang-")).collect();
        numbered.sort_by(|a, b| b.0.cmp(&a.0));
        let plain = find_in(&path, "clang").map(|clang| Found::new(clang, "on PATH"));
        let numbered = numbered.into_iter().map(|(_, clang)| Found::new(clang, "the newest on PATH"));

        let (mut first_refusal, mut unfit) = (None, Vec::new());
        for clang in plain.into_iter().chain(numbered) {
            match self.llvm_of(clang) {
                Ok(llvm) if is_fit(&llvm) => return Ok(llvm),
                Ok(llvm) => unfit.push(llvm),
                Err(refusal) => first_refusal = first_refusal.or(Some(refusal)),
            }
        }
        unfit.into_iter().rev().max_by_key(Llvm::major).ok_or_else(|| first_refusal.unwrap_or_else(|| {
            error!("no clang is on PATH. Install clang and LLVM (on Debian: apt install clang-22 llvm-22), or set KDUMP_CLANG.")
        }))
    }

    /// OpenCL's built-in functions for NVIDIA's GPUs.
    pub fn libclc(&self, llvm: &Llvm) -> Result<PathBuf> {
        const FILE: &str = "nvptx64--nvidiacl.bc";
        if let Some(given) = self.environment.path("KDUMP_LIBCLC") {
            let found =
                [self.folder.join(given).join(FILE), self.folder.join(given)].into_iter().find(|file| file.is_file());
            return found
                .ok_or_else(|| error!("KDUMP_LIBCLC is `{}`, which is not {FILE} or its folder", given.display()));
        }
        let with_llvm = llvm.folders.iter().flat_map(|bin| ["../share/clc", "../lib/clc"].map(|rest| bin.join(rest)));
        let in_system = ["/usr/lib/clc", "/usr/lib64/clc", "/usr/share/clc"].map(PathBuf::from);
        let folders = [llvm.resources.join("lib/libclc")].into_iter().chain(with_llvm).chain(in_system);
        folders.filter_map(|folder| folder.join(FILE).canonicalize().ok()).next().ok_or_else(|| {
            error!(
                "OpenCL C needs libclc. Install it (on Debian: apt install libclc-{}), or set KDUMP_LIBCLC to its {FILE}",
                llvm.major()
            )
        })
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
        let folder = |program: &Path| Some(program.canonicalize().ok()?.parent()?.to_owned());
        let folders = [&opt, Path::new(&expansion.compiler)].into_iter().filter_map(folder).collect();
        Ok(Llvm { clang, opt, llc, version: version.to_owned(), resources: resources.into(), folders })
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
