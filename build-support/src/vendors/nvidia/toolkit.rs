//! Finding the CUDA toolkit.

use std::path::{Path, PathBuf};
use std::sync::OnceLock;

use crate::Result;
use crate::error::{At, bail};
use crate::model::environment::Environment;
use crate::os::paths::RealPath;
use crate::os::platform;
use crate::tools::probe::{Found, Prober};

pub const GET_TOOLKIT: &str = "Install the CUDA toolkit (NVIDIA's installer, `conda install cuda-toolkit`, or \
    `pip install 'cuda-toolkit[nvcc,cccl,curand,nvdisasm]'`), and if kdump does not find it, set CUDA_HOME to its folder.";

/// This file stands beside kdump's stand-in for nvcc, and holds the path of the real one.
pub const STAND_IN_MARK: &str = "kdump-stands-in-for";

/// The newest release that kdump has been tested with.
const NEWEST_TESTED: [u32; 2] = [13, 5];

/// Debian spreads the toolkit over /usr. It keeps nvcc in the first of these, and a skeleton for clang in the second.
const DEBIAN_ROOT: &str = "/usr/lib/nvidia-cuda-toolkit";
const DEBIAN_SKELETON: &str = "/usr/lib/cuda";

#[derive(Clone, Debug)]
pub struct Toolkit {
    /// The real path of the folder that holds `bin`.
    pub root: PathBuf,
    /// Why this one was chosen.
    pub reason: String,
    /// The nvcc to call, which may be a wrapper. Without one, a toolkit still serves clang.
    pub nvcc: Option<PathBuf>,
    pub version: String,
    /// The folder that clang takes for the toolkit: the one with `include` and `nvvm`.
    pub clang_root: PathBuf,
    /// NVIDIA's math functions, as LLVM bitcode.
    pub libdevice: Option<PathBuf>,
    /// The folders that may hold its libraries for this machine.
    pub library_folders: Vec<PathBuf>,
}

impl Toolkit {
    /// The folders that may hold its libraries for a target of Rust's. `None` stands for this machine.
    pub fn library_folders_for(&self, triple: Option<&str>, prober: &Prober<'_>) -> Vec<PathBuf> {
        match triple.and_then(|triple| triple.split('-').next()) {
            Some(processor) if processor != platform::PROCESSOR => {
                let for_linux = target_folder(prober, &self.root, processor).map(|folder| folder.join("lib"));
                let for_windows = Some(self.root.join("lib/arm64")).filter(|_| processor == "aarch64");
                for_linux.into_iter().chain(for_windows).filter(|folder| prober.trail.is_folder(folder)).collect()
            }
            _ => self.library_folders.clone(),
        }
    }

    /// Whether its tools may work in ways that kdump has not met.
    pub fn is_untested(&self) -> bool {
        let release: Option<Vec<u32>> = self.version.split('.').take(2).map(|part| part.parse().ok()).collect();
        release.is_none_or(|release| release.as_slice() > NEWEST_TESTED.as_slice())
    }
}

/// Whether a variable says where the toolkit is.
pub fn is_named_in(environment: &Environment) -> bool {
    ["NVCC", "CUDA_HOME", "CUDA_PATH"].iter().any(|name| environment.path(name).is_some())
}

/// For a compiler that can do without the toolkit. One that is named but unusable costs a warning.
pub fn find_if_sound(prober: &mut Prober<'_>) -> Option<Toolkit> {
    let known = prober.memos.of_type::<OnceLock<Option<Toolkit>>>();
    let search = || match find(prober) {
        Ok(toolkit) => toolkit,
        Err(cause) => {
            prober.warn(format!("{cause}; compiling without the toolkit"));
            None
        }
    };
    known.get_or_init(search).clone()
}

/// Makes the toolkit of this nvcc the build's own, whatever the variables say.
pub fn choose(prober: &mut Prober<'_>, nvcc: &Path) -> Result<Toolkit> {
    let toolkit = toolkit_of(prober, Found::new(nvcc.to_owned(), "it was called"))?;
    prober.memos.of_type::<OnceLock<Option<Toolkit>>>().get_or_init(|| Some(toolkit.clone()));
    Ok(toolkit)
}

/// The real nvcc behind a program, if that is kdump's stand-in.
pub fn behind_stand_in(program: &Path) -> Option<PathBuf> {
    Some(std::fs::read_to_string(program.real_path().ok()?.with_file_name(STAND_IN_MARK)).ok()?.into())
}

/// One of the toolkit's programs. Some packages put them on `PATH` alone.
pub fn find_program(prober: &Prober<'_>, toolkit: Option<&Toolkit>, name: &str) -> Option<PathBuf> {
    let root = &toolkit?.root;
    let mut folders = vec![root.join("bin")];
    if root == Path::new(DEBIAN_ROOT) {
        folders.push("/usr/bin".into());
    }
    prober.locate(Path::new(name), &folders)
}

