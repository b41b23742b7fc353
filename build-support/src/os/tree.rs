//! Listing a folder and all below it.

use std::collections::HashMap;
use std::fs::{self, DirEntry, FileType};
use std::io;
use std::path::{Path, PathBuf};

use super::paths::RealPath;
use kdump_cache::Hash;

/// The most names that one listing holds. Beyond it, running the preprocessor is quicker than listing.
pub const MAX_NAMES: usize = 100_000;

/// A folder that more links than this lead to is skipped, since a few such links can make millions of ways.
const MOST_VISITS: usize = 4;

/// A folder that holds one of these is a cache, or a build folder of Cargo's.
const BUILD_FOLDER_MARKS: [&str; 4] = ["CACHEDIR.TAG", ".rustc_info.json", ".cargo-lock", ".fingerprint"];

/// What a folder holds, following symlinks, but without hidden names and build folders.
#[derive(Debug, Default)]
pub struct Tree {
    /// Relative paths of the files, and of the folders with a slash after them, in a fixed order.
    pub names: Vec<String>,
    /// The folders that were read, the top one included.
    pub folders: Vec<PathBuf>,
    /// The symlinks that lead to no folder. Their targets can come and go with no folder changing.
    pub links: Vec<PathBuf>,
    /// Relative paths of the symlinks to folders. From those, `..` does not lead back.
    pub linked_folders: Vec<String>,
    /// Relative paths of the folders that were not entered: build folders, unreadable ones, symlink loops, and those
    /// that were met too often.
    pub skipped: Vec<PathBuf>,
    limit: usize,
    /// Whether one folder alone had more entries than the limit, so that not all of them were read.
    is_truncated: bool,
}

impl Tree {
    pub fn read(top: &Path) -> io::Result<Self> {
        Self::read_at_most(top, MAX_NAMES)
    }

    /// Stops as soon as it has more names than `limit`.
    pub fn read_at_most(top: &Path, limit: usize) -> io::Result<Self> {
        let tree = Self { limit, ..Self::default() };
        let mut walk = Walk { tree, real_ancestors: vec![top.real_path()?], visits: HashMap::new() };
        let children = walk.read_children(top)?;
        walk.add_children(top, "", children);
        Ok(walk.tree)
    }

    pub fn is_complete(&self) -> bool {
        !self.is_truncated && self.names.len() <= self.limit
    }

    /// It covers the names of the skipped folders too, since a lookup into one of those needs a fact of its own.
    pub fn digest(&self) -> Hash {
        let skipped: Vec<_> = self.skipped.iter().map(|folder| format!("{}(skipped)", folder.display())).collect();
        Hash::of_parts(self.names.iter().chain(&self.linked_folders).chain(&skipped))
    }
}

struct Child {
    name: String,
    entry: DirEntry,
}

/// A tree that is being read, depth first.
struct Walk {
    tree: Tree,
    /// The real paths of the current folder and of those that were entered to get there, the top one first.
    real_ancestors: Vec<PathBuf>,
    /// How often each real path was met.
    visits: HashMap<PathBuf, usize>,
}

impl Walk {
    /// Reads at most one entry more than the limit, which is enough to tell that it was exceeded.
    fn read_children(&self, folder: &Path) -> io::Result<Vec<Child>> {
        let mut children = Vec::new();
        for entry in fs::read_dir(folder)?.flatten().take(self.tree.limit + 1) {
            let name = entry.file_name().to_string_lossy().into_owned();
            children.push(Child { name, entry });
        }
        Ok(children)
    }

    /// `prefix` is the folder's relative path with a slash after it, and is empty for the top folder.
    fn add_children(&mut self, folder: &Path, prefix: &str, mut children: Vec<Child>) {
        self.tree.folders.push(folder.to_owned());
        if children.len() > self.tree.limit {
            self.tree.is_truncated = true;
        }
        children.sort_unstable_by(|a, b| a.name.cmp(&b.name));
        for child in children {
            if !self.tree.is_complete() {
                break;
            }
            self.add_child(&child, prefix);
        }
    }

