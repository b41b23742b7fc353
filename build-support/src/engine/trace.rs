//! `KDUMP_TRACE`: copying stages out as units are built.

use std::path::PathBuf;
use std::sync::atomic::{AtomicBool, Ordering};

use super::{Built, Session, starting_folder, write_if_changed};
use crate::arch::words_of;
use crate::environment::Environment;
use crate::error::{At, bail, error};
use crate::event::Event;
use crate::request::{Caller, Request, file_safe};
use crate::{Result, Stage, view};

enum Destination {
    Stdout,
    Stderr,
    Folder(PathBuf),
}

pub struct Trace {
    destination: Destination,
    stages: Vec<Stage>,
    /// The stages were not named, so one that cannot be made is passed over in silence.
    is_all: bool,
    has_warned: AtomicBool,
}

fn destination(request: &Request, environment: &Environment) -> Result<Option<Destination>> {
    let Some(value) = environment.text("KDUMP_TRACE") else { return Ok(None) };
    let is_word = |text: &str| text.len() > 1 && text.chars().all(|c| c.is_ascii_alphabetic());
    let path = match (value.to_lowercase().as_str(), value.split_once(':')) {
        ("0" | "off" | "false" | "no", _) => return Ok(None),
        ("1" | "stdout" | "on" | "true" | "yes", _) => return Ok(Some(Destination::Stdout)),
        ("stderr", _) => return Ok(Some(Destination::Stderr)),
        (_, Some(("directory", path))) if !path.is_empty() => path,
        (_, scheme) if scheme.is_some_and(|(word, _)| is_word(word)) || value.parse::<u32>().is_ok() => {
            bail!(
                "KDUMP_TRACE is `{value}`, but must be one of: stdout (or 1), stderr, directory:PATH, or a plain path"
            )
        }
        _ => &value,
    };
    let at_home = path.strip_prefix("~/").and_then(|rest| Some(environment.path("HOME")?.join(rest)));
    Ok(Some(Destination::Folder(
        at_home.unwrap_or_else(|| starting_folder(request, environment).unwrap_or(&request.root).join(path)),
    )))
}

impl Request {
    pub(crate) fn trace_folder(&self, environment: &Environment) -> Option<PathBuf> {
        if let Ok(Some(Destination::Folder(folder))) = destination(self, environment) { Some(folder) } else { None }
    }
}

impl Trace {
    pub fn asked_for(request: &Request, environment: &Environment) -> Result<Option<Self>> {
        let Some(destination) = destination(request, environment)? else { return Ok(None) };
        let list = environment.text("KDUMP_TRACE_STAGES").unwrap_or("source".into());
        let is_all = words_of(&list).any(|word| word.eq_ignore_ascii_case("all"));
        let named = words_of(&list).filter(|word| !word.eq_ignore_ascii_case("all"));
        let choose =
            |word| Stage::choose("a stage in KDUMP_TRACE_STAGES", word).map_err(|cause| error!("{cause}, all"));
        let named = named.map(choose).collect::<Result<Vec<_>>>()?;
        let stages = Stage::ALL.iter().copied().filter(|stage| is_all || named.contains(stage)).collect();
        Ok(Some(Self { destination, stages, is_all, has_warned: AtomicBool::new(false) }))
    }
}

impl Session<'_> {
    /// Whatever goes wrong here is a warning.
    pub(super) fn emit_trace(&self, trace: &Trace, built: &mut Built, request: &Request) {
        let warn = |text: String| (self.listener)(Event::Warning(text));
        for &stage in &trace.stages {
            let all = built.unit.archs.join("+");
            let offers = match stage {
                Stage::Source | Stage::Log => {
                    built.unit.has(stage).then_some((all.as_str(), built.unit.source.as_str())).into_iter().collect()
                }
                _ => built.unit.offers(stage),
            };
            let is_skipped =
                trace.is_all && !built.unit.is_text(stage) && !matches!(trace.destination, Destination::Folder(_));
            for (arch, file) in offers
                .into_iter()
                .filter(|_| !is_skipped)
                .map(|(arch, file)| (arch.to_owned(), file.to_owned()))
                .collect::<Vec<_>>()
            {
                match self.traced_bytes(stage, &file, built, request) {
                    Ok(bytes) => {
                        let sent = self.send(trace, stage, &arch, &bytes, built, request);
                        if let Some(cause) = sent.err().filter(|_| !trace.has_warned.swap(true, Ordering::Relaxed)) {
                            warn(format!("KDUMP_TRACE: {cause}"));
                        }
                    }
                    Err(cause) if !trace.is_all => warn(format!("KDUMP_TRACE: {cause}")),
                    Err(_) => {}
                }
            }
        }
    }

    fn traced_bytes(&self, stage: Stage, file: &str, built: &mut Built, request: &Request) -> Result<Vec<u8>> {
        if stage == Stage::Log {
            let runs: Vec<_> = built.runs.iter().cloned().map(Some).collect();
            return Ok(view::log::render(&built.unit, &runs, Some(&built.listed.ran)).into_bytes());
        }
        match self.supply(&mut built.unit, file, &mut built.files, &request.root, 0) {
            Err(_) if stage == Stage::Source => {
                let path = built.unit.roots.locate(file);
                std::fs::read(&path).at("read", &path)
            }
            other => other.map(|blob| blob.bytes.to_vec()),
        }
    }

    fn send(
        &self,
        trace: &Trace,
        stage: Stage,
        arch: &str,
        bytes: &[u8],
        built: &Built,
        request: &Request,
    ) -> Result<()> {
        let unit = &built.unit;
        if let Destination::Folder(folder) = &trace.destination {
            // Many builds may trace into one folder.
            let stem = match request.caller {
                Caller::BuildScript => {
                    format!("{}.{}", unit.name, file_safe(&format!("{}-{}", request.package, request.name)))
                }
                Caller::Command => unit.name.clone(),
                Caller::Program => format!("{}.{}", unit.name, unit.id.short()),
            };
            return write_if_changed(&folder.join(unit.file_name(stage, &stem, arch)), bytes);
        }
        let body = match unit.is_text(stage) {
            true => String::from_utf8_lossy(bytes).into_owned(),
            false => format!("({} bytes that are not text; trace to a folder to get them)", bytes.len()),
        };
        let title = format!("{stage} of {} ({}, {arch})", unit.name, unit.package);
        let text = format!("=== kdump: {title} ===\n{}\n=== kdump: end of {title} ===\n", body.trim_end_matches('\n'));
        (self.listener)(Event::Trace { to_stderr: matches!(trace.destination, Destination::Stderr), text });
        Ok(())
    }
}
