//! The store as a build uses it: whatever goes wrong becomes one warning, and the build goes on.

use std::path::Path;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use kdump_cache::{Hash, Kind, Lease, Link, Lock, Miss, Policy, Record, Store, Usage};

use crate::Result;
use crate::model::blob::Blob;
use crate::model::environment::{Environment, Mode};
use crate::model::event::{Event, Listener};
use crate::os::interrupt;

/// A process that holds a lock for longer is taken to be suspended, and its work is done again.
const LONGEST_WAIT: Duration = Duration::from_secs(30 * 60);
/// A shorter wait is not worth telling anyone about.
const NOTICEABLE_WAIT: Duration = Duration::from_secs(1);

pub struct Cache {
    store: Option<Store>,
    pub mode: Mode,
    max_size: u64,
    writable: AtomicBool,
    /// While it is held, no purge takes the entries that this build has touched.
    lease: Option<Lease>,
    /// The first thing that went wrong.
    trouble: OnceLock<String>,
}

impl Cache {
    /// Only a bad setting is an error. A relative folder starts at `start`.
    pub fn open(environment: &Environment, mode: Mode, start: Option<&Path>) -> Result<Self> {
        let mut cache = Self {
            store: None,
            mode,
            max_size: environment.max_size()?,
            writable: AtomicBool::new(matches!(mode, Mode::On | Mode::Verify)),
            lease: None,
            trouble: OnceLock::new(),
        };
        if mode != Mode::Off {
            match environment.cache_folder(start) {
                Ok(folder) => cache.store = Some(Store::at(&folder)),
                Err(cause) => cache.note(format!("building without the cache: {cause}")),
            }
        }
        cache.lease = cache.write(|store| store.create().and_then(|()| store.lease()));
        if let Some(lease) = &cache.lease
            && let Err(cause) = lease.hold()
        {
            cache.note_lack_of_locks(&cause);
        }
        Ok(cache)
    }

    pub fn store(&self) -> Option<&Store> {
        self.store.as_ref()
    }

    fn writable_store(&self) -> Option<&Store> {
        if self.writable.load(Ordering::Relaxed) { self.store() } else { None }
    }

    /// After one write has failed none is tried, so that no record names what was not stored.
    fn write<T>(&self, action: impl FnOnce(&Store) -> kdump_cache::Result<T>) -> Option<T> {
        match action(self.writable_store()?) {
            Ok(value) => Some(value),
            Err(cause) => {
                self.writable.store(false, Ordering::Relaxed);
                self.note(format!("results are not being cached: {cause}"));
                None
            }
        }
    }

    fn note(&self, trouble: String) {
        let _ = self.trouble.set(trouble);
    }

    fn note_lack_of_locks(&self, cause: &kdump_cache::Error) {
        self.note(format!("builds that run at once may repeat each other's work: {cause}"));
    }

    /// Keeps an entry from being purged during this build, and says whether it is there.
    pub fn touch(&self, link: Link) -> bool {
        self.writable_store().is_some_and(|store| store.touch(link))
    }

    pub fn blob(&self, hash: Hash) -> Option<Blob> {
        let bytes = self.read_blob(hash, |store| store.blob(hash))?;
        Some(Blob::with_hash(hash, bytes))
    }

    /// Like [`Cache::blob`], for one whose bytes may not be needed.
    pub fn blob_to_unpack_later(&self, hash: Hash) -> Option<Blob> {
        self.read_blob(hash, |store| {
            let held = store.hold_blob(hash)?;
            Ok(if held.is_packed() { Blob::packed(hash, held) } else { Blob::with_hash(hash, held.into_bytes()?) })
        })
    }

    fn read_blob<T>(&self, hash: Hash, read: impl FnOnce(&Store) -> std::result::Result<T, Miss>) -> Option<T> {
        let link = Kind::Blob.link(hash);
        self.touch(link);
        let outcome = read(self.store()?);
        // A repeated build sees only that an entry is there, so a damaged one must go.
        if matches!(outcome, Err(Miss::Damaged))
            && let Some(store) = self.writable_store()
        {
            store.discard(link);
        }
        outcome.ok()
    }

    /// What is delivered is kept unpacked, so that the next hit only copies it.
    pub fn unpack_blob(&self, hash: Hash) {
        self.write(|store| store.unpack_blob(hash));
    }

    pub fn put_blob(&self, blob: &Blob) {
        self.write(|store| store.put_blob(blob.hash, blob.bytes()));
    }

    /// Stores a blob as pieces that end at these places, so that other blobs can share them.
    pub fn put_blob_in_pieces(&self, blob: &Blob, ends: &[usize]) {
        self.write(|store| store.put_blob_in_pieces(blob.hash, blob.bytes(), ends));
    }

    pub fn record(&self, link: Link) -> Option<Record> {
        self.touch(link);
        self.store()?.record(link).ok()
    }

    pub fn put_record(&self, link: Link, record: Record) {
        self.write(|store| store.put_record(link, record));
    }

    pub fn add_to_index(&self, index: Hash, link: Link) {
        self.write(|store| store.index(index).add(link));
    }

    /// Waits until no other process is doing this work. `on_waiting` is called once if that takes a moment.
    pub fn lock(&self, name: Hash, on_waiting: impl Fn()) -> Result<Option<Lock>> {
        let Some(store) = self.writable_store() else { return Ok(None) };
        let since = Instant::now();
        let mut has_told = false;
        while since.elapsed() < LONGEST_WAIT {
            match store.try_lock(name) {
                Ok(Some(lock)) => return Ok(Some(lock)),
                Ok(None) => interrupt::check()?,
                Err(cause) => {
                    self.note_lack_of_locks(&cause);
                    break;
                }
            }
            if !has_told && since.elapsed() >= NOTICEABLE_WAIT {
                on_waiting();
                has_told = true;
            }
            std::thread::sleep(Duration::from_millis(20));
        }
        Ok(None)
    }

    /// Adds what has been written so far to the store's size, and applies `change` to its counters.
    pub fn count(&self, change: impl FnOnce(&mut Usage)) -> Option<Usage> {
        self.write(|store| store.update_usage(change))
    }

    /// Counts, and evicts if the store is over its cap. Trouble with the cache is told once in a process's life.
    pub fn close(&self, change: impl FnOnce(&mut Usage), listener: Listener<'_>) {
        static HAS_WARNED: AtomicBool = AtomicBool::new(false);
        let counted = self.count(change);
        // A write may have failed because the disk is full, and then room is needed most.
        if let Some(store) = self.store().filter(|_| matches!(self.mode, Mode::On | Mode::Verify))
            && counted.unwrap_or_else(|| store.usage()).bytes > self.max_size
        {
            self.evict(store);
        }
        if let Some(trouble) = self.trouble.get()
            && !HAS_WARNED.swap(true, Ordering::Relaxed)
        {
            listener(Event::Warning(trouble.clone()));
        }
    }

    fn evict(&self, store: &Store) {
        // Going well below the cap makes the walk over the whole store rare.
        let mut policy = Policy::default();
        policy.max_size = Some(self.max_size / 5 * 4);
        let lock = store.try_lock(Hash::of(b"eviction"));
        let is_another_at_it = matches!(lock, Ok(None));
        // A cache in which this user can neither write nor lock is not worth walking.
        let is_read_only = lock.is_err() && self.writable_store().is_none();
        if !is_another_at_it
            && !is_read_only
            && let Err(cause) = store.sweep(&policy)
        {
            self.note(format!("the cache cannot be trimmed: {cause}"));
        }
    }
}
