//! The names of the indexes through which builds and units are found.

use std::path::Path;

use crate::os::paths::RealPath;
use kdump_cache::Hash;

/// The index of the builds whose package is this folder, or whose output lies in this Cargo build folder.
pub fn builds_in(folder: &Path) -> Hash {
    Hash::of_parts(["builds", &real_path(folder)])
}

/// The index of all the units that the package in this folder has ever built.
pub fn units_of(package_root: &Path) -> Hash {
    Hash::of_parts(["units", &real_path(package_root)])
}

/// The index of all versions of one source, from any checkout.
pub fn lineage(package: &str, source: &str) -> Hash {
    Hash::of_parts(["lineage", package, source])
}

fn real_path(path: &Path) -> String {
    path.real_path().as_deref().unwrap_or(path).display().to_string()
}
