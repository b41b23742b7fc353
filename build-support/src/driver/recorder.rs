//! Recording what a unit became, once its steps are over.

use std::collections::HashMap;
use std::sync::Mutex;

use kdump_cache::{Hash, Kind};

use super::built::Built;
use super::plan::Plan;
use crate::engine::progress::Performed;
use crate::engine::schedule::Ended;
use crate::engine::{Engine, key};
use crate::format::build::Listed;
use crate::format::fact::{Fact, Subject, identity_of};
use crate::format::recipe::Recipe;
use crate::format::rows::Stored;
use crate::format::run::{Making, Run};
use crate::format::time::now;
use crate::format::unit::{Artifact, Unit};
use crate::model::blob::Blob;
use crate::model::event::Outcome;
use crate::model::graph::Graph;
use crate::model::request::{Caller, Request};
use crate::model::roots;
use crate::model::step::Step;
use crate::os::paths::is_absolute;
use crate::os::threads::locked;

pub struct Recorder<'a> {
    engine: &'a Engine<'a>,
    request: &'a Request,
    /// The sizes of the sources that are known to be in the store. Units share most of their headers.
    kept_sources: Mutex<HashMap<Hash, u64>>,
}

impl<'a> Recorder<'a> {
    pub fn new(engine: &'a Engine<'a>, request: &'a Request) -> Self {
        Self { engine, request, kept_sources: Mutex::default() }
    }

    pub fn record(&self, plan: &Plan, ended: Ended) -> Built {
        let Ended { started, millis, performed, .. } = ended;
        let runs: Vec<Run> = performed.steps.iter().map(|(_, run)| run.clone()).collect();
        let mut unit = self.unit(plan, &performed, &runs);
        self.store(&mut unit);
        let listed = Listed {
            id: unit.id,
            name: unit.name.clone(),
            roots: unit.roots.clone(),
            outcome: outcome(&unit, &runs, &performed.ran),
            started,
            millis,
            ran: performed.ran,
            elsewhere: performed.elsewhere,
        };
        let messages = if self.request.caller == Caller::StandIn {
            // The caller gets all that the real compiler would have said.
            runs.iter().fold(plan.graph.leading_messages.clone(), |said, run| said + &run.messages)
        } else {
            messages_of(&runs)
        };
        Built {
            listed,
            title: plan.title(self.request),
            cost_millis: runs.iter().fold(0, |sum, run| sum.saturating_add(run.millis)),
            messages: unit.roots.reveal(&messages),
            deliveries: Vec::new(),
            files: performed.files,
            unit,
            runs,
        }
    }

    fn unit(&self, plan: &Plan, performed: &Performed, runs: &[Run]) -> Unit {
        let graph = &plan.graph;
        let mut unit = Unit {
            id: Unit::no_id(),
            package: self.request.package.clone(),
            version: self.request.version.clone(),
            name: plan.spec.name.clone(),
            source: graph.source.clone(),
            compiler: plan.chosen.route.compiler,
            compiler_version: plan.chosen.toolchain.version().to_owned(),
            built_with: plan.built_with.clone(),
            roots: graph.roots.clone(),
            created: now(),
            archs: plan.spec.target_names(),
            tags: Vec::new(),
            kernels: Vec::new(),
            sources: self.keep_sources(graph, runs),
            artifacts: Vec::new(),
            recipes: plan.deferred.iter().map(|step| self.recipe(step)).collect(),
            line_tables: graph.line_tables,
            steps: Vec::new(),
            failure: runs.iter().find_map(|run| failure_of(run, plan)).or(performed.objection.clone()),
            uncacheable: runs.iter().find_map(|run| run.uncacheable.clone()),
            is_imported: false,
        };
        for supplied in &graph.supplied {
            let Some(blob) = performed.files.get(&supplied.file) else { continue };
            self.engine.cache.put_blob(blob);
            unit.artifacts.push(Artifact { file: Stored::new(&supplied.file, blob), arch: String::new(), stage: None });
        }
        for (step, run) in &performed.steps {
            unit.add_run(step, run);
        }
        unit.id = unit.id_from(runs);
        unit
    }

    fn recipe(&self, step: &Step) -> Recipe {
        let tool = step.tool.as_ref().map(|tool| identity_of(&key::facts_of_tool(tool, &self.engine.observer)));
        Recipe::of_step(step, tool)
    }

