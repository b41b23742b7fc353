//! A recipe: a step that a build did not need. It is stored with its unit, and runs when its stage is asked for.

use kdump_cache::{Hash, Record};

use super::action_name::ActionName;
use super::fact::{Subject, facts_of_command, identity_of, key_in};
use super::run::Run;
use super::{frozen, rows};
use crate::model::stage::Stage;
use crate::model::step::{Command, Step};

#[derive(Clone, Debug)]
pub struct Recipe {
    pub action: ActionName,
    /// The name of its branch.
    pub arch: String,
    pub command: Command,
    pub inputs: Vec<String>,
    pub outputs: Vec<RecipeOutput>,
    /// The identity that the tool had at the build, if it was installed.
    pub tool: Option<Hash>,
}

#[derive(Clone, Debug)]
pub struct RecipeOutput {
    pub file: String,
    pub stage: Option<Stage>,
}

impl Recipe {
    pub fn of_step(step: &Step, tool: Option<Hash>) -> Self {
        let outputs = step.outputs.iter().map(|output| RecipeOutput { file: output.file.clone(), stage: output.stage });
        Self {
            action: ActionName::of(step.action),
            arch: step.branch.to_string(),
            command: step.command.clone(),
            inputs: step.inputs.clone(),
            outputs: outputs.collect(),
            tool,
        }
    }

    /// How to run a step again that saw only its inputs. The caller names the outputs.
    pub fn of_run(run: &Run) -> Self {
        Self {
            action: run.action,
            arch: run.arch.clone(),
            command: run.command.clone(),
            inputs: run.facts_about(Subject::Input).map(|fact| fact.name.clone()).collect(),
            outputs: Vec::new(),
            tool: Some(identity_of(run.facts_about(Subject::Tool))),
        }
    }

    pub fn makes(&self, file: &str) -> bool {
        self.outputs.iter().any(|output| output.file == file)
    }

    /// What it adds to its unit's id.
    pub(super) fn fingerprint(&self, key_version: &str) -> String {
        let key = key_in(key_version, &facts_of_command(self.action.name(), &self.command, None));
        let tool = self.tool.map(|tool| tool.to_string());
        format!("{key} {}", frozen::optional_text(tool.as_deref()))
    }

    pub(super) fn to_record(&self) -> Record {
        let mut record = Record::new();
        self.action.write(&self.arch, &mut record);
        rows::write_command(&self.command, &mut record);
        record.push("inputs", &self.inputs);
        for output in &self.outputs {
            record.push("output", [&output.file, rows::stage_field(output.stage)]);
        }
        record.push("tool", self.tool.map(|tool| tool.to_string()));
        record
    }

    pub(super) fn from_record(record: &Record) -> Option<Self> {
        let (action, arch) = ActionName::read(record)?;
        let outputs = record.pairs("output")?.into_iter();
        Some(Self {
            action,
            arch,
            command: rows::read_command(record)?,
            inputs: record.row("inputs")?.to_vec(),
            outputs: outputs.map(|(file, stage)| RecipeOutput { file, stage: rows::read_stage(&stage) }).collect(),
            tool: record.get("tool").and_then(Hash::parse),
        })
    }
}
