//! The units that there are to choose from.

use std::collections::{HashMap, HashSet};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Result, bail};
use kdump_build::internal::os::RealPath;
use kdump_build::internal::records::{BuildRecord, Listed, Outcome, Stage, Unit};
use kdump_cache::{Hash, Kind, Store};
use serde::Serialize;

use super::{BUILD_FIRST, SHORTEST_ID};
use crate::foreign::ForeignUnit;
use crate::query::predecessors::KernelKey;
use crate::query::summary::Summary;

/// A unit that can be chosen.
#[derive(Clone)]
pub struct Entry {
    pub summary: Summary,
    /// The build of this workspace that asked for the unit, and what that build recorded about it.
    pub build: Option<(Arc<BuildRecord>, Listed)>,
    /// It is there for code that kdump did not build, of which no store has a record.
    pub foreign: Option<Arc<ForeignUnit>>,
    /// The ids of the device links among the units that it is listed with.
    pub links: Arc<[Hash]>,
    /// The other units that it is listed with, and itself.
    pub neighbours: Arc<[Neighbour]>,
}

/// Enough of a unit to read its files.
pub struct Neighbour {
    pub id: Hash,
    pub package: String,
    pub foreign: Option<Arc<ForeignUnit>>,
}

/// A unit as JSON shows it, both in `list` and in the manifest that `extract` writes.
#[derive(Serialize)]
pub struct Described<'a> {
    #[serde(flatten)]
    pub summary: &'a Summary,
    pub outcome: &'static str,
    pub built: Option<u64>,
}

impl From<Summary> for Entry {
    fn from(summary: Summary) -> Self {
        Self { summary, build: None, foreign: None, links: Arc::default(), neighbours: Arc::default() }
    }
}

impl Entry {
    /// The entry for a unit that is not part of the latest builds.
    pub fn of(unit: &Unit) -> Self {
        Summary::of(unit).into()
    }

    pub fn of_foreign(foreign: &Arc<ForeignUnit>) -> Self {
        let mut summary = Summary::of(&foreign.unit);
        let is_held = |name: &String| Stage::ALL.iter().any(|&stage| stage.name() == name && foreign.holds(stage));
        (summary.stages, summary.stages_on_request) =
            std::mem::take(&mut summary.stages).into_iter().partition(is_held);
        Self { foreign: Some(foreign.clone()), ..summary.into() }
    }

    pub fn id(&self) -> Hash {
        // A damaged id becomes one that no unit has, so that loading it fails in the usual way.
        Hash::parse(&self.summary.id).unwrap_or_else(|| Hash::of(b"no unit"))
    }

    /// The build of this workspace that asked for the unit.
    pub fn build_record(&self) -> Option<&BuildRecord> {
        self.build.as_ref().map(|(build, _)| build.as_ref())
    }

    /// What that build recorded about the unit.
    pub fn listed(&self) -> Option<&Listed> {
        self.build.as_ref().map(|(_, listed)| listed)
    }

    pub fn described(&self) -> Described<'_> {
        Described {
            summary: &self.summary,
            outcome: if self.foreign.is_some() { "foreign" } else { self.outcome().name() },
            built: self.build_record().map(|build| build.started),
        }
    }

    fn outcome(&self) -> Outcome {
        if let Some(listed) = self.listed() {
            listed.outcome
        } else if self.summary.failure.is_some() {
            Outcome::Failed
        } else if self.summary.uncacheable.is_some() {
            Outcome::Uncacheable
        } else {
            Outcome::Compiled
        }
    }

    /// Loads the unit's record, and gives it the paths of this workspace's build.
    pub fn load(&self, store: &Store) -> Result<Unit> {
        if let Some(foreign) = &self.foreign {
            return Ok(foreign.unit.clone());
        }
        let Some(mut unit) = Unit::load(store, self.id()) else {
            bail!("`{}` was purged or is damaged. {BUILD_FIRST}", self.summary.name);
        };
        if let Some(listed) = self.listed() {
            unit.roots = listed.roots.clone();
        }
        Ok(unit)
    }

    /// Whether `path` is the end of the source's path, or leads from `folder` to the same file.
    pub(super) fn has_source(&self, path: &str, folder: &Path) -> bool {
        if !path.contains('.') {
            return false;
        }
        if Path::new(&self.summary.source).ends_with(path) {
            return true;
        }
        let Some(listed) = self.listed() else { return false };
        let Ok(named) = folder.join(path).real_path() else { return false };
        let source = listed.roots.package.join(listed.roots.reveal(&self.summary.source));
        source.real_path().is_ok_and(|source| source == named)
    }
}

/// Builds with the same key are repetitions of one request.
#[derive(PartialEq, Eq, Hash)]
struct RequestKey {
    root: PathBuf,
    name: String,
    variant: String,
    has_bindings: bool,
}

impl RequestKey {
    fn of(build: &BuildRecord) -> Self {
        Self {
            root: build.request.package_dir.clone(),
            name: build.request.name.clone(),
            variant: build.variant.clone(),
            has_bindings: build.request.has_bindings(),
        }
    }
}

