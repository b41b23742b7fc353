//! Locks and leases. The system releases both when their holder dies.

use std::fs::{self, File, TryLockError};
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use crate::error::At;
use crate::layout::{children, file_name, modified};
use crate::{Hash, Result, Store};

/// Where locks do not work, a lease is taken for abandoned once it is this old.
const LONGEST_BUILD: Duration = Duration::from_secs(24 * 60 * 60);
/// A lease exists for an instant before it is locked, so a younger one is never deleted.
const NEWBORN: Duration = Duration::from_secs(10);

/// The right to do one piece of work, held until it is dropped. It saves effort; no result depends on it.
#[derive(Debug)]
pub struct Lock {
    path: PathBuf,
    _file: File,
}

impl Drop for Lock {
    fn drop(&mut self) {
        let _ = fs::remove_file(&self.path);
    }
}

/// A promise that nothing written or used from now on is purged, held until it is dropped.
#[derive(Debug)]
pub struct Lease {
    file: tempfile::NamedTempFile,
    pub(crate) since: SystemTime,
}

impl Lease {
    /// Tells other processes that the holder lives. If this fails, they trust the lease for a day.
    pub fn hold(&self) -> Result<()> {
        self.file.as_file().lock().at("lock", self.file.path())
    }
}

impl Store {
    /// Takes the lock with this name, or gives `None` if another holds it.
    pub fn try_lock(&self, name: Hash) -> Result<Option<Lock>> {
        let path = self.layout.place("locks").join(name.to_string());
        let file = self.layout.open(&path)?;
        match file.try_lock() {
            // The last holder may have deleted the file between our opening and our locking it.
            Ok(()) => Ok(is_at(&file, &path).then(|| Lock { path, _file: file })),
            Err(TryLockError::WouldBlock) => Ok(None),
            Err(TryLockError::Error(error)) => {
                let _ = fs::remove_file(&path);
                Err(error).at("lock", &path)
            }
        }
    }

    /// Starts a lease. Call [`Lease::hold`] next.
    pub fn lease(&self) -> Result<Lease> {
        let file = self.layout.temporary("leases")?;
        let since = file.as_file().metadata().and_then(|metadata| metadata.modified()).at("read", file.path())?;
        Ok(Lease { file, since })
    }

    /// When the oldest lease that is still held began. Abandoned ones are deleted.
    pub(crate) fn oldest_lease(&self) -> Option<SystemTime> {
        let held = |path: &PathBuf| {
            let since = modified(path)?;
            let age = since.elapsed().unwrap_or_default();
            let held = match File::open(path).ok()?.try_lock_shared() {
                Ok(()) => false,
                Err(TryLockError::WouldBlock) => true,
                Err(TryLockError::Error(_)) => age < LONGEST_BUILD,
            };
            if !held && age > NEWBORN {
                let _ = fs::remove_file(path);
            }
            held.then_some(since)
        };
        self.layout.temporaries("leases").iter().filter_map(held).min()
    }

    /// Deletes the lock files that killed processes left.
    pub(crate) fn prune_locks(&self) {
        for name in children(&self.layout.place("locks")).iter().filter_map(|path| Hash::parse(file_name(path))) {
            drop(self.try_lock(name));
        }
    }
}

#[cfg(unix)]
fn is_at(file: &File, path: &Path) -> bool {
    use std::os::unix::fs::MetadataExt;
    matches!((file.metadata(), fs::metadata(path)), (Ok(open), Ok(named)) if open.ino() == named.ino())
}

#[cfg(not(unix))]
fn is_at(_file: &File, path: &Path) -> bool {
    path.exists()
}
