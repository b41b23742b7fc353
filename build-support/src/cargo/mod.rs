//! A build script's side of a build: what it tells Cargo, and what it leaves in `OUT_DIR`.

mod bindings;
mod directive;
mod library;
mod watch;

use std::fs::{self, OpenOptions};
use std::io::Write;
use std::path::PathBuf;
use std::sync::Mutex;

pub use self::directive::show;
use self::directive::warn;
pub use self::library::host_settings;
use crate::arch::DEFAULT_ARCH;
use crate::engine::{self, Report};
use crate::environment::Environment;
use crate::error::{bail, error};
use crate::event::{EVENT_FILE_VARIABLE, Event};
use crate::files::write_if_changed;
use crate::language::Language;
use crate::record::{Outcome, Stamp};
use crate::request::{Compiler, Options, Request};
use crate::view::printable;
use crate::{Result, Stage};

/// Carries out a build script's request.
pub fn build(request: &mut Request, environment: &Environment) -> Result<()> {
    let result = match environment.text("DOCS_RS").map_or_else(|| environment.is_on("KDUMP_SKIP"), |_| Ok(true)) {
        Ok(true) => skip(request, environment),
        Ok(false) => compile(request, environment),
        Err(cause) => Err(cause),
    };
    if result.is_err() {
        // The script may go on without its kernels. It must then run again, whatever mends the failure.
        watch::always(request);
        let _ = Stamp::of(request).mark();
    }
    result
}

fn compile(request: &mut Request, environment: &Environment) -> Result<()> {
    let cc_variables = request.add_cc_commands(environment)?;
    let request = &*request;
    if request.has_bindings() {
        bindings::constants(&request.sources(environment)?)?;
    }
    let event_file =
        environment.path(EVENT_FILE_VARIABLE).and_then(|path| OpenOptions::new().append(true).open(path).ok());
    let failures = Mutex::new(Vec::new());
    let listener = |event: Event| {
        if let Some(mut file) = event_file.as_ref() {
            let _ = file.write_all(event.encode().as_bytes());
        }
        match event {
            Event::Finished { outcome: Outcome::Failed, messages, .. } => {
                failures.lock().into_iter().for_each(|mut all| all.push(messages.clone()))
            }
            Event::Finished { messages, .. } => warn(&messages),
            Event::Warning(text) => warn(&text),
            Event::Trace { to_stderr, text } if event_file.is_none() => show(&text, to_stderr),
            _ => {}
        }
    };
    let mut report = engine::build(request, environment, &listener)?;
    if let Some(failed) = report.units.iter().find(|built| built.unit.failure.is_some()) {
        let mut failures = failures.into_inner().unwrap_or_default();
        failures.sort();
        bail!(
            "the kernels in {} did not compile\n\n{}\nThe commands and the stages that were reached: {}",
            request.root.display(),
            printable(&failures.join("\n")),
            failed.unit.log_command(),
        );
    }

    let mut kept: Vec<PathBuf> =
        report.units.iter().flat_map(|built| &built.deliveries).map(|file| file.path.clone()).collect();
    if request.has_bindings() {
        write_bindings(request, &bindings::Unit::all_built(&report)?)?;
    } else {
        kept.push(library::archive_and_link(request, &report, environment)?);
    }
    remove_others(request, &kept);
    report.inputs.variables.extend(cc_variables);
    let Report { record, inputs, .. } = &report;
    watch::tell_cargo(record, inputs, environment)
}

/// Lets the crate type-check with no toolchain.
fn skip(request: &Request, environment: &Environment) -> Result<()> {
    let sources = request.sources(environment)?;
    if request.has_bindings() {
        let placeholder = |(source, constant)| {
            let options = Options::new(&request.settings_for(source), Language::Cuda, Compiler::Nvcc)?;
            let archs = options.archs(environment, || vec![DEFAULT_ARCH])?;
            Ok(bindings::Unit { constant, name: source.name.clone(), archs, kernels: None })
        };
        write_bindings(
            request,
            &sources.iter().zip(bindings::constants(&sources)?).map(placeholder).collect::<Result<Vec<_>>>()?,
        )?;
    }
    let cause = if environment.text("DOCS_RS").is_some() { "DOCS_RS" } else { "KDUMP_SKIP" };
    warn(&format!(
        "{cause} is set, so the kernels of `{}` were not compiled; the crate type-checks, but cannot run them",
        request.name
    ));
    watch::tell_cargo_of_sources(request, environment)
}

fn write_bindings(request: &Request, units: &[bindings::Unit]) -> Result<()> {
    write_if_changed(&request.out_dir.join(format!("{}.rs", request.name)), bindings::render(request, units).as_bytes())
}

/// Removes what earlier builds delivered for units and architectures that are gone.
fn remove_others(request: &Request, kept: &[PathBuf]) {
    let is_delivery =
        |path: &PathBuf| Stage::ALL.iter().any(|stage| path.extension().is_some_and(|ending| ending == stage.ending()));
    let files = fs::read_dir(request.delivery_folder()).into_iter().flatten().flatten().map(|entry| entry.path());
    for file in files.filter(|file| is_delivery(file) && !kept.contains(file)) {
        let _ = fs::remove_file(file);
    }
}

/// One of the variables that Cargo sets for every build script.
pub fn variable(environment: &Environment, name: &str) -> Result<String> {
    let missing = || {
        error!(
            "{name} is not set: .compile() and .compile_lib() work in a build script. Elsewhere, use .compile_in_memory(), or `cargo kdump compile`"
        )
    };
    crate::error::utf8(environment.path(name).ok_or_else(missing)?).map(str::to_owned)
}
