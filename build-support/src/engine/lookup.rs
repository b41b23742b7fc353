//! Finding a step's result in the cache, and putting one there.

use kdump_cache::{Hash, Kind, Store};

use super::cache::Cache;
use super::job::{Job, StepResult};
use super::{Engine, proof};
use crate::format::run::Run;
use crate::model::action::{Action, Role};

/// How many earlier runs of a step that discovers its sources are checked against the disk before it is run again.
const MOST_CANDIDATES: usize = 16;

/// `key` is that of the job's description.
pub fn find(engine: &Engine<'_>, job: &Job<'_>, key: Hash) -> Option<StepResult> {
    if job.uncacheable.is_some() {
        return None;
    }
    let store = engine.cache.store()?;
    if job.step.action.scanner().is_none() {
        return reuse(&engine.cache, job, load_checked(store, key)?);
    }
    for run in candidates(store, key) {
        // Another machine's preprocessor says nothing about which headers could be found here.
        if run.is_imported && job.step.action.role() == Role::Preprocessor {
            continue;
        }
        if !run.discovered_facts().all(|fact| proof::holds(fact, job.unit.roots, &engine.observer)) {
            continue;
        }
        if let Some(result) = reuse(&engine.cache, job, run) {
            // This puts it first among the candidates.
            engine.cache.add_to_index(key, Kind::Step.link(result.run.key()));
            return Some(result);
        }
    }
    None
}

/// The latest runs of a step that discovers its sources. `key` is that of the step's description.
pub fn candidates(store: &Store, key: Hash) -> impl Iterator<Item = Run> {
    let latest = store.index(key).members(Kind::Step).into_iter().take(MOST_CANDIDATES);
    latest.filter_map(|(candidate, _)| load_checked(store, candidate)).filter(move |run| run.command_key() == key)
}

/// A record counts only if its own facts give the key under which it was found.
fn load_checked(store: &Store, key: Hash) -> Option<Run> {
    Run::load(store, key).filter(|run| run.key() == key)
}

/// `None` if one of the run's outputs is lost.
fn reuse(cache: &Cache, job: &Job<'_>, mut run: Run) -> Option<StepResult> {
    let link = Kind::Step.link(run.key());
    cache.touch(link);
    let blobs = run.outputs.iter().map(|output| cache.blob_to_unpack_later(output.blob)).collect::<Option<_>>()?;
    run.command = job.step.command.clone();
    if run.is_imported {
        // It now has the command that this machine would have run.
        run.is_imported = false;
        cache.put_record(link, run.to_record());
    }
    Some(StepResult { blobs, is_from_cache: true, ..StepResult::new(run) })
}

pub fn store(cache: &Cache, action: &Action, result: &StepResult) {
    for blob in &result.blobs {
        let ends = (action.piece_ends)(blob.bytes());
        if ends.is_empty() { cache.put_blob(blob) } else { cache.put_blob_in_pieces(blob, &ends) }
    }
    let run = &result.run;
    let link = Kind::Step.link(run.key());
    cache.put_record(link, run.to_record());
    if run.action.discovers_sources() && run.is_reusable() {
        cache.add_to_index(run.command_key(), link);
    }
}
