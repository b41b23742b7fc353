//! A step: one command, or one transformation by kdump itself. Steps form a graph through the names of the files that they read and write.

use std::path::PathBuf;
use std::sync::Arc;

use super::action::{Action, Work};
use super::moves::Moves;
use super::stage::Stage;
use super::target::Branch;

/// A command line, with roots in place of this machine's paths.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Command {
    /// Empty for a step that kdump performs itself.
    pub program: String,
    pub args: Vec<String>,
    pub variables: Vec<(String, String)>,
    /// It runs in the package's root. Otherwise it runs in a scratch folder, and sees only its inputs.
    pub in_package: bool,
    /// The file that receives its standard output.
    pub stdout: Option<String>,
    /// A command that runs first. This one reads the file that receives its standard output, which is not stored.
    pub before: Option<Box<Command>>,
}

impl Command {
    /// Whether kdump performs the step itself, with no tool.
    pub fn is_built_in(&self) -> bool {
        self.program.is_empty()
    }

    /// The one before it, if there is one, and then itself.
    pub fn in_order(&self) -> impl Iterator<Item = &Command> {
        self.before.as_deref().into_iter().chain([self])
    }

    /// The program's name for people.
    pub fn tool_name(&self) -> &str {
        match self.program.rsplit(['/', '\\']).next() {
            Some(name) if !name.is_empty() => name,
            _ => "kdump",
        }
    }
}

/// A tool's identity: the files whose content decides what it does.
#[derive(Clone, Debug, Default)]
pub struct Tool {
    /// The program, what it hands its work to, and the libraries and data of both.
    pub files: Vec<PathBuf>,
    /// What a wrapper says for `--version`. Empty for a real program.
    pub report: String,
    /// Those of its programs that hand their work to another.
    pub wrappers: Vec<PathBuf>,
}

impl Tool {
    pub fn add_file(&mut self, file: PathBuf) {
        if !self.files.contains(&file) {
            self.files.push(file);
        }
    }

    pub fn merge(&mut self, other: Tool) {
        for file in other.files {
            self.add_file(file);
        }
        self.report += &other.report;
        self.wrappers.extend(other.wrappers);
    }
}

/// Gives a file's content with its line numbers moved, or `None` if that is not sure to be what a compiler would make.
pub type MoveLines = fn(&Moves, &[u8]) -> Option<Vec<u8>>;

/// Says why a file that its tool was content with must not be delivered, if it must not.
pub type Check = Arc<dyn Fn(&[u8]) -> Option<String> + Send + Sync>;

/// A file that a step writes.
#[derive(Clone)]
pub struct Output {
    pub file: String,
    pub stage: Option<Stage>,
    /// With this, an edit that only moves lines needs no run of the step.
    pub move_lines: Option<MoveLines>,
    pub check: Option<Check>,
}

impl Output {
    /// A file that only later steps read.
    pub fn new(file: &str) -> Self {
        Self { file: file.to_owned(), stage: None, move_lines: None, check: None }
    }

    pub fn of_stage(stage: Stage, file: &str) -> Self {
        Self { stage: Some(stage), ..Self::new(file) }
    }

    pub fn movable(self, move_lines: MoveLines) -> Self {
        Self { move_lines: Some(move_lines), ..self }
    }
}

/// Plans steps from the names of the files that an earlier step wrote.
pub type PlanSteps = Arc<dyn Fn(&[&str]) -> Vec<Step> + Send + Sync>;

/// Steps that can be planned only once another step has run.
#[derive(Clone)]
pub struct LaterSteps {
    /// What they will make in any case, so that other steps can wait for it.
    pub promised: Vec<Output>,
    /// The files of the tools that they may run.
    pub tool_files: Vec<PathBuf>,
    pub plan: PlanSteps,
}

#[derive(Clone)]
pub struct Step {
    pub action: &'static Action,
    pub branch: Branch,
    pub command: Command,
    /// `None` if kdump does the work itself, or if the program is not installed.
    pub tool: Option<Tool>,
    /// What a compiler's driver makes of the command, for the key.
    pub expansion: Option<String>,
    /// The first is the one that it works on.
    pub inputs: Vec<String>,
    pub outputs: Vec<Output>,
    pub later_steps: Option<LaterSteps>,
}

impl Step {
    /// A step with no tool, no inputs and no outputs yet.
    pub fn new(action: &'static Action, branch: &Branch, command: Command) -> Self {
        Self {
            action,
            branch: branch.clone(),
            command,
            tool: None,
            expansion: None,
            inputs: Vec::new(),
            outputs: Vec::new(),
            later_steps: None,
        }
    }

    /// A step that kdump performs itself.
    pub fn in_process(action: &'static Action, branch: &Branch, args: Vec<String>) -> Self {
        Self::new(action, branch, Command { args, ..Command::default() })
    }

    pub fn with_input(mut self, file: &str) -> Self {
        self.inputs.push(file.to_owned());
        self
    }

    pub fn with_output(mut self, output: Output) -> Self {
        self.outputs.push(output);
        self
    }

    /// Counts one more file as a part of its tool, if that is installed.
    pub fn add_tool_file(&mut self, file: PathBuf) {
        if let Some(tool) = &mut self.tool {
            tool.add_file(file);
        }
    }

    /// Counts another tool as a part of its own, if that is installed.
    pub fn add_tool(&mut self, other: Tool) {
        if let Some(tool) = &mut self.tool {
            tool.merge(other);
        }
    }

    pub fn tool_files(&self) -> &[PathBuf] {
        self.tool.as_ref().map_or(&[], |tool| &tool.files)
    }

    /// The files of its tool, and of those that its later steps may run.
    pub fn all_tool_files(&self) -> impl Iterator<Item = &PathBuf> {
        self.tool_files().iter().chain(self.later_steps.iter().flat_map(|later| &later.tool_files))
    }

    pub fn lacks_tool(&self) -> bool {
        matches!(self.action.work, Work::Tool) && self.tool.is_none()
    }

    /// Its own outputs, and those that its later steps will make.
    pub fn promised_outputs(&self) -> impl Iterator<Item = &Output> {
        self.outputs.iter().chain(self.later_steps.iter().flat_map(|later| &later.promised))
    }

    pub fn output(&self, file: &str) -> Option<&Output> {
        self.outputs.iter().find(|output| output.file == file)
    }

    /// Whether it or its later steps make a file.
    pub fn promises(&self, file: &str) -> bool {
        self.promised_outputs().any(|output| output.file == file)
    }

    /// The first stage among its outputs.
    pub fn stage(&self) -> Option<Stage> {
        self.promised_outputs().find_map(|output| output.stage)
    }
}
