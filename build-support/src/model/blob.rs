//! File contents in memory.

use std::path::Path;
use std::sync::{Arc, LazyLock};

use kdump_cache::{Hash, Held};

use crate::Result;
use crate::error::bail;

type Unpack = Box<dyn FnOnce() -> Arc<Vec<u8>> + Send>;

/// Bytes with their hash. A build holds the blobs that it needs, so no purge of the cache can take them away.
#[derive(Clone, Debug)]
pub struct Blob {
    pub hash: Hash,
    pub size: u64,
    content: Arc<LazyLock<Arc<Vec<u8>>, Unpack>>,
}

impl Blob {
    pub fn new(bytes: Vec<u8>) -> Self {
        Self::with_hash(Hash::of(&bytes), bytes)
    }

    pub fn with_hash(hash: Hash, bytes: Vec<u8>) -> Self {
        Self::made_by(hash, bytes.len() as u64, Box::new(|| Arc::new(bytes)))
    }

    /// It is unpacked when its bytes are first asked for, which on a hit they seldom are.
    pub fn packed(hash: Hash, held: Held) -> Self {
        Self::made_by(hash, held.size(), Box::new(|| Arc::new(held.into_bytes().unwrap_or_default())))
    }

    fn made_by(hash: Hash, size: u64, unpack: Unpack) -> Self {
        Self { hash, size, content: Arc::new(LazyLock::new(unpack)) }
    }

    /// A file's content, if that still has the hash that it once had.
    pub fn read_if_it_has(hash: Hash, path: &Path) -> Option<Self> {
        // A pipe or a device in its place could be read for ever.
        if !path.is_file() {
            return None;
        }
        Some(Self::new(std::fs::read(path).ok()?)).filter(|blob| blob.hash == hash)
    }

    /// They are empty if the blob cannot be unpacked. Use [`Blob::checked`] for bytes that are stored or delivered.
    pub fn bytes(&self) -> &[u8] {
        &self.content
    }

    /// Damage shows when a pack is read, so this fails only for one that kdump did not write.
    pub fn checked(&self) -> Result<&Arc<Vec<u8>>> {
        if self.content.len() as u64 != self.size {
            bail!("the cache's entry {} cannot be unpacked; `cargo kdump verify --repair` removes it", self.hash);
        }
        Ok(&self.content)
    }
}