/// The toolkit that a variable names, or else the first in the usual places.
pub fn find(prober: &mut Prober<'_>) -> Result<Option<Toolkit>> {
    if let Some(nvcc) = prober.named_by("NVCC")? {
        return toolkit_of(prober, nvcc).map(Some);
    }
    for variable in ["CUDA_HOME", "CUDA_PATH"] {
        match prober.environment.path(variable) {
            Some(given) if given == Path::new("none") => return Ok(None),
            Some(given) => return toolkit_in(prober, given, variable),
            None => {}
        }
    }
    searched_nvcc(prober).map(|nvcc| toolkit_of(prober, nvcc)).transpose()
}

fn toolkit_in(prober: &mut Prober<'_>, given: &Path, variable: &str) -> Result<Option<Toolkit>> {
    let folder = prober.folder.join(given);
    let reason = format!("named by {variable}");
    let mut bins = vec![folder.join("bin")];
    bins.extend(wheels_in(prober, &folder).into_iter().map(|root| root.join("bin")));
    if prober.trail.real_path(&folder).is_ok_and(|real| real == Path::new(DEBIAN_SKELETON)) {
        bins.push(Path::new(DEBIAN_ROOT).join("bin"));
    }
    if let Some(nvcc) = prober.trail.find_program(&bins, "nvcc") {
        return toolkit_of(prober, Found::new(nvcc, reason)).map(Some);
    }
    if !prober.trail.is_file(&folder.join("include/cuda_runtime.h")) {
        let mut roots =
            [wheels_in(prober, &folder), vec![folder.join("nvidia/cuda_nvrtc"), folder]].concat().into_iter();
        let has_only_nvrtc = roots.any(|root| prober.trail.is_file(&root.join("include/nvrtc.h")));
        if has_only_nvrtc {
            return Ok(None);
        }
        bail!("{variable} is `{}`, which holds no CUDA toolkit (no bin/nvcc)", given.display());
    }
    let root = prober.trail.real_path(&folder).at("read", &folder)?;
    let version = header_version(&root).unwrap_or_default();
    Ok(Some(toolkit_at(prober, root, reason, None, version)))
}

/// The nvcc that is taken if no variable names one.
fn searched_nvcc(prober: &Prober<'_>) -> Option<Found> {
    if let Some(nvcc) = prober.on_path("nvcc") {
        return Some(Found::new(nvcc, "nvcc is on PATH"));
    }
    usual_places(prober).into_iter().find_map(|place| {
        let nvcc = prober.trail.find_program(&[place.path.join("bin")], "nvcc")?;
        Some(Found::new(nvcc, place.reason))
    })
}

/// The folders that the variables name.
#[cfg(feature = "nvrtc")]
pub fn named_places(prober: &Prober<'_>) -> Vec<PathBuf> {
    let given = ["CUDA_HOME", "CUDA_PATH"].into_iter().filter_map(|variable| prober.environment.path(variable));
    given.filter(|&given| given != Path::new("none")).map(|given| prober.folder.join(given)).collect()
}

/// The folders that may be a toolkit or hold its wheels. There are none if a variable says where it is.
#[cfg(feature = "nvrtc")]
pub fn searched_places(prober: &Prober<'_>) -> Vec<PathBuf> {
    if is_named_in(prober.environment) {
        return Vec::new();
    }
    usual_places(prober).into_iter().map(|place| place.path).chain(python_package_folders(prober)).collect()
}

fn usual_places(prober: &Prober<'_>) -> Vec<Found> {
    let mut places = Vec::new();
    if let Some(prefix) = prober.environment.path("CONDA_PREFIX") {
        let root = prober.folder.join(prefix).join(platform::CONDA_ROOT);
        places.push(Found::new(root.components().collect(), "the active conda environment"));
    }
    let wheels = python_package_folders(prober).into_iter().flat_map(|folder| wheels_in(prober, &folder));
    places.extend(wheels.map(|root| Found::new(root, "NVIDIA's Python wheels")));

    let numbered = prober.trail.list_versions(Path::new("/usr/local"), "cuda-").into_iter().map(|(_, root)| root);
    let installed = ["/usr/local/cuda".into(), "/opt/cuda".into()].into_iter().chain(numbered);
    places.extend(installed.map(|root| Found::new(root, "where NVIDIA's installer puts it")));
    places.push(Found::new(DEBIAN_ROOT.into(), "Debian's package"));
    places
}

/// The folders into which pip may have installed.
fn python_package_folders(prober: &Prober<'_>) -> Vec<PathBuf> {
    let variable = |name| prober.environment.path(name).map(|path| prober.folder.join(path));
    let python = prober.on_path("python3").and_then(|python| Some(python.parent()?.parent()?.to_owned()));
    let prefixes = [
        variable("VIRTUAL_ENV"),
        variable("CONDA_PREFIX"),
        variable("HOME").map(|home| home.join(".local")),
        python,
        // The system's own Python is in /usr, and its pip installs here.
        Some("/usr/local".into()),
    ];
    let mut folders = Vec::new();
    if let Some(packages) = platform::FIXED_PYTHON_PACKAGES {
        folders.extend(prefixes.iter().flatten().map(|prefix| prefix.join(packages)));
    }
    for libraries in prefixes.iter().flatten().flat_map(|prefix| ["lib", "lib64"].map(|name| prefix.join(name))) {
        for (_, python) in prober.trail.list_versions(&libraries, "python") {
            folders.extend(["site-packages", "dist-packages"].map(|name| python.join(name)));
        }
    }
    folders
}

