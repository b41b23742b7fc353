use std::sync::atomic::Ordering;
use std::time::Duration;

use crate::{Hash, Kind, Record, Result, Store, store};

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

impl Store {
    /// The totals. If they are lost, the size is measured and the counters start again.
    pub fn usage(&self) -> Usage {
        self.saved_usage().unwrap_or_else(|| Usage { bytes: self.measure(), ..Usage::default() })
    }

    /// The lengths of all entries, found by listing them.
    pub fn measure(&self) -> u64 {
        Kind::ALL.into_iter().flat_map(|kind| self.entries(kind)).map(|entry| entry.size).sum()
    }

    /// Adds what this process has written since the last call, applies `change`, and returns the new totals.
    #[doc(hidden)]
    pub fn update_usage(&self, change: impl FnOnce(&mut Usage)) -> Result<Usage> {
        // After two seconds, or without locks, go on and risk losing one update.
        let mut attempt = self.try_lock(Hash::of(b"usage"));
        for _ in 0..1000 {
            if !matches!(attempt, Ok(None)) {
                break;
            }
            std::thread::sleep(Duration::from_millis(2));
            attempt = self.try_lock(Hash::of(b"usage"));
        }

        let added = self.added.swap(0, Ordering::Relaxed);
        let mut usage = match self.saved_usage() {
            Some(saved) => Usage { bytes: saved.bytes.saturating_add(added), ..saved },
            None => self.usage(),
        };
        change(&mut usage);

        let mut record = Record::new();
        record.set("bytes", usage.bytes);
        record.set("hits", usage.hits);
        record.set("misses", usage.misses);
        record.set("saved-millis", usage.saved_millis);
        self.layout.publish(&self.layout.place("usage"), record.encode().as_bytes())?;
        Ok(usage)
    }

    fn saved_usage(&self) -> Option<Usage> {
        let record = Record::decode(&store::read(&self.layout.place("usage"), 4096).ok()?)?;
        Some(Usage {
            bytes: record.parsed("bytes")?,
            hits: record.parsed("hits")?,
            misses: record.parsed("misses")?,
            saved_millis: record.parsed("saved-millis")?,
        })
    }
}
