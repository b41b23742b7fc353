//! What all the steps of one build share.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex};

use kdump_cache::{Hash, Usage};

use super::cache::Cache;
use super::costs::Costs;
use super::observer::{Aspect, Observer, Sighting};
use super::slots::Slots;
use super::trace::Trace;
use super::{Built, deliver, in_parallel, needs_linking, title};
use crate::Result;
use crate::environment::{Environment, FOR_OTHER_LANGUAGES};
use crate::event::{Event, Listener};
use crate::language::Language;
use crate::record::{Outcome, Subject};
use crate::request::{Key, Request};
use crate::route::Plan;

pub struct Session<'a> {
    pub environment: &'a Environment,
    pub cache: Cache,
    pub observer: Observer,
    pub slots: Slots,
    pub listener: Listener<'a>,
    pub only_checking: bool,
    pub trace: Option<Trace>,
    /// The sizes of the sources that are known to be in the store.
    pub kept_sources: Mutex<HashMap<Hash, u64>>,
}

/// All that a build's result depends on, as paths on this machine. Any of them may be missing.
#[derive(Debug, Default)]
pub struct Inputs {
    pub files: BTreeSet<PathBuf>,
    /// Each with the relative paths of the build folders in it.
    pub folders: BTreeMap<PathBuf, Vec<PathBuf>>,
    /// The names that may have been looked for in those folders.
    pub sought: BTreeSet<String>,
    /// Some tool read files without listing them.
    pub is_incomplete: bool,
    /// No variable named the toolchain, so another could come first in the search.
    pub was_searched_for: bool,
    /// Those that matter beside the ones that always do.
    pub variables: BTreeSet<String>,
}

impl<'a> Session<'a> {
    pub fn new(environment: &'a Environment, cache: Cache, listener: Listener<'a>, in_cargo: bool) -> Result<Self> {
        let (slots, observer) = (Slots::new(environment, in_cargo)?, Observer::default());
        Ok(Self {
            environment,
            cache,
            observer,
            slots,
            listener,
            only_checking: false,
            trace: None,
            kept_sources: Mutex::default(),
        })
    }

    pub fn look(&self, aspect: Aspect, path: &Path) -> Arc<Sighting> {
        self.observer.look(aspect, path, &self.cache)
    }

    /// Builds and delivers units, the slowest first. The result is in the order of the plans.
    pub fn build_all(&self, plans: &[Plan], request: &Request, costs: &Costs) -> Result<Vec<Built>> {
        (self.listener)(Event::Planned { units: plans.len() });
        let mut order: Vec<_> = plans.iter().enumerate().collect();
        order.sort_by_key(|(_, plan)| std::cmp::Reverse(costs.urgency(plan)));
        let mut units = in_parallel(&order, self.slots.limit, |&(position, plan)| -> Result<_> {
            let mut built = self.build_unit(plan, request, costs.peak_bytes(plan))?;
            if built.unit.failure.is_none() && !self.only_checking {
                built.deliveries = deliver::deliver(&built, plan, request)?;
            }
            self.trace.iter().for_each(|trace| self.emit_trace(trace, &mut built, request));
            if !needs_linking(plan, request) {
                built.files.clear();
            }
            if built.listed.outcome != Outcome::Hit {
                // Counted at once, so that a build that is killed later does not hide this from the cap.
                self.cache.count(|_| {});
            }
            self.announce(&built, &title(plan, request));
            Ok((position, built))
        })?;
        units.sort_by_key(|&(position, _)| position);
        Ok(units.into_iter().map(|(_, built)| built).collect())
    }

    fn announce(&self, built: &Built, title: &str) {
        let mut messages = built.messages.clone();
        match (&built.unit.failure, &built.unit.uncacheable) {
            (Some(failure), _) => messages += &format!("cannot compile {title}: {failure}\n"),
            (_, Some(reason)) => messages += &format!("{title} is not cached: {reason}\n"),
            _ => {}
        }
        let (outcome, millis) = (built.listed.outcome, built.listed.millis);
        (self.listener)(Event::Finished { unit: title.to_owned(), outcome, millis, messages });
    }

    pub fn inputs(&self, request: &Request, plans: &[Plan], units: &[Built]) -> Inputs {
        let mut inputs = Inputs::default();
        let mut folders: BTreeSet<PathBuf> =
            request.values(Key::Dir).map(|dir| request.root.join(dir).components().collect()).collect();
        for (plan, built) in plans.iter().zip(units) {
            inputs.was_searched_for |= !plan.toolchain.is_named_in(self.environment, !plan.targets.gpus.is_empty());
            if matches!(plan.language, Language::OpenCl | Language::Rust) {
                inputs.variables.extend(FOR_OTHER_LANGUAGES.iter().map(|&name| name.to_owned()));
            }
            inputs.is_incomplete |=
                !plan.source.is_empty() && !built.runs.iter().any(|run| run.action.discovers_sources());
            inputs
                .files
                .extend(plan.steps.iter().chain(&plan.deferred).flat_map(|step| step.tool.files.iter().cloned()));
            for run in built.runs.iter().filter(|run| run.action.discovers_sources()) {
                inputs.sought.extend(run.sought.iter().cloned());
                for fact in run.facts.iter().filter(|fact| fact.subject.is_discovered()) {
                    let places = if fact.subject == Subject::Folder { &mut folders } else { &mut inputs.files };
                    places.insert(plan.roots.locate(&fact.name));
                }
            }
        }
        inputs.folders = folders
            .into_iter()
            .map(|folder| (folder.clone(), self.look(Aspect::Listing, &folder).skipped.clone()))
            .collect();
        inputs
    }

    /// Updates the cache's counters and evicts. Trouble with the cache is told once in a process's life.
    pub fn close(self, change: impl FnOnce(&mut Usage)) {
        static HAS_WARNED: AtomicBool = AtomicBool::new(false);
        if let Some(trouble) =
            self.cache.close(change).filter(|_| !self.only_checking && !HAS_WARNED.swap(true, Ordering::Relaxed))
        {
            (self.listener)(Event::Warning(trouble));
        }
    }
}