/// The toolkits that NVIDIA's wheels made in a folder of Python packages, the newest first.
pub fn wheels_in(prober: &Prober<'_>, folder: &Path) -> Vec<PathBuf> {
    prober.trail.list_versions(&folder.join("nvidia"), "cu").into_iter().map(|(_, root)| root).collect()
}

fn toolkit_of(prober: &mut Prober<'_>, found: Found) -> Result<Toolkit> {
    let real = prober.trail.real_path(&found.path).at("read", &found.path)?;
    // nvcc looks for its parts beside the name that it was called by, so it must not be called through a symlink.
    let is_installed = prober.trail.is_file(&real.with_file_name("nvcc.profile"));
    if !is_installed
        && prober.trail.is_file(&real.with_file_name(STAND_IN_MARK))
        && let Some(behind) = behind_stand_in(&real).filter(|behind| behind_stand_in(behind).is_none())
    {
        return toolkit_of(prober, Found::new(behind, found.reason));
    }
    let nvcc = if is_installed { real } else { found.path };
    let answer = prober.ask(&nvcc, &["--version"])?.text;
    let Some(version) = version_in(&answer) else {
        bail!("{} ({}) is not nvcc: asked for its version, it said:\n{}", nvcc.display(), found.reason, answer.trim());
    };

    let mut bin = nvcc.parent().unwrap_or(&nvcc).to_owned();
    if !is_installed {
        // It is a wrapper, so only the nvcc behind it knows where the toolkit is.
        prober.trail.mark_gap();
        let answer = prober.ask(&nvcc, &["--dryrun", "-E", "kdump.cu"])?.text;
        if let Some(here) = answer.lines().find_map(|line| line.strip_prefix("#$ _HERE_=")) {
            bin = prober.folder.join(here);
        }
    }
    let root = prober.trail.real_path(&bin.join("..")).at("read", &bin)?;
    Ok(toolkit_at(prober, root, found.reason, Some(nvcc), version.to_owned()))
}

fn toolkit_at(prober: &Prober<'_>, root: PathBuf, reason: String, nvcc: Option<PathBuf>, version: String) -> Toolkit {
    // nvcc looks into this folder too.
    prober.trail.visit_names_in(&root.join("targets"));
    let mut folders = vec![root.clone()];
    folders.extend(target_folder(prober, &root, platform::PROCESSOR));
    if root == Path::new(DEBIAN_ROOT) {
        folders.push(DEBIAN_SKELETON.into());
    }

    let with_nvvm = folders.iter().filter(|folder| prober.trail.is_folder(&folder.join("nvvm")));
    let clang_root = with_nvvm.max_by_key(|folder| prober.trail.is_file(&folder.join("include/cuda_runtime.h")));
    let clang_root = clang_root.unwrap_or(&root).clone();
    // clang takes the toolkit's version from the header, and wants the folders to be there.
    for part in ["include/cuda.h", "bin", "lib", "lib64"] {
        prober.trail.visit(&clang_root.join(part));
    }
    let libdevice = Some(clang_root.join("nvvm/libdevice/libdevice.10.bc")).filter(|file| prober.trail.is_file(file));

    let library_folders = folders.iter().flat_map(|folder| ["lib64", "lib", "lib/x64"].map(|name| folder.join(name)));
    let library_folders = library_folders.filter(|folder| prober.trail.is_folder(folder)).collect();
    Toolkit { root, reason, nvcc, version, clang_root, libdevice, library_folders }
}

/// The folder with the headers and libraries for one processor, if the toolkit has one.
fn target_folder(prober: &Prober<'_>, root: &Path, processor: &str) -> Option<PathBuf> {
    // As nvcc does, this takes the folder for Arm servers before Jetson's.
    let names = if processor == "aarch64" { vec!["sbsa", processor] } else { vec![processor] };
    let mut folders = names.into_iter().map(|name| root.join(format!("targets/{name}-linux")));
    folders.find(|folder| prober.trail.is_folder(folder))
}

/// The version in what nvcc says for `--version`. A release that words it otherwise is still nvcc.
fn version_in(answer: &str) -> Option<&str> {
    let after_release = answer.split_once("release ").map_or("", |(_, rest)| rest);
    let after_mark = after_release.split_once(", V").map_or("", |(_, rest)| rest);
    match after_mark.split_whitespace().next() {
        None if answer.to_lowercase().contains("cuda compil") => Some("unknown"),
        number => number,
    }
}

fn header_version(root: &Path) -> Option<String> {
    let header = std::fs::read_to_string(root.join("include/cuda.h")).ok()?;
    let number: u32 =
        header.lines().find_map(|line| line.strip_prefix("#define CUDA_VERSION "))?.trim().parse().ok()?;
    Some(format!("{}.{}", number / 1000, number % 1000 / 10))
}
