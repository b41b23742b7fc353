//! Finding ROCm: HIP's headers and runtime, the device libraries, and the clang that may come with them.

use std::path::{Path, PathBuf};
use std::sync::OnceLock;

use crate::Result;
use crate::error::error;
use crate::model::environment::Environment;
use crate::model::environment::variables::FOR_ROCM;
use crate::os::platform;
use crate::tools::llvm::find::{self, Llvm};
use crate::tools::probe::{Found, Prober};

pub const GET_ROCM: &str = "Install ROCm (AMD's installer, or on Debian: apt install hipcc), and if kdump does not find \
                            it, set ROCM_PATH to its folder.";

const NAMING_VARIABLES: [&str; 2] = ["ROCM_PATH", "HIP_PATH"];
const LIBRARIES_VARIABLE: &str = "HIP_DEVICE_LIB_PATH";
/// It is in every folder of device libraries.
const MATH_LIBRARY: &str = "ocml.bc";
/// Where its own LLVM is, since release 6.2 and before.
const LLVM_FOLDERS: [&str; 2] = ["lib/llvm", "llvm"];

/// Its error is text, so that it can be kept for the build's other units.
type Search = std::result::Result<Option<Rocm>, String>;

/// It has HIP's headers, the device libraries, or both.
#[derive(Clone, Debug)]
pub struct Rocm {
    /// The real path of the folder that holds `include` and `lib`.
    pub root: PathBuf,
    /// Why this one was chosen.
    pub reason: String,
    /// `None` if it lacks HIP's headers.
    pub hip_version: Option<String>,
    /// The folder of the math and kernel libraries, which are LLVM bitcode.
    pub device_libraries: Option<PathBuf>,
    pub clang: Option<PathBuf>,
    /// The folders that may hold HIP's runtime.
    pub library_folders: Vec<PathBuf>,
}

/// Whether a variable says where it is.
pub fn is_named_in(environment: &Environment) -> bool {
    NAMING_VARIABLES.iter().any(|name| environment.path(name).is_some())
}

/// It is an error if a variable names a folder that holds none.
pub fn find(prober: &mut Prober<'_>) -> Result<Option<Rocm>> {
    prober.variables.extend(FOR_ROCM);
    let known = prober.memos.of_type::<OnceLock<Search>>();
    known.get_or_init(|| search(prober)).clone().map_err(|cause| error!("{cause}"))
}

/// ROCm's own clang, unless a variable names another.
pub fn find_llvm(prober: &mut Prober<'_>) -> Result<Llvm> {
    match find(prober)?.and_then(|rocm| rocm.clang) {
        Some(clang) if !find::is_named_in(prober.environment) => find::llvm_of(prober, Found::new(clang, "in ROCm")),
        _ => find::find(prober),
    }
}

fn search(prober: &Prober<'_>) -> Search {
    if let Some(given) = prober.environment.path(LIBRARIES_VARIABLE)
        && !prober.trail.is_file(&prober.folder.join(given).join(MATH_LIBRARY))
    {
        return Err(format!("{LIBRARIES_VARIABLE} is `{}`, which has no {MATH_LIBRARY}", given.display()));
    }
    for name in NAMING_VARIABLES {
        let Some(given) = prober.environment.path(name) else { continue };
        if given == Path::new("none") {
            return Ok(None);
        }
        let rocm = rocm_at(&prober.folder.join(given), &format!("named by {name}"), prober);
        let mistake =
            || format!("{name} is `{}`, which has neither HIP's headers nor ROCm's device libraries", given.display());
        return rocm.map(Some).ok_or_else(mistake);
    }
    let mut candidates = usual_places(prober).into_iter();
    Ok(candidates.find_map(|place| rocm_at(&place.path, &place.reason, prober)))
}

fn usual_places(prober: &Prober<'_>) -> Vec<Found> {
    let mut places = Vec::new();
    if let Some(hipcc) = prober.on_path("hipcc").and_then(|hipcc| prober.trail.real_path(&hipcc).ok()) {
        places.push(Found::new(hipcc.with_file_name(".."), "its hipcc is on PATH"));
    }
    if let Some(environment) = prober.environment.path("CONDA_PREFIX") {
        places.push(Found::new(environment.to_owned(), "the active conda environment"));
    }
    places.push(Found::new("/opt/rocm".into(), "the usual place"));
    let newest = prober.trail.list_versions(Path::new("/opt"), "rocm-").into_iter().max();
    places.extend(newest.map(|(_, folder)| Found::new(folder, "the newest in /opt")));
    places.push(Found::new("/usr".into(), "the system's"));
    places
}

fn rocm_at(folder: &Path, reason: &str, prober: &Prober<'_>) -> Option<Rocm> {
    let mut root = prober.trail.real_path(folder).ok()?;
    // Before release 6, HIP_PATH named this folder within ROCm.
    if root.ends_with("hip") && hip_version(root.parent()?, prober).is_some() {
        root.pop();
    }
    let libraries = ["lib", "lib64", &format!("lib/{}-linux-gnu", platform::PROCESSOR)].map(|name| root.join(name));
    let rocm = Rocm {
        reason: reason.to_owned(),
        hip_version: hip_version(&root, prober),
        device_libraries: device_libraries(&root, &libraries, prober),
        clang: prober.trail.find_program(&LLVM_FOLDERS.map(|llvm| root.join(llvm).join("bin")), "clang"),
        library_folders: libraries.into(),
        root,
    };
    (rocm.hip_version.is_some() || rocm.device_libraries.is_some()).then_some(rocm)
}

fn hip_version(root: &Path, prober: &Prober<'_>) -> Option<String> {
    let header = root.join("include/hip/hip_version.h");
    prober.trail.visit(&header);
    let text = std::fs::read_to_string(header).ok()?;
    let part = |name: &str| text.lines().find_map(|line| line.strip_prefix(&format!("#define HIP_VERSION_{name} ")));
    Some([part("MAJOR")?, part("MINOR")?, part("PATCH")?].map(str::trim).join("."))
}

fn device_libraries(root: &Path, library_folders: &[PathBuf], prober: &Prober<'_>) -> Option<PathBuf> {
    let mut holders = [&[root.to_owned()], library_folders].concat();
    // Newer releases keep them with clang's own files. Debian has a folder for each LLVM.
    let mut llvms = LLVM_FOLDERS.map(|name| root.join(name)).to_vec();
    llvms.extend(prober.trail.list_versions(&root.join("lib"), "llvm-").into_iter().map(|(_, llvm)| llvm));
    // Fedora's clang lies in the root itself.
    llvms.push(root.to_owned());
    for llvm in llvms {
        holders.push(llvm.clone());
        for resources in prober.trail.list(&llvm.join("lib/clang")) {
            holders.extend([resources.join("lib"), resources]);
        }
    }
    let named = prober.environment.path(LIBRARIES_VARIABLE).map(|folder| prober.folder.join(folder));
    let mut folders = named.into_iter().chain(holders.iter().map(|holder| holder.join("amdgcn/bitcode")));
    let found = folders.find(|folder| prober.trail.is_file(&folder.join(MATH_LIBRARY)))?;
    // clang chooses among its files by their names.
    prober.trail.visit_names_in(&found);
    Some(found)
}
