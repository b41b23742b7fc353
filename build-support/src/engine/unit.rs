//! Building one unit, and recording what it became.

use std::collections::HashMap;
use std::time::Instant;

use kdump_cache::{Hash, Kind};

use super::cache::Blob;
use super::deliver::Delivery;
use super::{Session, locked};
use crate::Result;
use crate::event::Event;
use crate::record::{
    self, Artifact, Fact, Listed, Making, Outcome, Recipe, Run, Stored, Subject, Unit, identity_of, key_of,
};
use crate::request::Request;
use crate::roots;
use crate::route::{Plan, advise};

/// A unit as a build leaves it.
#[derive(Debug)]
pub struct Built {
    pub unit: Unit,
    pub listed: Listed,
    /// The text that names it to people.
    pub title: String,
    /// Empty after a shortcut.
    pub runs: Vec<Run>,
    /// How long its tools took, now or when they last ran.
    pub cost_millis: u64,
    /// The compilers' warnings or errors, with this machine's paths.
    pub messages: String,
    pub deliveries: Vec<Delivery>,
    /// The content of its artifacts, until they are delivered.
    pub(super) files: HashMap<String, Blob>,
}

impl Built {
    pub(super) fn finished(&self) -> Event {
        let (mut messages, title) = (self.messages.clone(), &self.title);
        match (&self.unit.failure, &self.unit.uncacheable) {
            (Some(failure), _) => messages += &format!("cannot compile {title}: {failure}\n"),
            (_, Some(reason)) => messages += &format!("{title} is not cached: {reason}\n"),
            _ => {}
        }
        Event::Finished { unit: title.clone(), outcome: self.listed.outcome, millis: self.listed.millis, messages }
    }
}

