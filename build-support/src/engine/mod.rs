//! The engine: it carries out a request's plans through the cache.

mod cache;
mod costs;
mod deliver;
mod evidence;
mod execute;
mod graph;
mod inputs;
mod interrupt;
mod memory;
mod observer;
mod on_request;
mod perform;
mod process;
mod proof;
mod relocate;
mod scratch;
mod session;
mod shortcut;
mod slots;
mod threads;
mod tidy;
mod trace;
mod unit;

use std::path::PathBuf;
use std::sync::OnceLock;
use std::time::SystemTime;

use kdump_cache::{Kind, Usage};

use self::cache::Cache;
use self::costs::Costs;
pub use self::deliver::Delivery;
use self::evidence::Evidence;
pub use self::inputs::Inputs;
pub use self::on_request::{IMPORTED_RUNS_NOTHING, Reader};
pub use self::scratch::Scratch;
use self::session::Session;
use self::shortcut::{Results, Shortcut};
pub use self::threads::{in_parallel, locked};
use self::trace::Trace;
pub use self::unit::Built;
use crate::environment::{Environment, Mode};
use crate::event::{Event, Listener};
use crate::language::Language;
use crate::record::{self, BuildRecord, Making, Outcome, Stamp};
use crate::request::{Caller, Key, Request, Source};
use crate::route::{self, Plan};
use crate::toolchain::Prober;
use crate::{Result, Stage, layout};

/// What a build did. Units that failed to compile are in it too.
pub struct Report {
    pub record: BuildRecord,
    pub sources: Vec<Source>,
    /// One for each source, and after them a library's device link.
    pub units: Vec<Built>,
    /// Those that may hold the CUDA runtime.
    pub runtime_folders: Vec<PathBuf>,
    pub inputs: Inputs,
}

/// Builds and delivers every unit, going on after one that does not compile.
pub fn build(request: &Request, environment: &Environment, listener: Listener<'_>) -> Result<Report> {
    carry_out(request, environment, listener, false)
}

/// Goes as far as a build would without running more than preprocessors, and writes nothing.
/// A unit that needs a compiler ends at the step that would run.
pub fn check(request: &Request, environment: &Environment) -> Result<Report> {
    carry_out(request, environment, &|_| {}, true)
}

fn carry_out(
    request: &Request,
    environment: &Environment,
    listener: Listener<'_>,
    only_checking: bool,
) -> Result<Report> {
    let (started, mode) = (SystemTime::now(), environment.cache_mode()?);
    let sources = request.sources(environment)?;
    let trace = Trace::asked_for(request, environment)?.filter(|_| !only_checking);
    let mut prober = Prober::new(environment, &request.root);

    // Declared first, so that a signal ends the process only after all else has been dropped. A program's
    // signals are its own.
    let _deferral = (request.caller != Caller::Program).then(interrupt::Deferral::begin);
    let mode = if only_checking && mode != Mode::Off { Mode::ReadOnly } else { mode };
    let cache = Cache::open(environment, mode, request.starting_folder(environment))?;
    // These have sources in a new place each time, or tools and libraries that are found in more ways.
    let may_repeat = matches!(mode, Mode::On | Mode::ReadOnly)
        && request.caller != Caller::Program
        && sources.iter().all(|source| !matches!(source.language, Language::OpenCl | Language::Rust));
    let is_plain =
        !only_checking && trace.is_none() && !(request.caller == Caller::BuildScript && Stamp::of(request).is_marked());
    if let Some(results) =
        (may_repeat && is_plain).then(|| Shortcut::of(request, &sources, &prober, &cache)?.take()).flatten()
    {
        listener(Event::Planned { units: results.units.len() });
        results.units.iter().for_each(|built| listener(built.finished()));
        let report = conclude(request, environment, started, sources, results, &cache)?;
        session::close(&cache, |usage| count(&report.units, usage), listener);
        return Ok(report);
    }

    let mut plans = route::plan_units(request, &sources, &mut prober)?;
    let mut warnings = std::mem::take(&mut prober.warnings);
    warnings.dedup();
    warnings.iter().for_each(|warning| listener(Event::Warning(warning.clone())));
    let mut session =
        Session::new(environment, cache, listener, request.caller == Caller::BuildScript && !only_checking)?;
    (session.only_checking, session.trace) = (only_checking, trace);

    let costs = Costs::load(&session.cache, &request.package);
    let mut units = session.build_all(&plans, request, &costs)?;
    if let Some(link) = device_link(request, &plans, &units, &mut prober)? {
        units.extend(session.build_all(std::slice::from_ref(&link), request, &costs)?);
        plans.push(link);
    }
    costs.save(&session.cache, units.iter().map(|built| (built.unit.source.as_str(), built.runs.as_slice())));
    warnings.extend(unmet_tags(request, &units).inspect(|warning| listener(Event::Warning(warning.clone()))));

    let is_repeatable = may_repeat
        && mode == Mode::On
        && !prober.has_asked_wrapper
        && warnings.is_empty()
        && units.iter().all(|built| !matches!(built.listed.outcome, Outcome::Failed | Outcome::Uncacheable));
    let evidence = is_repeatable.then(|| Evidence::gather(&session, &prober, &plans, &units, started)).flatten();
    let toolkit = plans.iter().filter(|plan| plan.language == Language::Cuda).find_map(|plan| plan.toolchain.toolkit());
    let results = Results {
        inputs: session.inputs(request, &plans, &units),
        variant: variant_of(request, &plans),
        runtime_folders: toolkit.map(|toolkit| toolkit.library_folders()).unwrap_or_default(),
        units,
    };
    if let Some(evidence) = evidence
        && let Some(shortcut) = Shortcut::of(request, &sources, &prober, &session.cache)
    {
        shortcut.leave(evidence, &results);
    }
    let report = conclude(request, environment, started, sources, results, &session.cache)?;
    session.close(|usage| count(&report.units, usage));
    Ok(report)
}

