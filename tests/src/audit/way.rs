//! Following a path one name at a time, as the system does.

use std::collections::BTreeSet;
use std::fs;
use std::path::{Component, Path, PathBuf};

/// Where a path leads, and what it passes. All paths in it are real ones.
#[derive(Clone, Debug, Default)]
pub struct Way {
    /// If a name is missing, this goes on as the path was spelled.
    pub end: PathBuf,
    /// The first name on the way that is missing.
    pub missing: Option<PathBuf>,
    pub links: BTreeSet<PathBuf>,
    /// All the folders that it enters.
    pub folders: BTreeSet<PathBuf>,
    /// Those that it leaves again through `..`.
    pub detours: BTreeSet<PathBuf>,
}

impl Way {
    pub fn of(path: &Path) -> Self {
        let mut way = Self::default();
        way.follow(path);
        way
    }

    /// The folder whose names decided whether anything was found.
    pub fn last_folder(&self) -> Option<&Path> {
        self.missing.as_ref().unwrap_or(&self.end).parent()
    }

    fn follow(&mut self, path: &Path) {
        for part in path.components() {
            match part {
                Component::CurDir => {}
                _ if self.missing.is_some() => self.end.push(part),
                Component::ParentDir => {
                    self.detours.insert(self.end.clone());
                    self.end.pop();
                }
                _ => self.enter(self.end.join(part)),
            }
        }
    }

    fn enter(&mut self, next: PathBuf) {
        if let Ok(target) = fs::read_link(&next) {
            self.links.insert(next);
            return self.follow(&target);
        }
        if next.is_dir() {
            self.folders.insert(next.clone());
        } else if !next.exists() {
            self.missing = Some(next.clone());
        }
        self.end = next;
    }
}
