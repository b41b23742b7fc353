//! Writing a file so that nobody sees half of it.

use std::fs::{self, File};
use std::io::{self, Write};
use std::path::Path;

use crate::Result;
use crate::error::At;

/// Replaces a file in one step. A file that holds these bytes already is left alone, so that nothing is rebuilt for it.
pub fn write_if_changed(path: &Path, bytes: &[u8]) -> Result<()> {
    if has_content(path, bytes) {
        return Ok(());
    }
    replace(path, |file| file.write_all(bytes))
}

fn has_content(path: &Path, bytes: &[u8]) -> bool {
    let has_same_size = path.metadata().is_ok_and(|old| old.is_file() && old.len() == bytes.len() as u64);
    has_same_size && fs::read(path).is_ok_and(|old| old == bytes)
}

/// Writes a file under another name, and renames it once it is whole.
pub fn replace(path: &Path, write: impl FnOnce(&mut File) -> io::Result<()>) -> Result<()> {
    let folder = path.parent().unwrap_or(Path::new("."));
    fs::create_dir_all(folder).at("create the folder", folder)?;

    // The crate's own files would stay private to their owner, and marked as temporary on Windows.
    let mut file = tempfile::Builder::new()
        .prefix(".kdump-")
        .make_in(folder, |path| File::create_new(path))
        .at("write in", folder)?;

    write(file.as_file_mut()).at("write", path)?;
    let mut written = file.into_temp_path();
    kdump_cache::retry_while_in_use(|| fs::rename(&written, path)).at("write", path)?;
    written.disable_cleanup(true);
    Ok(())
}
