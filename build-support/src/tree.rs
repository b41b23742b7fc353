//! Listing a folder and all below it.

use std::fs;
use std::io;
use std::path::{Path, PathBuf};

/// The most names that one listing holds. Beyond it, running the preprocessor is quicker than listing.
pub const MAX_NAMES: usize = 100_000;

/// A folder that holds one of these is a cache, or a build folder of Cargo's.
const BUILD_FOLDER_MARKS: [&str; 4] = ["CACHEDIR.TAG", ".rustc_info.json", ".cargo-lock", ".fingerprint"];

/// What a folder holds, through symlinks, less hidden names and build folders.
#[derive(Debug, Default)]
pub struct Tree {
    /// Relative paths of the files, and of the folders with a slash after them, in a fixed order.
    pub names: Vec<String>,
    /// The folders that were read, the top one included.
    pub folders: Vec<PathBuf>,
    /// The symlinks that lead to no folder. Their targets can come and go with no folder changing.
    pub links: Vec<PathBuf>,
    /// Relative paths of the build folders and symlink loops that were not entered.
    pub skipped: Vec<PathBuf>,
    limit: usize,
    is_cut_short: bool,
}

impl Tree {
    pub fn read(top: &Path) -> io::Result<Self> {
        Self::read_at_most(top, MAX_NAMES)
    }

    /// Stops as soon as it has more names than `limit`.
    pub fn read_at_most(top: &Path, limit: usize) -> io::Result<Self> {
        let mut tree = Self { limit, ..Self::default() };
        tree.enter(top, "", &mut vec![top.canonicalize()?])?;
        Ok(tree)
    }

    pub fn is_complete(&self) -> bool {
        !self.is_cut_short && self.names.len() <= self.limit
    }

    /// `way` holds the real paths of the folders entered to get here.
    fn enter(&mut self, folder: &Path, prefix: &str, way: &mut Vec<PathBuf>) -> io::Result<()> {
        let named = |entry: fs::DirEntry| (entry.file_name().to_string_lossy().into_owned(), entry);
        let mut entries: Vec<_> = fs::read_dir(folder)?.flatten().take(self.limit + 1).map(named).collect();
        let is_cut_short = entries.len() > self.limit;
        if !prefix.is_empty() {
            if entries.iter().any(|(name, _)| BUILD_FOLDER_MARKS.contains(&name.as_str())) {
                self.skipped.push(prefix.into());
                return Ok(());
            }
            self.names.push(prefix.to_owned());
        }
        self.folders.push(folder.to_owned());
        self.is_cut_short |= is_cut_short;
        entries.sort_unstable_by(|a, b| a.0.cmp(&b.0));

        for (name, entry) in entries {
            if !self.is_complete() {
                break;
            }
            let Ok(kind) = entry.file_type() else { continue };
            self.links.extend(kind.is_symlink().then(|| entry.path()).filter(|link| !link.is_dir()));
            let kind =
                if kind.is_symlink() { fs::metadata(entry.path()).map(|to| to.file_type()).ok() } else { Some(kind) };
            match kind {
                _ if name.starts_with('.') => {}
                // To a compiler, a dangling symlink is no file.
                None => {}
                Some(kind) if kind.is_dir() => {
                    let (path, below) = (entry.path(), format!("{prefix}{name}/"));
                    let real = path.canonicalize().unwrap_or_default();
                    if way.contains(&real) {
                        self.skipped.push(below.into());
                        continue;
                    }
                    way.push(real);
                    if self.enter(&path, &below, way).is_err() {
                        self.names.push(below + "(unreadable)");
                    }
                    way.pop();
                }
                Some(_) => self.names.push(format!("{prefix}{name}")),
            }
        }
        Ok(())
    }
}
