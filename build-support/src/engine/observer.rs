//! Looking at files and folders: each once for a whole build, and again to see that a tool read what kdump saw.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::ffi::OsString;
use std::fs;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};
use std::time::{Instant, SystemTime};

use kdump_cache::{Hash, Kind, Record};

use super::cache::Cache;
use crate::format::fact::{Fact, Subject};
use crate::model::named::named_enum;
use crate::model::roots::Roots;
use crate::model::scan::{Disk, FileState, FolderState};
use crate::os::identity::Identity;
use crate::os::links::links_on_the_way;
use crate::os::memos::Memos;
use crate::os::platform;
use crate::os::threads::{Memo, locked};
use crate::os::tree::Tree;

/// The hashes of larger files, which are compilers, are remembered across builds.
const WORTH_REMEMBERING: u64 = 1 << 20;

const ABSENT: &str = "absent";
const PRESENT: &str = "present";
/// This value proves nothing, even when it is seen again.
pub const UNKNOWN: &str = "unknown";

named_enum! {
    pub enum QueryKind {
        Content = "content",
        Listing = "listing",
        Presence = "presence",
        Likeness = "likeness",
        Location = "location",
    }
}

/// Something that the disk can answer.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Query {
    pub kind: QueryKind,
    /// A likeness has several, and any other kind one. They are plain strings because those are quicker to hash.
    pub paths: Vec<OsString>,
}

impl Query {
    pub fn content(file: &Path) -> Self {
        Self { kind: QueryKind::Content, paths: vec![file.into()] }
    }

    /// The query that a discovered fact answers.
    pub fn of_fact(fact: &Fact, roots: &Roots) -> Self {
        let kind = match fact.subject {
            Subject::Folder => QueryKind::Listing,
            Subject::Presence => QueryKind::Presence,
            Subject::Likeness => QueryKind::Likeness,
            Subject::Location => QueryKind::Location,
            _ => QueryKind::Content,
        };
        Self { kind, paths: fact.paths().into_iter().map(|path| roots.locate(path).into()).collect() }
    }
}

/// A point in time by both clocks: the steady one orders events, and the other is that of files.
#[derive(Clone, Copy, Debug)]
pub struct Timestamp {
    instant: Instant,
    time: SystemTime,
}

impl Timestamp {
    pub fn now() -> Self {
        Self { instant: Instant::now(), time: SystemTime::now() }
    }
}

/// A path whose identity must change before an answer can.
#[derive(Debug, PartialEq)]
pub struct Witness {
    pub path: PathBuf,
    /// `None` if nothing is there.
    pub identity: Option<Identity>,
}

impl Witness {
    fn at(path: impl Into<PathBuf>) -> Self {
        let path = path.into();
        Self { identity: Identity::of(&path), path }
    }

    fn was_settled_at(&self, time: SystemTime) -> bool {
        self.identity.is_none_or(|identity| identity.was_settled_at(time))
    }
}

/// The answer to a query.
#[derive(Debug)]
pub struct Observation {
    /// A hash, or one of the words above.
    pub value: String,
    /// Empty unless this is a listing.
    tree: Arc<Tree>,
    /// The query's own paths come first.
    pub witnesses: Vec<Witness>,
    began: SystemTime,
    ended: Instant,
}

impl Observation {
    /// Whether one of its witnesses was so old that any later change must give it another identity.
    pub fn found_settled(&self, witness: &Witness) -> bool {
        witness.was_settled_at(self.began)
    }

    fn was_settled_at(&self, time: SystemTime) -> bool {
        self.witnesses.iter().all(|witness| witness.was_settled_at(time))
    }
}

pub struct Observer {
    seen: Memo<Query, Observation>,
    memos: Memos,
    cache: Arc<Cache>,
}

impl Observer {
    pub fn new(cache: Arc<Cache>) -> Self {
        Self { seen: Memo::default(), memos: Memos::default(), cache }
    }

