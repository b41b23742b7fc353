//! The store as a build uses it: whatever goes wrong becomes one warning, and the build goes on.

use std::path::Path;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, OnceLock};
use std::time::{Duration, Instant};

use kdump_cache::{Hash, Kind, Lease, Link, Lock, Miss, Policy, Record, Store, Usage};

use super::interrupt;
use crate::Result;
use crate::environment::{Environment, Mode};
use crate::parse::preprocessed;
use crate::record::Stored;

/// A process that holds a lock for longer is taken to be suspended, and its work is done again.
const LONGEST_WAIT: Duration = Duration::from_secs(30 * 60);

/// Bytes in memory, with their hash. A build holds what it needs, so no purge can take that away.
#[derive(Clone, Debug)]
pub struct Blob {
    pub hash: Hash,
    pub bytes: Arc<Vec<u8>>,
}

impl Blob {
    pub fn new(bytes: Vec<u8>) -> Self {
        Self { hash: Hash::of(&bytes), bytes: Arc::new(bytes) }
    }

    pub fn stored_as(&self, name: &str) -> Stored {
        Stored { name: name.to_owned(), blob: self.hash, size: self.bytes.len() as u64 }
    }
}

pub struct Cache {
    store: Option<Store>,
    pub mode: Mode,
    max_size: u64,
    writable: AtomicBool,
    lease: Option<Lease>,
    trouble: OnceLock<String>,
}

impl Cache {
    /// Only a bad setting is an error.
    pub fn open(environment: &Environment, mode: Mode, start: Option<&Path>) -> Result<Self> {
        let (max_size, writable) = (environment.max_size()?, matches!(mode, Mode::On | Mode::Verify).into());
        let mut cache = Self { store: None, mode, max_size, writable, lease: None, trouble: OnceLock::new() };
        match environment.cache_folder(start) {
            _ if mode == Mode::Off => {}
            Ok(folder) => cache.store = Some(Store::at(&folder)),
            Err(cause) => cache.note(format!("building without the cache: {cause}")),
        }
        cache.lease = cache.write(|store| store.create().and_then(|()| store.lease()));
        if let Some(Err(cause)) = cache.lease.as_ref().map(Lease::hold) {
            cache.note_lockless(&cause);
        }
        Ok(cache)
    }

    pub fn store(&self) -> Option<&Store> {
        self.store.as_ref()
    }

    fn writable_store(&self) -> Option<&Store> {
        self.store().filter(|_| self.writable.load(Ordering::Relaxed))
    }

    /// After one write has failed none is tried, so that no record names what was not stored.
    fn write<T>(&self, action: impl FnOnce(&Store) -> kdump_cache::Result<T>) -> Option<T> {
        let result = action(self.writable_store()?).inspect_err(|cause| {
            self.writable.store(false, Ordering::Relaxed);
            self.note(format!("results are not being cached: {cause}"));
        });
        result.ok()
    }

    fn note(&self, trouble: String) {
        let _ = self.trouble.set(trouble);
    }

    fn note_lockless(&self, cause: &kdump_cache::Error) {
        self.note(format!("builds that run at once may repeat each other's work: {cause}"));
    }

    /// Keeps an entry from being purged during this build. Says whether it is there.
    pub fn touch(&self, link: Link) -> bool {
        self.writable_store().is_some_and(|store| store.touch(link))
    }

    pub fn blob(&self, hash: Hash) -> Option<Blob> {
        self.touch(Kind::Blob.link(hash));
        let bytes = self.store()?.blob(hash);
        if bytes == Err(Miss::Damaged) {
            // A shortcut sees only that an entry is there.
            self.writable_store().into_iter().for_each(|store| store.discard(Kind::Blob.link(hash)));
        }
        Some(Blob { hash, bytes: Arc::new(bytes.ok()?) })
    }

    pub fn put_blob(&self, blob: &Blob) {
        self.write(|store| store.put_blob(blob.hash, &blob.bytes));
    }

    /// For a preprocessor's output, most of which is the same headers in every unit.
    pub fn put_preprocessed(&self, blob: &Blob) {
        match preprocessed::piece_ends(&blob.bytes) {
            ends if ends.is_empty() => self.put_blob(blob),
            ends => drop(self.write(|store| store.put_blob_in_pieces(blob.hash, &blob.bytes, &ends))),
        }
    }

    pub fn record(&self, link: Link) -> Option<Record> {
        self.touch(link);
        self.store()?.record(link).ok()
    }

    /// Stores a record and adds it to these indexes.
    pub fn put_record(&self, link: Link, record: Record, indexes: &[Hash]) {
        self.write(|store| store.put_record(link, record));
        indexes.iter().for_each(|&index| self.add_to_index(index, link));
    }

    pub fn add_to_index(&self, index: Hash, link: Link) {
        self.write(|store| store.index(index).add(link));
    }

    /// Waits until no other process is doing this work. `waiting` is called if that takes a moment.
    pub fn lock(&self, name: Hash, waiting: impl FnOnce()) -> Result<Option<Lock>> {
        let Some(store) = self.writable_store() else { return Ok(None) };
        let (since, mut waiting) = (Instant::now(), Some(waiting));
        while since.elapsed() < LONGEST_WAIT {
            match store.try_lock(name) {
                Ok(Some(lock)) => return Ok(Some(lock)),
                Ok(None) => interrupt::check()?,
                Err(cause) => {
                    self.note_lockless(&cause);
                    break;
                }
            }
            if let Some(waiting) = waiting.take_if(|_| since.elapsed().as_secs() >= 1) {
                waiting();
            }
            std::thread::sleep(Duration::from_millis(20));
        }
        Ok(None)
    }

    /// Adds what has been written so far to the store's size, and applies `change` to its counters.
    pub fn count(&self, change: impl FnOnce(&mut Usage)) -> Option<Usage> {
        self.write(|store| store.update_usage(change))
    }

    /// Evicts if the store is over its cap. Gives the one warning, if there was trouble.
    pub fn close(&self, change: impl FnOnce(&mut Usage)) -> Option<String> {
        if self.count(change).is_some_and(|usage| usage.bytes > self.max_size) {
            // Going well below the cap makes the walk over the whole store rare. One process at a time is enough.
            let mut policy = Policy::default();
            policy.max_size = Some(self.max_size / 5 * 4);
            self.write(|store| match store.try_lock(Hash::of(b"eviction")) {
                Ok(None) => Ok(()),
                _held => store.sweep(&policy).map(drop),
            });
        }
        self.trouble.get().cloned()
    }
}
