//! The two ways to fail: a write gives an [`Error`], and a read gives a [`Miss`].

use std::fmt;
use std::io;
use std::path::{Path, PathBuf};

/// A failed operation on the store. It always names the path.
#[derive(Debug)]
pub struct Error {
    action: &'static str,
    path: PathBuf,
    cause: io::Error,
}

/// The result of an operation on the store.
pub type Result<T> = std::result::Result<T, Error>;

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "cannot {} {}: {}", self.action, self.path.display(), self.cause)
    }
}

impl std::error::Error for Error {}

/// Why an entry could not be read.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Miss {
    /// It was never stored, or was removed.
    Absent,
    /// It is there, but unreadable or not what was stored.
    Damaged,
}

impl fmt::Display for Miss {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Miss::Absent => "missing",
            Miss::Damaged => "damaged",
        })
    }
}

pub(crate) trait At<T> {
    /// Says what was being done, and to which path.
    fn at(self, action: &'static str, path: &Path) -> Result<T>;
}

impl<T> At<T> for io::Result<T> {
    fn at(self, action: &'static str, path: &Path) -> Result<T> {
        self.map_err(|cause| Error { action, path: path.to_owned(), cause })
    }
}
