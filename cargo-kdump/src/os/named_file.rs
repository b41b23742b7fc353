//! Writing to a path that the user named, which may be a symlink, a pipe or a device such as `/dev/stdout`.

use std::fs::File;
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use anyhow::{Context as _, Result};
use kdump_build::internal::os::{RealPath, replace, write_if_changed};

/// A file that holds these bytes already is left alone.
pub fn write(path: &Path, bytes: &[u8]) -> Result<()> {
    if is_stream(path) {
        return write_with(path, |file| file.write_all(bytes));
    }
    Ok(write_if_changed(&behind_links(path), bytes)?)
}

pub fn write_with(path: &Path, write: impl FnOnce(&mut File) -> io::Result<()>) -> Result<()> {
    if is_stream(path) {
        let written = File::options().append(true).open(path).and_then(|mut stream| write(&mut stream));
        return written.with_context(|| format!("cannot write {}", path.display()));
    }
    Ok(replace(&behind_links(path), write)?)
}

fn is_stream(path: &Path) -> bool {
    // These lead to a regular file if the shell has redirected the stream.
    let is_descriptor =
        ["/dev/stdout", "/dev/stderr", "/dev/fd", "/proc/self/fd"].iter().any(|name| path.starts_with(name));
    is_descriptor || path.metadata().is_ok_and(|found| !found.is_file() && !found.is_dir())
}

fn behind_links(path: &Path) -> PathBuf {
    path.real_path().unwrap_or_else(|_| path.to_owned())
}
