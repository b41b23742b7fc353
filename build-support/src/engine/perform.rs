//! Performing one step: its result comes from the cache if that can be proved, and otherwise from running it.

use super::job::{Attempt, Job, StepResult};
use super::observer::{Query, Timestamp};
use super::{Engine, Purpose, execute, farm, key, lookup, proof};
use crate::Result;
use crate::format::fact::key_of;
use crate::format::frozen;
use crate::format::run::Run;
use crate::model::action::{Role, Work};
use crate::model::environment::Mode;
use crate::model::event::Event;
use crate::os::interrupt::Withdrawal;

pub fn perform(engine: &Engine<'_>, job: &Job<'_>) -> Result<StepResult> {
    let facts = key::describe(job, &engine.observer);
    let key = key_of(&facts);
    let is_verifying = engine.cache.mode == Mode::Verify;
    let cached_for_verifying = if is_verifying { lookup::find(engine, job, key) } else { None };
    if !is_verifying && let Some(cached) = lookup::find(engine, job, key) {
        return Ok(cached);
    }

    let mut run = Run::new(job.step, facts);
    let is_cheap = run.action.is_built_in() || (run.action.discovers_sources() && !run.action.is_compiling());
    if engine.purpose == Purpose::Check && !is_cheap {
        run.failure = Some(frozen::NOT_RUN.into());
        return Ok(StepResult::new(run));
    }

    // Another process may be at the same step. Whoever gets the lock second finds the other's result.
    let tell_of_waiting = || (engine.listener)(Event::Waiting { unit: job.title.to_owned() });
    let _lock = if job.uncacheable.is_none() { engine.cache.lock(key, tell_of_waiting)? } else { None };
    if !is_verifying && let Some(cached) = lookup::find(engine, job, key) {
        return Ok(cached);
    }

    if !is_verifying && let Some(fetched) = lookup::fetch(engine, job, key) {
        return Ok(fetched);
    }

    for input in &job.inputs {
        input.blob.checked()?;
    }
    // The farm may have made what is to be verified.
    let may_leave = job.step.action.suits_a_farm && engine.cache.mode != Mode::Verify;
    let farm = engine.broker.filter(|broker| broker.farm_jobs > 0 && may_leave);
    let mut result = match (&job.step.action.work, farm) {
        (Work::InProcess(transform), _) => execute::in_process(*transform, job, run),
        (_, Some(broker)) => farm::run(engine, broker, job, run)?,
        (_, None) => run_tool(engine, job, run, &Withdrawal::default())?,
    };
    if let Some(uncacheable) = &job.uncacheable {
        result.set_uncacheable(uncacheable.clone());
    }
    if let Some(cached) = cached_for_verifying
        && result.run.is_reusable()
        && cached.run.outputs != result.run.outputs
    {
        result.run.failure = Some(frozen::DIFFERS_FROM_CACHE.into());
    }
    let is_tried_again = result.is_disturbed && job.attempt != Attempt::Last;
    if !is_tried_again {
        lookup::store(&engine.cache, job.step.action, &result);
    }
    Ok(result)
}

/// Runs a step's tool on this machine, once that has room for it.
pub fn run_tool(engine: &Engine<'_>, job: &Job<'_>, run: Run, withdrawal: &Withdrawal) -> Result<StepResult> {
    if run.action.discovers_sources() {
        // The source is hashed before the run, so that one that was saved a moment ago needs no second attempt.
        engine.observer.observe(&Query::content(&job.unit.roots.locate(job.unit.source)));
    }
    let role = job.step.action.role();
    if role == Role::SourceCompiler {
        proof::observe_beforehand(job, &engine.observer);
    }
    let slot = engine.slots.acquire(if role == Role::Preprocessor { 0 } else { job.expected_bytes }, withdrawal)?;
    if run.action.is_compiling() {
        (engine.listener)(Event::Compiling { unit: job.title.to_owned() });
    }
    let start = Timestamp::now();
    let ran = execute::run_here(engine, job, withdrawal)?;
    drop(slot);
    let mut result = execute::complete(engine, job, run, start, ran);
    proof::disturb_if_key_changed(job, start, &engine.observer, &mut result);
    Ok(result)
}
