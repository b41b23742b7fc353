//! One build, from its request to its record.

use std::collections::BTreeSet;
use std::sync::{Arc, OnceLock};
use std::time::SystemTime;

use kdump_cache::{Kind, Usage};

use super::built::{Built, Results};
use super::evidence::Evidence;
use super::inputs::Inputs;
use super::plan::Plan;
use super::planner;
use super::prepare::Prepared;
use super::run::Runner;
use super::shortcut::Shortcut;
use super::targets::joined_names;
use super::trace::Trace;
use crate::Result;
use crate::engine::broker::Broker;
use crate::engine::cache::Cache;
use crate::engine::slots::Slots;
use crate::engine::{Engine, Purpose};
use crate::error::error;
use crate::format::build::BuildRecord;
use crate::format::indexes;
use crate::format::run::Making;
use crate::format::stamp::Stamp;
use crate::format::time::millis_since_epoch;
use crate::model::cargo_layout;
use crate::model::environment::{Environment, Mode};
use crate::model::event::{Event, Listener, Outcome};
use crate::model::request::{Caller, Request, SettingKey};
use crate::model::stage::Stage;
use crate::model::target::Side;
use crate::os::interrupt::{Deferral, Withdrawal};
use crate::os::room;
use crate::tools::probe::Prober;

/// The folder in the cache that belongs to the stand-ins for nvcc. No purge touches it.
pub const STAND_IN_FOLDER: &str = "stand-in";

pub struct Report {
    pub record: BuildRecord,
    pub results: Results,
    /// For a running program: all that the results depended on, beside its generated texts.
    pub evidence: Option<Evidence>,
}

/// Builds and delivers every unit, going on after one that does not compile.
pub fn build(prepared: &Prepared, environment: &Environment, listener: Listener<'_>) -> Result<Report> {
    let request = &prepared.request;
    let started = SystemTime::now();
    let mode = environment.cache_mode()?;
    let trace = Trace::asked_for(request, environment)?;
    // It is declared first, so that a signal ends the process only after all else has been dropped. A program's signals
    // are its own.
    let _deferral = (request.caller != Caller::Program).then(Deferral::begin);
    let cache = Arc::new(Cache::open(environment, mode, request.starting_folder(environment))?);

    // A program's sources are in a new place each time, so it has a shortcut of its own.
    let is_for_program = request.caller == Caller::Program;
    let may_repeat = matches!(mode, Mode::On | Mode::ReadOnly) && !is_for_program;
    let shortcut = if may_repeat { Shortcut::of(prepared, environment, &cache) } else { None };
    let must_run = trace.is_some() || (request.caller == Caller::BuildScript && Stamp::of(request).is_marked());
    let repeated = if must_run { None } else { shortcut.as_ref().and_then(Shortcut::take) };

    let broker = if is_for_program { None } else { Broker::find(environment) };
    let mut evidence = None;
    let results = match repeated {
        Some(results) => {
            replay_events(&results, listener);
            results
        }
        None => {
            let slots = slots_for(request, environment, &cache)?;
            let engine = Engine { broker: broker.as_ref(), ..Engine::new(environment, cache.clone(), slots, listener) };
            let mut prober = Prober::new(environment, request.working_folder());
            let (plans, results) = plan_and_run(prepared, &engine, trace, &mut prober)?;
            let is_sound = |built: &Built| !matches!(built.listed.outcome, Outcome::Failed | Outcome::Uncacheable);
            let shortcut = shortcut.filter(|_| mode == Mode::On);
            if (shortcut.is_some() || is_for_program) && results.units.iter().all(is_sound) {
                let passing = is_for_program.then_some(request.out_dir.as_path());
                evidence = Evidence::gather(&engine.observer, &prober, &plans, &results.units, started, passing);
            }
            if let Some(shortcut) = shortcut
                && let Some(evidence) = evidence.take()
            {
                shortcut.leave(evidence, &results);
            }
            results
        }
    };
    let record = build_record(request, environment, started, &results)?;
    if request.caller != Caller::Program {
        store_record(&record, &cache);
    }
    if let Some(broker) = &broker {
        broker.tell_of_units(record.units.iter().map(|listed| listed.id).collect());
    }
    cache.close(|usage| count_hits(&results.units, usage), listener);
    Ok(Report { record, results, evidence })
}

