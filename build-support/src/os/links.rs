//! Symbolic links.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::{fs, io};

/// More links than this on one path are a loop.
const MAX_LINKS: usize = 40;

/// The symlinks that the system follows for a path, with their targets. It skips the paths in `walked`, and adds to them.
pub fn links_on_the_way(path: &Path, walked: &mut BTreeSet<PathBuf>) -> Vec<(PathBuf, PathBuf)> {
    let mut links = Vec::new();
    let mut ways = vec![path.to_owned()];
    while links.len() < MAX_LINKS
        && let Some(way) = ways.pop()
    {
        for step in way.ancestors() {
            if !walked.insert(step.to_owned()) {
                break;
            }
            if let Ok(target) = fs::read_link(step) {
                ways.push(step.with_file_name("").join(&target));
                links.push((step.to_owned(), target));
            }
        }
    }
    links
}

/// Creates `link` as a symbolic link to `target`, which need not exist.
#[cfg(unix)]
pub fn symlink(target: &Path, link: &Path) -> io::Result<()> {
    std::os::unix::fs::symlink(target, link)
}

/// Always fails: kdump makes symbolic links only on Unix.
#[cfg(not(unix))]
pub fn symlink(_target: &Path, _link: &Path) -> io::Result<()> {
    Err(io::ErrorKind::Unsupported.into())
}
