//! Handing plans to the engine, and seeing each unit to its end.

use super::built::Built;
use super::deliver;
use super::plan::Plan;
use super::recorder::Recorder;
use super::supply::Supplier;
use super::trace::Trace;
use crate::Result;
use crate::engine::costs::Costs;
use crate::engine::progress::Task;
use crate::engine::{Engine, Purpose, schedule};
use crate::model::environment::Environment;
use crate::model::event::{Event, Outcome};
use crate::model::request::{Caller, Request};

pub struct Runner<'a> {
    engine: &'a Engine<'a>,
    request: &'a Request,
    recorder: Recorder<'a>,
    supplier: Supplier<'a>,
    trace: Option<Trace>,
    costs: Costs,
}

impl<'a> Runner<'a> {
    pub fn new(
        engine: &'a Engine<'a>,
        request: &'a Request,
        environment: &'a Environment,
        trace: Option<Trace>,
    ) -> Self {
        Self {
            engine,
            request,
            recorder: Recorder::new(engine, request),
            supplier: Supplier { engine, environment, folder: &request.package_dir },
            trace,
            costs: Costs::load(&engine.cache, &request.package),
        }
    }

    /// Builds and delivers units. The result is in the order of the plans.
    pub fn run(&mut self, plans: &[Plan]) -> Result<Vec<Built>> {
        (self.engine.listener)(Event::Planned { units: plans.len() });
        let mut units = self.attempt(&plans.iter().collect::<Vec<_>>())?;

        let mut positions = Vec::new();
        let mut fallbacks = Vec::new();
        for (position, (plan, built)) in plans.iter().zip(&units).enumerate() {
            if let Some(fallback) = self.fallback_after(built, plan) {
                positions.push(position);
                fallbacks.push(fallback);
            }
        }
        for (position, built) in positions.into_iter().zip(self.attempt(&fallbacks)?) {
            units[position] = built;
        }

        for built in &units {
            self.costs.note(&built.unit.source, &built.runs);
        }
        // A program may have ever new sources, and the note would grow with them.
        if self.request.caller != Caller::Program {
            self.costs.save(&self.engine.cache);
        }
        Ok(units)
    }

    fn attempt(&self, plans: &[&Plan]) -> Result<Vec<Built>> {
        let mut tasks = Vec::new();
        for plan in plans {
            let estimate = self.costs.estimate(&plan.graph.source, plan.source_size);
            tasks.push(Task { graph: &plan.graph, title: plan.title(self.request), estimate });
        }
        schedule::run_all(self.engine, &tasks, |ended| {
            let plan = plans[ended.position];
            let mut built = self.recorder.record(plan, ended);
            if self.fallback_after(&built, plan).is_none() {
                self.conclude(&mut built, plan)?;
            }
            Ok(built)
        })
    }

    fn fallback_after<'p>(&self, built: &Built, plan: &'p Plan) -> Option<&'p Plan> {
        let has_failed = built.unit.failure.is_some() && self.engine.purpose != Purpose::Check;
        // Another way to compile would only hide what KDUMP_CACHE=verify has found.
        if has_failed && !built.runs.iter().any(|run| run.differs_from_cache()) {
            plan.fallback.as_deref()
        } else {
            None
        }
    }

    fn conclude(&self, built: &mut Built, plan: &Plan) -> Result<()> {
        if built.unit.failure.is_none() && self.engine.purpose == Purpose::Build {
            built.deliveries = deliver::deliver(built, plan, self.request, &self.engine.cache)?;
        }
        if let Some(trace) = &self.trace {
            trace.emit(built, self.request, &self.supplier);
        }
        if !plan.needs_linking() {
            built.files.clear();
        }
        if built.listed.outcome != Outcome::Hit {
            // What it stored is counted at once, so that a build that is killed later does not hide it from the cap.
            self.engine.cache.count(|_| {});
        }
        (self.engine.listener)(built.finished_event());
        Ok(())
    }
}
