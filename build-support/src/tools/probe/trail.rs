//! The places that decided a plan: where kdump looked for tools, and where the tools looked while they answered.
//!
//! A repeated build makes no plan and asks no tool. It checks that these places are as they were instead, so all
//! looking during planning must go through a [`Trail`].

use std::cell::{Cell, RefCell};
use std::collections::BTreeMap;
use std::io;
use std::path::{Path, PathBuf};

use crate::os::identity::Identity;
use crate::os::paths::RealPath;
use crate::os::platform::{is_program, program_file};

/// What was at a path when planning first looked there.
#[derive(Clone, Copy)]
pub struct Visit {
    pub found: Option<Identity>,
    /// The names in this folder matter, and not only that it is a folder.
    pub was_listed: bool,
}

#[derive(Default)]
pub struct Trail {
    visits: RefCell<BTreeMap<PathBuf, Visit>>,
    has_gap: Cell<bool>,
    has_other_preprocessor: Cell<bool>,
}

impl Trail {
    /// Notes that the plan depends on what is at an absolute path, and says what that is.
    pub fn visit(&self, path: &Path) -> Option<Identity> {
        let first_look = || Visit { found: Identity::of(path), was_listed: false };
        self.visits.borrow_mut().entry(path.to_owned()).or_insert_with(first_look).found
    }

    /// Notes that the plan depends on which names a folder holds.
    pub fn visit_names_in(&self, folder: &Path) {
        self.visit(folder);
        if let Some(visit) = self.visits.borrow_mut().get_mut(folder) {
            visit.was_listed = true;
        }
    }

    /// Notes that an answer depends on more than these places, so that every build must ask for it again.
    pub fn mark_gap(&self) {
        self.has_gap.set(true);
    }

    /// Notes that a preprocessor which no step uses has looked for headers, in folders that only it knows.
    pub fn mark_other_preprocessor(&self) {
        self.has_other_preprocessor.set(true);
    }

    pub fn has_other_preprocessor(&self) -> bool {
        self.has_other_preprocessor.get()
    }

    /// All that was visited, or `None` if that does not decide the plan.
    pub fn visits(&self) -> Option<BTreeMap<PathBuf, Visit>> {
        if self.has_gap.get() { None } else { Some(self.visits.borrow().clone()) }
    }

    pub fn is_file(&self, path: &Path) -> bool {
        self.visit(path).is_some_and(|found| found.is_file)
    }

    pub fn is_folder(&self, path: &Path) -> bool {
        self.visit(path).is_some_and(|found| found.is_folder)
    }

    pub fn is_program(&self, path: &Path) -> bool {
        self.is_file(path) && is_program(path)
    }

    pub fn real_path(&self, path: &Path) -> io::Result<PathBuf> {
        self.visit(path);
        path.real_path()
    }

    /// The entries of a folder, sorted. None if it is missing.
    pub fn list(&self, folder: &Path) -> Vec<PathBuf> {
        self.visit_names_in(folder);
        let mut entries: Vec<_> = folder.read_dir().into_iter().flatten().flatten().map(|entry| entry.path()).collect();
        entries.sort();
        entries
    }

    /// The program with this name in the first of the folders that has one.
    pub fn find_program(&self, folders: &[PathBuf], name: &str) -> Option<PathBuf> {
        folders.iter().map(|folder| program_file(folder, name)).find(|path| self.is_program(path))
    }

    /// The entries of a folder that are named by this prefix and a version, the newest first.
    pub fn list_versions(&self, folder: &Path, prefix: &str) -> Vec<(Vec<u32>, PathBuf)> {
        let mut entries: Vec<_> =
            self.list(folder).into_iter().filter_map(|path| Some((version_after(prefix, &path)?, path))).collect();
        entries.sort_by(|a, b| b.cmp(a));
        entries
    }
}

fn version_after(prefix: &str, path: &Path) -> Option<Vec<u32>> {
    let version = path.file_name()?.to_str()?.strip_prefix(prefix)?;
    version.split('.').map(|part| part.parse().ok()).collect()
}
