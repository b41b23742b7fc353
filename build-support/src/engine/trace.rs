//! `KDUMP_TRACE`: copying stages out as units are built.

use std::sync::atomic::{AtomicBool, Ordering};

use super::{Built, Session};
use crate::arch::words_of;
use crate::environment::Environment;
use crate::error::{At, error};
use crate::event::Event;
use crate::files::write_if_changed;
use crate::listing::Listing;
use crate::request::{Caller, Destination, Request, file_safe};
use crate::view::sources::Sources;
use crate::{Result, Stage, view};

/// Traced like a stage: the control flow of each kernel.
const GRAPHS: &str = "dot";

pub struct Trace {
    destination: Destination,
    stages: Vec<Stage>,
    has_graphs: bool,
    /// The stages were not named, so one that cannot be made is passed over in silence.
    is_all: bool,
    has_warned: AtomicBool,
}

impl Trace {
    pub fn asked_for(request: &Request, environment: &Environment) -> Result<Option<Self>> {
        let Some(destination) = request.trace_destination(environment)? else { return Ok(None) };
        let list = environment.text("KDUMP_TRACE_STAGES").unwrap_or("source".into());
        let is_all = words_of(&list).any(|word| word.eq_ignore_ascii_case("all"));
        let has_graphs = is_all || words_of(&list).any(|word| word.eq_ignore_ascii_case(GRAPHS));
        let named = words_of(&list).filter(|word| !["all", GRAPHS].contains(&word.to_lowercase().as_str()));
        let choose = |word| {
            Stage::choose("a stage in KDUMP_TRACE_STAGES", word).map_err(|cause| error!("{cause}, {GRAPHS}, all"))
        };
        let named = named.map(choose).collect::<Result<Vec<_>>>()?;
        let stages = Stage::ALL.iter().copied().filter(|stage| is_all || named.contains(stage)).collect();
        Ok(Some(Self { destination, stages, has_graphs, is_all, has_warned: AtomicBool::new(false) }))
    }
}

/// One stage of one branch.
struct Traced {
    stage: &'static str,
    arch: String,
    file_name: String,
    is_text: bool,
    bytes: Vec<u8>,
}

impl Session<'_> {
    /// Whatever goes wrong here is a warning.
    pub(super) fn emit_trace(&self, trace: &Trace, built: &mut Built, request: &Request) {
        let warn = |cause: crate::Error| (self.listener)(Event::Warning(format!("KDUMP_TRACE: {cause}")));
        // Many builds may trace into one folder.
        let stem = match request.caller {
            Caller::BuildScript => {
                format!("{}.{}", built.unit.name, file_safe(&format!("{}-{}", request.package, request.name)))
            }
            Caller::Command => built.unit.name.clone(),
            Caller::Program => format!("{}.{}", built.unit.name, built.unit.id.short()),
        };
        let graphs = [Stage::Ptx, Stage::Asm].into_iter().filter(|_| trace.has_graphs).map(|stage| (stage, true));
        for (stage, as_graph) in trace.stages.iter().map(|&stage| (stage, false)).chain(graphs) {
            let is_text = built.unit.is_text(stage);
            if trace.is_all && !is_text && !matches!(trace.destination, Destination::Folder(_)) {
                continue;
            }
            for (arch, file) in built.unit.pieces(stage) {
                let bytes = match self.traced_bytes(stage, &file, built, request) {
                    Ok(bytes) => bytes,
                    Err(_) if trace.is_all => continue,
                    Err(cause) => {
                        warn(cause);
                        continue;
                    }
                };
                let (stage, file_name, bytes) = match as_graph {
                    true => (GRAPHS, format!("{stem}.{arch}.{GRAPHS}"), self.graphs(&bytes, stage, built).into_bytes()),
                    false => (stage.name(), built.unit.file_name(stage, &stem, &arch), bytes),
                };
                let sent = self.send(trace, Traced { stage, arch, file_name, is_text, bytes }, built);
                sent.err().filter(|_| !trace.has_warned.swap(true, Ordering::Relaxed)).into_iter().for_each(warn);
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

    fn graphs(&self, code: &[u8], stage: Stage, built: &Built) -> String {
        let (text, sources) = (
            String::from_utf8_lossy(code),
            Sources::new(|file| self.source_text(&built.unit, file, || built.runs.clone())),
        );
        let Some(listing) = Listing::read(&text, stage) else { return String::new() };
        let kernels = listing.functions.iter().filter(|function| function.is_kernel);
        let bodies = kernels.filter_map(|kernel| Some((kernel.name, listing.parts_of(kernel.name).pop()?)));
        bodies.map(|(name, body)| view::dot::render(name, &listing.lines(body), &sources, false)).collect()
    }

    fn send(&self, trace: &Trace, traced: Traced, built: &Built) -> Result<()> {
        let Traced { stage, arch, file_name, is_text, bytes } = traced;
        if let Destination::Folder(folder) = &trace.destination {
            return write_if_changed(&folder.join(file_name), &bytes);
        }
        let body = match is_text {
            true => String::from_utf8_lossy(&bytes).into_owned(),
            false => format!("({} bytes that are not text; trace to a folder to get them)", bytes.len()),
        };
        let title = format!("{stage} of {} ({}, {arch})", built.unit.name, built.unit.package);
        let text = format!("=== kdump: {title} ===\n{}\n=== kdump: end of {title} ===\n", body.trim_end_matches('\n'));
        (self.listener)(Event::Trace { to_stderr: matches!(trace.destination, Destination::Stderr), text });
        Ok(())
    }
}
