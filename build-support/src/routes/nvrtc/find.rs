//! Finding NVRTC. It is not loaded for that, since a hit does without it.

use std::path::{Path, PathBuf};

use crate::os::platform;
use crate::tools::probe::Prober;
use crate::vendors::nvidia::toolkit;

pub const GET_NVRTC: &str = "Install it (a part of the CUDA toolkit, or `pip install nvidia-cuda-nvrtc`), and if kdump \
    does not find it, set CUDA_HOME to its folder, or put that of libnvrtc into LD_LIBRARY_PATH.";

const LIBRARY: &str = "libnvrtc.so.";
/// NVRTC loads this itself. Its name has the release.
const BUILTINS: &str = "libnvrtc-builtins.so.";

pub struct Installation {
    /// Real paths, both.
    pub library: PathBuf,
    pub builtins: PathBuf,
    /// The folder that may hold `include`.
    pub root: PathBuf,
    pub release: [u32; 2],
    pub version: String,
}

impl Installation {
    /// The toolkit's own comes first.
    pub fn find(prober: &mut Prober<'_>) -> Option<Self> {
        let of_toolkit = toolkit::find_if_sound(prober).map(|toolkit| toolkit.library_folders).unwrap_or_default();
        let in_first_of = |folders: Vec<PathBuf>| folders.iter().find_map(|folder| Self::in_folder(folder, prober));
        in_first_of(of_toolkit)
            .or_else(|| in_first_of(library_folders(toolkit::named_places(prober), prober)))
            .or_else(|| in_first_of(for_the_loader(prober)))
            .or_else(|| in_first_of(library_folders(toolkit::searched_places(prober), prober)))
            .or_else(|| in_first_of(vec![format!("/usr/lib/{}-linux-gnu", platform::PROCESSOR).into()]))
    }

    fn in_folder(folder: &Path, prober: &Prober<'_>) -> Option<Self> {
        let newest = |name| prober.trail.list_versions(folder, name).into_iter().next();
        let ((_, library), (numbers, builtins)) = (newest(LIBRARY)?, newest(BUILTINS)?);
        let release = [*numbers.first()?, *numbers.get(1)?];
        let library = prober.trail.real_path(&library).ok()?;
        Some(Self {
            builtins: prober.trail.real_path(&builtins).ok()?,
            root: library.parent()?.parent()?.to_owned(),
            library,
            release,
            version: numbers.iter().map(u32::to_string).collect::<Vec<_>>().join("."),
        })
    }
}

/// A place may be a toolkit, or a folder of Python packages.
fn library_folders(places: Vec<PathBuf>, prober: &Prober<'_>) -> Vec<PathBuf> {
    let mut folders = Vec::new();
    for place in places {
        folders.extend(toolkit::wheels_in(prober, &place).into_iter().map(|root| root.join("lib")));
        // Before CUDA 13, each wheel had a folder of its own.
        folders.extend(["lib64", "lib", "nvidia/cuda_nvrtc/lib"].map(|name| place.join(name)));
    }
    folders
}

fn for_the_loader(prober: &Prober<'_>) -> Vec<PathBuf> {
    let Some(path) = prober.environment.path("LD_LIBRARY_PATH") else { return Vec::new() };
    std::env::split_paths(path).filter(|folder| folder.is_absolute()).collect()
}
