//! Choosing the paths that Cargo is to watch for a build's inputs.
//!
//! Cargo compares modification times, walks a watched folder through symlinks, and takes a missing path for a
//! change. So it is never given a missing path, a folder that holds a build folder, or a file in `OUT_DIR`.

use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};

use crate::Result;
use crate::driver::inputs::Inputs;
use crate::error::At;
use crate::os::paths::RealPath;
use crate::os::tree::Tree;

/// The most files that Cargo is made to walk in every build for the sake of one symlink.
const MAX_FILES_BEHIND_A_LINK: usize = 10_000;

pub struct WatchedPaths<'a> {
    out_dir: &'a Path,
    real_out_dir: PathBuf,
    /// The names that compilers may have looked for in the input folders.
    sought_names: &'a BTreeSet<String>,
    /// The folders that links in `OUT_DIR` have led to. Links may lead back, and round in a circle.
    followed: BTreeSet<PathBuf>,
    present: BTreeSet<PathBuf>,
    missing: BTreeSet<PathBuf>,
}

impl<'a> WatchedPaths<'a> {
    pub fn for_inputs(inputs: &'a Inputs, out_dir: &'a Path) -> Result<Self> {
        let mut paths = Self {
            out_dir,
            real_out_dir: out_dir.real_path().at("read", out_dir)?,
            sought_names: &inputs.sought,
            followed: BTreeSet::new(),
            present: BTreeSet::new(),
            missing: BTreeSet::new(),
        };
        for (folder, build_folders) in &inputs.folders {
            paths.add_folder(folder, build_folders);
            paths.add_links_above(folder);
        }
        for file in &inputs.files {
            if file.is_file() || !file.exists() {
                paths.add(file);
            }
        }
        Ok(paths)
    }

    /// The paths that exist, except those that Cargo reaches by walking another.
    pub fn present(&self) -> Vec<&Path> {
        let mut outermost: Vec<&Path> = Vec::new();
        // In sorted order, the paths in a folder come right after it.
        for path in &self.present {
            let is_covered = outermost.last().is_some_and(|folder| is_inside(path, folder));
            if !is_covered {
                outermost.push(path);
            }
        }
        outermost
    }

    /// The paths that do not exist, except those that would appear in a folder that is watched.
    pub fn missing(&self) -> Vec<&Path> {
        self.missing.iter().map(PathBuf::as_path).filter(|path| !self.is_in_watched_folder(path)).collect()
    }

    pub fn holds_out_dir(&self, folder: &Path) -> bool {
        folder.real_path().is_ok_and(|real| self.real_out_dir.starts_with(real))
    }

    fn is_in_watched_folder(&self, path: &Path) -> bool {
        path.ancestors().any(|folder| self.present.contains(folder) && is_inside(path, folder))
    }

    fn add(&mut self, path: &Path) {
        let is_named_in_out_dir = is_inside(path, self.out_dir);
        let Ok(real) = path.real_path() else {
            if !is_named_in_out_dir {
                self.missing.insert(path.to_owned());
            }
            return;
        };
        if real.starts_with(&self.real_out_dir) {
            return;
        }
        if is_named_in_out_dir {
            // The script made the symlink that leads out of OUT_DIR, and will make it anew. Only its target counts.
            self.present.insert(real);
        } else {
            self.present.insert(path.to_owned());
        }
    }

    /// Cargo sees a symlink being pointed elsewhere only if it watches that link, and so walks all that is behind it.
    fn add_links_above(&mut self, folder: &Path) {
        for ancestor in folder.ancestors().skip(1) {
            if !ancestor.is_symlink() || self.out_dir.starts_with(ancestor) || self.holds_out_dir(ancestor) {
                continue;
            }
            let Ok(tree) = Tree::read_at_most(ancestor, MAX_FILES_BEHIND_A_LINK) else { continue };
            if tree.is_complete() && tree.skipped.is_empty() {
                self.add(ancestor);
            }
        }
    }

    /// `build_folders` are the build folders inside `folder`, relative to it.
    fn add_folder(&mut self, folder: &Path, build_folders: &[PathBuf]) {
        let is_in_out_dir = folder.real_path().is_ok_and(|real| real.starts_with(&self.real_out_dir));
        if is_in_out_dir {
            self.add_linked_folders(folder);
        } else if build_folders.is_empty() && !self.holds_out_dir(folder) {
            self.add(folder);
        } else {
            // Cargo must not walk this folder, so it is watched in parts.
            self.add_subfolders(folder, build_folders);
            self.add_sought_files(folder);
        }
    }

    /// Of a folder in `OUT_DIR`, only the folders that its symlinks lead to can change.
    fn add_linked_folders(&mut self, folder: &Path) {
        for inner in Tree::read(folder).unwrap_or_default().folders {
            if inner.is_symlink()
                && let Ok(target) = inner.real_path()
                && !target.starts_with(&self.real_out_dir)
                && self.followed.insert(target.clone())
            {
                let build_folders = Tree::read(&target).unwrap_or_default().skipped;
                self.add_folder(&target, &build_folders);
            }
        }
    }

    /// Adds the subfolders that are neither hidden nor build folders.
    fn add_subfolders(&mut self, folder: &Path, build_folders: &[PathBuf]) {
        let Ok(listing) = fs::read_dir(folder) else { return };
        for entry in listing.flatten() {
            let name = entry.file_name();
            let is_hidden = name.as_encoded_bytes().starts_with(b".");
            let is_build_folder = build_folders.iter().any(|build_folder| build_folder == Path::new(&name));
            if is_hidden || is_build_folder || !entry.path().is_dir() {
                continue;
            }
            let inner_build_folders: Vec<_> = build_folders
                .iter()
                .filter_map(|build_folder| build_folder.strip_prefix(&name).ok())
                .map(Path::to_owned)
                .collect();
            self.add_folder(&entry.path(), &inner_build_folders);
        }
    }

    fn add_sought_files(&mut self, folder: &Path) {
        for name in self.sought_names {
            let path = folder.join(name);
            if !path.is_dir() {
                self.add(&path);
            }
        }
    }
}

/// Whether a path starts with a folder, and has no `..` that could lead out of it again.
fn is_inside(path: &Path, folder: &Path) -> bool {
    path.strip_prefix(folder).is_ok_and(|rest| rest.iter().all(|part| part != ".."))
}

#[cfg(test)]
#[test]
fn a_folder_that_holds_a_build_folder_is_watched_in_parts() {
    let package = tempfile::TempDir::new().unwrap();
    let package = package.path();
    let out_dir = package.join("target/out");
    for folder in ["include", ".git", "target/out"] {
        fs::create_dir_all(package.join(folder)).unwrap();
    }
    for file in ["a.h", "notes.txt", "include/b.h", "target/out/generated.h"] {
        fs::write(package.join(file), "").unwrap();
    }
    let mut inputs = Inputs::default();
    inputs.folders.insert(package.to_owned(), vec!["target/".into()]);
    inputs.files.extend([package.join("include/b.h"), out_dir.join("generated.h")]);
    inputs.sought.extend(["a.h", "absent.h", "include/absent.h"].map(String::from));

    let paths = WatchedPaths::for_inputs(&inputs, &out_dir).unwrap();
    assert_eq!(paths.present(), [package.join("a.h"), package.join("include")]);
    assert_eq!(paths.missing(), [package.join("absent.h")]);
}
