//! File contents in memory.

use std::path::Path;
use std::sync::Arc;

use kdump_cache::Hash;

/// Bytes with their hash. A build holds the blobs that it needs, so no purge of the cache can take them away.
#[derive(Clone, Debug)]
pub struct Blob {
    pub hash: Hash,
    pub bytes: Arc<Vec<u8>>,
}

impl Blob {
    pub fn new(bytes: Vec<u8>) -> Self {
        Self { hash: Hash::of(&bytes), bytes: Arc::new(bytes) }
    }

    /// A file's content, if that still has the hash that it once had.
    pub fn read_if_it_has(hash: Hash, path: &Path) -> Option<Self> {
        // A pipe or a device in its place could be read for ever.
        if !path.is_file() {
            return None;
        }
        Some(Self::new(std::fs::read(path).ok()?)).filter(|blob| blob.hash == hash)
    }
}
