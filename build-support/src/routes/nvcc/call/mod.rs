//! A call of nvcc that somebody else wrote, and for which kdump stands in.
//!
//! Unlike a unit of `Build`, it must give just what nvcc would. So nvcc's dry run gets the caller's own words, and
//! kdump adds only what it takes out again: line tables, which the cache keeps for the views. Where it does not know
//! the sub-commands, nvcc runs as a `whole`. Whatever else is in doubt is an error here, and the caller then gets the
//! real nvcc.
//!
//! It may import what `routes` may.

mod actions;
mod commands;
mod dependencies;
mod steps;
mod whole;

use std::path::{Path, PathBuf};

use self::commands::Commands;
use super::{CUDA, Nvcc};
use crate::Result;
use crate::error::{At, bail, error};
use crate::model::file_name::file_safe;
use crate::model::graph::{Graph, Handover};
use crate::model::options::Options;
use crate::model::request::{Request, SettingKey, Source};
use crate::model::roots::{self, Roots};
use crate::os::platform;
use crate::tools::draft::{Draft, Product, Spec};
use crate::tools::gnu::preprocessor::RELOCATION;
use crate::tools::probe::Prober;
use crate::vendors::nvidia::images::{self, InlinedCalls};
use crate::vendors::nvidia::toolkit;

const THIN_ARCHIVE: &[u8] = b"!<thin>";

pub struct PlannedCall {
    pub nvcc: Nvcc,
    pub spec: Spec,
    pub graph: Graph,
}

/// A call with no source links device code.
pub fn plan(request: &Request, source: Option<&Source>, prober: &mut Prober<'_>) -> Result<PlannedCall> {
    let setting = |key| request.values(key).next().ok_or_else(|| error!("the call has no {key}"));
    let program = PathBuf::from(setting(SettingKey::Program)?);
    let toolkit = toolkit::choose(prober, &program)?;
    let nvcc = Nvcc { program, toolkit };
    // What cl and cmd make of a call cannot be restored to the byte from its steps.
    let commands = if platform::USES_MSVC { None } else { Commands::ask(request, source, &nvcc, prober)? };
    let Some(mut commands) = commands else { return whole::plan(request, source, nvcc, prober) };

    let mut options = Options::default();
    options.gpu.debug = commands.debugs_device_code();
    options.gpu.relocatable = commands.is_relocatable();
    options.gpu.incremental = prober.environment.is_on("KDUMP_INCREMENTAL")?;
    if options.gpu.relocatable {
        // Its module id is in the names of public symbols, so two objects from one source need two ids.
        options.namespace.clone_from(&request.name);
    }
    let targets = commands.archs().into_iter().map(|arch| arch.target()).collect();
    let (name, product) = name_and_product(request, source)?;
    let spec = Spec { name, language: &CUDA, options, targets, product };

    // Debug data, for one, is full of paths. There they all stay as they are.
    let roots = if commands.writes_paths() { Roots::new(prober.folder) } else { roots_of(request, source, &commands) };
    let mut graph = Graph {
        source: roots.portable(request.values(SettingKey::File).next().unwrap_or_default()),
        relocation: if spec.options.gpu.debug { None } else { Some(&RELOCATION) },
        roots,
        ..Graph::default()
    };
    supply_link_inputs(request, &mut graph, prober)?;
    for (given, copy) in request.values(SettingKey::LinkInput).zip(&graph.supplied) {
        commands.rename_link_input(given, &copy.file);
    }
    let mut draft = Draft { prober, spec: &spec, graph, preprocessor_flags: Vec::new(), advisers: Vec::new() };
    let result = steps::plan(&mut draft, &nvcc, &commands)?;
    let path = request.working_folder().join(setting(SettingKey::Output)?);
    draft.graph.handovers.push(Handover { file: result, path, names_roots: false });
    dependencies::plan(&mut draft, request);
    images::plan_sass(&mut draft, InlinedCalls::InCubin)?;

    let graph = draft.graph;
    Ok(PlannedCall { nvcc, spec, graph })
}

/// A link is named after its output.
fn name_and_product(request: &Request, source: Option<&Source>) -> Result<(String, Product)> {
    if let Some(source) = source {
        return Ok((source.name.clone(), Product::Code));
    }
    let output = request.values(SettingKey::Output).next().ok_or_else(|| error!("the call has no output"))?;
    Ok((file_safe(&Path::new(output).file_stem().unwrap_or_default().to_string_lossy()), Product::Link))
}

/// nvlink gets copies of the objects, so that its step is keyed on their content and not on where they are.
fn supply_link_inputs(request: &Request, graph: &mut Graph, prober: &mut Prober<'_>) -> Result<()> {
    for (number, input) in request.values(SettingKey::LinkInput).enumerate() {
        // The objects are made anew by each build, so a note about them would never hold.
        prober.trail.mark_gap();
        let path = prober.folder.join(input);
        let bytes = std::fs::read(&path).at("read", &path)?;
        if bytes.starts_with(THIN_ARCHIVE) {
            bail!("{input} only names its members");
        }
        let copy = format!("input{number}.{}", Path::new(input).extension().unwrap_or_default().display());
        graph.supply(&copy, bytes);
    }
    Ok(())
}

/// Names the folders that are elsewhere in another profile or checkout.
fn roots_of(request: &Request, source: Option<&Source>, commands: &Commands) -> Roots {
    // Tools would reach a root with this character through a link, and so write other paths.
    let can_be_root = |folder: &Path| folder.is_absolute() && !folder.to_string_lossy().contains('=');
    let mut roots = Roots::new(request.working_folder());
    if let Some(toolkit) = commands.toolkit_folder().filter(|folder| can_be_root(folder)) {
        roots.add(roots::CUDA, toolkit);
    }
    let mut folders = commands.header_folders();
    folders.extend(source.and_then(|source| source.path.parent()).map(Path::to_owned));
    folders.retain(|folder| can_be_root(folder));
    let all = folders.iter().cloned().collect();
    for folder in &folders {
        roots.name_folder(folder, &all, request.cargo_out_dir().filter(|out_dir| can_be_root(out_dir)));
    }
    roots
}