/// Goes as far as a build would without running more than preprocessors, and writes nothing.
///
/// A unit that needs a compiler ends at the step that would run.
pub fn check(prepared: &Prepared, environment: &Environment) -> Result<Vec<Built>> {
    let mode = if environment.cache_mode()? == Mode::Off { Mode::Off } else { Mode::ReadOnly };
    run_without_delivering(prepared, environment, mode, Purpose::Check)
}

/// Compiles into the cache alone. Nothing is delivered, and no build is recorded.
pub fn try_out(prepared: &Prepared, environment: &Environment) -> Result<Vec<Built>> {
    run_without_delivering(prepared, environment, Mode::On, Purpose::Trial)
}

fn run_without_delivering(
    prepared: &Prepared,
    environment: &Environment,
    mode: Mode,
    purpose: Purpose,
) -> Result<Vec<Built>> {
    let request = &prepared.request;
    let _deferral = Deferral::begin();
    let cache = Arc::new(Cache::open(environment, mode, request.starting_folder(environment))?);
    let engine = Engine { purpose, ..Engine::new(environment, cache, Slots::new(environment)?, &|_| {}) };
    let (_, results) = plan_and_run(prepared, &engine, None, &mut Prober::new(environment, request.working_folder()))?;
    Ok(results.units)
}

fn slots_for(request: &Request, environment: &Environment, cache: &Cache) -> Result<Slots> {
    match request.caller {
        Caller::BuildScript => Slots::within_cargo(environment),
        Caller::StandIn => {
            let mut slots = Slots::within_cargo(environment)?;
            slots.reservations = cache.store().map(|store| store.root().join(STAND_IN_FOLDER).join("running"));
            Ok(slots)
        }
        _ => Slots::new(environment),
    }
}

fn replay_events(results: &Results, listener: Listener<'_>) {
    for warning in &results.warnings {
        listener(Event::Warning(warning.clone()));
    }
    listener(Event::Planned { units: results.units.len() });
    for built in &results.units {
        listener(built.finished_event());
    }
}

fn plan_and_run(
    prepared: &Prepared,
    engine: &Engine<'_>,
    trace: Option<Trace>,
    prober: &mut Prober<'_>,
) -> Result<(Vec<Plan>, Results)> {
    let request = &prepared.request;
    let mut plans = while_holding_slot(engine, || planner::plan_units(prepared, prober))?;
    let mut warnings = std::mem::take(&mut prober.warnings);
    for warning in &warnings {
        (engine.listener)(Event::Warning(warning.clone()));
    }

    let mut runner = Runner::new(engine, request, prober.environment, trace);
    let mut units = runner.run(&plans)?;
    if plans.iter().any(Plan::needs_linking)
        && let Some(link) = while_holding_slot(engine, || device_link(&plans, &units, prober))?
    {
        units.extend(runner.run(std::slice::from_ref(&link))?);
        plans.push(link);
    }
    for warning in unmet_tags(request, &units) {
        (engine.listener)(Event::Warning(warning.clone()));
        warnings.push(warning);
    }

    let mut runtime_folders = BTreeSet::new();
    for plan in &plans {
        runtime_folders.extend(plan.chosen.toolchain.runtime_folders(plan.spec.options.host.triple.as_deref(), prober));
    }
    let results = Results {
        inputs: Inputs::gather(request, &plans, &units, prober, &engine.observer),
        warnings,
        variant: variant_of(request, &plans),
        runtime_folders: runtime_folders.into_iter().collect(),
        units,
    };
    Ok((plans, results))
}

