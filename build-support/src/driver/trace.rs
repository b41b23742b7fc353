//! `KDUMP_TRACE`: copying stages out as units are built.

use std::path::PathBuf;
use std::sync::atomic::{AtomicBool, Ordering};

use super::built::Built;
use super::listing::read_listing;
use super::supply::Supplier;
use super::{dot, log};
use crate::error::{At, bail, error};
use crate::model::environment::Environment;
use crate::model::event::{Event, Listener};
use crate::model::file_name::file_safe;
use crate::model::request::{Caller, Request};
use crate::model::sources::Sources;
use crate::model::stage::Stage;
use crate::model::target::words_of;
use crate::os::files::write_if_changed;
use crate::{Error, Result};

/// The control flow of each kernel is traced under this name, as if it were a stage.
const GRAPHS: &str = "dot";

/// Where traced stages go.
pub enum Destination {
    Stdout,
    Stderr,
    Folder(PathBuf),
}

impl Destination {
    /// `None` if tracing is off.
    pub fn of(request: &Request, environment: &Environment) -> Result<Option<Self>> {
        let Some(value) = environment.trace_setting() else { return Ok(None) };
        let path = match (value.to_lowercase().as_str(), value.strip_prefix("directory:")) {
            ("1" | "stdout" | "on" | "true" | "yes", _) => return Ok(Some(Self::Stdout)),
            ("stderr", _) => return Ok(Some(Self::Stderr)),
            (_, Some(path)) if !path.is_empty() => path,
            _ if seems_to_be_no_path(&value) => bail!(
                "KDUMP_TRACE is `{value}`, but must be one of: stdout (or 1), stderr, directory:PATH, or a plain path"
            ),
            _ => &value,
        };
        let folder = match (path.strip_prefix("~/"), environment.path("HOME")) {
            (Some(rest), Some(home)) => home.join(rest),
            _ => request.starting_folder(environment).unwrap_or(&request.package_dir).join(path),
        };
        Ok(Some(Self::Folder(folder)))
    }
}

/// Whether a value is more likely a mistyped setting than the name of a folder.
fn seems_to_be_no_path(value: &str) -> bool {
    let is_word = |text: &str| text.len() > 1 && text.chars().all(|c| c.is_ascii_alphabetic());
    let has_scheme = value.split_once(':').is_some_and(|(scheme, _)| is_word(scheme));
    let lists_streams = value.starts_with("std") && value.contains(',');
    has_scheme || lists_streams || value == "directory" || value.parse::<u32>().is_ok()
}

pub struct Trace {
    destination: Destination,
    views: Vec<View>,
    /// The stages were not named, so one that cannot be made is passed over in silence.
    is_all: bool,
    has_warned: AtomicBool,
}

#[derive(Clone, Copy)]
enum View {
    Stage(Stage),
    GraphsOf(Stage),
}

/// One view of one branch.
struct Traced {
    name: &'static str,
    arch: String,
    file_name: String,
    is_text: bool,
    bytes: Vec<u8>,
}

impl Trace {
    pub fn asked_for(request: &Request, environment: &Environment) -> Result<Option<Self>> {
        let Some(destination) = Destination::of(request, environment)? else { return Ok(None) };
        let mut is_all = false;
        let mut has_graphs = false;
        let mut named = Vec::new();
        for word in words_of(&environment.text("KDUMP_TRACE_STAGES").unwrap_or("source".into())) {
            match word.to_lowercase().as_str() {
                "all" => is_all = true,
                GRAPHS => has_graphs = true,
                _ => {
                    let stage = Stage::choose("a stage in KDUMP_TRACE_STAGES", word);
                    named.push(stage.map_err(|cause| error!("{cause}, {GRAPHS}, all"))?);
                }
            }
        }
        let stages = Stage::ALL.iter().copied();
        let mut views: Vec<_> =
            stages.clone().filter(|stage| is_all || named.contains(stage)).map(View::Stage).collect();
        if is_all || has_graphs {
            views.extend(stages.filter(|stage| stage.is_final_text()).map(View::GraphsOf));
        }
        Ok(Some(Self { destination, views, is_all, has_warned: AtomicBool::new(false) }))
    }

