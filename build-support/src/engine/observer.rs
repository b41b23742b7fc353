//! Looking at files and folders: each once for a whole build, and again to see that a tool read what we saw.

use std::collections::HashMap;
use std::fs;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, OnceLock};
use std::time::{Duration, Instant, SystemTime};

use kdump_cache::{Hash, Kind, Record};

use super::cache::Cache;
use super::locked;
use crate::named::named_enum;
use crate::tree::Tree;

/// File systems round times by up to this much, so a file changed more recently could change again unseen.
const CLOCK_GRAIN: Duration = Duration::from_secs(2);
/// The hashes of larger files, which are compilers, are remembered across builds.
const WORTH_REMEMBERING: u64 = 1 << 20;

const ABSENT: &str = "absent";
const PRESENT: &str = "present";
/// Proves nothing, even when it is seen again.
pub const UNKNOWN: &str = "unknown";

named_enum! {
    /// What is looked at.
    pub enum Aspect {
        Content = "content",
        Listing = "listing",
        Presence = "presence",
    }
}

/// A file's identity. The system changes it with every write, whatever the writer does to the modification time.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
struct Stamp {
    file: (u64, u64),
    size: u64,
    modified: SystemTime,
    changed: SystemTime,
}

impl Stamp {
    fn of(path: &Path) -> Option<Self> {
        Self::from_metadata(&fs::metadata(path).ok()?)
    }

    fn from_metadata(metadata: &fs::Metadata) -> Option<Self> {
        let (size, modified) = (metadata.len(), metadata.modified().ok()?);
        #[cfg(unix)]
        let (file, changed) = {
            use std::os::unix::fs::MetadataExt;
            let changed = Duration::new(metadata.ctime().try_into().ok()?, metadata.ctime_nsec().try_into().ok()?);
            ((metadata.dev(), metadata.ino()), SystemTime::UNIX_EPOCH.checked_add(changed)?)
        };
        #[cfg(not(unix))]
        let (file, changed) = ((0, 0), modified);
        Some(Self { file, size, modified, changed })
    }

    fn was_settled_at(&self, time: SystemTime) -> bool {
        time.duration_since(self.changed).is_ok_and(|age| age > CLOCK_GRAIN)
    }
}

/// A point in time, by both clocks.
#[derive(Clone, Copy, Debug)]
pub struct Moment {
    pub instant: Instant,
    time: SystemTime,
}

impl Moment {
    pub fn now() -> Self {
        Self { instant: Instant::now(), time: SystemTime::now() }
    }
}

#[derive(Debug)]
pub struct Sighting {
    /// A hash, or one of the words above.
    pub value: String,
    /// For a listing, the folders below that it leaves out.
    pub skipped: Vec<PathBuf>,
    stamps: Vec<(PathBuf, Option<Stamp>)>,
    began: SystemTime,
    ended: Instant,
}

/// One number for the identities of some files, any of which may be missing.
fn digest(stamps: impl Iterator<Item = Option<Stamp>>) -> u64 {
    let nanos =
        |time: SystemTime| time.duration_since(SystemTime::UNIX_EPOCH).map_or(0, |since| since.as_nanos() as u64);
    let mix = |sum: u64, number: u64| (sum ^ number).wrapping_mul(0x9e37_79b9_7f4a_7c15).rotate_left(29);
    stamps.fold(1, |sum, stamp| match stamp {
        Some(Stamp { file, size, modified, changed }) => {
            mix(mix(mix(mix(mix(sum, file.0), file.1), size), nanos(modified)), nanos(changed))
        }
        None => mix(sum, 0),
    })
}

/// The digest of these files as they are now.
pub fn identity<'a>(paths: impl Iterator<Item = &'a str>) -> u64 {
    digest(paths.map(|path| Stamp::of(Path::new(path))))
}

/// The same for one file, if it has not changed since well before `time`.
pub fn settled_identity(path: &Path, time: SystemTime) -> Option<u64> {
    let stamp = Stamp::of(path);
    stamp.is_none_or(|stamp| stamp.was_settled_at(time)).then(|| digest([stamp].into_iter()))
}

impl Sighting {
    /// The files whose identities vouch for its value, and their digest. `None` if they are too new to vouch.
    pub fn witnesses(&self) -> Option<(u64, impl Iterator<Item = &Path>)> {
        let paths = self.stamps.iter().map(|(path, _)| path.as_path());
        self.was_settled_at(self.began).then(|| (digest(self.stamps.iter().map(|(_, stamp)| *stamp)), paths))
    }

