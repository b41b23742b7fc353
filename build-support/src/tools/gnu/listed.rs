//! The folders whose listings are facts of a preprocessor's run, and which lookups those listings answer.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use crate::model::scan::FolderState;
use crate::os::paths::is_absolute;

/// Listings, by their folders' portable paths.
pub struct ListedFolders(pub BTreeMap<String, FolderState>);

impl ListedFolders {
    /// Lists those of the folders that do not lie in the listing of another.
    pub fn new(folders: &BTreeSet<&str>, list: impl Fn(&str) -> FolderState) -> Self {
        let mut outer_first: Vec<_> = folders.iter().copied().collect();
        outer_first.sort_by_key(|&folder| (folder != ".", folder.len()));
        let mut listed = Self(BTreeMap::new());
        for folder in outer_first {
            if listed.plain_name(folder).is_none() {
                listed.0.insert(folder.to_owned(), list(folder));
            }
        }
        listed
    }

    /// The name that a listing has or would have for a path. `None` if no listing says whether a file is there.
    pub fn plain_name(&self, path: &str) -> Option<String> {
        folders_above(path).find_map(|(folder, rest)| Some(join(folder, &way_within(self.0.get(folder)?, rest)?)))
    }

    /// The names on the way to each folder that a listing leaves out.
    pub fn ways_to_skipped(&self) -> BTreeSet<String> {
        let skipped = self.0.values().flat_map(|listing| &listing.tree.skipped);
        skipped.flat_map(|folder| folder.iter()).map(|name| name.to_string_lossy().into_owned()).collect()
    }
}

/// Follows a relative path through a listing, and gives it without `.` and `..`. `None` if it leaves the listing.
fn way_within(listing: &FolderState, path: &str) -> Option<String> {
    let tree = &listing.tree;
    let mut parts = Vec::new();
    for part in path.split('/') {
        match part {
            "" | "." => {}
            ".." if tree.linked_folders.contains(&parts.join("/")) => return None,
            ".." => {
                parts.pop()?;
            }
            _ if part.starts_with('.') => return None,
            _ => parts.push(part),
        }
        if !tree.skipped.is_empty() && tree.skipped.iter().any(|skipped| skipped == Path::new(&parts.join("/"))) {
            return None;
        }
    }
    Some(parts.join("/"))
}

/// Each way to cut a portable path into a folder and a name below it, as it is spelled.
pub fn folders_above(path: &str) -> impl Iterator<Item = (&str, &str)> {
    let in_package = if path.starts_with('\0') || is_absolute(path) { None } else { Some((".", path)) };
    let cuts = path.match_indices('/').map(|(slash, _)| (folder_before(path, slash), &path[slash + 1..]));
    in_package.into_iter().chain(cuts)
}

/// The top of a file system or of a drive keeps its slash.
fn folder_before(path: &str, slash: usize) -> &str {
    let is_top = slash == 0 || (slash == 2 && is_absolute(path) && !path.starts_with('/'));
    &path[..slash + usize::from(is_top)]
}

/// The portable path of the folder that holds a file.
pub fn folder_of(file: &str) -> &str {
    folders_above(file).last().map_or(".", |(folder, _)| folder)
}

pub fn join(folder: &str, name: &str) -> String {
    match folder {
        _ if is_absolute(name) => name.to_owned(),
        "." => name.to_owned(),
        _ => format!("{}/{name}", folder.trim_end_matches('/')),
    }
}
