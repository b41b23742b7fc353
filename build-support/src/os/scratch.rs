//! The temporary folder in which one step runs.

use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::sync::Once;

use tempfile::TempDir;

use super::paths::RealPath;
use crate::Result;
use crate::error::At;

const PREFIX: &str = "kdump-scratch-";
/// A file in each folder that stays locked for as long as the folder's owner lives.
const OWNER_FILE: &str = ".owner";

/// Removed when dropped, or by a later build if its owner was killed.
pub struct Scratch {
    /// The real path, as tools will report it.
    pub path: PathBuf,
    /// It is closed first, since Windows may not remove a folder in which a file is open.
    _owner_file: File,
    _folder: TempDir,
}

impl Scratch {
    pub fn new() -> Result<Self> {
        static CLEANUP: Once = Once::new();
        let parent = std::env::temp_dir();
        CLEANUP.call_once(|| remove_abandoned(&parent));

        let folder = create_private_folder(&parent)?;
        let path = folder.path().real_path().at("read", folder.path())?;
        let owner_file = create_owner_file(&path)?;
        Ok(Self { path, _folder: folder, _owner_file: owner_file })
    }

    pub fn write(&self, name: &str, bytes: &[u8]) -> Result<()> {
        let path = self.path.join(name);
        let folder = path.parent().unwrap_or(&self.path);
        fs::create_dir_all(folder).at("write", &path)?;
        fs::write(&path, bytes).at("write", &path)
    }

    /// The names of what it holds.
    pub fn names(&self) -> Vec<String> {
        let entries = fs::read_dir(&self.path).into_iter().flatten().flatten();
        entries.filter_map(|entry| entry.file_name().into_string().ok()).filter(|name| name != OWNER_FILE).collect()
    }

    pub fn read(&self, name: &str) -> Option<Vec<u8>> {
        fs::read(self.path.join(name)).ok()
    }
}

/// The folder is private because it will hold the user's sources.
fn create_private_folder(parent: &Path) -> Result<TempDir> {
    let mut builder = tempfile::Builder::new();
    builder.prefix(PREFIX);
    #[cfg(unix)]
    builder.permissions(std::os::unix::fs::PermissionsExt::from_mode(0o700));
    builder.tempdir_in(parent).at("make a temporary folder in", parent)
}

/// The file gets its final name only once it is locked, so that nobody takes a new folder for an abandoned one.
fn create_owner_file(folder: &Path) -> Result<File> {
    let first_path = folder.join(".owner-new");
    let file = File::create(&first_path).at("write", &first_path)?;
    if file.try_lock().is_ok() {
        fs::rename(&first_path, folder.join(OWNER_FILE)).at("write", &first_path)?;
    }
    Ok(file)
}

fn remove_abandoned(parent: &Path) {
    let Ok(listing) = fs::read_dir(parent) else { return };
    for entry in listing.flatten() {
        let is_scratch_folder = entry.file_name().to_string_lossy().starts_with(PREFIX);
        if is_scratch_folder && is_abandoned(&entry.path()) {
            let _ = fs::remove_dir_all(entry.path());
        }
    }
}

/// Whether a scratch folder has an owner file that nobody keeps locked.
fn is_abandoned(folder: &Path) -> bool {
    let owner_file = folder.join(OWNER_FILE);
    owner_file.is_file() && File::open(owner_file).is_ok_and(|file| file.try_lock_shared().is_ok())
}
