//! A plan: one unit's steps, split into those that the build runs and those that wait until they are asked for.

use std::path::{Path, PathBuf};

use super::registry::{self, VENDORS};
use super::targets::joined_names;
use super::toolchains::Chosen;
use crate::error::error;
use crate::format::run::Run;
use crate::format::unit::BuiltWith;
use crate::model::environment::Environment;
use crate::model::graph::Graph;
use crate::model::request::Request;
use crate::model::roots;
use crate::model::stage::Stage;
use crate::model::step::{Output, Step};
use crate::tools::advice::{Adviser, Failure};
use crate::tools::draft::{Product, Spec};
use crate::{Error, Result};

pub struct Plan {
    pub spec: Spec,
    pub chosen: Chosen,
    /// What sets it apart from other compiles of the same source for the host.
    pub variant: String,
    pub source_size: u64,
    pub built_with: BuiltWith,
    /// What the build runs.
    pub graph: Graph,
    /// What runs only on request.
    pub deferred: Vec<Step>,
    pub advisers: Vec<Adviser>,
    /// Another way to the same stages, for when this one fails.
    pub fallback: Option<Box<Plan>>,
}

impl Plan {
    /// Keeps the steps that the code itself and the wanted stages need, and puts off the rest.
    pub fn defer_unneeded_steps(&mut self, wanted: &[Stage]) -> Result<()> {
        let is_wanted = |stage: Stage| stage.is_final_text() || stage == Stage::Object || wanted.contains(&stage);
        let mut needed_files: Vec<_> = self.graph.handovers.iter().map(|handover| handover.file.clone()).collect();
        for step in std::mem::take(&mut self.graph.steps).into_iter().rev() {
            let is_needed =
                |output: &Output| output.stage.is_some_and(is_wanted) || needed_files.contains(&output.file);
            if !step.promised_outputs().any(is_needed) {
                self.deferred.insert(0, step);
            } else if step.lacks_tool() {
                return Err(missing_tool(&step));
            } else {
                needed_files.extend_from_slice(&step.inputs);
                self.graph.steps.insert(0, step);
            }
        }
        Ok(())
    }

    pub fn makes(&self, stage: Stage) -> bool {
        self.graph.steps.iter().flat_map(Step::promised_outputs).any(|output| output.stage == Some(stage))
    }

    /// Whether its object goes into the library's device link.
    pub fn needs_linking(&self) -> bool {
        self.spec.language.mixes_sides && self.spec.options.gpu.relocatable && self.spec.product == Product::Object
    }

    /// The files of all the tools that it may run, now or on request.
    pub fn tool_files(&self) -> impl Iterator<Item = &PathBuf> {
        self.graph.steps.iter().chain(&self.deferred).flat_map(Step::all_tool_files)
    }

    /// Whether variables say where all those tools are.
    pub fn has_tools_named_in(&self, environment: &Environment) -> bool {
        self.chosen.toolchain.is_named_in(environment)
            && VENDORS.among(&self.spec.targets).all(|vendor| vendor.is_named_in(environment))
    }

    /// The text that names the unit to people.
    pub fn title(&self, request: &Request) -> String {
        let name = &self.spec.name;
        let source = match &self.graph.source {
            _ if self.graph.is_device_link() => name.clone(),
            source if source.starts_with(&roots::root(roots::OUT_DIR)) => roots::label(source),
            source => self.graph.roots.resolve(source),
        };
        let stem = Path::new(&source).file_stem().unwrap_or_default().to_string_lossy();
        let alias = if name.ends_with(&*stem) { String::new() } else { format!(" as {name}") };
        let package = if request.cargo_out_dir().is_some() { format!("{}, ", request.package) } else { String::new() };
        format!("{source}{alias} ({package}{})", joined_names(&self.spec.targets))
    }

    /// What to do about a failed step, where the tool's own words would not say.
    pub fn advice_on(&self, run: &Run) -> Option<String> {
        if run.was_killed() {
            let advice = "Run fewer compilers at once, for example with KDUMP_JOBS=1.";
            return Some(format!("The system may have run out of memory. {advice}"));
        }
        let failure = Failure { action: run.action.name(), branch: &run.arch, messages: &run.messages };
        self.advisers.iter().find_map(|adviser| adviser(&failure))
    }
}

pub fn missing_tool(step: &Step) -> Error {
    let program = &step.command.program;
    let needing = step.stage().map_or("this build".to_owned(), |stage| format!("the `{stage}` stage"));
    error!("{needing} needs {program}, which was not found. {}", registry::cure_for_missing(program))
}