impl Session<'_> {
    pub(super) fn build_unit(&self, plan: &Plan, request: &Request, expected_bytes: u64) -> Result<Built> {
        let (since, started) = (Instant::now(), record::now());
        let title = plan.title(request);
        let walk = self.walk(plan, &title, expected_bytes)?;
        let runs: Vec<Run> = walk.runs.iter().flatten().cloned().collect();

        let failed = runs.iter().find(|run| run.failure.is_some()).map(|run| {
            let tool = run.command.tool_name();
            let advice = advise(run, plan).map(|advice| format!(". {advice}")).unwrap_or_default();
            let branch = if plan.targets.names().len() > 1 { format!("for {}, ", run.arch) } else { String::new() };
            format!("{branch}{tool} {}{advice}", run.failure.as_deref().unwrap_or_default())
        });
        let recipe = |step: &crate::step::Step| {
            let tool = (!step.tool.files.is_empty()).then(|| identity_of(&self.tool_facts(&step.tool)));
            Recipe { step: step.clone(), tool }
        };
        let mut unit = Unit {
            id: Hash::of(b""),
            package: request.package.clone(),
            version: request.version.clone(),
            name: plan.name.clone(),
            source: plan.source.clone(),
            compiler: plan.toolchain.compiler(),
            compiler_version: plan.toolchain.version().to_owned(),
            roots: plan.roots.clone(),
            created: record::now(),
            archs: plan.targets.names(),
            tags: Vec::new(),
            kernels: Vec::new(),
            sources: self.keep_sources(plan, &runs),
            artifacts: Vec::new(),
            recipes: plan.deferred.iter().map(recipe).collect(),
            steps: Vec::new(),
            failure: failed.or(walk.objection),
            uncacheable: runs.iter().find_map(|run| run.uncacheable.clone()),
            is_imported: false,
        };
        for (name, blob) in plan.supplied.iter().filter_map(|(name, _)| Some((name, walk.files.get(name)?))) {
            self.cache.put_blob(blob);
            unit.artifacts.push(Artifact { file: blob.stored_as(name), arch: String::new(), stage: None });
        }
        for (step, run) in plan.steps.iter().zip(&walk.runs) {
            run.iter().for_each(|run| unit.add_run(step, run));
        }
        unit.id = id_of(&unit, &runs);
        self.record_unit(&mut unit);

        let made_by = |making| {
            runs.iter().any(|run| run.action.is_compiling() && run.making == making && walk.ran.contains(&run.key()))
        };
        let outcome = match (&unit.failure, &unit.uncacheable) {
            (Some(_), _) => Outcome::Failed,
            (_, Some(_)) => Outcome::Uncacheable,
            _ if made_by(Making::Tool) => Outcome::Compiled,
            _ if made_by(Making::Moved) => Outcome::Moved,
            _ => Outcome::Hit,
        };
        let millis = since.elapsed().as_millis() as u64;
        let listed = Listed {
            id: unit.id,
            name: plan.name.clone(),
            roots: plan.roots.clone(),
            outcome,
            started,
            millis,
            ran: walk.ran,
        };
        let messages = plan.roots.reveal(&messages_of(&runs));
        Ok(Built {
            unit,
            listed,
            title,
            cost_millis: runs.iter().fold(0, |sum, run| sum.saturating_add(run.millis)),
            runs,
            messages,
            deliveries: Vec::new(),
            files: walk.files,
        })
    }

    /// Stores the source and the package's own headers, as the preprocessor read them.
    fn keep_sources(&self, plan: &Plan, runs: &[Run]) -> Vec<Stored> {
        let is_own = |name: &str| {
            name == plan.source || name.starts_with(&roots::root(roots::OUT_DIR)) || !name.starts_with(['/', '\0'])
        };
        let mut facts: Vec<&Fact> =
            runs.iter().flat_map(|run| run.facts_about(Subject::File)).filter(|fact| is_own(&fact.name)).collect();
        facts.sort_by_key(|fact| (fact.name != plan.source, &fact.name));
        facts.dedup_by_key(|fact| &fact.name);
        let keep = |fact: &&Fact| {
            let blob = Hash::parse(&fact.value)?;
            let known = locked(&self.kept_sources).get(&blob).copied();
            let size = known.or_else(|| {
                let on_disk = || {
                    std::fs::read(plan.roots.locate(&fact.name)).ok().map(Blob::new).filter(|read| read.hash == blob)
                };
                let text = self.cache.blob(blob).or_else(|| on_disk().inspect(|read| self.cache.put_blob(read)))?;
                Some(text.bytes.len() as u64)
            })?;
            locked(&self.kept_sources).insert(blob, size);
            Some(Stored { name: fact.name.clone(), blob, size })
        };
        facts.iter().filter_map(keep).collect()
    }

    /// Writes the unit's record, keeping what was made on request for the same unit before.
    fn record_unit(&self, unit: &mut Unit) {
        if let Some(old) = self.cache.store().and_then(|store| Unit::load(store, unit.id)) {
            unit.created = old.created;
            let made: Vec<_> =
                old.artifacts.into_iter().filter(|artifact| unit.recipe(&artifact.file.name).is_some()).collect();
            let steps = old.steps.get(unit.steps.len()..).unwrap_or_default();
            let is_sound = |artifact: &Artifact| self.cache.blob(artifact.file.blob).is_some();
            if made.iter().all(is_sound) && steps.iter().all(|&key| self.cache.record(Kind::Step.link(key)).is_some()) {
                unit.artifacts.extend(made);
                unit.steps.extend(steps);
            }
        }
        self.cache.put_record(Kind::Unit.link(unit.id), unit.to_record(), &unit.indexes());
    }
}

fn id_of(unit: &Unit, runs: &[Run]) -> Hash {
    let names =
        [&unit.package, &unit.version, &unit.name, &unit.source, &format!("{:?}", unit.failure)].map(String::clone);
    let recipes = unit
        .recipes
        .iter()
        .map(|recipe| format!("{} {:?}", key_of(&recipe.step.settings()), recipe.tool.map(|tool| tool.to_string())));
    Hash::of_parts(names.into_iter().chain(runs.iter().map(|run| run.fingerprint().to_string())).chain(recipes))
}

/// What the tools said, without what a second pass over the same source says again.
fn messages_of(runs: &[Run]) -> String {
    let mut blocks: Vec<String> = Vec::new();
    for run in runs {
        let is_tally = |line: &&str| line.contains(" generated when compiling for ");
        let block: String =
            run.messages.trim_end().lines().filter(|line| !is_tally(line)).map(|line| format!("{line}\n")).collect();
        let covers = |wider: &str, narrower: &str| narrower.lines().all(|line| wider.contains(line));
        if !blocks.iter().any(|earlier| covers(earlier, &block)) {
            blocks.retain(|earlier| !covers(&block, earlier));
            blocks.push(block);
        }
    }
    blocks.concat()
}
