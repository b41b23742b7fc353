use std::fs;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use crate::layout::{self, children, file_name};
use crate::{Hash, Kind, Link, Result, Store};

/// A named set of entries, so that finding them costs the same however large the store is.
///
/// A member is an empty file whose time says when it was last added. It keeps nothing alive.
#[derive(Debug)]
pub struct Index<'a> {
    store: &'a Store,
    folder: PathBuf,
}

impl Store {
    /// The set with this name, empty until something is added.
    pub fn index(&self, name: Hash) -> Index<'_> {
        Index { store: self, folder: self.layout.place(&format!("index/{:02x}/{name}", name.shard())) }
    }

    /// Drops the members whose entry is gone, and the sets left empty.
    pub(crate) fn prune_indexes(&self) {
        for shard in children(&self.layout.place("index")) {
            for set in children(&shard).into_iter().filter(|set| Hash::parse(file_name(set)).is_some()) {
                for member in children(&set) {
                    if link_of(&member).is_some_and(|link| self.entry(link).is_none()) {
                        let _ = fs::remove_file(member);
                    }
                }
                let _ = fs::remove_dir(set);
            }
        }
    }
}

impl Index<'_> {
    /// Adds an entry that is already stored, or makes it the most recent member.
    pub fn add(&self, link: Link) -> Result<()> {
        let member = self.folder.join(format!("{}-{}", link.kind.folder(), link.hash));
        if !layout::touch(&member) {
            self.store.layout.open(&member)?;
        }
        Ok(())
    }

    /// The members of one kind with the time each was last added, the most recent first.
    pub fn members(&self, kind: Kind) -> Vec<(Hash, SystemTime)> {
        let member =
            |path: &PathBuf| Some((link_of(path).filter(|link| link.kind == kind)?.hash, layout::modified(path)?));
        let mut members: Vec<_> = children(&self.folder).iter().filter_map(member).collect();
        members.sort_by_key(|&(hash, added)| (std::cmp::Reverse(added), hash));
        members
    }
}

fn link_of(member: &Path) -> Option<Link> {
    let (kind, hash) = file_name(member).split_once('-')?;
    Some(Kind::from_folder(kind)?.link(Hash::parse(hash)?))
}
