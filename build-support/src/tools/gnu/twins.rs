//! Twins: headers with the same content, which `#pragma once` and `#import` may take for one.
//!
//! gcc does not list the second of two such headers as read. So every file that could have been found is compared with
//! those that were, whatever name it may have been included by.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};
use std::fs;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use super::listed::{ListedFolders, join};
use crate::model::roots::Roots;
use crate::model::scan::{Dependency, Disk, FolderState};
use crate::os::identity::Identity;
use crate::os::threads::Memo;

/// Both compilers take two files for one only if these agree.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
struct Shape {
    size: u64,
    modified_second: u64,
}

impl Shape {
    fn of(identity: &Identity) -> Self {
        Self { size: identity.size, modified_second: identity.modified_second() }
    }
}

/// The files of one listing, by their relative paths.
#[derive(Default)]
struct FilesByShape {
    by_shape: HashMap<Shape, Vec<String>>,
    /// Those that changed a moment ago, and may have had another shape when the preprocessor saw them.
    unsettled: Vec<String>,
}

/// They are kept by the folder's path and the digest of its listing.
type ShapesByFolder = Memo<(PathBuf, String), FilesByShape>;

impl FilesByShape {
    fn of(folder: &Path, listing: &FolderState) -> Self {
        let mut files = Self::default();
        let now = SystemTime::now();
        for name in listing.tree.names.iter().filter(|name| !name.ends_with('/')) {
            let Ok(metadata) = fs::metadata(folder.join(name)) else { continue };
            let Some(identity) = Identity::from_metadata(&metadata) else { continue };
            files.by_shape.entry(Shape::of(&identity)).or_default().push(name.clone());
            if !identity.was_settled_at(now) {
                files.unsettled.push(name.clone());
            }
        }
        files
    }
}

/// What a preprocessor read and could have found. All paths are portable.
pub struct Neighbourhood<'a> {
    pub read: &'a [String],
    pub listed: &'a ListedFolders,
    /// The places outside the listings at which it may have looked.
    pub unlisted: &'a [String],
    /// The parts of the names that the user's files look for.
    pub sought: &'a [String],
    pub roots: &'a Roots,
    pub disk: &'a dyn Disk,
}

/// The content of each twin that was not read, and the likeness of each group of twins.
pub fn dependencies(around: &Neighbourhood<'_>) -> Vec<Dependency> {
    let mut groups_by_content: BTreeMap<String, Vec<String>> = BTreeMap::new();
    let mut shapes = HashSet::new();
    for file in around.read {
        let state = around.disk.file(&around.roots.locate(file));
        if let Some(identity) = state.identity {
            shapes.insert(Shape::of(&identity));
            groups_by_content.entry(state.digest).or_default().push(file.clone());
        }
    }

    let plain_name = |file: &String| around.listed.plain_name(file).unwrap_or_else(|| file.clone());
    let was_read: HashSet<String> = around.read.iter().map(plain_name).collect();
    let Candidates { of_same_shape, just_changed } = candidates(around, &shapes);
    let mut dependencies = Vec::new();
    for candidate in of_same_shape.union(&just_changed).filter(|candidate| !was_read.contains(*candidate)) {
        let digest = around.disk.file(&around.roots.locate(candidate)).digest;
        if let Some(group) = groups_by_content.get_mut(&digest) {
            group.push(candidate.clone());
        } else if !just_changed.contains(candidate) {
            continue;
        }
        dependencies.push(Dependency::Twin(candidate.clone()));
    }
    dependencies.extend(groups_by_content.into_values().filter(|group| group.len() > 1).map(Dependency::Likeness));
    dependencies
}

/// The files that may be twins of those that were read.
#[derive(Default)]
struct Candidates {
    of_same_shape: BTreeSet<String>,
    /// These have a name that was sought, and may have been twins a moment ago.
    just_changed: BTreeSet<String>,
}

fn candidates(around: &Neighbourhood<'_>, shapes: &HashSet<Shape>) -> Candidates {
    let mut candidates = Candidates::default();
    for place in around.unlisted {
        if Identity::of(&around.roots.locate(place)).is_some_and(|found| shapes.contains(&Shape::of(&found))) {
            candidates.of_same_shape.insert(place.clone());
        }
    }
    let known = around.disk.memos().of_type::<ShapesByFolder>();
    for (folder, listing) in &around.listed.0 {
        let path = around.roots.locate(folder);
        let files = known.get((path.clone(), listing.digest.clone()), || FilesByShape::of(&path, listing));
        for name in shapes.iter().filter_map(|shape| files.by_shape.get(shape)).flatten() {
            candidates.of_same_shape.insert(join(folder, name));
        }
        for name in &files.unsettled {
            if around.sought.iter().any(|part| name.rsplit('/').next() == Some(part)) {
                candidates.just_changed.insert(join(folder, name));
            }
        }
    }
    candidates
}
