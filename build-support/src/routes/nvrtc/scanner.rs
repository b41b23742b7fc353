//! What a compile by NVRTC depends on. NVRTC does not say, so kdump follows every name that the sources mention.
//!
//! Names in comments and skipped branches are followed too. That gives more files than NVRTC reads, never fewer.
//! `tests/e2e/audit.rs` checks this against what it really looks at.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use super::{INCLUDE, NAME_EXPRESSION, PRE_INCLUDE, PROGRAM_NAME, operands};
use crate::model::roots::{self, Roots};
use crate::model::scan::{Dependency, Disk, Scan, Scanner, ToolReport};
use crate::os::paths::RealPath;
use crate::os::search::find;
use crate::os::threads::Memo;
use crate::tools::gnu::header_names::{self, HeaderName};
use crate::tools::gnu::listed::{folder_of, join};
use crate::tools::gnu::scanner::list_folders;

pub const SCANNER: Scanner = Scanner { scan, searches_for_headers: false, accepts_byte_order_mark: true };

/// NVRTC also tries a name that has no ending with this one.
const USUAL_ENDING: &str = ".stdh";
const MACROS_OF_THE_TIME: [&str; 3] = ["__DATE__", "__TIME__", "__TIMESTAMP__"];

/// What one file's text may make NVRTC do.
struct Mentions {
    names: Vec<HeaderName>,
    /// What a macro could hand to a lookup.
    strings: Vec<String>,
    computes_name: bool,
    shows_time: bool,
    shows_path: bool,
}

impl Mentions {
    fn of(text: &[u8], is_system: bool) -> Self {
        let mut lookups = header_names::lookups(text);
        // In the source itself, `#include_next` is a plain `#include`.
        if find(text, b"include_next").is_some() {
            lookups.embedded.extend(lookups.names.iter().map(|header| header.name.clone()));
        }
        let as_neighbours = lookups.embedded.into_iter().map(|name| HeaderName { name, prefers_neighbour: true });
        Self {
            names: lookups.names.into_iter().chain(as_neighbours).collect(),
            strings: if is_system { Vec::new() } else { header_names::strings_in_directives(text) },
            computes_name: lookups.has_computed_name && header_names::computes_name_in_code(text),
            shows_time: !is_system && MACROS_OF_THE_TIME.iter().any(|name| find(text, name.as_bytes()).is_some()),
            shows_path: !is_system && find(text, b"__FILE__").is_some(),
        }
    }
}

/// All paths are portable.
struct Walk<'a> {
    roots: &'a Roots,
    disk: &'a dyn Disk,
    searched: Vec<String>,
    /// The files that may have been read, each with the digest of its content.
    found: BTreeMap<String, String>,
    missing: BTreeSet<String>,
    /// The files whose names are still to be followed.
    waiting: Vec<String>,
    /// The first spelling of each file that was followed, by the real path of its folder and its content.
    followed: HashMap<(std::path::PathBuf, String), String>,
    /// Sets of paths of which it matters whether they are the same.
    likenesses: BTreeSet<Vec<String>>,
    sought: BTreeSet<String>,
    strings: BTreeSet<String>,
    toolkit_computes_name: bool,
    /// Whether one of the user's files has `__FILE__`.
    shows_path: bool,
    uncacheable: Option<String>,
}

fn scan(report: &ToolReport<'_>, disk: &dyn Disk) -> Scan {
    let command = &report.step.command;
    let mut walk = Walk::new(report.roots, disk, operands(command, INCLUDE).map(str::to_owned).collect());
    let source = report.source;
    walk.found.insert(source.to_owned(), disk.file(&report.roots.locate(source)).digest);
    walk.follow(source, folder_of(operands(command, PROGRAM_NAME).next().unwrap_or(source)));
    for forced in operands(command, PRE_INCLUDE) {
        walk.look_for(&HeaderName { name: forced.to_owned(), prefers_neighbour: true }, ".");
    }
    let as_code = ["-D", "--define-macro", NAME_EXPRESSION].into_iter().flat_map(|start| operands(command, start));
    // The operand of a flag may also be a word of its own.
    let loose = command.args.iter().skip(1).map(String::as_str).filter(|arg| !arg.starts_with('-'));
    let definitions: String = as_code.chain(loose).map(|text| format!("#define {text}\n")).collect();
    walk.note(&Mentions::of(definitions.as_bytes(), false), "a macro's definition", ".");
    walk.follow_waiting();

    let mut dependencies = if walk.toolkit_computes_name { walk.follow_whole_toolkit() } else { Vec::new() };
    if walk.shows_path {
        // The code may depend on a header's path without holding it, as with `sizeof(__FILE__)`.
        dependencies.extend(walk.roots_of_headers(source).into_iter().map(Dependency::Location));
    }
    let mut twins: BTreeMap<&str, Vec<String>> = BTreeMap::new();
    for (file, digest) in &walk.found {
        twins.entry(digest).or_default().push(file.clone());
    }
    // `#pragma once` takes two paths for one header if they lead to one file.
    let likenesses = twins.into_values().filter(|files| files.len() > 1).chain(walk.likenesses);
    dependencies.extend(likenesses.map(Dependency::Likeness));
    dependencies.extend(report.with_named_files(Vec::new()).into_iter().skip(1).map(Dependency::File));
    dependencies.extend(walk.found.keys().cloned().map(Dependency::File));
    dependencies.extend(walk.missing.into_iter().map(Dependency::Presence));
    Scan { dependencies, sought: Vec::from_iter(walk.sought), uncacheable: walk.uncacheable, ..Scan::default() }
}