    /// The answer that this build has for a query. Only the first to ask goes to the disk.
    pub fn observe(&self, query: &Query) -> Arc<Observation> {
        self.seen.get(query.clone(), || self.observe_afresh(query))
    }

    /// The value that held from `start` until now, or `None` if that cannot be shown.
    ///
    /// There are two ways to show it. Either it was seen before `start` and is still the same, or its files were last
    /// changed well before `start`. File times are coarse, so "well" means two seconds.
    pub fn value_held_since(&self, start: Timestamp, query: &Query) -> Option<String> {
        let first = self.observe(query);
        let latest = self.refresh_from(&first, query);
        let was_seen_before = first.ended < start.instant && is_unchanged(&first, &latest, query);
        let was_last_changed_before = || latest.was_settled_at(start.time) && !has_new_way(query, start.time);
        if was_seen_before || was_last_changed_before() { Some(latest.value.clone()) } else { None }
    }

    /// Brings this build's answer to a query up to date, so that a unit that starts over sees what is true now.
    pub fn refresh(&self, query: &Query) {
        self.refresh_from(&self.observe(query), query);
    }

    /// Gives the answer that is true now. If it differs from the `earlier` one, it replaces that for this build.
    fn refresh_from(&self, earlier: &Arc<Observation>, query: &Query) -> Arc<Observation> {
        let is_untouched = earlier.witnesses.iter().all(|witness| Identity::of(&witness.path) == witness.identity);
        if is_untouched && earlier.was_settled_at(earlier.began) {
            return earlier.clone();
        }
        let latest = Arc::new(self.observe_afresh(query));
        if !is_unchanged(earlier, &latest, query) {
            self.seen.replace(query.clone(), latest.clone());
        }
        latest
    }

    fn observe_afresh(&self, query: &Query) -> Observation {
        let began = SystemTime::now();
        if let (QueryKind::Location, [path]) = (query.kind, query.paths.as_slice()) {
            let value = location_of(Path::new(path));
            return Observation { value, tree: Arc::default(), witnesses: Vec::new(), began, ended: Instant::now() };
        }
        let mut witnesses: Vec<_> = query.paths.iter().map(Witness::at).collect();
        let mut tree = Tree::default();
        let value = match (query.kind, witnesses.as_slice()) {
            (QueryKind::Likeness, all) => likeness(all),
            (QueryKind::Content, [Witness { path, identity: Some(identity) }]) if identity.is_file => {
                self.content_hash(path, *identity).map_or(UNKNOWN.to_owned(), |hash| hash.to_string())
            }
            (QueryKind::Presence, [Witness { identity: Some(identity), .. }]) if identity.is_file => PRESENT.to_owned(),
            // A file where a folder is expected is unknown too, since a tool may take it for a map to other places.
            (QueryKind::Listing, [Witness { path, identity: Some(_) }]) => match Tree::read(path) {
                Ok(whole) if whole.is_complete() => {
                    tree = whole;
                    tree.digest().to_string()
                }
                _ => UNKNOWN.to_owned(),
            },
            _ => ABSENT.to_owned(),
        };
        let inner_folders = tree.folders.iter().skip(1);
        witnesses.extend(inner_folders.chain(&tree.links).map(Witness::at));
        Observation { value, tree: Arc::new(tree), witnesses, began, ended: Instant::now() }
    }

