//! Symbolic links.

use std::io;
use std::path::Path;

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
