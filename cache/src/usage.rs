//! The file that holds the store's size and counters.

use std::time::Duration;

use crate::layout::Layout;
use crate::{Hash, Lock, Record, Result, files};

const FILE: &str = "usage";
const MAX_FILE_SIZE: u64 = 4096;
/// Together, these make a wait of about two seconds for the lock.
const LOCK_RETRIES: u32 = 1000;
const LOCK_RETRY_DELAY: Duration = Duration::from_millis(2);

/// The store's size and what it has saved: a running total, so that checking the cap takes one small read.
///
/// The size may drift, as when a build is killed. Every sweep measures it again.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Usage {
    /// The lengths of all entries.
    pub bytes: u64,
    /// Units served from the store.
    pub hits: u64,
    /// Units that had to be made.
    pub misses: u64,
    /// The milliseconds that the steps served had first taken.
    pub saved_millis: u64,
}

impl Usage {
    /// Returns `None` if the file is missing or damaged.
    pub(crate) fn load(layout: &Layout) -> Option<Self> {
        let bytes = files::read(&layout.path(FILE), MAX_FILE_SIZE).ok()?;
        let record = Record::decode(&bytes)?;
        Some(Self {
            bytes: record.parsed("bytes")?,
            hits: record.parsed("hits")?,
            misses: record.parsed("misses")?,
            saved_millis: record.parsed("saved-millis")?,
        })
    }

    pub(crate) fn save(&self, layout: &Layout) -> Result<()> {
        let mut record = Record::new();
        record.set("bytes", self.bytes);
        record.set("hits", self.hits);
        record.set("misses", self.misses);
        record.set("saved-millis", self.saved_millis);
        layout.publish(&layout.path(FILE), record.encode().as_bytes())
    }
}

/// Waits for the lock on the usage file.
///
/// Returns `None` after two seconds, or where locks do not work. The caller then goes on, and risks losing one update.
pub(crate) fn wait_for_lock(layout: &Layout) -> Option<Lock> {
    let name = Hash::of(b"usage");
    let mut lock = Lock::try_take(layout, name).ok()?;
    let mut retries = 0;
    while lock.is_none() && retries < LOCK_RETRIES {
        std::thread::sleep(LOCK_RETRY_DELAY);
        lock = Lock::try_take(layout, name).ok()?;
        retries += 1;
    }
    lock
}
