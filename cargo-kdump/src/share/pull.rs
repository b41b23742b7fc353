//! Fetching the units that a workspace is likely to need. The keys of its next build decide whether they are used.

use std::collections::{BTreeMap, BTreeSet, HashSet};
use std::fmt;
use std::sync::Mutex;

use anyhow::{Context as _, Result, bail};
use kdump_build::internal::compilers::Prober;
use kdump_build::internal::os::locked;
use kdump_build::internal::records::{Unit, now};
use kdump_cache::{Hash, Kind, Store};

use super::index::{Index, IndexEntry, Recent};
use super::manifest::{Manifest, ManifestEntry};
use super::needs::PastPush;
use super::transfer::{Fetched, Moved, Transfer, object_name};
use super::{Needs, Remote};
use crate::context::Context;
use crate::portable::PortableUnit;
use crate::portable::format::{MAX_RECORD, read_json};
use crate::portable::portable_unit::store_file;

pub struct Pulled {
    pub moved: Moved,
    /// Why there was nothing to fetch.
    pub advice: Option<String>,
    /// The objects that could not be used. Every unit that needs none of them was fetched.
    pub faults: BTreeMap<Hash, Fault>,
    /// What is wrong with an index that could not be read.
    index_fault: Option<anyhow::Error>,
}

impl Pulled {
    /// Fails if any object or index could not be used.
    pub fn require_complete(&self, remote: &Remote) -> Result<()> {
        if let Some((&blob, fault)) = self.faults.first_key_value() {
            let mut problem = format!("{} {fault}", object_name(blob));
            if self.faults.len() > 1 {
                problem += &format!(", and so on for {} more", self.faults.len() - 1);
            }
            bail!("cannot pull everything from {remote}: {problem}. `cargo kdump push --force` replaces what it can");
        }
        if let Some(fault) = &self.index_fault {
            bail!("cannot pull everything from {remote}: {fault:#}");
        }
        Ok(())
    }
}

/// What is wrong with an object on the remote.
pub enum Fault {
    Missing,
    Damaged,
    /// It has the right hash, but cannot be decoded.
    Unusable(anyhow::Error),
}

impl fmt::Display for Fault {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Missing => write!(f, "is missing"),
            Self::Damaged => write!(f, "is damaged: it does not have the hash that it is named after"),
            Self::Unusable(cause) => write!(f, "is of no use: {cause:#}"),
        }
    }
}

pub fn pull(remote: &Remote, needs: &Needs, context: &Context) -> Result<Pulled> {
    let pulled = context.fill_cache(|store| {
        let transfer = Transfer::begin(remote, "Pulling", context.terminal)?;
        Pull { transfer, store, faults: Mutex::default() }.run(needs, context)
    });
    pulled.with_context(|| format!("cannot pull from {remote}"))
}

/// What the remote's indexes and manifests have for a workspace.
#[derive(Default)]
struct Selection {
    units: Vec<ManifestEntry>,
    /// Every toolchain in the indexes, whether it is wanted or not.
    toolchains: BTreeSet<String>,
    index_fault: Option<anyhow::Error>,
}

impl Selection {
    /// Says why no unit was selected, if none was.
    fn advice(&self) -> Option<String> {
        if !self.units.is_empty() {
            return None;
        }
        let toolchains: Vec<&str> = self.toolchains.iter().map(String::as_str).collect();
        let toolchains = toolchains.join(", ");
        if toolchains.is_empty() {
            return Some("it has nothing for this workspace; `cargo kdump push` sends a build".to_owned());
        }
        Some(format!("it has builds by {toolchains}, but none matches these sources and compilers"))
    }
}

struct Pull<'a> {
    transfer: Transfer<'a>,
    store: &'a Store,
    faults: Mutex<BTreeMap<Hash, Fault>>,
}

