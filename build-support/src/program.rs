//! Compiling from a running program.

use std::sync::Mutex;

use crate::engine::{self, Built, Scratch};
use crate::environment::Environment;
use crate::error::{At, bail};
use crate::event::Event;
use crate::record::Outcome;
use crate::request::{Caller, Request};
use crate::{Result, Stage};

/// What one source became. See [`Build::compile_in_memory`](crate::Build::compile_in_memory).
///
/// ```no_run
/// let units = kdump_build::Build::new().file("gemm.cu").arch("sm_80,sm_90").compile_in_memory(&["cubin"])?;
/// let for_hopper = units[0].bytes_for("cubin", "sm_90");
/// # Ok::<(), kdump_build::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct Compiled {
    name: String,
    kernels: Vec<String>,
    messages: String,
    was_cached: bool,
    /// Each with its architecture, the lowest first.
    stages: Vec<(Stage, String, Vec<u8>)>,
}

impl Compiled {
    /// The unit's name, by which `cargo kdump show NAME --all` finds it.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// The kernels' names as the driver knows them, or the global functions of code for the host.
    pub fn kernels(&self) -> &[String] {
        &self.kernels
    }

    /// The compiler's warnings, and kdump's own.
    pub fn messages(&self) -> &str {
        &self.messages
    }

    /// Whether no compiler had to run.
    pub fn was_cached(&self) -> bool {
        self.was_cached
    }

    /// A stage that was asked for, of the lowest architecture that has it.
    pub fn bytes(&self, stage: &str) -> Option<&[u8]> {
        self.stages.iter().find(|(own, ..)| own.name() == stage).map(|(.., bytes)| bytes.as_slice())
    }

    /// A stage that was asked for, of one architecture such as `sm_90` or `host`.
    pub fn bytes_for(&self, stage: &str, arch: &str) -> Option<&[u8]> {
        let is_wanted = |own: &Stage, archs: &str| own.name() == stage && archs.split('+').any(|own| own == arch);
        self.stages.iter().find(|(own, archs, _)| is_wanted(own, archs)).map(|(.., bytes)| bytes.as_slice())
    }

    /// The same as [`bytes`](Self::bytes), for a stage that is text.
    pub fn text(&self, stage: &str) -> Option<&str> {
        std::str::from_utf8(self.bytes(stage)?).ok()
    }
}

/// `prepare` completes the request with its settings and sources.
pub fn compile(stages: &[&str], prepare: impl FnOnce(&mut Request) -> Result<()>) -> Result<Vec<Compiled>> {
    let emit = stages.iter().map(|stage| Stage::choose("the stage", stage)).collect::<Result<Vec<_>>>()?;
    if let Some(stage) = emit.iter().find(|stage| matches!(stage, Stage::Source | Stage::Log)) {
        bail!("the `{stage}` stage is not given in memory; `cargo kdump show --all` prints it");
    }
    let (environment, folder) = (Environment::capture(), Scratch::new()?);
    let program = std::env::current_exe().ok().and_then(|path| Some(path.file_stem()?.to_string_lossy().into_owned()));
    let mut request = Request {
        caller: Caller::Program,
        package: program.unwrap_or("program".into()),
        version: String::new(),
        root: std::env::current_dir().unwrap_or_else(|_| folder.path.clone()),
        out_dir: folder.path.clone(),
        name: String::new(),
        settings: Vec::new(),
        emit,
    };
    prepare(&mut request)?;
    request.add_cc_commands(&environment)?;

    let (warnings, failures) = (Mutex::new(String::new()), Mutex::new(String::new()));
    let listener = |event| match event {
        Event::Finished { outcome: Outcome::Failed, messages, .. } => *engine::locked(&failures) += &messages,
        Event::Warning(text) => *engine::locked(&warnings) += &format!("warning: {text}\n"),
        Event::Trace { to_stderr, text } => crate::cargo::show(&text, to_stderr),
        _ => {}
    };
    let report = engine::build(&request, &environment, &listener)?;
    // The folder is gone by the time that anyone reads a message.
    let tidy = |text: &str| text.replace(&format!("{}/src/", folder.path.display()), "");
    if report.units.iter().any(|built| built.unit.failure.is_some()) {
        bail!("{}", tidy(engine::locked(&failures).trim_end()));
    }
    let compiled = |built: &Built| {
        let read = |file: &engine::Delivery| {
            Ok((file.stage, file.arch.clone(), std::fs::read(&file.path).at("read", &file.path)?))
        };
        let uncached = built.unit.uncacheable.iter().map(|reason| format!("warning: it is not cached: {reason}\n"));
        Ok(Compiled {
            name: built.unit.name.clone(),
            kernels: built.unit.kernel_names(),
            messages: tidy(&built.messages) + &uncached.collect::<String>() + &engine::locked(&warnings),
            was_cached: built.listed.outcome.is_served(),
            stages: built.deliveries.iter().map(read).collect::<Result<_>>()?,
        })
    };
    report.units.iter().map(compiled).collect()
}

#[cfg(test)]
#[test]
fn a_stage_is_found_by_any_of_its_architectures() {
    let stages = [(Stage::Ptx, "sm_80", 1), (Stage::Ptx, "sm_90", 2), (Stage::Fatbin, "sm_80+sm_90", 3)];
    let stages = stages.map(|(stage, archs, byte)| (stage, archs.to_owned(), vec![byte])).into();
    let unit =
        Compiled { name: String::new(), kernels: Vec::new(), messages: String::new(), was_cached: false, stages };
    let found =
        [("ptx", "sm_90"), ("fatbin", "sm_90"), ("ptx", "sm_9")].map(|(stage, arch)| unit.bytes_for(stage, arch));
    assert_eq!(found, [Some(&[2][..]), Some(&[3][..]), None]);
}