    /// `None` if the file cannot be read, or changed while it was.
    fn content_hash(&self, path: &Path, identity: Identity) -> Option<Hash> {
        let is_worth_a_note = platform::HAS_CHANGE_TIMES
            && identity.size >= WORTH_REMEMBERING
            && identity.was_settled_at(SystemTime::now());
        if !is_worth_a_note {
            return hash_of_steady_file(path, identity);
        }
        let name = Hash::of_parts(["content", &path.to_string_lossy(), &format!("{identity:?}")]);
        // A program whose cache is read-only would otherwise read its compiler again for every kernel.
        static IN_THIS_PROCESS: Mutex<BTreeMap<Hash, Hash>> = Mutex::new(BTreeMap::new());
        let noted = || Hash::parse(self.cache.record(Kind::Note.link(name))?.get("hash")?);
        if let Some(hash) = noted().or_else(|| locked(&IN_THIS_PROCESS).get(&name).copied()) {
            return Some(hash);
        }
        let hash = hash_of_steady_file(path, identity)?;
        locked(&IN_THIS_PROCESS).insert(name, hash);
        let mut record = Record::new();
        record.set("hash", hash);
        self.cache.put_record(Kind::Note.link(name), record);
        Some(hash)
    }
}

impl Disk for Observer {
    fn file(&self, path: &Path) -> FileState {
        let seen = self.observe(&Query::content(path));
        FileState { digest: seen.value.clone(), identity: seen.witnesses[0].identity }
    }

    fn folder(&self, path: &Path) -> FolderState {
        let seen = self.observe(&Query { kind: QueryKind::Listing, paths: vec![path.into()] });
        FolderState { digest: seen.value.clone(), tree: seen.tree.clone() }
    }

    fn memos(&self) -> &Memos {
        &self.memos
    }
}

/// The value of a fact about where a root is. It is a hash, so that records hold no path of this machine's.
pub fn location_of(folder: &Path) -> String {
    Hash::of(folder.as_os_str().as_encoded_bytes()).to_string()
}

/// A file must keep its identity too, since it may have been edited and restored. A folder is touched by every editor's
/// swap file, so only its names count.
fn is_unchanged(earlier: &Observation, later: &Observation, query: &Query) -> bool {
    earlier.value == later.value && (query.kind != QueryKind::Content || earlier.witnesses == later.witnesses)
}

fn hash_of_steady_file(path: &Path, identity: Identity) -> Option<Hash> {
    let hash = Hash::of_file(path).ok()?;
    if Identity::of(path) == Some(identity) { Some(hash) } else { None }
}

/// A link that is pointed elsewhere, or a folder that is renamed, changes what a path means, though all that it leads
/// to may be old.
fn has_new_way(query: &Query, time: SystemTime) -> bool {
    let mut steps = BTreeSet::new();
    for path in &query.paths {
        links_on_the_way(Path::new(path), &mut steps);
    }
    steps.iter().any(|step| was_put_in_place_lately(step, time))
}

fn was_put_in_place_lately(step: &Path, time: SystemTime) -> bool {
    let Ok(metadata) = fs::symlink_metadata(step) else { return false };
    let has_changed = |identity: Option<Identity>| identity.is_some_and(|identity| !identity.was_settled_at(time));
    if !has_changed(Identity::from_metadata(&metadata)) {
        return false;
    }
    // A folder changes with every new file in it. Only a rename changes its parent too.
    metadata.is_symlink() || (metadata.is_dir() && has_changed(step.parent().and_then(Identity::of)))
}

/// For each path, the position of the first that is the same file, and of the first with the same time. So
/// `0/0 0/0 2/0` says that the first two paths lead to one file, and that all three have one time.
///
/// Some preprocessors take two headers for one if they are one file, and others if they have one content and time.
/// All search a folder once, however many names it has.
fn likeness(witnesses: &[Witness]) -> String {
    let mut first_by_inode = HashMap::new();
    let mut first_by_time = HashMap::new();
    let mut words = Vec::new();
    for (position, witness) in witnesses.iter().enumerate() {
        let Some(identity) = witness.identity else {
            words.push(ABSENT.to_owned());
            continue;
        };
        let same_file = first_by_inode.entry(identity.inode).or_insert(position);
        if identity.is_folder {
            words.push(same_file.to_string());
        } else {
            let same_time = first_by_time.entry(identity.modified_second()).or_insert(position);
            words.push(format!("{same_file}/{same_time}"));
        }
    }
    words.join(" ")
}
