//! Scanners: after a tool has found its own sources, they say what it depended on.
//!
//! A scanner only names paths. The engine gives each its value, and checks that it held while the tool ran.

use std::collections::{HashMap, HashSet};
use std::path::Path;
use std::sync::Arc;

use super::roots::{self, Roots};
use super::step::Step;
use crate::os::identity::Identity;
use crate::os::memos::Memos;
use crate::os::paths::with_slashes;
use crate::os::tree::Tree;

/// The file in its scratch folder in which a tool lists what it read.
pub const READ_LIST: &str = "read.d";

pub struct Scanner {
    pub scan: fn(&ToolReport<'_>, &dyn Disk) -> Scan,
    /// The tool tries many folders for each name, as C's preprocessor does.
    pub searches_for_headers: bool,
    /// If not, the tool is given a copy of the source without the mark.
    pub accepts_byte_order_mark: bool,
}

impl Scanner {
    /// For a tool that reads the unit's source and no other file.
    pub const SOURCE_ONLY: Self = Self {
        scan: |report, _| Scan::of_files(report.with_named_files(Vec::new())),
        searches_for_headers: false,
        accepts_byte_order_mark: false,
    };
}

/// Gives the portable paths that a tool has listed as read.
pub type ListRead = fn(&ToolReport<'_>) -> Vec<String>;

/// What a tool left behind.
pub struct ToolReport<'a> {
    pub step: &'a Step,
    /// Its outputs, its list of what it read, and the report among its messages, by their names.
    pub files: &'a HashMap<String, Vec<u8>>,
    /// The portable path of the unit's source.
    pub source: &'a str,
    /// The files from which the unit's tools take options.
    pub options_files: &'a [String],
    /// Where the unit's roots are on this machine.
    pub roots: &'a Roots,
    /// Where they were for the tool, its scratch folder among them.
    pub roots_as_run: &'a Roots,
}

impl ToolReport<'_> {
    pub fn text(&self, file: &str) -> Option<String> {
        Some(String::from_utf8_lossy(self.files.get(file)?).into_owned())
    }

    /// The source, these paths and the options files, made portable. The source counts even after a failure.
    pub fn with_named_files(&self, listed: Vec<String>) -> Vec<String> {
        let mut paths = vec![self.roots_as_run.resolve(self.source)];
        paths.extend(listed);
        paths.extend_from_slice(self.options_files);
        self.portable(&paths)
    }

    /// Reported paths, each once. Those in the scratch folder are left out, since they are keyed as inputs.
    pub fn portable(&self, paths: &[String]) -> Vec<String> {
        let scratch = roots::root(roots::WORK);
        let mut seen = HashSet::new();
        let mut portable = Vec::new();
        for path in paths {
            let path = self.roots_as_run.portable(roots::without_leading_dots(&with_slashes(path)));
            if !path.is_empty() && !path.starts_with(&scratch) && seen.insert(path.clone()) {
                portable.push(path);
            }
        }
        portable
    }
}

/// Something on the disk that a tool's result depends on. All paths are portable.
pub enum Dependency {
    /// The content of a file that it read.
    File(String),
    /// The content of a file that it may have taken for one that it had read already.
    Twin(String),
    /// The names in and below a folder.
    Folder(String),
    /// Whether there is a file at a path.
    Presence(String),
    /// Which of these paths lead to the same file or folder.
    Likeness(Vec<String>),
    /// A file that made it look for a name that nobody can tell. Its result is then never reused.
    ComputedName(String),
    /// Where a folder is on this machine.
    Location(String),
}

#[derive(Default)]
pub struct Scan {
    pub dependencies: Vec<Dependency>,
    /// The parts of the names that it may have looked for, so that Cargo can watch those.
    pub sought: Vec<String>,
    /// If it is known: it looked at no path in its folders that has any other part than these.
    pub parts_of_places: Option<Vec<String>>,
    /// The tool did not say what it read, as it may not after a failure.
    pub is_incomplete: bool,
    /// Why its result depends on more than any key holds, if it does.
    pub uncacheable: Option<String>,
}

impl Scan {
    pub fn of_files(files: Vec<String>) -> Self {
        Self { dependencies: files.into_iter().map(Dependency::File).collect(), ..Self::default() }
    }
}

/// The disk as one build has seen it.
pub trait Disk {
    fn file(&self, path: &Path) -> FileState;
    fn folder(&self, path: &Path) -> FolderState;
    /// Where a scanner keeps what it has worked out, for the build's other units.
    fn memos(&self) -> &Memos;
}

pub struct FileState {
    /// It is the same for two files if their content is.
    pub digest: String,
    pub identity: Option<Identity>,
}

pub struct FolderState {
    /// It is the same for as long as the names in the tree are.
    pub digest: String,
    pub tree: Arc<Tree>,
}
