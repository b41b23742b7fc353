//! The kinds of entry that a store holds, and their names.

use std::time::SystemTime;

use crate::Hash;

/// What an entry is.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[non_exhaustive]
pub enum Kind {
    /// Bytes under their own hash. Kept while a unit links to them.
    Blob,
    /// The pieces of a blob that is stored in pieces, under the hash of the whole. Kept while a unit links to it.
    List,
    /// The record of one run of one tool, under the hash of its inputs. Kept while a unit links to it.
    Step,
    /// A record that links to steps and blobs. Units are what eviction chooses among.
    Unit,
    /// The record of one package's build. It keeps nothing alive.
    Build,
    /// A record that only saves time, such as the hash of a large file.
    Note,
    /// A blob in compressed form, under the blob's hash. Kept while a unit links to that blob.
    Pack,
}

impl Kind {
    /// Every kind. Blobs and steps come before the units that link to them.
    pub(crate) const ALL: [Kind; 7] =
        [Kind::Blob, Kind::Pack, Kind::List, Kind::Step, Kind::Unit, Kind::Build, Kind::Note];

    /// The name of the folder that holds this kind.
    #[doc(hidden)]
    pub fn folder(self) -> &'static str {
        match self {
            Kind::Blob => "blobs",
            Kind::Pack => "packs",
            Kind::List => "lists",
            Kind::Step => "steps",
            Kind::Unit => "units",
            Kind::Build => "builds",
            Kind::Note => "notes",
        }
    }

    pub(crate) fn from_folder(name: &str) -> Option<Self> {
        Self::ALL.into_iter().find(|kind| kind.folder() == name)
    }

    /// The name of an entry of this kind.
    pub fn link(self, hash: Hash) -> Link {
        Link { kind: self, hash }
    }
}

/// The full name of an entry.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Link {
    /// What it is.
    pub kind: Kind,
    /// Its name among its kind.
    pub hash: Hash,
}

/// An entry as a listing finds it.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct Entry {
    /// Its name.
    pub link: Link,
    /// Its length in bytes.
    pub size: u64,
    /// When it was last written or used.
    pub used: SystemTime,
}
