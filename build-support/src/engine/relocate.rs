//! Deriving a branch's code from that of an earlier build whose sources differ only in where their lines stand.
//!
//! The results are stored under the keys of the steps that they stand for, marked as derived. They must be what those
//! steps would make, so whatever is in doubt gives `None`, and the steps run.

use kdump_cache::{Hash, Kind};

use super::cache::Cache;
use super::job::{Job, StepResult};
use super::progress::{Progress, StepId};
use super::{Engine, key, lookup};
use crate::format::fact::{Fact, Subject, key_of};
use crate::format::run::{Making, Run};
use crate::model::action::Role;
use crate::model::blob::Blob;
use crate::model::environment::Mode;
use crate::model::graph::Relocation;
use crate::model::moves::{LineMap, Moves};
use crate::model::roots::{Roots, label};
use crate::model::step::Step;

/// If `first` follows a preprocessor, this may give its result, and those of the later steps whose lines can be moved.
pub fn derive_results(
    engine: &Engine<'_>,
    progress: &Progress<'_>,
    first: StepId,
) -> Option<Vec<(StepId, StepResult)>> {
    let rules = progress.task.graph.relocation?;
    let store = engine.cache.store()?;
    let preprocessor = progress.predecessor(first)?;
    let run = progress.run(preprocessor)?;
    let follows_preprocessor = progress.step(preprocessor).action.role() == Role::Preprocessor;
    if !follows_preprocessor || !run.is_reusable() || engine.cache.mode == Mode::Verify {
        return None;
    }
    if !is_movable(progress.step(first)) {
        return None;
    }
    let own_key = key_of(&key::describe(&progress.job(first), &engine.observer));
    if store.entry(Kind::Step.link(own_key)).is_some() {
        return None;
    }
    let edit = Edit { engine, rules, progress, preprocessor, run, first };
    lookup::candidates(store, run.command_key()).find_map(|old_run| edit.derive_from(old_run))
}

/// Whether the lines can be moved in all that a step writes.
fn is_movable(step: &Step) -> bool {
    !step.outputs.is_empty() && step.outputs.iter().all(|output| output.move_lines.is_some())
}

/// A unit whose preprocessor has just read edited sources.
struct Edit<'a> {
    engine: &'a Engine<'a>,
    rules: &'static Relocation,
    progress: &'a Progress<'a>,
    preprocessor: StepId,
    /// The preprocessor's run in this build.
    run: &'a Run,
    first: StepId,
}

impl Edit<'_> {
    /// `old_run` is an earlier run of the same preprocessor.
    fn derive_from(&self, old_run: Run) -> Option<Vec<(StepId, StepResult)>> {
        let cache = &self.engine.cache;
        let moves = self.moves_since(&old_run, self.rules.map_lines)?;
        let old_text = cache.blob(old_run.outputs.first()?.blob)?;
        let new_text = self.progress.file(&self.run.outputs.first()?.name)?;
        if !(self.rules.explains)(&moves, old_text.bytes(), new_text.bytes()) {
            return None;
        }

        // The two builds are walked side by side, since each step's key depends on the result of the one before.
        let mut then = self.progress.clone();
        let mut now = self.progress.clone();
        then.finish(self.preprocessor, StepResult { blobs: vec![old_text], ..StepResult::new(old_run.clone()) });
        let mut results = Vec::new();
        let mut pending = vec![self.first];
        while let Some(id) = pending.pop() {
            let Some((old, derived)) = self.derive_step(&then.job(id), &now.job(id), &old_run, &moves) else {
                continue;
            };
            then.finish(id, old);
            now.finish(id, derived.clone());
            results.push((id, derived));
            let can_follow = |&next: &StepId| now.step(next).inputs.len() == 1 && is_movable(now.step(next));
            pending.extend(now.successors(id).filter(can_follow));
        }
        for (id, derived) in &results {
            lookup::store(cache, now.step(*id).action, derived);
        }
        Some(results).filter(|results| !results.is_empty())
    }

    /// Gives a step's result in the earlier build, and the one that it has now.
    fn derive_step(
        &self,
        old_job: &Job<'_>,
        job: &Job<'_>,
        old_run: &Run,
        moves: &Moves,
    ) -> Option<(StepResult, StepResult)> {
        let observer = &self.engine.observer;
        let old = lookup::find(self.engine, old_job, key_of(&key::describe(old_job, observer)))?;
        let mut derived = if old.run.messages.is_empty() {
            self.with_moved_lines(&old, job.step, moves)?
        } else {
            self.with_moved_lines(&old, job.step, &self.moves_since(old_run, self.rules.map_quoted_lines)?)?
        };
        derived.run.facts = key::describe(job, observer);
        Some((old, derived))
    }

    /// What became of the lines of every file. `None` unless both runs read the same files, and some were edited.
    fn moves_since(&self, old_run: &Run, map_lines: fn(&[u8], &[u8]) -> Option<LineMap>) -> Option<Moves> {
        let olds: Vec<_> = old_run.facts_about(Subject::File).collect();
        let news: Vec<_> = self.run.facts_about(Subject::File).collect();
        let has_same_files = olds.iter().map(|old| &old.name).eq(news.iter().map(|new| &new.name));
        if !has_same_files || olds == news {
            return None;
        }
        let mut moves = Moves::default();
        for (old, new) in olds.into_iter().zip(news) {
            let mut map = None;
            if old.value != new.value {
                let before = stored_text(old, &self.engine.cache)?;
                let after = text_on_disk(new, &self.progress.task.graph.roots)?;
                map = Some(map_lines(before.bytes(), after.bytes())?);
            }
            moves.add(&label(&new.name), map)?;
        }
        Some(moves)
    }

    fn with_moved_lines(&self, old: &StepResult, step: &Step, moves: &Moves) -> Option<StepResult> {
        let mut derived = StepResult::new(Run { outputs: Vec::new(), ..old.run.clone() });
        derived.run.making = if moves.moves_any() { Making::Moved } else { Making::Copied };
        derived.run.messages = (self.rules.move_messages)(moves, &old.run.messages)?;
        for tag in &mut derived.run.tags {
            tag.first = moves.line(&tag.file, tag.first)?;
            tag.last = moves.line(&tag.file, tag.last)?;
        }
        for (stored, blob) in old.run.outputs.iter().zip(&old.blobs) {
            let move_lines = step.output(&stored.name)?.move_lines?;
            derived.add_output(&stored.name, Blob::new(move_lines(moves, blob.checked().ok()?)?));
        }
        Some(derived)
    }
}

fn stored_text(file: &Fact, cache: &Cache) -> Option<Blob> {
    cache.blob(Hash::parse(&file.value)?)
}

/// `None` if the file has changed again since it was read.
fn text_on_disk(file: &Fact, roots: &Roots) -> Option<Blob> {
    Blob::read_if_it_has(Hash::parse(&file.value)?, &roots.locate(&file.name))
}
