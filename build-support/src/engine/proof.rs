//! The facts under which a preprocessor would do the same again: what it read, and what it could have found.

use std::collections::{BTreeSet, HashSet};
use std::path::{Component, Path};

use super::Session;
use super::observer::{Aspect, Moment, UNKNOWN};
use crate::parse::header_names;
use crate::record::{Fact, Subject};
use crate::roots::{self, Roots};

/// What a preprocessor reported about its run. Paths are portable.
pub struct Trace<'a> {
    pub read: Vec<String>,
    /// `None` for a tool that looks for nothing.
    pub searched: Option<Vec<String>>,
    /// Its portable command line, which may name headers too.
    pub args: &'a [String],
}

#[derive(Default)]
pub struct Proof {
    pub facts: Vec<Fact>,
    /// The parts of the header names that may have been looked for.
    pub sought: Vec<String>,
    /// What may have changed during the run. Those facts have no value, so they never hold again.
    pub unsteady: Vec<Fact>,
}

pub fn aspect_of(subject: Subject) -> Aspect {
    match subject {
        Subject::Folder => Aspect::Listing,
        Subject::Presence => Aspect::Presence,
        _ => Aspect::Content,
    }
}

/// Reported paths, each once. Those in the scratch folder are the step's inputs, and keyed as such.
pub fn portable(paths: &[String], roots: &Roots) -> Vec<String> {
    let paths = paths.iter().map(|path| roots.portable(roots::without_leading_dots(path)));
    let (work, mut seen) = (roots::root(roots::WORK), HashSet::new());
    paths.filter(|path| !path.is_empty() && !path.starts_with(&work) && seen.insert(path.clone())).collect()
}

/// The portable path of the folder that holds a file.
fn folder_of(file: &str) -> &str {
    file.rsplit_once('/').map_or(".", |(folder, _)| if folder.is_empty() { "/" } else { folder })
}

fn join(folder: &str, name: &str) -> String {
    if folder == "." || Path::new(name).is_absolute() { name.to_owned() } else { format!("{folder}/{name}") }
}

/// The rest of a portable path that starts with this folder.
fn below<'a>(path: &'a str, folder: &str) -> Option<&'a str> {
    match folder {
        "." => Some(path).filter(|path| *path != "." && !path.starts_with(['/', '\0'])),
        _ => path.strip_prefix(folder)?.strip_prefix('/'),
    }
}

/// Whether a relative path goes up or through a hidden name, where no listing follows it.
fn leaves_listing(path: &str) -> bool {
    Path::new(path).components().any(|part| match part {
        Component::Normal(name) => name.as_encoded_bytes().starts_with(b"."),
        other => other != Component::CurDir,
    })
}