    fn was_settled_at(&self, time: SystemTime) -> bool {
        self.stamps.iter().all(|(_, stamp)| stamp.is_none_or(|stamp| stamp.was_settled_at(time)))
    }
}

type Memo = Arc<OnceLock<Arc<Sighting>>>;

#[derive(Default)]
pub struct Observer {
    seen: Mutex<HashMap<(Aspect, std::ffi::OsString), Memo>>,
}

impl Observer {
    pub fn look(&self, aspect: Aspect, path: &Path, cache: &Cache) -> Arc<Sighting> {
        let memo = locked(&self.seen).entry((aspect, path.into())).or_default().clone();
        memo.get_or_init(|| Arc::new(observe(aspect, path, cache))).clone()
    }

    /// The value that held from `start` until now, or `None` if that cannot be shown.
    ///
    /// It held if it was seen before `start` and nothing has changed since, or if the last change is older than
    /// `start`. Otherwise this look is remembered, so that a second try can succeed.
    pub fn held_since(&self, start: Moment, aspect: Aspect, path: &Path, cache: &Cache) -> Option<String> {
        let first = self.look(aspect, path, cache);
        let is_untouched = first.stamps.iter().all(|(path, stamp)| Stamp::of(path) == *stamp);
        let latest = if is_untouched && first.was_settled_at(first.began) {
            first.clone()
        } else {
            Arc::new(observe(aspect, path, cache))
        };
        // A folder is touched by every editor's swap file, so only its names count.
        let is_same = latest.value == first.value && (aspect != Aspect::Content || latest.stamps == first.stamps);
        if !is_same {
            locked(&self.seen).insert((aspect, path.into()), Arc::new(OnceLock::from(latest.clone())));
        }
        let is_new_link = |step: &Path| {
            let link = fs::symlink_metadata(step).ok().filter(fs::Metadata::is_symlink);
            link.and_then(|link| Stamp::from_metadata(&link)).is_some_and(|stamp| !stamp.was_settled_at(start.time))
        };
        let held = (is_same && first.ended < start.instant)
            || (latest.was_settled_at(start.time) && !path.ancestors().any(is_new_link));
        held.then(|| latest.value.clone())
    }
}

fn observe(aspect: Aspect, path: &Path, cache: &Cache) -> Sighting {
    let (began, stamp) = (SystemTime::now(), Stamp::of(path));
    let (mut stamps, mut skipped) = (vec![(path.to_owned(), stamp)], Vec::new());
    let value = match (aspect, stamp) {
        (Aspect::Content, Some(stamp)) if path.is_file() => {
            content(path, stamp, cache).map_or(UNKNOWN.into(), |hash| hash.to_string())
        }
        (Aspect::Presence, _) if path.is_file() => PRESENT.to_owned(),
        (Aspect::Listing, _) if path.is_dir() => {
            let tree = Tree::read(path).ok();
            let value =
                tree.as_ref().filter(|tree| tree.is_complete()).map(|tree| Hash::of_parts(&tree.names).to_string());
            let tree = tree.unwrap_or_default();
            stamps
                .extend(tree.folders.into_iter().chain(tree.links).map(|folder| (folder.clone(), Stamp::of(&folder))));
            skipped = tree.skipped;
            value.unwrap_or(UNKNOWN.to_owned())
        }
        _ => ABSENT.to_owned(),
    };
    Sighting { value, skipped, stamps, began, ended: Instant::now() }
}

fn content(path: &Path, stamp: Stamp, cache: &Cache) -> Option<Hash> {
    let is_memorable = cfg!(unix) && stamp.size >= WORTH_REMEMBERING && stamp.was_settled_at(SystemTime::now());
    let note = is_memorable
        .then(|| Kind::Note.link(Hash::of_parts(["content", &path.to_string_lossy(), &format!("{stamp:?}")])));
    if let Some(hash) = note.and_then(|note| Hash::parse(cache.record(note)?.get("hash")?)) {
        return Some(hash);
    }
    let hash = Hash::of_file(path).ok().filter(|_| Stamp::of(path) == Some(stamp))?;
    if let Some(note) = note {
        let mut record = Record::new();
        record.set("hash", hash);
        cache.put_record(note, record, &[]);
    }
    Some(hash)
}
