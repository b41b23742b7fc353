//! A step: one run of one tool. Steps form a graph through the names of the files that they read and write.

use kdump_cache::Record;

use crate::Stage;
use crate::fact::{Fact, Subject};
use crate::named::named_enum;
use crate::parse::shell;
use crate::toolchain::Tool;

named_enum! {
    /// What a step does.
    pub enum Action {
        Preprocess = "preprocess",
        Supplement = "supplement",
        FrontEnd = "front-end",
        // rustc, which finds its sources itself.
        Translate = "translate",
        // opt and mlir-opt, on a source that names no other.
        Import = "import",
        Lower = "lower",
        Isolate = "isolate",
        Scope = "scope",
        Export = "export",
        Strip = "strip",
        Adapt = "adapt",
        LinkMath = "link-math",
        Split = "split",
        Optimize = "optimize",
        Generate = "generate",
        Join = "join",
        Compile = "compile",
        Assemble = "assemble",
        Bundle = "bundle",
        SplitHost = "split-host",
        PreprocessStubs = "preprocess-stubs",
        CompileHost = "compile-host",
        Link = "link",
        PrintIr = "print-ir",
        Disassemble = "disassemble",
        // opt once more, telling what it does.
        Observe = "observe",
        Mark = "mark",
        Analyze = "analyze",
    }
}

impl Action {
    /// Whether the step finds out for itself which sources it needs, and reports them.
    pub fn discovers_sources(self) -> bool {
        self.is_preprocessor() || matches!(self, Action::Translate | Action::Import | Action::Lower)
    }

    pub fn is_preprocessor(self) -> bool {
        matches!(self, Action::Preprocess | Action::PreprocessStubs)
    }

    /// Whether kdump does the work itself.
    pub fn is_built_in(self) -> bool {
        matches!(self, Action::Isolate | Action::Adapt | Action::Split | Action::Join | Action::Mark)
    }

    /// Whether running it makes a unit a miss. The steps that read sources may run only to prove a hit.
    pub fn is_compiling(self) -> bool {
        !self.discovers_sources() && !self.is_built_in() && !matches!(self, Action::FrontEnd | Action::PrintIr)
    }
}

/// A portable command line.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Command {
    pub program: String,
    pub args: Vec<String>,
    pub variables: Vec<(String, String)>,
    /// It runs in the package's root. Otherwise it runs in a scratch folder, and sees only its inputs.
    pub in_package: bool,
    /// The file that receives its standard output.
    pub stdout: Option<String>,
}

impl Command {
    /// The program's name for people. A built-in step has no program.
    pub fn tool_name(&self) -> &str {
        self.program.rsplit(['/', '\\']).next().filter(|name| !name.is_empty()).unwrap_or("kdump")
    }

    pub(crate) fn write(&self, record: &mut Record) {
        record.push("command", [&self.program].into_iter().chain(&self.args));
        self.variables.iter().for_each(|(name, value)| record.push("variable", [name, value]));
        record.set("in-package", self.in_package);
        record.push("stdout", &self.stdout);
    }

    pub(crate) fn read(record: &Record) -> Option<Self> {
        let (program, args) = record.row("command")?.split_first()?;
        Some(Self {
            program: program.clone(),
            args: args.to_vec(),
            variables: record.pairs("variable")?,
            in_package: record.parsed("in-package")?,
            stdout: record.get("stdout").map(str::to_owned),
        })
    }
}

/// A file that a step writes.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Output {
    pub file: String,
    pub stage: Option<Stage>,
}

impl Output {
    pub fn new(file: &str, stage: impl Into<Option<Stage>>) -> Self {
        Self { file: file.to_owned(), stage: stage.into() }
    }
}

#[derive(Clone, Debug)]
pub struct Step {
    pub action: Action,
    /// The branch that it belongs to: an architecture, several joined by `+`, or `host`.
    pub arch: String,
    pub command: Command,
    /// Without files if the program is not installed.
    pub tool: Tool,
    /// What a compiler's driver makes of the command. Empty for other tools.
    pub expansion: String,
    /// If it runs in the package and does not discover sources, it reads those of the step that made its first input.
    pub inputs: Vec<String>,
    pub outputs: Vec<Output>,
}

impl Step {
    /// A step with no tool, no inputs and no outputs yet.
    pub fn new(action: Action, arch: &str, command: Command) -> Self {
        let (tool, expansion) = (Tool::default(), String::new());
        Self { action, arch: arch.to_owned(), command, tool, expansion, inputs: Vec::new(), outputs: Vec::new() }
    }

    pub fn makes_stage(&self, stage: Stage) -> bool {
        self.outputs.iter().any(|output| output.stage == Some(stage))
    }

    pub fn lacks_tool(&self) -> bool {
        self.tool.files.is_empty() && !self.action.is_built_in()
    }

    pub fn makes(&self, file: &str) -> bool {
        self.outputs.iter().any(|output| output.file == file)
    }

    pub fn rereads_sources(&self) -> bool {
        self.command.in_package && !self.action.discovers_sources()
    }

    /// The part of its key that is known without reading any file.
    pub fn settings(&self) -> Vec<Fact> {
        let mut facts = vec![Fact::new(Subject::Arguments, self.action.name(), shell::join(&self.command.args))];
        if !self.expansion.is_empty() {
            facts.push(Fact::new(Subject::Expansion, "", &self.expansion));
        }
        facts.extend(self.command.variables.iter().map(|(name, value)| Fact::new(Subject::Variable, name, value)));
        facts
    }
}

/// The file in which a preprocessor lists what it read.
pub const DEPFILE: &str = "read.d";

/// Makes ptxas report each kernel's resources.
pub const REPORT_FLAG: &str = "--verbose";

/// The file that holds that report.
pub fn resources_file(arch: &str) -> String {
    format!("{arch}.resources")
}
