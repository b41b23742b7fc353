//! The catalog: every unit's summary, for searching a large cache without reading each record.
//!
//! It holds one value for each of the store's 256 folders of units, valid while that folder's time is unchanged. So
//! it is never behind, and whenever it is absent, damaged or held by another command, the store is read in its place.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::path::{Path, PathBuf};
use std::time::Duration;

use kdump_build::internal::Unit;
use kdump_cache::{Hash, Kind, Store};

use crate::summary::Summary;

/// Change it when summaries change.
const VERSION: &str = "catalog 1";
/// A folder that changed more recently could change again without its time moving.
const CLOCK_GRAIN: Duration = Duration::from_secs(2);

/// What `take` makes of each unit's summary. Only a command that may write keeps the catalog up.
pub fn search<T>(store: &Store, may_write: bool, take: impl Fn(Summary) -> Option<T>) -> Vec<T> {
    // The lock is taken before sled's own, so that a failure to open it can only mean damage.
    let lock = (may_write && store.is_cache()).then(|| store.try_lock(Hash::of(b"catalog")).ok().flatten()).flatten();
    if lock.is_some() {
        for _ in 0..2 {
            match quietly(|| search_with(store, Some(&open(store)?), &take)) {
                Some(Ok(found)) => return found,
                _ => remove(store),
            }
        }
    }
    search_with(store, None, &take).unwrap_or_default()
}

pub fn remove(store: &Store) {
    let _ = std::fs::remove_dir_all(store.catalog_folder());
}

/// Names the hash of the database's files as they were when it was last closed.
const SEAL_FILE: &str = "seal";

struct Catalog {
    database: Option<sled::Db>,
    folder: PathBuf,
}

fn open(store: &Store) -> sled::Result<Catalog> {
    let folder = store.catalog_folder();
    // sled trusts lengths in its files, and can abort or hang on damaged ones, so it is never shown any.
    if std::fs::read_to_string(folder.join(SEAL_FILE)).ok() != Some(seal(&folder)) {
        remove(store);
    }
    let database = sled::Config::new().path(&folder).cache_capacity(8 << 20).flush_every_ms(None).open()?;
    Ok(Catalog { database: Some(database), folder })
}

impl Drop for Catalog {
    fn drop(&mut self) {
        if self.database.take().is_some_and(|database| database.flush().is_ok()) {
            let _ = std::fs::write(self.folder.join(SEAL_FILE), seal(&self.folder));
        }
    }
}

fn seal(folder: &Path) -> String {
    let files = walkdir::WalkDir::new(folder).sort_by_file_name().into_iter().flatten();
    let files = files.filter(|file| file.file_type().is_file() && file.file_name() != SEAL_FILE);
    Hash::of_parts(files.map(|file| format!("{:?} {:?}", file.file_name(), Hash::of_file(file.path()).ok())))
        .to_string()
}

fn search_with<T>(
    store: &Store,
    catalog: Option<&Catalog>,
    take: &impl Fn(Summary) -> Option<T>,
) -> sled::Result<Vec<T>> {
    let database = catalog.and_then(|catalog| catalog.database.as_ref());
    let mut found = Vec::new();
    for shard in 0..=u8::MAX {
        let Some(changed) = store.shard_changed(Kind::Unit, shard) else { continue };
        let stamp = format!("{VERSION} {changed:?}\n");
        let saved = database.map(|database| database.get([shard])).transpose()?.flatten();
        let saved: Option<Vec<Summary>> =
            saved.and_then(|value| serde_json::from_slice(value.strip_prefix(stamp.as_bytes())?).ok());
        let summaries = match saved {
            Some(summaries) => summaries,
            None => {
                let is_settled = changed.elapsed().is_ok_and(|age| age > CLOCK_GRAIN);
                let units =
                    store.shard(Kind::Unit, shard).into_iter().filter_map(|entry| Unit::load(store, entry.link.hash));
                let summaries: Vec<_> = units.map(|unit| Summary::of(&unit)).collect();
                if let (Some(database), Ok(json), true) = (database, serde_json::to_vec(&summaries), is_settled) {
                    database.insert([shard], [stamp.as_bytes(), &json].concat())?;
                }
                summaries
            }
        };
        found.extend(summaries.into_iter().filter_map(take));
    }
    Ok(found)
}

/// Runs code that may panic, without the panic's message.
fn quietly<T>(action: impl FnOnce() -> T) -> Option<T> {
    let hook = std::panic::take_hook();
    std::panic::set_hook(Box::new(|_| {}));
    let result = catch_unwind(AssertUnwindSafe(action));
    std::panic::set_hook(hook);
    result.ok()
}
