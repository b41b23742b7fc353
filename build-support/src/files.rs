//! Writing a file so that nobody sees half of it.

use std::fs;
use std::io::Write;
use std::path::Path;

use crate::Result;
use crate::error::At;

/// Replaces a file in one step, unless it holds these bytes already, so that nothing downstream is rebuilt.
pub fn write_if_changed(path: &Path, bytes: &[u8]) -> Result<()> {
    let is_same_size = path.metadata().is_ok_and(|old| old.is_file() && old.len() == bytes.len() as u64);
    if is_same_size && fs::read(path).is_ok_and(|old| old == bytes) {
        return Ok(());
    }
    replace(path, |file| file.write_all(bytes))
}

/// Writes a file under another name, and renames it once it is whole.
pub fn replace(path: &Path, write: impl FnOnce(&mut fs::File) -> std::io::Result<()>) -> Result<()> {
    let folder = path.parent().unwrap_or(Path::new("."));
    fs::create_dir_all(folder).at("create the folder", folder)?;
    let mut builder = tempfile::Builder::new();
    #[cfg(unix)]
    builder.permissions(std::os::unix::fs::PermissionsExt::from_mode(0o666));
    let mut file = builder.prefix(".kdump-").tempfile_in(folder).at("write in", folder)?;
    write(file.as_file_mut())
        .and_then(|()| file.persist(path).map(drop).map_err(|failed| failed.error))
        .at("write", path)
}