/// Records the build.
fn conclude(
    request: &Request,
    environment: &Environment,
    started: SystemTime,
    sources: Vec<Source>,
    results: Results,
    cache: &Cache,
) -> Result<Report> {
    static PROCESS: OnceLock<String> = OnceLock::new();
    let (Results { units, inputs, variant, runtime_folders }, started) = (results, record::millis_since_epoch(started));
    let record = BuildRecord {
        request: request.clone(),
        variant,
        variables: environment.deciding()?,
        process: PROCESS.get_or_init(|| format!("{started}-{}", std::process::id())).clone(),
        started,
        verifying: cache.mode == Mode::Verify,
        units: units.iter().map(|built| built.listed.clone()).collect(),
    };
    let build_folders = request.cargo_out_dir().into_iter().flat_map(layout::build_folders);
    let indexes: Vec<_> = build_folders.chain([request.root.as_path()]).map(record::builds_in).collect();
    if request.caller != Caller::Program {
        cache.put_record(Kind::Build.link(record.id()), record.to_record(), &indexes);
    }
    Ok(Report { record, sources, units, runtime_folders, inputs })
}

fn count(units: &[Built], usage: &mut Usage) {
    for built in units {
        let counter = if built.listed.outcome.is_served() { &mut usage.hits } else { &mut usage.misses };
        *counter = counter.saturating_add(1);
        let ran = built.runs.iter().filter(|run| run.making == Making::Tool && built.listed.ran.contains(&run.key()));
        let saved = ran.fold(built.cost_millis, |rest, run| rest.saturating_sub(run.millis));
        usage.saved_millis = usage.saved_millis.saturating_add(saved);
    }
}

fn variant_of(request: &Request, plans: &[Plan]) -> String {
    let for_host = plans.iter().find(|plan| request.caller == Caller::Command && !plan.targets.cpus.is_empty());
    for_host.map(|plan| format!("{} {}", plan.variant, plan.targets.cpus.join("+"))).unwrap_or_default()
}

/// A warning for each tag whose function no unit has.
fn unmet_tags<'a>(request: &'a Request, units: &'a [Built]) -> impl Iterator<Item = String> {
    let is_met = |name: &str| {
        units.iter().any(|built| built.unit.failure.is_some() || built.unit.tags.iter().any(|tag| tag.name == name))
    };
    let unmet = request.values(Key::Tag).filter_map(|tag| tag.rsplit_once('=')).filter(move |(_, name)| !is_met(name));
    unmet.map(|(function, name)| format!("the tag `{name}` is unused: no source defines a function `{function}`"))
}

/// The plan that links a library's relocatable device code, if it has any and all of it compiled.
fn device_link(request: &Request, plans: &[Plan], units: &[Built], prober: &mut Prober<'_>) -> Result<Option<Plan>> {
    let relocatable: Vec<_> = plans.iter().zip(units).filter(|(plan, _)| plan.needs_linking(request)).collect();
    if relocatable.is_empty() || units.iter().any(|built| built.unit.failure.is_some()) {
        return Ok(None);
    }
    let object = |built: &Built| Some(built.files.get(built.unit.offers(Stage::Object).first()?.1)?.bytes.to_vec());
    let objects = relocatable.iter().filter_map(|(_, built)| object(built)).collect();
    let mut name = "device-link".to_owned();
    while plans.iter().any(|plan| plan.name.eq_ignore_ascii_case(&name)) {
        name.push('_');
    }
    let plans: Vec<_> = relocatable.into_iter().map(|(plan, _)| plan).collect();
    route::plan_device_link(&name, &plans, objects, prober).map(Some)
}
