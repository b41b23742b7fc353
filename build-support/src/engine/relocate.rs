//! Making a branch's PTX from that of an earlier build whose sources differ only in where their lines stand.
//!
//! The results are stored as those of the steps that they stand for, and must be what those would make.

use kdump_cache::{Hash, Kind};

use super::Session;
use super::cache::Blob;
use super::graph::Walk;
use super::perform::{Attempt, Done, MOST_CANDIDATES};
use crate::Stage;
use crate::environment::Mode;
use crate::language::Language;
use crate::moves::{LineMap, Moves};
use crate::record::{Making, Run, Subject, key_of};
use crate::roots::label;
use crate::route::Plan;
use crate::step::Action;
use crate::tag::Tag;

impl Session<'_> {
    /// `first` is the position of the step after a preprocessor. Gives that step and those up to the PTX, done.
    pub(super) fn relocate(&self, plan: &Plan, walk: &Walk, first: usize) -> Option<Vec<(usize, Done)>> {
        let is_eligible =
            plan.language == Language::Cuda && !plan.options.device_debug && self.cache.mode != Mode::Verify;
        let store = self.cache.store().filter(|_| is_eligible)?;
        let input = plan.steps[first].inputs.first()?;
        let preprocessor = plan.steps.iter().position(|step| step.action == Action::Preprocess && step.makes(input))?;
        let (chain, run) =
            (chain_from(first, plan)?, walk.runs[preprocessor].as_ref().filter(|run| run.is_reusable())?);
        if store.entry(Kind::Step.link(key_of(&self.describe(&walk.job(plan, first, "", 0, Attempt::First))))).is_some()
        {
            return None;
        }
        let earlier = store.index(run.command_key()).members(Kind::Step).into_iter().take(MOST_CANDIDATES);
        let mut earlier = earlier.filter_map(|(key, _)| Run::load(store, key).filter(|old| old.key() == key));
        earlier.find_map(|old| self.relocate_from(old, preprocessor, &chain, plan, walk))
    }

    fn relocate_from(
        &self,
        old: Run,
        preprocessor: usize,
        chain: &[usize],
        plan: &Plan,
        walk: &Walk,
    ) -> Option<Vec<(usize, Done)>> {
        let run = walk.runs[preprocessor].as_ref()?;
        let mut moves = self.moves_between(&old, run, plan, false)?;
        let blobs = vec![self.cache.blob(old.outputs.first()?.blob)?];
        moves.explains(&blobs[0].bytes, &walk.files.get(&run.outputs.first()?.name)?.bytes).then_some(())?;

        let (mut then, mut now, mut results) = (walk.clone(), walk.clone(), Vec::new());
        then.take(plan, preprocessor, Done { run: old.clone(), blobs, ran: false, disturbed: false });
        for &index in chain {
            let (old_job, job) =
                (then.job(plan, index, "", 0, Attempt::First), now.job(plan, index, "", 0, Attempt::First));
            let cached = self.look_up(&old_job, key_of(&self.describe(&old_job)))?;
            if !cached.run.messages.is_empty() {
                moves = self.moves_between(&old, run, plan, true)?;
            }
            let mut done = moved(&cached, &moves)?;
            (done.run.facts, done.ran) = (self.describe(&job), true);
            then.take(plan, index, cached);
            now.take(plan, index, done.clone());
            results.push((index, job, done));
        }
        results.iter().for_each(|(_, job, done)| self.store(job, done, done.run.key()));
        Some(results.into_iter().map(|(index, _, done)| (index, done)).collect())
    }

    fn moves_between(&self, old: &Run, new: &Run, plan: &Plan, exact: bool) -> Option<Moves> {
        let [olds, news] = [old, new].map(|run| run.facts_about(Subject::File).collect::<Vec<_>>());
        let is_edit =
            olds.len() == news.len() && olds != news && olds.iter().zip(&news).all(|(old, new)| old.name == new.name);
        let mut moves = is_edit.then(Moves::default)?;
        for (old, new) in olds.into_iter().zip(news) {
            let map = || {
                let before = self.cache.blob(Hash::parse(&old.value)?)?;
                let after = Blob::new(std::fs::read(plan.roots.locate(&new.name)).ok()?);
                LineMap::between(&before.bytes, &after.bytes, exact).filter(|_| after.hash.to_string() == new.value)
            };
            moves.add(&label(&new.name), if old.value == new.value { None } else { Some(map()?) })?;
        }
        Some(moves)
    }
}

/// The steps that lead from this one to PTX. cicc must not write for a host pass too, whose files also hold lines.
fn chain_from(first: usize, plan: &Plan) -> Option<Vec<usize>> {
    let mut chain = vec![first];
    loop {
        let step = &plan.steps[*chain.last()?];
        let has_only_code = step
            .outputs
            .iter()
            .all(|output| [".ll", ".ptx", ".module_id"].iter().any(|end| output.file.ends_with(end)));
        if step.makes_stage(Stage::Ptx) || !has_only_code {
            return has_only_code.then_some(chain);
        }
        let follows = |next: &crate::step::Step| {
            next.action != Action::PrintIr && next.inputs.iter().any(|input| step.makes(input))
        };
        chain.push(plan.steps.iter().position(follows)?);
    }
}

fn moved(cached: &Done, moves: &Moves) -> Option<Done> {
    let mut done = cached.clone();
    done.run.making = if moves.moves_any() { Making::Moved } else { Making::Copied };
    done.run.messages = moves.messages(&cached.run.messages)?;
    for Tag { file, first, last, .. } in &mut done.run.tags {
        (*first, *last) = (moves.line(file, *first)?, moves.line(file, *last)?);
    }
    for (output, blob) in done.run.outputs.iter_mut().zip(&mut done.blobs) {
        match output.name.rsplit('.').next() {
            Some("ptx") => *blob = Blob::new(moves.ptx(&blob.bytes)?),
            Some("ll") => *blob = Blob::new(moves.ir(&blob.bytes)?),
            _ => {}
        }
        *output = blob.stored_as(&output.name);
    }
    Some(done)
}
