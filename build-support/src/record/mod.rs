//! What kdump writes about its work, and under which names it finds that again.

mod build;
mod run;
mod stamp;
mod unit;

use std::path::Path;
use std::time::SystemTime;

use kdump_cache::Hash;

pub use self::build::{BuildRecord, Listed, Outcome};
pub use self::run::{Making, Run, Stored};
pub use self::stamp::Stamp;
pub(crate) use self::stamp::backdate;
pub use self::unit::{Artifact, Recipe, Unit};
pub use crate::fact::{Fact, Subject, identity_of, key_of};

/// The index of the builds whose package is this folder, or whose output lies in this Cargo build folder.
pub fn builds_in(folder: &Path) -> Hash {
    Hash::of_parts(["builds", &real(folder)])
}

/// The index of all the units that the package in this folder has ever built.
pub fn units_of(package_root: &Path) -> Hash {
    Hash::of_parts(["units", &real(package_root)])
}

/// The index of all versions of one source, from any checkout.
pub fn lineage(package: &str, source: &str) -> Hash {
    Hash::of_parts(["lineage", package, source])
}

fn real(path: &Path) -> String {
    path.canonicalize().as_deref().unwrap_or(path).display().to_string()
}

/// Milliseconds since 1970, which is how records give times.
pub fn now() -> u64 {
    millis_since_epoch(SystemTime::now())
}

pub fn millis_since_epoch(time: SystemTime) -> u64 {
    time.duration_since(SystemTime::UNIX_EPOCH).map_or(0, |since| since.as_millis() as u64)
}

fn hashes(fields: &[String]) -> Option<Vec<Hash>> {
    fields.iter().map(|field| Hash::parse(field)).collect()
}
