//! Moving units between machines, in archives and through a remote.
//!
//! Both carry the same: blobs, and for each unit a [`Parcel`] of its records. All that arrives is checked against its
//! hash and a limit on its size, and no name in it is ever used as a path to write to.

mod access;
mod archive;
mod exchange;
mod needs;
mod offer;
mod pack;
mod parcel;
mod pull;
mod push;
mod remote;
mod transfer;

use std::io::{self, Read};

use anyhow::{Result, bail};
use kdump_cache::Hash;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Deserializer, Serialize, Serializer};

pub use self::archive::Archive;
pub use self::exchange::Exchange;
pub use self::needs::Needs;
pub use self::pack::pack;
pub use self::parcel::Parcel;
pub use self::pull::pull;
pub use self::push::{Resend, push};
pub use self::remote::Remote;

/// The version of archives, parcels and offers.
const FORMAT: u32 = 1;
/// The largest stage or source.
const MAX_FILE: u64 = 1 << 30;
/// The most that an archive, or one unit from a remote, may unpack to.
const MAX_TOTAL: u64 = 8 << 30;
/// The largest parcel, offer or table of contents. These are read into memory.
const MAX_RECORD: u64 = 32 << 20;
/// zstd looks back this many bits' worth of bytes, and a frame that wants more memory is refused.
const WINDOW_BITS: u32 = 25;

/// Names some bytes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
struct Digest {
    size: u64,
    #[serde(serialize_with = "write_hash", deserialize_with = "read_hash")]
    blake3: Hash,
}

impl Digest {
    fn of(bytes: &[u8]) -> Self {
        Self { size: bytes.len() as u64, blake3: Hash::of(bytes) }
    }
}

fn write_hash<S: Serializer>(hash: &Hash, serializer: S) -> Result<S::Ok, S::Error> {
    serializer.collect_str(hash)
}

fn read_hash<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Hash, D::Error> {
    Hash::parse(&String::deserialize(deserializer)?).ok_or_else(|| serde::de::Error::custom("a hash is malformed"))
}

fn require_format(format: u32) -> Result<()> {
    if format != FORMAT {
        bail!("its format is {format}, and this kdump reads {FORMAT}; update kdump");
    }
    Ok(())
}

/// The version is read first, since another may have other fields.
fn read_json<T: DeserializeOwned>(bytes: &[u8]) -> Result<T> {
    #[derive(Deserialize)]
    struct Versioned {
        format: u32,
    }
    require_format(serde_json::from_slice::<Versioned>(bytes)?.format)?;
    Ok(serde_json::from_slice(bytes)?)
}

fn decompressing(reader: impl Read) -> io::Result<impl Read> {
    let mut decoder = zstd::Decoder::new(reader)?;
    decoder.window_log_max(WINDOW_BITS)?;
    Ok(decoder)
}

/// A stream that ends at its first error and keeps that, so that it is not taken for a fault of the store.
struct Watched<R> {
    stream: R,
    error: Option<io::Error>,
}

impl<R> Watched<R> {
    fn new(stream: R) -> Self {
        Self { stream, error: None }
    }

    fn result(self) -> io::Result<()> {
        self.error.map_or(Ok(()), Err)
    }
}

impl<R: Read> Read for Watched<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.stream.read(buffer).or_else(|error| {
            self.error.get_or_insert(error);
            Ok(0)
        })
    }
}
