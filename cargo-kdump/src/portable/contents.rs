//! An archive's table of contents, and the limits on what it may list.

use anyhow::{Result, ensure};
use serde::{Deserialize, Serialize};

use super::digest::Digest;
use super::format::{MAX_FILE, MAX_RECORD, MAX_TOTAL};
use crate::text::quantities::size;

/// The name of the table of contents, which is the first file of every archive.
pub const CONTENTS_FILE: &str = "kdump-archive.json";
/// The folder that holds the portable units.
pub const UNITS_FOLDER: &str = "units/";
pub const MAX_MEMBERS: usize = 100_000;

#[derive(Serialize, Deserialize)]
pub struct Contents {
    pub files: Vec<Member>,
}

/// One file in an archive.
#[derive(Serialize, Deserialize)]
pub struct Member {
    pub path: String,
    #[serde(flatten)]
    pub digest: Digest,
}

impl Contents {
    pub fn require_within_limits(&self) -> Result<()> {
        ensure!(self.files.len() <= MAX_MEMBERS, "it has more than {MAX_MEMBERS} files");
        let mut total = 0;
        for member in &self.files {
            require_contained_path(&member.path)?;
            let limit = if member.is_unit() { MAX_RECORD } else { MAX_FILE };
            require_size(&member.path, member.digest.size, limit)?;
            total += member.digest.size;
        }
        require_size("its content", total, MAX_TOTAL)
    }
}

impl Member {
    pub fn is_unit(&self) -> bool {
        self.path.starts_with(UNITS_FOLDER)
    }
}

/// Refuses a path that, on any system, could lead out of the folder where someone unpacks the archive.
pub fn require_contained_path(path: &str) -> Result<()> {
    let escapes = path.starts_with('/') || path.contains(['\\', ':']) || path.split('/').any(|part| part == "..");
    ensure!(!escapes, "the path `{path}` could lead outside of it");
    Ok(())
}

pub fn require_size(what: &str, bytes: u64, limit: u64) -> Result<()> {
    ensure!(bytes <= limit, "{what} is {}, past the limit of {}", size(bytes), size(limit));
    Ok(())
}
