//! What a build script may ask about the CUDA toolkit.

use std::path::{Path, PathBuf};

use crate::Result;
use crate::error::At;
use crate::model::environment::Environment;
use crate::tools::probe::Prober;
use crate::vendors::nvidia::toolkit::{self, Toolkit};

/// The CUDA toolkit that [`Build`](crate::Build) uses, for a script that chooses sources by its version, links its
/// libraries or makes bindings from its headers.
///
/// ```no_run
/// if let Some(cuda) = kdump_build::CudaToolkit::find()? {
///     for folder in cuda.library_dirs() {
///         println!("cargo::rustc-link-search={}", folder.display());
///     }
///     let has_fp4 = cuda.version() >= Some((12, 8));
/// }
/// # Ok::<(), kdump_build::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct CudaToolkit(Toolkit);

impl CudaToolkit {
    /// `None` if the machine has none. A variable that names no toolkit is an error.
    ///
    /// This tells Cargo nothing. A script that goes on without a toolkit should print
    /// `cargo::rerun-if-env-changed=CUDA_HOME`, so that it runs again once there is one.
    pub fn find() -> Result<Option<Self>> {
        let environment = Environment::capture();
        let folder = std::env::current_dir().at("read", Path::new("."))?;
        Ok(toolkit::find(&mut Prober::new(&environment, &folder))?.map(Self))
    }

    /// The major and the minor release, such as `(12, 4)`. `None` if the toolkit does not tell.
    pub fn version(&self) -> Option<(u32, u32)> {
        let mut numbers = self.0.version.split('.').map(|part| part.parse().ok());
        Some((numbers.next()??, numbers.next()??))
    }

    /// The folder that holds `bin`.
    pub fn root(&self) -> &Path {
        &self.0.root
    }

    /// The folder that holds `cuda_runtime.h`.
    pub fn include_dir(&self) -> PathBuf {
        self.0.clang_root.join("include")
    }

    /// The folders with its libraries. There are none if those are on the system's own path.
    pub fn library_dirs(&self) -> &[PathBuf] {
        &self.0.library_folders
    }
}
