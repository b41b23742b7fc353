//! Finding programs.

use std::fs;
use std::io::Read;
use std::path::{Path, PathBuf};

use super::Prober;
use crate::Result;
use crate::error::error;

/// A place, and why it was chosen.
#[derive(Clone, Debug)]
pub struct Found {
    pub path: PathBuf,
    pub reason: String,
}

impl Found {
    pub fn new(path: PathBuf, reason: impl Into<String>) -> Self {
        Self { path, reason: reason.into() }
    }
}

/// The first of the folders that has a program with this name.
pub fn find_in(folders: &[PathBuf], name: &str) -> Option<PathBuf> {
    let file = format!("{name}{}", std::env::consts::EXE_SUFFIX);
    folders.iter().map(|folder| folder.join(&file)).find(|path| is_program(path))
}

fn is_program(path: &Path) -> bool {
    #[cfg(unix)]
    let runs = |metadata: &fs::Metadata| std::os::unix::fs::MetadataExt::mode(metadata) & 0o111 != 0;
    #[cfg(not(unix))]
    let runs = |_: &fs::Metadata| true;
    path.metadata().is_ok_and(|metadata| metadata.is_file() && runs(&metadata))
}

pub fn is_script(path: &Path) -> bool {
    let mut start = [0; 2];
    fs::File::open(path).and_then(|mut file| file.read_exact(&mut start)).is_ok() && start == *b"#!"
}

/// The entries of a folder that are named by this prefix and a version, the newest first.
pub fn versioned(folder: &Path, prefix: &str) -> Vec<(Vec<u32>, PathBuf)> {
    let version = |entry: fs::DirEntry| {
        let parts = entry
            .file_name()
            .to_str()?
            .strip_prefix(prefix)?
            .split('.')
            .map(|part| part.parse().ok())
            .collect::<Option<_>>()?;
        Some((parts, entry.path()))
    };
    let mut entries: Vec<_> = fs::read_dir(folder).into_iter().flatten().flatten().filter_map(version).collect();
    entries.sort_by(|a, b| b.cmp(a));
    entries
}

impl Prober<'_> {
    /// The program that a shell would run for this word, after looking in `first`.
    pub fn locate(&self, word: &Path, first: &[PathBuf]) -> Option<PathBuf> {
        match word.to_str().filter(|_| word.components().count() == 1) {
            Some(name) => find_in(first, name).or_else(|| find_in(&self.environment.search_path(), name)),
            None => Some(self.folder.join(word)).filter(|path| is_program(path)),
        }
    }

    /// The program that a variable names. A wrong name is an error, never a reason to take another.
    pub(super) fn named_by(&self, variable: &str) -> Result<Option<Found>> {
        let locate = |word: &Path| {
            let path = self
                .locate(word, &[])
                .ok_or_else(|| error!("{variable} is `{}`, which is not a program", word.display()))?;
            Ok(Found::new(path, format!("named by {variable}")))
        };
        self.environment.path(variable).map(locate).transpose()
    }
}
