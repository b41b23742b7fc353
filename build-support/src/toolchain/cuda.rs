//! Finding the CUDA toolkit.

use std::path::{Path, PathBuf};

use super::Prober;
use super::program::{Found, find_in, versioned};
use crate::Result;
use crate::error::{At, bail};

pub const GET_TOOLKIT: &str = "Install the CUDA toolkit (NVIDIA's installer, `conda install cuda-toolkit`, or \
    `pip install 'cuda-toolkit[nvcc,cccl,curand,nvdisasm]'`), and if kdump does not find it, set CUDA_HOME to its folder.";

#[derive(Clone, Debug)]
pub struct Toolkit {
    /// The real path of the folder that holds `bin`.
    pub root: PathBuf,
    /// Why this one was chosen.
    pub reason: String,
    /// The nvcc to call, which may be a wrapper. Without one, a toolkit still serves clang.
    pub nvcc: Option<PathBuf>,
    pub version: String,
}

impl Toolkit {
    fn target_folders(&self) -> [PathBuf; 3] {
        let cpu = if cfg!(target_arch = "aarch64") { "sbsa" } else { std::env::consts::ARCH };
        // Debian spreads the toolkit over /usr, and gathers it for clang in /usr/lib/cuda.
        let debian = if self.root.starts_with("/usr/lib") { "/usr/lib/cuda".into() } else { self.root.clone() };
        [self.root.clone(), self.root.join(format!("targets/{cpu}-linux")), debian]
    }

    /// The folder that clang takes for the toolkit: the one with `include` and `nvvm`.
    pub fn clang_root(&self) -> PathBuf {
        let folders = self.target_folders().into_iter().filter(|folder| folder.join("nvvm").is_dir());
        folders
            .max_by_key(|folder| folder.join("include/cuda_runtime.h").is_file())
            .unwrap_or_else(|| self.root.clone())
    }

    /// NVIDIA's math functions, as LLVM bitcode.
    pub fn libdevice(&self) -> Option<PathBuf> {
        Some(self.clang_root().join("nvvm/libdevice/libdevice.10.bc")).filter(|file| file.is_file())
    }

    /// The folders that may hold its libraries for this machine.
    pub fn library_folders(&self) -> Vec<PathBuf> {
        let within = |folder: PathBuf| ["lib64", "lib", "lib/x64"].map(|name| folder.join(name));
        self.target_folders().into_iter().flat_map(within).filter(|folder| folder.is_dir()).collect()
    }
}

