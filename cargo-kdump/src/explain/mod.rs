//! Why each step of a build ran.

mod facts;

use anyhow::Result;
use kdump_build::internal::{BuildRecord, Listed, Making, Run, Unit, lineage};
use kdump_cache::{Kind, Store};
use serde::Serialize;

pub use self::facts::{Difference, counterpart, differences};
use crate::select::Entry;
use crate::view::format::age;

/// How many earlier versions of a source are considered, the most recently used first.
const MOST_COMPARED: usize = 8;

#[derive(Serialize)]
pub struct Explained<'a> {
    pub id: &'a str,
    pub package: &'a str,
    pub name: &'a str,
    pub outcome: &'static str,
    /// The id of the nearest earlier unit.
    pub compared_with: Option<String>,
    pub steps: Vec<Step>,
    #[serde(skip)]
    pub heading: String,
}

#[derive(Serialize)]
pub struct Step {
    pub step: &'static str,
    pub arch: String,
    pub ran: bool,
    /// Why it ran, where differences are not the reason.
    pub reason: Option<String>,
    pub differences: Vec<Difference>,
}

pub fn explain<'a>(entry: &'a Entry, build: &BuildRecord, listed: &Listed, store: &Store) -> Result<Explained<'a>> {
    let (unit, summary) = (entry.load(store)?, &entry.summary);
    let mut runs = unit.runs(store);
    runs.retain(|run| unit.recipe_position(run).is_none());
    let was_known = unit.created < build.started;
    let nearest = if was_known || listed.ran.is_empty() { None } else { nearest(&unit, &runs, build, store) };

    let step = |run: &Run| {
        let mut step =
            Step { step: run.action.name(), arch: run.arch.clone(), ran: false, reason: None, differences: Vec::new() };
        // Another checkout may have proved the same unit with another run of the preprocessor since.
        let is_superseded = || run.action.discovers_sources() && listed.ran.iter().any(|key| !unit.steps.contains(key));
        if !listed.ran.contains(&run.key()) && !is_superseded() {
            return step;
        }
        let earlier = match &nearest {
            Some((_, runs)) => counterpart(run, runs).cloned(),
            None if was_known => earlier_proof(run, store).or(Some(run.clone())),
            None => None,
        };
        step.ran = true;
        // Between two compilers everything differs, and listing it all would hide the cause.
        if let Some((other, _)) = nearest.as_ref().filter(|(other, _)| other.compiler != unit.compiler) {
            step.reason = Some(format!("the earlier build used {}", other.compiler));
            return step;
        }
        if earlier.as_ref().is_some_and(|earlier| earlier.is_imported && earlier.fingerprint() == run.fingerprint()) {
            step.reason = Some("its earlier result came from elsewhere, and had to be proved here".into());
            return step;
        }
        step.differences = earlier
            .as_ref()
            .filter(|_| run.making == Making::Tool)
            .map(|earlier| differences(earlier, run, store))
            .unwrap_or_default();
        step.reason = match (&earlier, &nearest) {
            _ if run.making == Making::Moved => {
                Some("only lines had moved, so they were moved in the cached result".into())
            }
            _ if run.making == Making::Copied => {
                Some("only comments had changed, so the cached result was taken".into())
            }
            _ if build.verifying => Some("KDUMP_CACHE=verify runs every step".into()),
            _ if run.uncacheable.is_some() => {
                run.uncacheable.as_ref().map(|reason| format!("it cannot be cached: {reason}"))
            }
            _ if !step.differences.is_empty() => None,
            (Some(earlier), _) if earlier.failure.is_some() => {
                Some("it failed before, and failures are not cached".into())
            }
            (Some(earlier), _) if earlier.uncacheable.is_some() => {
                Some("its earlier result could not be cached".into())
            }
            (Some(_), _) => Some("nothing differs, but its result was purged or damaged".into()),
            (None, Some(_)) => Some("the earlier build did not have this step".into()),
            (None, None) => Some("the cache holds no earlier build of this source".into()),
        };
        step
    };

    let mut heading =
        format!("{} ({}, {}): {}", summary.name, summary.package, summary.archs.join("+"), listed.outcome);
    if let Some((earlier, _)) = &nearest {
        heading += &format!("; compared with {}, from {} ago", earlier.id.short(), age(earlier.created));
        if (earlier.compiler, &earlier.compiler_version) != (unit.compiler, &unit.compiler_version) {
            heading += &format!("\n  the compiler changed: {} -> {}", earlier.toolchain(), summary.toolchain());
        }
    }
    Ok(Explained {
        id: &summary.id,
        package: &summary.package,
        name: &summary.name,
        outcome: listed.outcome.name(),
        compared_with: nearest.as_ref().map(|(earlier, _)| earlier.id.to_string()),
        steps: runs.iter().map(step).collect(),
        heading,
    })
}

/// The most recently used earlier version of the source, among those built the most like this one.
fn nearest(unit: &Unit, runs: &[Run], build: &BuildRecord, store: &Store) -> Option<(Unit, Vec<Run>)> {
    let versions = store.index(lineage(&unit.package, &unit.source)).members(Kind::Unit).into_iter();
    let versions = versions
        .filter_map(|(id, _)| Unit::load(store, id))
        .filter(|other| other.id != unit.id && other.created < build.started);
    let distance = |other: &Unit| (other.name != unit.name, other.compiler != unit.compiler, other.archs != unit.archs);
    // A source that is built in several variants has one earlier version for each.
    let settings = |runs: &[Run]| runs.first().map(Run::command_key);
    let versions = versions.take(MOST_COMPARED).map(|other| (other.runs(store), other));
    versions
        .min_by_key(|(theirs, other)| (distance(other), settings(theirs) != settings(runs), theirs.len() < runs.len()))
        .map(|(runs, other)| (other, runs))
}

/// The run of the same preprocessor command that was last used before this one.
fn earlier_proof(run: &Run, store: &Store) -> Option<Run> {
    let candidates = store.index(run.command_key()).members(Kind::Step);
    let mut others = candidates
        .into_iter()
        .filter(|&(key, _)| key != run.key())
        .take(MOST_COMPARED)
        .filter_map(|(key, _)| Run::load(store, key));
    others.find(|other| other.fingerprint() == run.fingerprint())
}
