//! Actions: what a kind of step does, what it reads, and how its outputs are finished.
//!
//! The engine knows no compiler. All that it must know of a step, the step's action tells it. Each action is a static
//! beside the code that plans it, and starts from [`Action::tool`] or [`Action::in_process`].

use std::collections::HashMap;

use super::blob::Blob;
use super::graph::Restoring;
use super::made::Transformed;
use super::named::named_enum;
use super::options::LineTables;
use super::roots::Roots;
use super::scan::{ListRead, Scanner};
use super::stage::Stage;
use super::step::{Output, Step};
use super::tag::{Tag, Tagging};
use crate::Result;
use crate::os::process::Status;

pub struct Action {
    /// It is stored, and hashed into keys, so it never changes. Actions with the same purpose may share it.
    pub name: &'static str,
    pub work: Work,
    pub reads: Reads,
    /// A unit still counts as a hit if this had to run, as long as nothing after it did.
    pub may_run_on_a_hit: bool,
    /// Its finisher looks for the tags that were asked for, so those are a part of its key.
    pub finds_tags: bool,
    /// If the tool finds errors in its input, the step succeeds with no outputs. Later steps then take another way.
    pub may_be_refused: bool,
    /// It takes long, reads only its inputs and its tool's files, and starts no other program.
    pub suits_a_farm: bool,
    /// Changes an input before it is keyed and given to the tool. `None` leaves it as it is stored.
    pub prepare_input: fn(&Input, &Surroundings<'_>) -> Option<Vec<u8>>,
    /// Splits what the tool printed into messages for people and a report for kdump.
    pub sort_messages: fn(&Step, String, &Status) -> SortedMessages,
    /// For a tool that names its files itself: makes the step's outputs from all that a run has left.
    pub gather: Option<fn(Gathering<'_>, &mut Findings)>,
    /// Takes this machine's paths out of an output, and notes what the output shows.
    pub finish: fn(&Finishing<'_>, &Output, Vec<u8>, &mut Findings) -> Vec<u8>,
    /// The places at which an output is cut for storing, so that other units can share its pieces.
    pub piece_ends: fn(&[u8]) -> Vec<usize>,
}

/// Turns a step's arguments and the text of its inputs into outputs.
pub type Transform = fn(&[String], &[&str]) -> Transformed;

pub enum Work {
    /// The step's command is run.
    Tool,
    /// kdump does the work itself.
    InProcess(Transform),
    /// The unit's source is its output. It needs a scanner, like a tool that reads the source.
    CopySource,
    /// A compiler is called within this process. Its scanner must need nothing that it leaves behind.
    Library(fn(&Step, &Roots) -> Result<Called>),
}

/// What a compiler that is a library has made.
#[derive(Default)]
pub struct Called {
    pub has_succeeded: bool,
    pub printed: String,
    /// The step's outputs, by their names.
    pub files: Vec<(String, Vec<u8>)>,
    pub uncacheable: Option<Uncacheable>,
}

/// What a step reads beside its tool.
pub enum Reads {
    InputsOnly,
    /// It finds the user's sources by itself. A scanner then says what it read and what it looked for.
    Discovers(Scanner),
    /// It reads the sources that the maker of its first input discovered, and lists them.
    SourcesAgain(ListRead),
}

named_enum! {
    /// What the reader of a stored step may need to know of its action.
    pub enum Role {
        // It searches folders for headers, so its result says nothing about another machine.
        Preprocessor = "preprocessor",
        // It finds its sources in some other way.
        SourceReader = "source-reader",
        // The same, and running it makes a unit a miss.
        SourceCompiler = "source-compiler",
        BuiltIn = "built-in",
        // It may run on a hit.
        Quick = "quick",
        // Any other tool, be it an assembler or a disassembler. Running it makes a unit a miss.
        Compiler = "compiler",
    } else Unknown
}

impl Action {
    /// A tool that sees only its inputs, and whose outputs and messages are kept as they are.
    pub const fn tool(name: &'static str) -> Self {
        Self {
            name,
            work: Work::Tool,
            reads: Reads::InputsOnly,
            may_run_on_a_hit: false,
            finds_tags: false,
            may_be_refused: false,
            suits_a_farm: false,
            prepare_input: |_, _| None,
            sort_messages: |_, printed, _| SortedMessages::for_people(printed),
            gather: None,
            finish: |_, _, bytes, _| bytes,
            piece_ends: |_| Vec::new(),
        }
    }

    pub const fn in_process(name: &'static str, transform: Transform) -> Self {
        Self { work: Work::InProcess(transform), ..Self::tool(name) }
    }

    pub fn scanner(&self) -> Option<&Scanner> {
        match &self.reads {
            Reads::Discovers(scanner) => Some(scanner),
            _ => None,
        }
    }

    pub fn role(&self) -> Role {
        match (&self.work, self.scanner()) {
            (Work::InProcess(_), _) => Role::BuiltIn,
            (Work::Library(_), _) => Role::SourceCompiler,
            (Work::Tool, Some(scanner)) if scanner.searches_for_headers => Role::Preprocessor,
            (Work::Tool, Some(_)) | (Work::CopySource, _) => Role::SourceReader,
            (Work::Tool, None) if self.may_run_on_a_hit => Role::Quick,
            (Work::Tool, None) => Role::Compiler,
        }
    }
}

/// A file that a step is given.
#[derive(Clone)]
pub struct Input {
    pub file: String,
    pub stage: Option<Stage>,
    pub blob: Blob,
}

/// What the steps of one unit have in common.
#[derive(Clone, Copy)]
pub struct Surroundings<'a> {
    /// The portable path of the unit's source. Empty for a unit that only links others.
    pub source: &'a str,
    pub roots: &'a Roots,
    pub line_tables: LineTables,
    pub restoring: &'a Restoring,
}

/// What a tool printed, once it is sorted.
pub struct SortedMessages {
    pub for_people: String,
    /// It becomes a file of the step's, as if the tool had written it.
    pub report: Option<ReportFile>,
}

pub struct ReportFile {
    pub file: String,
    pub text: String,
}

impl SortedMessages {
    pub fn for_people(text: String) -> Self {
        Self { for_people: text, report: None }
    }
}

/// What a tool has left in its scratch folder, its inputs included.
pub struct Gathering<'a> {
    pub step: &'a Step,
    /// By their names.
    pub files: &'a mut HashMap<String, Vec<u8>>,
    /// Where the unit's roots were for the tool.
    pub roots: &'a Roots,
}

/// What a finisher may look at.
#[derive(Clone, Copy)]
pub struct Finishing<'a> {
    pub step: &'a Step,
    pub inputs: &'a [Input],
    pub tagging: &'a Tagging,
    /// The portable path of the unit's source.
    pub source: &'a str,
    /// The path that the tool was given for that source.
    pub source_as_given: &'a str,
    /// Where the unit's roots are on this machine.
    pub roots: &'a Roots,
    /// Where they were for the tool, its scratch folder among them.
    pub roots_as_run: &'a Roots,
}

/// What a step's outputs show.
#[derive(Default)]
pub struct Findings {
    /// The kernels in its code, or the global functions of code for the host.
    pub kernels: Vec<String>,
    pub tags: Vec<Tag>,
    /// They follow the tool's own messages.
    pub warnings: String,
    pub uncacheable: Option<Uncacheable>,
    /// The roots whose real paths it holds. It is then right only where those roots are in the same places.
    pub spelled_roots: Vec<String>,
}

/// Why a step's facts do not determine its outputs.
#[derive(Clone)]
pub struct Uncacheable {
    pub reason: String,
    /// The output only names something that later steps will read, so their keys would not cover it either.
    pub spreads: bool,
}

impl Uncacheable {
    pub fn because(reason: impl Into<String>) -> Self {
        Self { reason: reason.into(), spreads: false }
    }
}