impl Prober<'_> {
    /// One of the toolkit's programs. Some packages put them on `PATH` alone.
    pub fn toolkit_program(&self, toolkit: Option<&Toolkit>, name: &str) -> Option<PathBuf> {
        self.locate(Path::new(name), &[toolkit?.root.join("bin")])
    }

    /// The toolkit that a variable names, or else the first in the usual places.
    pub fn toolkit(&mut self) -> Result<Option<Toolkit>> {
        if let Some(nvcc) = self.named_by("NVCC")? {
            return self.toolkit_of(nvcc).map(Some);
        }
        for variable in ["CUDA_HOME", "CUDA_PATH"] {
            let Some(given) = self.environment.path(variable) else { continue };
            let (folder, reason) = (self.folder.join(given), format!("named by {variable}"));
            return match find_in(&[folder.join("bin"), folder.join("nvidia/cu13/bin")], "nvcc") {
                _ if given == Path::new("none") => Ok(None),
                Some(nvcc) => self.toolkit_of(Found::new(nvcc, reason)).map(Some),
                None if folder.join("include/cuda_runtime.h").is_file() => {
                    let root = folder.canonicalize().at("read", &folder)?;
                    Ok(Some(Toolkit { version: header_version(&root).unwrap_or_default(), root, reason, nvcc: None }))
                }
                None => bail!("{variable} is `{}`, which holds no CUDA toolkit (no bin/nvcc)", given.display()),
            };
        }
        self.searched_nvcc().map(|nvcc| self.toolkit_of(nvcc)).transpose()
    }

    /// The nvcc that is taken if no variable names one. Finding it runs nothing.
    pub fn searched_nvcc(&self) -> Option<Found> {
        let on_path = find_in(&self.environment.search_path(), "nvcc").map(|nvcc| Found::new(nvcc, "nvcc is on PATH"));
        let in_place = |place: Found| Some(Found::new(find_in(&[place.path.join("bin")], "nvcc")?, place.reason));
        on_path.or_else(|| self.usual_places().into_iter().find_map(in_place))
    }

    fn usual_places(&self) -> Vec<Found> {
        let variable = |name| self.environment.path(name).map(Path::to_owned);
        let python = find_in(&self.environment.search_path(), "python3");
        let python = python.and_then(|python| Some(python.parent()?.parent()?.to_owned()));
        let pythons = [
            variable("VIRTUAL_ENV"),
            variable("CONDA_PREFIX"),
            variable("HOME").map(|home| home.join(".local")),
            python,
        ];
        let wheels = pythons.into_iter().flatten().flat_map(|prefix| versioned(&prefix.join("lib"), "python"));
        let wheels = wheels
            .flat_map(|(_, python)| ["site-packages", "dist-packages"].map(|name| python.join(name).join("nvidia")));
        let wheels = wheels
            .flat_map(|nvidia| versioned(&nvidia, "cu"))
            .map(|(_, root)| Found::new(root, "NVIDIA's Python wheels"));

        let conda = variable("CONDA_PREFIX").map(|prefix| Found::new(prefix, "the active conda environment"));
        let numbered = versioned(Path::new("/usr/local"), "cuda-").into_iter().map(|(_, root)| root);
        let installed = ["/usr/local/cuda".into(), "/opt/cuda".into()].into_iter().chain(numbered);
        let installed = installed.map(|root| Found::new(root, "where NVIDIA's installer puts it"));
        let debian = Found::new("/usr/lib/nvidia-cuda-toolkit".into(), "Debian's package");
        conda.into_iter().chain(wheels).chain(installed).chain([debian]).collect()
    }

    fn toolkit_of(&mut self, found: Found) -> Result<Toolkit> {
        let real = found.path.canonicalize().at("read", &found.path)?;
        // nvcc looks for its parts beside the name that it was called by, so it must not be called through a symlink.
        let is_installed = real.with_file_name("nvcc.profile").exists();
        let nvcc = if is_installed { real } else { found.path };
        let answer = self.ask(&nvcc, &["--version"])?.text;
        let version =
            answer.split_once("release ").and_then(|(_, rest)| rest.split_once(", V")?.1.split_whitespace().next());
        let Some(version) = version else {
            bail!(
                "{} ({}) is not nvcc: asked for its version, it said:\n{}",
                nvcc.display(),
                found.reason,
                answer.trim()
            );
        };

        let mut bin = nvcc.parent().unwrap_or(&nvcc).to_owned();
        if !is_installed {
            let answer = self.ask(&nvcc, &["--dryrun", "-E", "kdump.cu"])?.text;
            bin = answer
                .lines()
                .find_map(|line| line.strip_prefix("#$ _HERE_="))
                .map_or(bin, |here| self.folder.join(here));
        }
        let root = bin.join("..").canonicalize().at("read", &bin)?;
        Ok(Toolkit { root, reason: found.reason, nvcc: Some(nvcc), version: version.to_owned() })
    }
}

fn header_version(root: &Path) -> Option<String> {
    let header = std::fs::read_to_string(root.join("include/cuda.h")).ok()?;
    let number: u32 =
        header.lines().find_map(|line| line.strip_prefix("#define CUDA_VERSION "))?.trim().parse().ok()?;
    Some(format!("{}.{}", number / 1000, number % 1000 / 10))
}
