//! Comparing a remote's units with what this checkout knows of their package.

use std::collections::HashMap;
use std::path::PathBuf;

use kdump_cache::Hash;

use super::manifest::ManifestEntry;
use crate::portable::digest::Digest;

/// A package that may have kernels.
#[derive(Default)]
pub struct Package {
    /// Its folder, if it is a member of the workspace or a dependency by path.
    pub root: Option<PathBuf>,
    pub versions: Vec<String>,
}

impl Package {
    /// Whether the unit's source is known to be gone from the package.
    pub fn lacks_source_of(&self, unit: &ManifestEntry) -> bool {
        let Some(root) = &self.root else { return false };
        let is_own_file = unit.sources.contains_key(&unit.source);
        is_own_file && !root.join(&unit.source).is_file()
    }

    /// Whether the unit was built from the files that the package has now. Where its folder is not known, its version
    /// stands for its files.
    pub fn has_same_sources_as(&self, unit: &ManifestEntry, hashes: &mut FileHashes) -> bool {
        let Some(root) = &self.root else { return self.versions.contains(&unit.version) };
        for (name, digest) in &unit.sources {
            if !hashes.file_matches(root.join(name), digest) {
                return false;
            }
        }
        true
    }
}

/// Remembers the hashes of files, since many units name the same ones. A file that cannot be read has none.
#[derive(Default)]
pub struct FileHashes(HashMap<PathBuf, Option<Hash>>);

impl FileHashes {
    fn file_matches(&mut self, path: PathBuf, digest: &Digest) -> bool {
        let has_size = path.metadata().is_ok_and(|file| file.is_file() && file.len() == digest.size);
        if !has_size {
            return false;
        }
        let hash = self.0.entry(path).or_insert_with_key(|path| Hash::of_file(path).ok());
        *hash == Some(digest.blake3)
    }
}