    /// Stores the source and the package's own headers, as the preprocessor read them.
    fn keep_sources(&self, graph: &Graph, runs: &[Run]) -> Vec<Stored> {
        let generated = roots::root(roots::OUT_DIR);
        let is_own = |name: &str| {
            name == graph.source || name.starts_with(&generated) || !(name.starts_with('\0') || is_absolute(name))
        };
        let files = runs.iter().flat_map(|run| run.facts_about(Subject::File));
        let mut own: Vec<&Fact> = files.filter(|fact| is_own(&fact.name)).collect();
        own.sort_by_key(|fact| (fact.name != graph.source, &fact.name));
        own.dedup_by_key(|fact| &fact.name);
        own.into_iter().filter_map(|fact| self.keep_source(fact, graph)).collect()
    }

    /// `None` if the text that was read is neither in the store nor on the disk any more.
    fn keep_source(&self, file: &Fact, graph: &Graph) -> Option<Stored> {
        let hash = Hash::parse(&file.value)?;
        let name = file.name.clone();
        if let Some(&size) = locked(&self.kept_sources).get(&hash) {
            return Some(Stored { name, blob: hash, size });
        }
        let text = match self.engine.cache.blob(hash) {
            Some(stored) => stored,
            None => {
                let on_disk = Blob::read_if_it_has(hash, &graph.roots.locate(&name))?;
                self.engine.cache.put_blob(&on_disk);
                on_disk
            }
        };
        let stored = Stored::new(&name, &text);
        locked(&self.kept_sources).insert(hash, stored.size);
        Some(stored)
    }

    fn store(&self, unit: &mut Unit) {
        let cache = &self.engine.cache;
        if let Some(old) = cache.store().and_then(|store| Unit::load(store, unit.id)) {
            unit.created = old.created;
            // The id of an uncacheable unit does not cover all that its later steps read.
            if unit.uncacheable.is_none() {
                self.keep_what_was_made_on_request(old, unit);
            }
        }
        let link = Kind::Unit.link(unit.id);
        cache.put_record(link, unit.to_record());
        for index in unit.indexes() {
            cache.add_to_index(index, link);
        }
    }

    fn keep_what_was_made_on_request(&self, old: Unit, unit: &mut Unit) {
        let cache = &self.engine.cache;
        let mut artifacts = old.artifacts;
        artifacts.retain(|artifact| unit.recipe(&artifact.file.name).is_some());
        let steps = old.steps.get(unit.steps.len()..).unwrap_or_default();
        let is_whole = artifacts.iter().all(|artifact| cache.blob(artifact.file.blob).is_some())
            && steps.iter().all(|&key| cache.record(Kind::Step.link(key)).is_some());
        if is_whole {
            unit.artifacts.extend(artifacts);
            unit.steps.extend(steps);
        }
    }
}

/// The words for a step's failure, if it failed.
fn failure_of(run: &Run, plan: &Plan) -> Option<String> {
    let mut text = format!("{} {}", run.command.tool_name(), run.failure.as_ref()?);
    if plan.spec.targets.len() > 1 {
        text = format!("for {}, {text}", run.arch);
    }
    if let Some(advice) = plan.advice_on(run) {
        text = format!("{text}. {advice}");
    }
    Some(text)
}

/// `ran` holds the keys of the runs that did not come from the cache.
fn outcome(unit: &Unit, runs: &[Run], ran: &[Hash]) -> Outcome {
    let fresh = runs.iter().filter(|run| run.action.is_compiling() && ran.contains(&run.key()));
    let makings: Vec<_> = fresh.map(|run| run.making).collect();
    if unit.failure.is_some() {
        Outcome::Failed
    } else if unit.uncacheable.is_some() {
        Outcome::Uncacheable
    } else if makings.contains(&Making::Tool) {
        Outcome::Compiled
    } else if makings.contains(&Making::Moved) {
        Outcome::Moved
    } else {
        Outcome::Hit
    }
}

/// What the tools said, without what a second pass over the same source says again.
fn messages_of(runs: &[Run]) -> String {
    let covers = |wider: &str, narrower: &str| narrower.lines().all(|line| wider.contains(line));
    let mut blocks: Vec<String> = Vec::new();
    for run in runs {
        // clang ends its messages with a tally, which names the architecture.
        let lines = run.messages.trim_end().lines().filter(|line| !line.contains(" generated when compiling for "));
        let block: String = lines.map(|line| format!("{line}\n")).collect();
        if !blocks.iter().any(|earlier| covers(earlier, &block)) {
            blocks.retain(|earlier| !covers(&block, earlier));
            blocks.push(block);
        }
    }
    blocks.concat()
}
