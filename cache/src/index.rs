//! Named sets of entries.

use std::cmp::Reverse;
use std::fs;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use crate::files::{children, file_name, modified};
use crate::{Hash, Kind, Link, Result, Store, os};

const FOLDER: &str = "index";

/// A named set of entries, so that finding them costs the same however large the store is.
///
/// A member is an empty file whose time says when it was last added. It keeps nothing alive.
#[derive(Debug)]
pub struct Index<'a> {
    store: &'a Store,
    folder: PathBuf,
}

impl<'a> Index<'a> {
    pub(crate) fn new(store: &'a Store, name: Hash) -> Self {
        let folder = store.layout.path(&format!("{FOLDER}/{:02x}/{name}", name.shard()));
        Self { store, folder }
    }

    /// Adds an entry that is already stored, or makes it the most recent member.
    pub fn add(&self, link: Link) -> Result<()> {
        let member = self.folder.join(member_name(link));
        let was_member = os::touch(&member);
        if !was_member {
            self.store.layout.open(&member)?;
        }
        Ok(())
    }

    /// When a member was last added.
    #[doc(hidden)]
    pub fn added(&self, link: Link) -> Option<SystemTime> {
        modified(&self.folder.join(member_name(link)))
    }

    /// The members of one kind with the time each was last added, the most recent first.
    pub fn members(&self, kind: Kind) -> Vec<(Hash, SystemTime)> {
        let mut members = Vec::new();
        for path in children(&self.folder) {
            if let Some(link) = parse_member_name(file_name(&path))
                && link.kind == kind
                && let Some(added) = modified(&path)
            {
                members.push((link.hash, added));
            }
        }
        members.sort_by_key(|&(hash, added)| (Reverse(added), hash));
        members
    }
}

/// Removes the members whose entry is gone, and the sets that are left empty.
pub(crate) fn prune(store: &Store) {
    for shard in children(&store.layout.path(FOLDER)) {
        for set in children(&shard) {
            if Hash::parse(file_name(&set)).is_some() {
                prune_set(store, &set);
            }
        }
    }
}

fn prune_set(store: &Store, set: &Path) {
    for member in children(set) {
        let Some(link) = parse_member_name(file_name(&member)) else { continue };
        if store.entry(link).is_none() {
            let _ = fs::remove_file(member);
        }
    }
    // This fails unless the folder is empty.
    let _ = fs::remove_dir(set);
}

fn member_name(link: Link) -> String {
    format!("{}-{}", link.kind.folder(), link.hash)
}

fn parse_member_name(name: &str) -> Option<Link> {
    let (kind, hash) = name.split_once('-')?;
    Some(Link { kind: Kind::from_folder(kind)?, hash: Hash::parse(hash)? })
}
