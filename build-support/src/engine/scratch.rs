//! The temporary folder in which one step runs.

use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::sync::Once;

use tempfile::TempDir;

use crate::Result;
use crate::error::At;

const PREFIX: &str = "kdump-scratch-";
/// Locked for as long as the folder's owner lives.
const OWNER: &str = ".owner";

/// Removed when dropped, or by a later build if its owner was killed.
pub struct Scratch {
    /// The real path, as tools will report it.
    pub path: PathBuf,
    _folder: TempDir,
    _owner: File,
}

impl Scratch {
    pub fn new() -> Result<Self> {
        static SWEEP: Once = Once::new();
        let parent = std::env::temp_dir();
        SWEEP.call_once(|| remove_abandoned(&parent));

        let mut builder = tempfile::Builder::new();
        // It will hold the user's sources.
        #[cfg(unix)]
        builder.permissions(std::os::unix::fs::PermissionsExt::from_mode(0o700));
        let folder = builder.prefix(PREFIX).tempdir_in(&parent).at("make a temporary folder in", &parent)?;
        let path = folder.path().canonicalize().at("read", folder.path())?;
        // The file gets its name only once it is locked, so nobody takes a new folder for an abandoned one.
        let unnamed = path.join(".owner-new");
        let owner = File::create(&unnamed).at("write", &unnamed)?;
        if owner.try_lock().is_ok() {
            fs::rename(&unnamed, path.join(OWNER)).at("write", &unnamed)?;
        }
        Ok(Self { path, _folder: folder, _owner: owner })
    }

    pub fn write(&self, name: &str, bytes: &[u8]) -> Result<()> {
        let path = self.path.join(name);
        fs::create_dir_all(path.parent().unwrap_or(&self.path))
            .and_then(|()| fs::write(&path, bytes))
            .at("write", &path)
    }

    pub fn create(&self, name: &str) -> Result<File> {
        let path = self.path.join(name);
        File::create(&path).at("write", &path)
    }

    pub fn read(&self, name: &str) -> Option<Vec<u8>> {
        fs::read(self.path.join(name)).ok()
    }
}

fn remove_abandoned(parent: &Path) {
    let folders = fs::read_dir(parent).into_iter().flatten().flatten();
    for folder in folders.filter(|entry| entry.file_name().to_string_lossy().starts_with(PREFIX)) {
        let owner = folder.path().join(OWNER);
        if owner.is_file() && File::open(owner).is_ok_and(|owner| owner.try_lock_shared().is_ok()) {
            let _ = fs::remove_dir_all(folder.path());
        }
    }
}
