//! Reading files and folders that another process may remove, or that may be damaged.

use std::fs;
use std::io;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use crate::Miss;

/// Reads a regular file of at most `limit` bytes. Anything else is damage: opening a pipe, for one, could block.
pub(crate) fn read(path: &Path, limit: u64) -> Result<Vec<u8>, Miss> {
    let metadata = fs::metadata(path).map_err(to_miss)?;
    if !metadata.is_file() || metadata.len() > limit {
        return Err(Miss::Damaged);
    }
    fs::read(path).map_err(to_miss)
}

fn to_miss(error: io::Error) -> Miss {
    match error.kind() {
        io::ErrorKind::NotFound => Miss::Absent,
        _ => Miss::Damaged,
    }
}

/// The paths in a folder, or none if it cannot be read.
pub(crate) fn children(folder: &Path) -> Vec<PathBuf> {
    let Ok(listing) = fs::read_dir(folder) else { return Vec::new() };
    listing.flatten().map(|entry| entry.path()).collect()
}

/// A path's last part, or an empty string if that is not UTF-8. The store makes no such names.
pub(crate) fn file_name(path: &Path) -> &str {
    path.file_name().and_then(|name| name.to_str()).unwrap_or_default()
}

pub(crate) fn modified(path: &Path) -> Option<SystemTime> {
    fs::symlink_metadata(path).ok()?.modified().ok()
}