impl<'a> Walk<'a> {
    fn new(roots: &'a Roots, disk: &'a dyn Disk, searched: Vec<String>) -> Self {
        let mut walk = Self {
            roots,
            disk,
            searched: searched.clone(),
            found: BTreeMap::new(),
            missing: BTreeSet::new(),
            waiting: Vec::new(),
            followed: HashMap::new(),
            // A folder is searched once, however many names it has.
            likenesses: BTreeSet::from_iter((!searched.is_empty()).then(|| searched.clone())),
            sought: BTreeSet::new(),
            strings: BTreeSet::new(),
            toolkit_computes_name: false,
            shows_path: false,
            uncacheable: None,
        };
        for folder in searched.iter().filter(|folder| !roots::is_system(folder)) {
            walk.note_as_sought(&roots::label(folder));
        }
        walk
    }

    /// The roots that hold the user's headers. A path in the package is relative, and so the same everywhere.
    fn roots_of_headers(&self, source: &str) -> BTreeSet<String> {
        let headers: Vec<_> = self.found.keys().filter(|file| *file != source && !roots::is_system(file)).collect();
        let all = self.roots.named.iter().map(|(name, _)| roots::root(name));
        all.filter(|root| headers.iter().any(|header| header.starts_with(root))).collect()
    }

    fn follow_waiting(&mut self) {
        while let Some(file) = self.waiting.pop() {
            // Headers that name each other through `..` would get ever longer spellings.
            let real_folder = self.roots.locate(folder_of(&file)).real_path().unwrap_or_default();
            let first = self.followed.entry((real_folder, self.found[&file].clone())).or_insert(file.clone()).clone();
            if first == file {
                self.follow(&file, folder_of(&file));
            } else if folder_of(&first) != folder_of(&file) {
                self.likenesses.insert([&first, &file].map(|file| folder_of(file).to_owned()).to_vec());
            }
        }
    }

    /// `folder` is where NVRTC takes the file to be.
    fn follow(&mut self, file: &str, folder: &str) {
        let known = self.disk.memos().of_type::<Memo<(String, String), Mentions>>();
        let read = || std::fs::read(self.roots.locate(file)).unwrap_or_default();
        let key = (file.to_owned(), self.found[file].clone());
        let mentions = known.get(key, || Mentions::of(&read(), roots::is_system(file)));
        self.note(&mentions, file, folder);
    }

    fn note(&mut self, mentions: &Mentions, file: &str, folder: &str) {
        for header in &mentions.names {
            self.look_for(header, folder);
        }
        self.shows_path |= mentions.shows_path;
        self.strings.extend(mentions.strings.iter().cloned());
        if mentions.computes_name && roots::is_system(file) {
            self.toolkit_computes_name = true;
        } else if mentions.computes_name {
            self.uncacheable = Some(format!("a macro gives the name of a header in {}", roots::label(file)));
        } else if mentions.shows_time {
            self.uncacheable = Some(format!("{} may show the time of its compile", roots::label(file)));
        }
    }

    /// The search goes on after a find, as it does for `#include_next`.
    fn look_for(&mut self, header: &HeaderName, includer_s_folder: &str) {
        if !header.name.rsplit('/').next().unwrap_or_default().contains('.') {
            let name = format!("{}{USUAL_ENDING}", header.name);
            self.look_for(&HeaderName { name, prefers_neighbour: header.prefers_neighbour }, includer_s_folder);
        }
        self.note_as_sought(&header.name);
        // A path that starts with a root is absolute.
        if header.name.starts_with('\0') {
            self.try_place(header.name.clone());
        } else if !(header.prefers_neighbour && self.try_place(join(includer_s_folder, &header.name))) {
            for place in Vec::from_iter(self.searched.iter().map(|folder| join(folder, &header.name))) {
                self.try_place(place);
            }
        }
    }

    /// Gives whether a file is there.
    fn try_place(&mut self, place: String) -> bool {
        if self.found.contains_key(&place) || self.missing.contains(&place) {
            return self.found.contains_key(&place);
        }
        let state = self.disk.file(&self.roots.locate(&place));
        let is_there = state.identity.is_some_and(|identity| identity.is_file);
        if is_there {
            self.found.insert(place.clone(), state.digest);
            self.waiting.push(place);
        } else {
            self.missing.insert(place);
        }
        is_there
    }

    fn note_as_sought(&mut self, name: &str) {
        let parts = name.split('/').filter(|part| !["", ".", ".."].contains(part) && !part.contains('\0'));
        self.sought.extend(parts.map(str::to_owned));
    }

    /// The toolkit's headers compute names, but only of each other or from the strings in the user's macros. So all
    /// of those are tried. Gives the listings of the search path, which stand for most of the missing places.
    fn follow_whole_toolkit(&mut self) -> Vec<Dependency> {
        let mut names = BTreeSet::new();
        for folder in self.searched.iter().filter(|folder| roots::is_system(folder)) {
            let tree = self.disk.folder(&self.roots.locate(folder)).tree;
            // `cccl` is on the search path itself.
            let is_header = |name: &&String| !name.ends_with('/') && !name.starts_with("cccl/");
            names.extend(tree.names.iter().filter(is_header).cloned());
        }
        let mut tried = BTreeSet::new();
        while let Some(name) = names.pop_first().or_else(|| self.strings.pop_first()) {
            if tried.insert(name.clone()) {
                self.look_for(&HeaderName { name, prefers_neighbour: false }, ".");
                self.follow_waiting();
            }
        }
        let listed = list_folders(&[], &self.searched, self.roots, self.disk);
        self.missing.retain(|place| listed.plain_name(place).is_none());
        listed.0.keys().cloned().map(Dependency::Folder).collect()
    }
}
