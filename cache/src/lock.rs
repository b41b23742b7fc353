//! Locks and leases. The system releases both when their holder dies.

use std::fs::{self, File, TryLockError};
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use crate::error::At;
use crate::files::{children, file_name, modified};
use crate::layout::Layout;
use crate::{Hash, Result, os};

const LOCK_FOLDER: &str = "locks";
const LEASE_FOLDER: &str = "leases";

/// Where locks do not work, a lease counts as abandoned once it is this old.
const LONGEST_BUILD: Duration = Duration::from_secs(24 * 60 * 60);
/// A lease exists for an instant before it is locked, so one that is younger than this is never deleted.
const LEASE_GRACE: Duration = Duration::from_secs(10);

/// The right to do one piece of work, held until it is dropped. It saves effort; no result depends on it.
#[derive(Debug)]
pub struct Lock {
    path: PathBuf,
    _file: File,
}

impl Lock {
    /// Returns `None` if another holds the lock.
    pub(crate) fn try_take(layout: &Layout, name: Hash) -> Result<Option<Self>> {
        let path = layout.path(LOCK_FOLDER).join(name.to_string());
        let file = layout.open(&path)?;
        match file.try_lock() {
            Ok(()) if os::is_same_file(&file, &path) => Ok(Some(Self { path, _file: file })),
            // The last holder deleted the file between our opening and our locking it.
            Ok(()) => Ok(None),
            Err(TryLockError::WouldBlock) => Ok(None),
            Err(TryLockError::Error(error)) => {
                let _ = fs::remove_file(&path);
                Err(error).at("lock", &path)
            }
        }
    }
}

impl Drop for Lock {
    fn drop(&mut self) {
        let _ = fs::remove_file(&self.path);
    }
}

/// Deletes the lock files that killed processes left.
pub(crate) fn prune(layout: &Layout) {
    for path in children(&layout.path(LOCK_FOLDER)) {
        if let Some(name) = Hash::parse(file_name(&path)) {
            // If nobody holds the lock, taking it and releasing it deletes its file.
            let _ = Lock::try_take(layout, name);
        }
    }
}

/// A promise that nothing written or used from now on is purged, held until it is dropped.
#[derive(Debug)]
pub struct Lease {
    file: tempfile::NamedTempFile,
    /// When it began, by the file system's clock.
    pub(crate) since: SystemTime,
}

impl Lease {
    pub(crate) fn begin(layout: &Layout) -> Result<Self> {
        let file = layout.temporary(LEASE_FOLDER)?;
        let metadata = file.as_file().metadata().at("read", file.path())?;
        let since = metadata.modified().at("read", file.path())?;
        Ok(Self { file, since })
    }

    /// Tells other processes that the holder is alive. If this fails, they trust the lease for a day.
    pub fn hold(&self) -> Result<()> {
        self.file.as_file().lock().at("lock", self.file.path())
    }
}

/// When the oldest lease that is still held began. Abandoned leases are deleted on the way.
pub(crate) fn oldest_lease(layout: &Layout) -> Option<SystemTime> {
    let mut starts = Vec::new();
    for path in layout.temporaries(LEASE_FOLDER) {
        let Some(since) = modified(&path) else { continue };
        let age = since.elapsed().unwrap_or_default();
        let Some(is_held) = is_lease_held(&path, age) else { continue };
        if is_held {
            starts.push(since);
        } else if age > LEASE_GRACE {
            let _ = fs::remove_file(&path);
        }
    }
    starts.into_iter().min()
}

/// Returns `None` if the lease's file cannot be opened.
fn is_lease_held(path: &Path, age: Duration) -> Option<bool> {
    let file = File::open(path).ok()?;
    Some(match file.try_lock_shared() {
        Ok(()) => false,
        Err(TryLockError::WouldBlock) => true,
        Err(TryLockError::Error(_)) => age < LONGEST_BUILD,
    })
}
