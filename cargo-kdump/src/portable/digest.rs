//! How archives and manifests identify a file's content.

use std::io;
use std::path::Path;

use kdump_build::internal::records::Stored;
use kdump_cache::Hash;
use serde::{Deserialize, Serialize};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct Digest {
    pub size: u64,
    #[serde(with = "hex_hash")]
    pub blake3: Hash,
}

impl Digest {
    pub fn of(bytes: &[u8]) -> Self {
        Self { size: bytes.len() as u64, blake3: Hash::of(bytes) }
    }

    pub fn of_file(path: &Path) -> io::Result<Self> {
        Ok(Self { size: path.metadata()?.len(), blake3: Hash::of_file(path)? })
    }
}

impl From<&Stored> for Digest {
    fn from(file: &Stored) -> Self {
        Self { size: file.size, blake3: file.blob }
    }
}

/// Writes a hash as hexadecimal text and reads it back, for `#[serde(with = "hex_hash")]`.
pub mod hex_hash {
    use kdump_cache::Hash;
    use serde::de::Error;
    use serde::{Deserialize, Deserializer, Serializer};

    pub fn serialize<S: Serializer>(hash: &Hash, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(hash)
    }

    pub fn deserialize<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Hash, D::Error> {
        let text = String::deserialize(deserializer)?;
        Hash::parse(&text).ok_or_else(|| Error::custom("a hash is malformed"))
    }
}