/// Units with the same key are one source that was compiled in the same way.
#[derive(PartialEq, Eq, Hash)]
struct SourceKey {
    path: PathBuf,
    compiler: &'static str,
    archs: Vec<String>,
    variant: String,
}

impl SourceKey {
    fn of(unit: &Unit, listed: &Listed, build: &BuildRecord) -> Self {
        Self {
            path: listed.roots.locate(&unit.source),
            compiler: unit.compiler,
            archs: unit.archs.clone(),
            variant: build.variant.clone(),
        }
    }
}

/// The process that last compiled a source, and the units that it made of that source.
struct NewestCompile {
    process: String,
    units: Vec<Hash>,
}

/// The units of `builds`, which must be sorted with the newest first.
///
/// Where two processes compiled a source in the same way, only the newer one's units count.
pub fn latest_entries(builds: Vec<BuildRecord>, store: &Store) -> Vec<Entry> {
    let mut entries = Vec::new();
    let mut newest_builds: HashMap<RequestKey, Arc<BuildRecord>> = HashMap::new();
    let mut newest_compiles: HashMap<SourceKey, NewestCompile> = HashMap::new();
    for build in builds.into_iter().map(Arc::new) {
        let newest_build = newest_builds.entry(RequestKey::of(&build)).or_insert_with(|| build.clone());
        let current_names: HashSet<_> = newest_build.units.iter().map(|listed| &listed.name).collect();
        for listed in &build.units {
            // If a later build of the same request did not find this source, the source is gone.
            if !current_names.contains(&listed.name) {
                continue;
            }
            let Some(unit) = Unit::load(store, listed.id) else { continue };
            let newest = newest_compiles
                .entry(SourceKey::of(&unit, listed, &build))
                .or_insert_with(|| NewestCompile { process: build.process.clone(), units: Vec::new() });
            if newest.process == build.process && !newest.units.contains(&unit.id) {
                newest.units.push(unit.id);
                entries.push(Entry { build: Some((build.clone(), listed.clone())), ..Entry::of(&unit) });
            }
        }
    }
    entries
}

/// The names of the units that still count, but are purged, damaged or were never stored.
///
/// `builds` must be sorted with the newest first.
pub fn lost_units(builds: &[BuildRecord], store: &Store) -> Vec<String> {
    let mut seen_requests = HashSet::new();
    let mut seen_units = HashSet::new();
    let mut lost = Vec::new();
    for (position, build) in builds.iter().enumerate() {
        if !seen_requests.insert(RequestKey::of(build)) {
            continue;
        }
        let missing: Vec<_> = build.units.iter().filter(|listed| Unit::load(store, listed.id).is_none()).collect();
        // Nothing replaces an old compile by hand. Once it is purged whole, it is forgotten.
        let is_forgotten =
            position > 0 && build.request.cargo_out_dir().is_none() && missing.len() == build.units.len();
        let key = |listed: &Listed| (&build.request.package_dir, &build.variant, listed.name.clone());
        for listed in missing {
            if !is_forgotten && !seen_units.contains(&key(listed)) {
                lost.push(listed.name.clone());
            }
        }
        seen_units.extend(build.units.iter().map(key));
    }
    lost
}

/// Every kernel of these units, once for each of its architectures.
pub fn kernel_keys(entries: &[Entry]) -> Vec<KernelKey<'_>> {
    let mut keys = Vec::new();
    for Entry { summary, .. } in entries {
        for kernel in &summary.kernels {
            let key = |arch| KernelKey { package: &summary.package, unit: &summary.name, kernel: &kernel.name, arch };
            keys.extend(kernel.archs.iter().map(String::as_str).map(key));
        }
    }
    keys
}

/// Tells each entry of the others, with which relocatable code is linked.
pub fn note_links(entries: &mut [Entry]) {
    let (links, units): (Vec<_>, Vec<_>) = entries.iter().partition(|entry| entry.summary.is_device_link());
    let links: Arc<[Hash]> = links.into_iter().map(Entry::id).collect();
    let neighbour = |entry: &Entry| Neighbour {
        id: entry.id(),
        package: entry.summary.package.clone(),
        foreign: entry.foreign.clone(),
    };
    let neighbours: Arc<[Neighbour]> = units.into_iter().map(neighbour).collect();
    for entry in entries {
        entry.links = links.clone();
        entry.neighbours = neighbours.clone();
    }
}

/// The units in the whole cache whose ids begin with `prefix`.
pub fn entries_by_id(prefix: &str, store: &Store) -> Vec<Entry> {
    let prefix = prefix.to_lowercase();
    if prefix.len() < SHORTEST_ID {
        return Vec::new();
    }
    // The first two digits of an id name the shard that holds the unit.
    let Some(digits) = prefix.get(..2) else { return Vec::new() };
    let Ok(shard) = u8::from_str_radix(digits, 16) else { return Vec::new() };

    let mut entries = Vec::new();
    for stored in store.shard(Kind::Unit, shard) {
        let id = stored.link.hash;
        if id.to_string().starts_with(&prefix)
            && let Some(unit) = Unit::load(store, id)
        {
            entries.push(Entry::of(&unit));
        }
    }
    entries
}