impl Pull<'_> {
    fn run(self, needs: &Needs, context: &Context) -> Result<Pulled> {
        let selection = self.select(needs, context)?;
        let lacking: Vec<_> = selection.units.iter().filter(|unit| !self.is_cached(unit.id)).collect();
        let stored = self.transfer.in_parallel(&lacking, |unit| self.fetch_unit(unit))?;

        let fetched = stored.into_iter().filter(|&was_stored| was_stored).count();
        let present = selection.units.len() - lacking.len();
        let faults = std::mem::take(&mut *locked(&self.faults));
        Ok(Pulled {
            moved: self.transfer.finish(fetched, present),
            advice: selection.advice(),
            faults,
            index_fault: selection.index_fault,
        })
    }

    fn select(&self, needs: &Needs, context: &Context) -> Result<Selection> {
        let names: Vec<&String> = needs.packages.keys().collect();
        let indexes = self.transfer.in_parallel(&names, |name| Index::of(self.transfer.remote, name).recent())?;
        let mut prober = Prober::new(&context.environment, &context.folder);
        let mut selection = Selection::default();
        for (package, recent) in needs.packages.values().zip(indexes) {
            let entries = match recent {
                Recent::Entries(entries) => entries,
                Recent::Unreadable(fault) => {
                    selection.index_fault = Some(fault);
                    continue;
                }
            };
            let mut wanted = Vec::new();
            for entry in entries {
                selection.toolchains.insert(entry.toolchain.clone());
                if needs.wants_toolchain(&entry.toolchain, &mut prober) {
                    wanted.push(entry);
                }
            }
            let pushes = self.fetch_pushes(&wanted)?;
            selection.units.extend(needs.choose(package, &pushes, &context.environment).into_iter().cloned());
        }
        Ok(selection)
    }

    /// Whether the local cache has this unit, and everything that it links to.
    fn is_cached(&self, unit: Hash) -> bool {
        let Ok(record) = self.store.record(Kind::Unit.link(unit)) else { return false };
        record.links().all(|link| self.store.has(link))
    }

    /// Fetches the manifests of these entries. A push whose manifest cannot be used has no units.
    fn fetch_pushes(&self, newest_first: &[IndexEntry]) -> Result<Vec<PastPush>> {
        self.transfer.in_parallel(newest_first, |entry| {
            let manifest = self.fetch_manifest(entry, newest_first)?.unwrap_or_default();
            Ok(PastPush { toolchain: entry.toolchain.clone(), units: manifest.units })
        })
    }

    fn fetch_manifest(&self, entry: &IndexEntry, newest_first: &[IndexEntry]) -> Result<Option<Manifest>> {
        let blob = entry.manifest;
        match self.transfer.fetch_bytes(blob, MAX_RECORD)? {
            Fetched::Intact(bytes) => match read_json(&bytes) {
                Ok(manifest) => return Ok(Some(manifest)),
                Err(cause) => self.note_fault(blob, Fault::Unusable(cause)),
            },
            // This is no fault, since a rule that expires objects removes a manifest before the index forgets it.
            Fetched::Missing => {}
            // Only the newest manifest is reported, since nobody could send an older one again.
            Fetched::Damaged => {
                let newest = newest_first.iter().find(|other| other.toolchain == entry.toolchain);
                if newest == Some(entry) {
                    self.note_fault(blob, Fault::Damaged);
                }
            }
        }
        Ok(None)
    }

    /// Returns whether the unit was stored. That happens as soon as all of it has arrived, so a pull that is cut short
    /// keeps what it got.
    fn fetch_unit(&self, entry: &ManifestEntry) -> Result<bool> {
        let Some(portable) = self.fetch_records(entry.records)? else { return Ok(false) };
        let has_all_files = self.fetch_files(&portable.unit)?;
        if has_all_files {
            portable.add_to(self.store, now())?;
        }
        Ok(has_all_files)
    }

    fn fetch_records(&self, blob: Hash) -> Result<Option<PortableUnit>> {
        let fault = match self.transfer.fetch_bytes(blob, MAX_RECORD)? {
            Fetched::Intact(bytes) => match PortableUnit::decode(&bytes) {
                Ok(portable) => return Ok(Some(portable)),
                Err(cause) => Fault::Unusable(cause),
            },
            Fetched::Missing => Fault::Missing,
            Fetched::Damaged => Fault::Damaged,
        };
        self.note_fault(blob, fault);
        Ok(None)
    }

    /// Fetches the files that the cache lacks, and returns whether it now has them all. It goes on after a fault, so
    /// that a later push knows every object to replace.
    fn fetch_files(&self, unit: &Unit) -> Result<bool> {
        let mut seen = HashSet::new();
        let mut has_all = true;
        for file in unit.files() {
            if !seen.insert(file.blob) || self.store.keep_blob(file.blob) {
                continue;
            }
            let fetched = self.transfer.fetch(&object_name(file.blob), file.size, |content| {
                Ok(store_file(self.store, file, content)?.then_some(()))
            })?;
            let fault = match fetched {
                Fetched::Intact(()) => continue,
                Fetched::Missing => Fault::Missing,
                Fetched::Damaged => Fault::Damaged,
            };
            self.note_fault(file.blob, fault);
            has_all = false;
        }
        Ok(has_all)
    }

    fn note_fault(&self, blob: Hash, fault: Fault) {
        locked(&self.faults).insert(blob, fault);
    }
}