    /// Whatever goes wrong here is a warning.
    pub fn emit(&self, built: &mut Built, request: &Request, supplier: &Supplier<'_>) {
        let listener = supplier.engine.listener;
        let stem = file_stem(built, request);
        for &view in &self.views {
            let (View::Stage(stage) | View::GraphsOf(stage)) = view;
            let is_text = built.unit.is_text(stage);
            if self.is_all && !is_text && !matches!(self.destination, Destination::Folder(_)) {
                continue;
            }
            for (arch, file) in built.unit.pieces(stage) {
                let bytes = match content(stage, &file, built, supplier) {
                    Ok(bytes) => bytes,
                    Err(_) if self.is_all => continue,
                    Err(cause) => {
                        warn(&cause, listener);
                        continue;
                    }
                };
                let traced = match view {
                    View::Stage(_) => {
                        let file_name = built.unit.file_name(stage, &stem, &arch);
                        Traced { name: stage.name(), arch, file_name, is_text, bytes }
                    }
                    View::GraphsOf(_) => {
                        let file_name = format!("{stem}.{arch}.{GRAPHS}");
                        let bytes = graphs(&bytes, stage, built, supplier).into_bytes();
                        Traced { name: GRAPHS, arch, file_name, is_text, bytes }
                    }
                };
                if let Err(cause) = self.send(traced, built, listener)
                    && !self.has_warned.swap(true, Ordering::Relaxed)
                {
                    warn(&cause, listener);
                }
            }
        }
    }

    fn send(&self, traced: Traced, built: &Built, listener: Listener<'_>) -> Result<()> {
        let Traced { name, arch, file_name, is_text, bytes } = traced;
        if let Destination::Folder(folder) = &self.destination {
            return write_if_changed(&folder.join(file_name), &bytes);
        }
        let body = if is_text {
            String::from_utf8_lossy(&bytes).into_owned()
        } else {
            format!("({} bytes that are not text; trace to a folder to get them)", bytes.len())
        };
        let title = format!("{name} of {} ({}, {arch})", built.unit.name, built.unit.package);
        let text = format!("=== kdump: {title} ===\n{}\n=== kdump: end of {title} ===\n", body.trim_end_matches('\n'));
        listener(Event::Trace { to_stderr: matches!(self.destination, Destination::Stderr), text });
        Ok(())
    }
}

fn warn(cause: &Error, listener: Listener<'_>) {
    listener(Event::Warning(format!("KDUMP_TRACE: {cause}")));
}

/// Many builds may trace into one folder, so the stem tells them apart.
fn file_stem(built: &Built, request: &Request) -> String {
    let name = &built.unit.name;
    match request.caller {
        Caller::BuildScript => format!("{name}.{}", file_safe(&format!("{}-{}", request.package, request.name))),
        Caller::Command => name.clone(),
        _ => format!("{name}.{}", built.unit.id.short()),
    }
}

fn content(stage: Stage, file: &str, built: &mut Built, supplier: &Supplier<'_>) -> Result<Vec<u8>> {
    if stage == Stage::Log {
        let runs: Vec<_> = built.runs.iter().cloned().map(Some).collect();
        return Ok(log::render(&built.unit, &runs, Some(&built.listed.ran)).into_bytes());
    }
    match supplier.file(&mut built.unit, file, &mut built.files) {
        Ok(blob) => Ok(blob.bytes().to_vec()),
        // With the cache off, the source is stored nowhere.
        Err(_) if stage == Stage::Source => {
            let path = built.unit.roots.locate(file);
            std::fs::read(&path).at("read", &path)
        }
        Err(cause) => Err(cause),
    }
}

fn graphs(code: &[u8], stage: Stage, built: &Built, supplier: &Supplier<'_>) -> String {
    let text = String::from_utf8_lossy(code);
    let Some(listing) = read_listing(&text, stage) else { return String::new() };
    let sources = Sources::new(|file| supplier.source_text(&built.unit, file, || built.runs.clone()));
    let mut graphs = String::new();
    for kernel in listing.functions.iter().filter(|function| function.is_kernel) {
        if let Some(body) = listing.parts_of(kernel.name).pop() {
            graphs += &dot::render(kernel.name, &listing.lines(body), &sources, false);
        }
    }
    graphs
}
