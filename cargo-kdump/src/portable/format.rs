//! The version, limits and compression that archives and remotes have in common.

use std::io::{self, Read};

use anyhow::{Result, bail};
use serde::Deserialize;
use serde::de::DeserializeOwned;

/// The version of archives, portable units and manifests.
pub const FORMAT: u32 = 1;
/// The size of the largest stage or source.
pub const MAX_FILE: u64 = 1 << 30;
/// The most bytes that an archive, or one unit from a remote, may unpack to.
pub const MAX_TOTAL: u64 = 8 << 30;
/// The size of the largest portable unit, manifest or table of contents. It is lower, since these are read into memory.
pub const MAX_RECORD: u64 = 32 << 20;
/// The base-2 logarithm of zstd's window size. A frame that needs a larger window, and so more memory, is refused.
pub const WINDOW_BITS: u32 = 25;

pub fn require_format(format: u32) -> Result<()> {
    if format != FORMAT {
        bail!("its format is {format}, and this kdump reads {FORMAT}; update kdump");
    }
    Ok(())
}

/// Parses JSON that has a `format` field. That field is checked first, since another version may have other fields.
pub fn read_json<T: DeserializeOwned>(bytes: &[u8]) -> Result<T> {
    #[derive(Deserialize)]
    struct Versioned {
        format: u32,
    }
    let versioned: Versioned = serde_json::from_slice(bytes)?;
    require_format(versioned.format)?;
    Ok(serde_json::from_slice(bytes)?)
}

pub fn decompressing(reader: impl Read) -> io::Result<impl Read> {
    let mut decoder = zstd::Decoder::new(reader)?;
    decoder.window_log_max(WINDOW_BITS)?;
    Ok(decoder)
}