impl Session<'_> {
    /// Whether a discovered fact is true now.
    pub(super) fn holds(&self, fact: &Fact, roots: &Roots) -> bool {
        fact.value != UNKNOWN && self.look(aspect_of(fact.subject), &roots.locate(&fact.name)).value == fact.value
    }

    /// Whether a discovered fact has been true since `start`.
    pub(super) fn has_held(&self, fact: &Fact, roots: &Roots, start: Moment) -> bool {
        let held = self.observer.held_since(start, aspect_of(fact.subject), &roots.locate(&fact.name), &self.cache);
        held.is_some_and(|value| value == fact.value)
    }

    /// The facts of a run that began at `start`.
    pub(super) fn prove(&self, trace: &Trace<'_>, roots: &Roots, start: Moment) -> Proof {
        let files = trace.read.iter().map(|file| (Subject::File, file.clone()));
        let (others, sought) =
            trace.searched.as_ref().map(|searched| self.could_have_found(trace, searched, roots)).unwrap_or_default();
        let mut proof = Proof { sought, ..Proof::default() };
        for (subject, name) in files.chain(others) {
            let value = self.observer.held_since(start, aspect_of(subject), &roots.locate(&name), &self.cache);
            let fact = Fact::new(subject, &name, value.as_deref().unwrap_or(UNKNOWN));
            proof.unsteady.extend(value.is_none().then(|| fact.clone()));
            proof.facts.push(fact);
        }
        proof
    }

    /// The places where a new file could change what is read, and the parts of the names that may be looked for.
    fn could_have_found(
        &self,
        trace: &Trace<'_>,
        searched: &[String],
        roots: &Roots,
    ) -> (Vec<(Subject, String)>, Vec<String>) {
        let (Trace { read, args, .. }, mut places) = (trace, Vec::new());

        // A quoted name is looked for beside the file that includes it, too.
        let folders: BTreeSet<&str> =
            searched.iter().map(String::as_str).chain(read.iter().map(|file| folder_of(file))).collect();
        let is_listed = |path: &str, folder: &str| {
            below(path, folder).is_some_and(|rest| {
                let skipped = &self.look(Aspect::Listing, &roots.locate(folder)).skipped;
                !leaves_listing(rest) && !skipped.iter().any(|skipped| Path::new(rest).starts_with(skipped))
            })
        };
        let outermost = folders.iter().filter(|inner| !folders.iter().any(|outer| is_listed(inner, outer)));
        places.extend(outermost.map(|&folder| (Subject::Folder, folder.to_owned())));

        let mut sought: BTreeSet<String> = BTreeSet::new();
        let mut unlisted = BTreeSet::new();
        let sizes: HashSet<u64> =
            read.iter().filter_map(|file| Some(roots.locate(file).metadata().ok()?.len())).collect();
        let own_folders: Vec<_> =
            searched.iter().filter(|folder| !roots::is_system(folder)).map(String::as_str).collect();
        let was_read: HashSet<&str> = read.iter().map(String::as_str).collect();
        for (includer, name) in mentions(read, args, roots) {
            for folder in own_folders.iter().copied().chain([includer]) {
                let place = join(folder, &name);
                let size = roots.locate(&place).metadata().ok().filter(|file| file.is_file()).map(|file| file.len());
                if was_read.contains(place.as_str()) {
                    continue;
                } else if size.is_some_and(|size| sizes.contains(&size)) {
                    unlisted.insert((Subject::Twin, place));
                } else if !folders.contains(folder) || !is_listed(&place, folder) {
                    unlisted.insert((Subject::Presence, place));
                }
            }
            sought.insert(name);
        }
        places.extend(unlisted);
        sought.extend(
            read.iter().flat_map(|file| searched.iter().filter_map(|folder| below(file, folder))).map(str::to_owned),
        );

        // An include folder may itself be missing from a folder that is listed.
        sought.extend(searched.iter().filter(|folder| !roots::is_system(folder)).map(|folder| roots::label(folder)));

        let parts: BTreeSet<&str> =
            sought.iter().flat_map(|name| name.split('/')).filter(|part| !["", ".", ".."].contains(part)).collect();
        (places, parts.into_iter().map(str::to_owned).collect())
    }
}

/// The header names in the user's files and on the command line, each with the folder where it is looked for first.
fn mentions<'a>(read: &'a [String], args: &[String], roots: &Roots) -> BTreeSet<(&'a str, String)> {
    let own_files: Vec<_> = read.iter().filter(|file| !roots::is_system(file)).collect();
    let mut mentions = BTreeSet::new();
    // A macro on the command line may be used by any of the files.
    let macros: String = args.iter().filter(|arg| !arg.contains('\0')).map(|arg| format!("#define {arg}\n")).collect();
    for file in own_files {
        let text = std::fs::read(roots.locate(file)).unwrap_or_default();
        let text = String::from_utf8_lossy(&text);
        let names = header_names::mentioned(&text).into_iter().chain(header_names::mentioned(&macros));
        mentions.extend(names.map(|name| (folder_of(file), name.to_owned())));
    }
    // The compilers force in a header of their own, and look for every forced one in the current folder first.
    let forced =
        args.windows(2).filter(|pair| pair[0] == "-include" && !pair[1].contains('\0')).map(|pair| pair[1].clone());
    mentions.extend(forced.chain(["__clang_cuda_runtime_wrapper.h".to_owned()]).map(|name| (".", name)));
    mentions
}
