//! Manifests. Each lists the units that one push had for one package and toolchain, and is stored as a blob.

use std::collections::BTreeMap;

use kdump_build::internal::os::is_absolute;
use kdump_build::internal::records::{Unit, label};
use kdump_cache::Hash;
use serde::{Deserialize, Serialize};

use crate::portable::digest::{Digest, hex_hash};

#[derive(Default, Serialize, Deserialize)]
pub struct Manifest {
    pub units: Vec<ManifestEntry>,
}

/// Says enough about a unit to tell whether a checkout may need it.
#[derive(Clone, Serialize, Deserialize)]
pub struct ManifestEntry {
    #[serde(with = "hex_hash")]
    pub id: Hash,
    pub version: String,
    pub name: String,
    pub source: String,
    pub archs: Vec<String>,
    /// The package's own files, by their paths from its root.
    pub sources: BTreeMap<String, Digest>,
    /// The blob that holds the unit's records, as a portable unit. Its stored name is part of the remote's format.
    #[serde(rename = "parcel", with = "hex_hash")]
    pub records: Hash,
}

impl ManifestEntry {
    pub fn new(unit: &Unit, records: Hash) -> Self {
        // The name of a file outside the package is absolute, or starts with a NUL that marks another root.
        let own_files = unit.sources.iter().filter(|file| !file.name.starts_with('\0') && !is_absolute(&file.name));
        Self {
            id: unit.id,
            version: unit.version.clone(),
            name: unit.name.clone(),
            source: label(&unit.source),
            archs: unit.archs.clone(),
            sources: own_files.map(|file| (file.name.clone(), Digest::from(file))).collect(),
            records,
        }
    }
}
