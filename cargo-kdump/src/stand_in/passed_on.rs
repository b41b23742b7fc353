//! The reasons for which a call goes to the real nvcc, and how often each has.

use std::fs::{self, File};
use std::io::Write;
use std::path::PathBuf;

use kdump_cache::Store;

use super::folder;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Reason {
    /// It compiles nothing, as `--version` does.
    Query,
    /// It links or archives.
    Link,
    /// Its source is not CUDA, or comes from standard input.
    OtherInput,
    /// It has a flag that kdump does not know, or that only a whole run of nvcc honours.
    Flag,
    /// A word or an output of its own is one that kdump could get wrong.
    UnusualArgument,
    /// A tool failed, and nvcc says so in its own words.
    CompileError,
    /// kdump could not plan or deliver it.
    Trouble,
    CacheOff,
}

impl Reason {
    const ALL: [Self; 8] = [
        Self::Query,
        Self::Link,
        Self::OtherInput,
        Self::Flag,
        Self::UnusualArgument,
        Self::CompileError,
        Self::Trouble,
        Self::CacheOff,
    ];

    pub fn name(self) -> &'static str {
        match self {
            Self::Query => "query",
            Self::Link => "link",
            Self::OtherInput => "other-input",
            Self::Flag => "flag",
            Self::UnusualArgument => "unusual-argument",
            Self::CompileError => "compile-error",
            Self::Trouble => "trouble",
            Self::CacheOff => "cache-off",
        }
    }

    /// The file's length is the count, so that counting needs no lock.
    fn tally(self, store: &Store) -> PathBuf {
        folder::all_in(store).join(format!("passed-on.{}", self.name()))
    }

    pub fn count(self, store: &Store) {
        // A count is not worth failing a build for.
        if let Ok(mut tally) = File::options().append(true).create(true).open(self.tally(store)) {
            let _ = tally.write_all(b".");
        }
    }
}

/// The name and the count of each reason that has come up.
pub fn counts(store: &Store) -> Vec<(&'static str, u64)> {
    Reason::ALL
        .iter()
        .filter_map(|reason| Some((reason.name(), fs::metadata(reason.tally(store)).ok()?.len())))
        .collect()
}