    fn add_child(&mut self, child: &Child, prefix: &str) {
        let Ok(mut file_type) = child.entry.file_type() else { return };
        let relative_path = format!("{prefix}{}", child.name);
        if file_type.is_symlink() {
            // To a compiler, a dangling symlink is no file.
            let Some(target_type) = self.add_symlink(child.entry.path(), &relative_path) else { return };
            file_type = target_type;
        }
        if child.name.starts_with('.') {
            return;
        }
        if file_type.is_dir() {
            self.add_folder_unless_repeated(child, relative_path + "/");
        } else {
            self.tree.names.push(relative_path);
        }
    }

    /// Returns the type of the symlink's target, or `None` if it has none.
    fn add_symlink(&mut self, path: PathBuf, relative_path: &str) -> Option<FileType> {
        let target_type = fs::metadata(&path).ok().map(|target| target.file_type());
        if target_type.is_some_and(|target_type| target_type.is_dir()) {
            self.tree.linked_folders.push(relative_path.to_owned());
        } else {
            self.tree.links.push(path);
        }
        target_type
    }

    fn add_folder_unless_repeated(&mut self, child: &Child, prefix: String) {
        let path = child.entry.path();
        let real_path = match self.real_ancestors.last() {
            Some(real_parent) if !path.is_symlink() => real_parent.join(&child.name),
            _ => path.real_path().unwrap_or_default(),
        };
        let visits = self.visits.entry(real_path.clone()).or_default();
        *visits += 1;
        if *visits > MOST_VISITS || self.real_ancestors.contains(&real_path) {
            self.tree.skipped.push(prefix.into());
            return;
        }
        self.real_ancestors.push(real_path);
        self.add_folder(&path, prefix);
        self.real_ancestors.pop();
    }

    fn add_folder(&mut self, folder: &Path, prefix: String) {
        let Ok(children) = self.read_children(folder) else {
            // A compiler may still open files in a folder that cannot be listed.
            self.tree.skipped.push(prefix.into());
            return;
        };
        if children.iter().any(|child| BUILD_FOLDER_MARKS.contains(&child.name.as_str())) {
            self.tree.skipped.push(prefix.into());
            return;
        }
        self.tree.names.push(prefix.clone());
        self.add_children(folder, &prefix, children);
    }
}

#[cfg(all(test, unix))]
mod tests {
    use super::*;
    use crate::os::links::symlink;

    fn folder_with(files: &[&str]) -> tempfile::TempDir {
        let top = tempfile::TempDir::new().unwrap();
        for name in files {
            let path = top.path().join(name);
            fs::create_dir_all(path.parent().unwrap()).unwrap();
            fs::write(path, "").unwrap();
        }
        top
    }

    #[test]
    fn hidden_names_build_folders_and_loops_are_left_out() {
        let top = folder_with(&["b.h", "a/c.h", ".git/d", "target/CACHEDIR.TAG", "CACHEDIR.TAG"]);
        symlink(Path::new(".."), &top.path().join("a/up")).unwrap();
        symlink(Path::new("nowhere"), &top.path().join("dangling")).unwrap();

        let tree = Tree::read(top.path()).unwrap();
        assert_eq!(tree.names, ["CACHEDIR.TAG", "a/", "a/c.h", "b.h"]);
        assert_eq!(tree.skipped, [Path::new("a/up"), Path::new("target")]);
        assert_eq!(tree.linked_folders, ["a/up"]);
        assert_eq!(tree.links, [top.path().join("dangling")]);
    }

    #[test]
    fn a_folder_is_entered_only_a_few_times_however_many_ways_lead_there() {
        let levels: Vec<_> = (0..20).map(|level| format!("{level}/h")).collect();
        let top = folder_with(&levels.iter().map(String::as_str).collect::<Vec<_>>());
        for (level, name) in (0..19).flat_map(|level| [(level, "a"), (level, "b")]) {
            symlink(Path::new(&format!("../{}", level + 1)), &top.path().join(format!("{level}/{name}"))).unwrap();
        }
        let tree = Tree::read(&top.path().join("0")).unwrap();
        assert!(tree.is_complete() && tree.folders.len() <= 20 * MOST_VISITS && !tree.skipped.is_empty());
    }

    #[test]
    fn a_tree_with_too_many_names_is_incomplete() {
        let top = folder_with(&["a/b", "c"]);
        assert!(Tree::read_at_most(top.path(), 3).unwrap().is_complete());
        assert!(!Tree::read_at_most(top.path(), 2).unwrap().is_complete());
        assert!(!Tree::read_at_most(top.path(), 1).unwrap().is_complete());
    }
}
