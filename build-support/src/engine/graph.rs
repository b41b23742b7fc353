//! Performing a unit's steps, each as soon as its round comes, the branches side by side.

use std::collections::HashMap;

use kdump_cache::Hash;

use super::cache::Blob;
use super::perform::{Attempt, Done, Job};
use super::tidy::READS_BY_ASSEMBLER;
use super::{Session, deliver, in_parallel};
use crate::record::Run;
use crate::route::Plan;
use crate::step::{Action, Step};
use crate::tag::Tagging;
use crate::{Result, Stage};

const ATTEMPTS: [Attempt; 4] = [Attempt::First, Attempt::Later, Attempt::Later, Attempt::Last];

/// What came of a unit's steps.
#[derive(Clone, Default)]
pub struct Walk {
    /// By the position of the step in the plan. `None` for one that a failure kept from starting.
    pub runs: Vec<Option<Run>>,
    /// The keys of the steps that did not come from the cache.
    pub ran: Vec<Hash>,
    pub files: HashMap<String, Blob>,
    /// What is wrong with PTX that a compiler was content with.
    pub objection: Option<String>,
}

impl Session<'_> {
    pub(super) fn walk(&self, plan: &Plan, title: &str, expected_bytes: u64) -> Result<Walk> {
        let mut walk = Walk::default();
        'attempts: for attempt in ATTEMPTS {
            walk.runs = vec![None; plan.steps.len()];
            walk.files = plan.supplied.iter().map(|(file, bytes)| (file.clone(), Blob::new(bytes.clone()))).collect();
            while !walk.has_failed() {
                walk.pass_over_empty_parts(plan);
                let is_made = |file: &String| {
                    walk.files.contains_key(file) || walk.maker(plan, file).is_none_or(|(_, run)| run.is_some())
                };
                let is_ready = |&index: &usize| {
                    walk.runs[index].is_none()
                        && !is_empty_part(&plan.steps[index], &walk.files)
                        && plan.steps[index].inputs.iter().all(is_made)
                };
                let ready: Vec<_> = (0..plan.steps.len()).filter(is_ready).collect();
                if ready.is_empty() {
                    break;
                }
                let perform = |&index: &usize| match self.relocate(plan, &walk, index) {
                    Some(moved) => Ok(moved),
                    None => self
                        .perform(&walk.job(plan, index, title, expected_bytes, attempt))
                        .map(|done| vec![(index, done)]),
                };
                let round = in_parallel(&ready, ready.len(), perform)?.concat();
                let is_disturbed = round.iter().any(|(_, done)| done.disturbed);
                round.into_iter().for_each(|(index, done)| walk.take(plan, index, done));
                if is_disturbed && attempt != Attempt::Last {
                    walk.objection = None;
                    continue 'attempts;
                }
            }
            break;
        }
        let keys: Vec<_> = walk.runs.iter().flatten().map(Run::key).collect();
        walk.ran = keys.into_iter().filter(|key| walk.ran.contains(key)).collect();
        Ok(walk)
    }
}

/// Whether a step is for a part of a split module that has no kernels.
fn is_empty_part(step: &Step, files: &HashMap<String, Blob>) -> bool {
    matches!(step.action, Action::Optimize | Action::Generate)
        && files.get(&step.inputs[0]).is_some_and(|input| input.bytes.is_empty())
}

impl Walk {
    fn pass_over_empty_parts(&mut self, plan: &Plan) {
        for step in &plan.steps {
            if is_empty_part(step, &self.files) {
                self.files.insert(step.outputs[0].file.clone(), Blob::new(Vec::new()));
            }
        }
    }

    fn has_failed(&self) -> bool {
        self.objection.is_some() || self.runs.iter().flatten().any(|run| run.failure.is_some())
    }

    /// The step that makes a file, and its run if it is done.
    fn maker<'a>(&'a self, plan: &'a Plan, file: &str) -> Option<(&'a Step, &'a Option<Run>)> {
        plan.steps.iter().zip(&self.runs).find(|(step, _)| step.makes(file))
    }

    pub fn job<'a>(
        &self,
        plan: &'a Plan,
        index: usize,
        title: &'a str,
        expected_bytes: u64,
        attempt: Attempt,
    ) -> Job<'a> {
        let step = &plan.steps[index];
        let input = |file: &'a String| {
            let blob = self.files.get(file)?;
            let mut outputs = self.maker(plan, file).into_iter().flat_map(|(maker, _)| &maker.outputs);
            let stage = outputs.find(|output| output.file == *file).and_then(|output| output.stage);
            // Images and objects are made from code as it is delivered.
            Some((file.as_str(), deliver::as_delivered(blob, stage, plan)))
        };
        let source_run = step.inputs.first().and_then(|file| self.maker(plan, file)?.1.as_ref());
        let preprocessor = source_run.filter(|_| step.rereads_sources());
        // Other steps are keyed on all that they get, but an assembler may read what its input only names.
        let inherited = source_run.and_then(|run| run.uncacheable.clone());
        let inherited = inherited.filter(|reason| step.rereads_sources() || reason == READS_BY_ASSEMBLER);
        let tagging = match preprocessor {
            _ if !step.makes_stage(Stage::Preprocessed) && !step.makes_stage(Stage::Ir) => Tagging::default(),
            Some(run) => Tagging { found: Some(run.tags.clone()), ..Tagging::default() },
            None => plan.options.tagging.clone(),
        };
        Job {
            step,
            roots: &plan.roots,
            source: &plan.source,
            title,
            inputs: step.inputs.iter().filter_map(input).collect(),
            discovered: preprocessor
                .iter()
                .flat_map(|run| &run.facts)
                .filter(|fact| fact.subject.is_discovered())
                .cloned()
                .collect(),
            options_files: &plan.options_files,
            uncacheable: plan.uncacheable.clone().or(inherited),
            tagging,
            expected_bytes,
            attempt,
        }
    }

    pub fn take(&mut self, plan: &Plan, index: usize, done: Done) {
        let step = &plan.steps[index];
        self.files.extend(done.run.outputs.iter().map(|output| output.name.clone()).zip(done.blobs));
        for output in step.outputs.iter().filter(|output| output.stage == Some(Stage::Ptx)) {
            let objection = self.files.get(&output.file).and_then(|ptx| deliver::objection(ptx, &step.arch, plan));
            self.objection = self.objection.take().or(objection);
        }
        self.ran.extend(done.ran.then(|| done.run.key()));
        self.runs[index] = Some(done.run);
    }
}
