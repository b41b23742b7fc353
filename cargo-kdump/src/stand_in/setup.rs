//! The variables that make a build call the stand-in.

use std::ffi::OsString;
use std::path::{Path, PathBuf};

use anyhow::Result;
use kdump_build::internal::compilers::Prober;
use kdump_build::internal::compilers::toolkit::{self, behind_stand_in};
use kdump_build::internal::os::platform;

use super::folder;
use crate::context::Context;

/// Outside Cargo, units belong to the folder that this names.
pub const PROJECT_VARIABLE: &str = "KDUMP_PROJECT_DIR";
/// Some builds take their nvcc from these. They are set only if they are set already, since build scripts watch them.
const NAMING_VARIABLES: [&str; 2] = ["NVCC", "CUDACXX"];

/// It is empty on a machine with no toolkit.
#[derive(Default)]
pub struct Setup {
    /// The folder to put first on `PATH`.
    pub path_entry: Option<PathBuf>,
    pub variables: Vec<(&'static str, OsString)>,
}

impl Setup {
    /// Makes the stand-ins. If that fails, the build goes on without them, after one warning.
    pub fn prepare(context: &Context) -> Self {
        Self::try_to_prepare(context).unwrap_or_else(|cause| {
            context.terminal.warning(&format!("kdump does not stand in for nvcc: {cause:#}"));
            Self::default()
        })
    }

    fn try_to_prepare(context: &Context) -> Result<Self> {
        let mut prober = Prober::new(&context.environment, &context.folder);
        let stand_in_for =
            |nvcc: &Path| folder::make(&behind_stand_in(nvcc).unwrap_or(nvcc.to_owned()), &context.store()?);
        let mut setup = Self::default();

        // Scripts that find none on `PATH` look where kdump does. A bad CUDA_HOME is for them to report.
        let nvcc = prober.on_path("nvcc").or_else(|| toolkit::find(&mut prober).ok()??.nvcc);
        if let Some(nvcc) = nvcc {
            setup.path_entry = stand_in_for(&nvcc)?.parent().map(Path::to_owned);
        }
        for variable in NAMING_VARIABLES {
            // A value with flags in it, or a launcher before nvcc, is left alone.
            if let Ok(Some(named)) = prober.named_by(variable)
                && platform::is_named(&named.path, "nvcc")
            {
                setup.variables.push((variable, stand_in_for(&named.path)?.into()));
            }
        }
        // A relative folder would be another one wherever nvcc is called.
        let is_relative = context.environment.path("KDUMP_CACHE_DIR").is_some_and(Path::is_relative);
        if is_relative && !setup.is_empty() {
            setup.variables.push(("KDUMP_CACHE_DIR", context.store()?.root().into()));
        }
        Ok(setup)
    }

    fn is_empty(&self) -> bool {
        self.path_entry.is_none() && self.variables.is_empty()
    }

    /// All its variables, with the whole of `PATH`.
    pub fn all_variables(&self) -> Result<Vec<(&'static str, OsString)>> {
        let mut variables = self.variables.clone();
        if let Some(entry) = &self.path_entry {
            let path = std::env::var_os("PATH").unwrap_or_default();
            let others = std::env::split_paths(&path).filter(|folder| folder != entry && !path.is_empty());
            variables.push(("PATH", std::env::join_paths([entry.clone()].into_iter().chain(others))?));
        }
        Ok(variables)
    }

    /// The variables for a command that runs in the current folder.
    pub fn for_command(&self, context: &Context) -> Result<Vec<(&'static str, OsString)>> {
        let mut variables = self.all_variables()?;
        if !self.is_empty() {
            variables.push((PROJECT_VARIABLE, context.folder.clone().into()));
        }
        Ok(variables)
    }
}
