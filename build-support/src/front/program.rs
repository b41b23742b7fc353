//! Compiling from a running program.

use std::sync::Mutex;

use super::build_script::show;
use crate::Result;
use crate::driver::build;
use crate::driver::built::Built;
use crate::driver::prepare::Prepared;
use crate::error::{At, bail};
use crate::model::environment::Environment;
use crate::model::event::{Event, Outcome};
use crate::model::request::{Caller, Request};
use crate::model::stage::Stage;
use crate::os::scratch::Scratch;
use crate::os::threads::locked;

/// A unit with the content of the stages that were asked for.
#[derive(Clone, Debug)]
pub struct UnitInMemory {
    pub name: String,
    pub kernels: Vec<String>,
    pub messages: String,
    pub was_cached: bool,
    /// The lowest architecture comes first.
    pub files: Vec<FileInMemory>,
}

#[derive(Clone, Debug)]
pub struct FileInMemory {
    pub stage: Stage,
    /// The name of its branch.
    pub arch: String,
    pub bytes: Vec<u8>,
}

/// `complete` gives the request its settings and sources.
pub fn compile(stages: &[&str], complete: impl FnOnce(&mut Request) -> Result<()>) -> Result<Vec<UnitInMemory>> {
    let emit = stages.iter().map(|stage| Stage::choose("the stage", stage)).collect::<Result<Vec<_>>>()?;
    if let Some(stage) = emit.iter().find(|stage| matches!(stage, Stage::Source | Stage::Log)) {
        bail!("the `{stage}` stage is not given in memory; `cargo kdump show --all` prints it");
    }
    let environment = Environment::capture();
    let folder = Scratch::new()?;
    let mut request = Request {
        caller: Caller::Program,
        package: program_name().unwrap_or("program".into()),
        version: String::new(),
        package_dir: std::env::current_dir().unwrap_or_else(|_| folder.path.clone()),
        out_dir: folder.path.clone(),
        name: String::new(),
        settings: Vec::new(),
        emit,
    };
    complete(&mut request)?;

    let warnings = Mutex::new(String::new());
    let failures = Mutex::new(String::new());
    let listener = |event| match event {
        Event::Finished { outcome: Outcome::Failed, messages, .. } => *locked(&failures) += &messages,
        Event::Warning(text) => *locked(&warnings) += &format!("warning: {text}\n"),
        Event::Trace { to_stderr, text } => show(&text, to_stderr),
        _ => {}
    };
    let units = build::build(&Prepared::new(request, &environment)?, &environment, &listener)?.results.units;

    // The folder of generated sources is gone by the time that anyone reads a message.
    let generated = format!("{}/src/", folder.path.display());
    if units.iter().any(|built| built.unit.failure.is_some()) {
        bail!("{}", locked(&failures).trim_end().replace(&generated, ""));
    }
    units.iter().map(|built| read_unit(built, &generated, &locked(&warnings))).collect()
}

fn program_name() -> Option<String> {
    Some(std::env::current_exe().ok()?.file_stem()?.to_string_lossy().into_owned())
}

fn read_unit(built: &Built, generated_folder: &str, warnings: &str) -> Result<UnitInMemory> {
    let mut messages = built.messages.replace(generated_folder, "");
    if let Some(reason) = &built.unit.uncacheable {
        messages += &format!("warning: it is not cached: {reason}\n");
    }
    let mut files = Vec::new();
    for delivery in &built.deliveries {
        let bytes = std::fs::read(&delivery.path).at("read", &delivery.path)?;
        files.extend(delivery.stage.map(|stage| FileInMemory { stage, arch: delivery.arch.clone(), bytes }));
    }
    Ok(UnitInMemory {
        name: built.unit.name.clone(),
        kernels: built.unit.kernel_names(),
        messages: messages + warnings,
        was_cached: built.listed.outcome.is_served(),
        files,
    })
}
