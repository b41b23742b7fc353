//! The units that there are to choose from.

use std::collections::{HashMap, HashSet};
use std::path::Path;
use std::sync::Arc;

use anyhow::{Result, anyhow};
use kdump_build::internal::{BuildRecord, Listed, Outcome, Unit};
use kdump_cache::{Hash, Kind, Store};
use serde::Serialize;

use super::{BUILD_FIRST, SHORTEST_ID};
use crate::summary::Summary;

/// A unit, and the build of this workspace that asked for it.
#[derive(Clone)]
pub struct Entry {
    pub summary: Summary,
    pub build: Option<(Arc<BuildRecord>, Listed)>,
}

/// A unit in JSON, in `list` and in the manifest that `extract` writes.
#[derive(Serialize)]
pub struct Described<'a> {
    #[serde(flatten)]
    pub summary: &'a Summary,
    pub outcome: &'static str,
    pub built: Option<u64>,
}

impl Entry {
    pub fn described(&self) -> Described<'_> {
        let outcome = match (&self.build, &self.summary.failure, &self.summary.uncacheable) {
            (Some((_, listed)), ..) => listed.outcome,
            (_, Some(_), _) => Outcome::Failed,
            (_, _, Some(_)) => Outcome::Uncacheable,
            _ => Outcome::Compiled,
        };
        Described {
            summary: &self.summary,
            outcome: outcome.name(),
            built: self.build.as_ref().map(|(build, _)| build.started),
        }
    }

    /// A unit outside the latest builds.
    pub fn of(unit: &Unit) -> Self {
        Self { summary: Summary::of(unit), build: None }
    }

    pub fn id(&self) -> Hash {
        Hash::parse(&self.summary.id).unwrap_or_else(|| Hash::of(b"no unit"))
    }

    /// Its record, with the paths of this workspace's build.
    pub fn load(&self, store: &Store) -> Result<Unit> {
        let unit = Unit::load(store, self.id());
        let mut unit =
            unit.ok_or_else(|| anyhow!("`{}` was purged or is damaged. {BUILD_FIRST}", self.summary.name))?;
        if let Some((_, listed)) = &self.build {
            unit.roots = listed.roots.clone();
        }
        Ok(unit)
    }

    pub(super) fn is_at(&self, selector: &str, folder: &Path) -> bool {
        let source = Path::new(&self.summary.source);
        let place = || {
            Some(self.build.as_ref()?.1.roots.package.join(self.build.as_ref()?.1.roots.reveal(&self.summary.source)))
        };
        let is_same_file = || {
            folder
                .join(selector)
                .canonicalize()
                .is_ok_and(|file| place().and_then(|place| place.canonicalize().ok()) == Some(file))
        };
        selector.contains('.') && (source.ends_with(selector) || (self.build.is_some() && is_same_file()))
    }
}

/// The units of these builds, the newest build first. Where two runs compiled a source alike, the newer one counts.
pub fn latest_entries(builds: Vec<BuildRecord>, store: &Store) -> Vec<Entry> {
    let (mut entries, mut first_runs) = (Vec::<Entry>::new(), HashMap::new());
    let mut newest = HashMap::new();
    for build in builds.into_iter().map(Arc::new) {
        // A source that a later compile of the same paths did not find is gone.
        let current = newest
            .entry((
                build.request.root.clone(),
                build.request.name.clone(),
                build.variant.clone(),
                build.request.has_bindings(),
            ))
            .or_insert_with(|| build.clone());
        let current: HashSet<_> = current.units.iter().map(|listed| &listed.name).collect();
        for listed in build.units.iter().filter(|listed| current.contains(&listed.name)) {
            let Some(unit) = Unit::load(store, listed.id) else { continue };
            let place = (listed.roots.locate(&unit.source), unit.compiler, unit.archs.clone(), build.variant.clone());
            let (process, ids) = first_runs.entry(place).or_insert_with(|| (build.process.clone(), Vec::new()));
            if *process == build.process && !ids.contains(&unit.id) {
                ids.push(unit.id);
                entries.push(Entry { summary: Summary::of(&unit), build: Some((build.clone(), listed.clone())) });
            }
        }
    }
    entries
}

pub fn entries_by_id(start: &str, store: &Store) -> Vec<Entry> {
    let start = start.to_lowercase();
    let shard =
        start.get(..2).filter(|_| start.len() >= SHORTEST_ID).and_then(|digits| u8::from_str_radix(digits, 16).ok());
    let ids = shard.into_iter().flat_map(|shard| store.shard(Kind::Unit, shard)).map(|entry| entry.link.hash);
    let units = ids.filter(|id| id.to_string().starts_with(&start)).filter_map(|id| Unit::load(store, id));
    units.map(|unit| Entry::of(&unit)).collect()
}
