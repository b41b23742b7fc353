//! What a run of gcc's or clang's preprocessor depends on: what it read, and what it could have found instead.
//!
//! This is a model of the preprocessors. `tests/e2e/audit.rs` checks it against what they really look at.

use std::collections::BTreeSet;
use std::sync::Arc;

use super::listed::{ListedFolders, folder_of};
use super::lookups::{Mentions, Search};
use super::twins::{self, Neighbourhood};
use super::{depfile, search_list};
use crate::model::action::{ReportFile, SortedMessages};
use crate::model::roots::Roots;
use crate::model::scan::{Dependency, Disk, READ_LIST, Scan, ToolReport};
use crate::model::shell;
use crate::model::step::Step;
use crate::os::process::Status;
use crate::os::threads::Memo;
use crate::tools::messages::without_stack_dump;

/// The report that holds the folders of the search path, one to a line.
const SEARCH_LIST: &str = "search-list";

/// What each file mentions, by its portable path and its content.
type MentionsByFile = Memo<(String, String), Mentions>;

/// Takes the search path out of a preprocessor's messages.
pub fn take_search_list(_: &Step, printed: String, _: &Status) -> SortedMessages {
    let (folders, for_people) = search_list::split(&without_stack_dump(printed));
    let report = folders.map(|folders| ReportFile { file: SEARCH_LIST.to_owned(), text: folders.join("\n") });
    SortedMessages { for_people, report }
}

/// The files that gcc or clang read, the source first.
pub fn files_read(report: &ToolReport<'_>) -> Vec<String> {
    report.with_named_files(listed_files(report))
}

fn listed_files(report: &ToolReport<'_>) -> Vec<String> {
    report.text(READ_LIST).and_then(|rule| depfile::prerequisites(&rule)).unwrap_or_default()
}

/// One run of a preprocessor. Its paths are portable.
pub struct Reading {
    /// The files that it read, the source first.
    pub read: Vec<String>,
    /// The folders of its search path.
    pub searched: Vec<String>,
    /// Its command line, in gcc's flags.
    pub words: Vec<String>,
}

pub fn scan(report: &ToolReport<'_>, disk: &dyn Disk) -> Scan {
    let listed_as_read = listed_files(report);
    let search_list = report.text(SEARCH_LIST);
    let is_incomplete = listed_as_read.is_empty() || search_list.is_none();
    let searched: Vec<_> = search_list.unwrap_or_default().lines().map(str::to_owned).collect();
    let reading = Reading {
        read: report.with_named_files(listed_as_read),
        searched: report.portable(&searched),
        words: report.step.expansion.as_deref().and_then(shell::split).unwrap_or_default(),
    };
    Scan { is_incomplete, ..scan_reading(&reading, report.roots, disk) }
}

pub fn scan_reading(Reading { read, searched, words }: &Reading, roots: &Roots, disk: &dyn Disk) -> Scan {
    let listed = list_folders(read, searched, roots, disk);
    let with_mentions = read.iter().map(|file| (file.as_str(), mentions_in(file, roots, disk))).collect();
    let search = Search { read: with_mentions, searched, words, listed: &listed };
    let unlisted: Vec<_> = search.unlisted_places().into_iter().collect();
    let sought = search.sought_parts();

    let mut dependencies: Vec<_> = read.iter().cloned().map(Dependency::File).collect();
    dependencies.extend(listed.0.keys().cloned().map(Dependency::Folder));
    dependencies.push(Dependency::Likeness([searched.clone(), search.system_folders_as_spelled()].concat()));
    dependencies.extend(unlisted.iter().cloned().map(Dependency::Presence));
    dependencies.extend(search.files_with_computed_names().map(|file| Dependency::ComputedName(file.to_owned())));
    let around = Neighbourhood { read, listed: &listed, unlisted: &unlisted, sought: &sought, roots, disk };
    dependencies.extend(twins::dependencies(&around));
    Scan { dependencies, sought, parts_of_places: search.parts_of_all_places(), ..Scan::default() }
}

/// A name may be looked for on the search path, or beside any file that was read.
pub fn list_folders(read: &[String], searched: &[String], roots: &Roots, disk: &dyn Disk) -> ListedFolders {
    let beside = read.iter().map(|file| folder_of(file));
    let folders: BTreeSet<&str> = searched.iter().map(String::as_str).chain(beside).collect();
    ListedFolders::new(&folders, |folder| disk.folder(&roots.locate(folder)))
}

fn mentions_in(file: &str, roots: &Roots, disk: &dyn Disk) -> Arc<Mentions> {
    let path = roots.locate(file);
    let known = disk.memos().of_type::<MentionsByFile>();
    known.get((file.to_owned(), disk.file(&path).digest), || {
        Mentions::of(file, &std::fs::read(&path).unwrap_or_default())
    })
}
