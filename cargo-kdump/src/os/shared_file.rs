//! A temporary file that other processes can open.

use std::io::{self, Write};
use std::path::PathBuf;

pub struct SharedFile {
    pub path: PathBuf,
    /// The file exists until this is dropped.
    _owner: Box<dyn Write>,
}

impl SharedFile {
    pub fn new() -> io::Result<Self> {
        // Where a file with no name can be reached through /proc, not even Ctrl-C leaves one behind.
        #[cfg(target_os = "linux")]
        {
            use std::os::fd::AsRawFd;
            let file = tempfile::tempfile()?;
            let path = PathBuf::from(format!("/proc/{}/fd/{}", std::process::id(), file.as_raw_fd()));
            if std::fs::File::open(&path).is_ok() {
                return Ok(Self { path, _owner: Box::new(file) });
            }
        }
        let file = tempfile::NamedTempFile::new()?;
        Ok(Self { path: file.path().to_owned(), _owner: Box::new(file) })
    }
}