/// Planning runs tools too, one at a time, and so counts as a job.
fn while_holding_slot<T>(engine: &Engine<'_>, plan: impl FnOnce() -> Result<T>) -> Result<T> {
    let _slot = engine.slots.acquire(0, &Withdrawal::default())?;
    // nvcc needs temporary files to answer questions, and does not say so when it fails.
    plan().map_err(|cause| match room::refusal(&std::env::temp_dir()) {
        Some(refusal) => error!("{cause}\n{refusal}"),
        None => cause,
    })
}

/// The plan that links a library's relocatable device code, if it has any and all of it compiled.
fn device_link(plans: &[Plan], units: &[Built], prober: &mut Prober<'_>) -> Result<Option<Plan>> {
    let mut linked = Vec::new();
    let mut objects = Vec::new();
    for (plan, built) in plans.iter().zip(units) {
        if built.unit.failure.is_some() {
            return Ok(None);
        }
        if plan.needs_linking()
            && let Some((_, file)) = built.unit.offers(Stage::Object).first()
            && let Some(object) = built.files.get(*file)
        {
            linked.push(plan);
            objects.push(object.checked()?.to_vec());
        }
    }
    if linked.is_empty() {
        return Ok(None);
    }
    let mut name = "device-link".to_owned();
    while plans.iter().any(|plan| plan.spec.name.eq_ignore_ascii_case(&name)) {
        name.push('_');
    }
    planner::plan_device_link(name, &linked, objects, prober).map(Some)
}

/// A warning for each tag whose function no unit has.
fn unmet_tags(request: &Request, units: &[Built]) -> Vec<String> {
    let mut warnings = Vec::new();
    for (function, name) in request.values(SettingKey::Tag).filter_map(|tag| tag.rsplit_once('=')) {
        let may_have_it =
            |built: &Built| built.unit.failure.is_some() || built.unit.tags.iter().any(|tag| tag.name == name);
        if !units.iter().any(may_have_it) {
            warnings.push(format!("the tag `{name}` is unused: no source defines a function `{function}`"));
        }
    }
    warnings
}

fn variant_of(request: &Request, plans: &[Plan]) -> String {
    match plans.iter().find(|plan| plan.spec.is_for(Side::Host)) {
        Some(plan) if request.caller == Caller::Command => {
            let cpus: Vec<_> = plan.spec.targets.iter().filter(|target| target.side == Side::Host).cloned().collect();
            format!("{} {}", plan.variant, joined_names(&cpus))
        }
        // One source may be compiled to several files, each with flags of its own.
        _ if request.caller == Caller::StandIn => request.name.clone(),
        _ => String::new(),
    }
}

fn build_record(
    request: &Request,
    environment: &Environment,
    started: SystemTime,
    results: &Results,
) -> Result<BuildRecord> {
    static PROCESS: OnceLock<String> = OnceLock::new();
    let started = millis_since_epoch(started);
    Ok(BuildRecord {
        request: request.clone(),
        variant: results.variant.clone(),
        variables: environment.deciding()?,
        process: PROCESS.get_or_init(|| format!("{started}-{}", std::process::id())).clone(),
        started,
        verifying: environment.cache_mode()? == Mode::Verify,
        units: results.units.iter().map(|built| built.listed.clone()).collect(),
    })
}

fn store_record(record: &BuildRecord, cache: &Cache) {
    let link = Kind::Build.link(record.id());
    cache.put_record(link, record.to_record());
    let build_folders = record.request.cargo_out_dir().into_iter().flat_map(cargo_layout::build_folders);
    for folder in build_folders.chain([record.request.package_dir.as_path()]) {
        cache.add_to_index(indexes::builds_in(folder), link);
    }
}

fn count_hits(units: &[Built], usage: &mut Usage) {
    for built in units {
        let counter = if built.listed.outcome.is_served() { &mut usage.hits } else { &mut usage.misses };
        *counter = counter.saturating_add(1);
        let mut saved = built.cost_millis;
        for run in built.runs.iter().filter(|run| run.making == Making::Tool && built.listed.ran.contains(&run.key())) {
            saved = saved.saturating_sub(run.millis);
        }
        usage.saved_millis = usage.saved_millis.saturating_add(saved);
    }
}
