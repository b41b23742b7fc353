//! The steps of one whole run of nvcc, for a unit of kdump's own or for a call that it stands in for.

use kdump_cache::Hash;

use super::kept::{self, DIGESTS_FILE, TEXT_FILE};
use super::toolchain::Toolchain;
use crate::Result;
use crate::error::utf8;
use crate::model::action::{Action, Reads, SortedMessages};
use crate::model::graph::Graph;
use crate::model::roots::{self, work_file};
use crate::model::scan::Scanner;
use crate::model::stage::Stage;
use crate::model::step::{Command, Output, Step};
use crate::model::target::Branch;
use crate::routes::nvcc::Nvcc;
use crate::routes::nvcc::dryrun::Dryrun;
use crate::routes::nvcc::host::Host;
use crate::tools::draft::Draft;
use crate::tools::gnu::preprocessed;
use crate::tools::probe::Prober;
use crate::tools::words;
use crate::vendors::nvidia::arch::Arch;
use crate::vendors::nvidia::{images, ptx_output};

/// The action of the step that runs in every build.
pub const PREPROCESS_NAME: &str = "preprocess-whole";
/// The action of the main run, where that compiles a source.
pub const COMPILE_NAME: &str = "compile-whole";

static PREPROCESS: Action = Action {
    reads: Reads::Discovers(Scanner { scan: kept::scan, searches_for_headers: true, accepts_byte_order_mark: true }),
    sort_messages: kept::set_messages_aside,
    gather: Some(kept::gather_texts),
    finish: kept::finish_text,
    piece_ends: preprocessed::piece_ends,
    ..Action::tool(PREPROCESS_NAME)
};
static COMPILE: Action =
    Action { gather: Some(kept::gather_code), finish: kept::finish_code, ..running_nvcc(COMPILE_NAME) };
static LINK: Action = running_nvcc("link-whole");

const fn running_nvcc(name: &'static str) -> Action {
    Action {
        sort_messages: |_, printed, _| SortedMessages::for_people(kept::without_echoes(printed)),
        ..Action::tool(name)
    }
}

pub struct Whole {
    /// It runs nvcc with the flags that all its steps share.
    step: Step,
    /// The flag that chooses what the main run makes, such as `--ptx`.
    mode: &'static str,
    /// More flags for the main run alone.
    pub other_flags: Vec<String>,
    /// More files that the main run writes.
    pub other_outputs: Vec<Output>,
    /// What nvcc says that it would run. It may be empty.
    pub dryrun: Dryrun,
}

impl Whole {
    /// `args` must be portable, and name the source. A unit with no source links its supplied files.
    pub fn new(
        prober: &mut Prober<'_>,
        graph: &mut Graph,
        nvcc: &Nvcc,
        host: &Host,
        mut args: Vec<String>,
        mode: &'static str,
    ) -> Result<Self> {
        if graph.is_device_link() {
            args.extend(graph.supplied.iter().map(|object| work_file(&object.file)));
        }
        args.extend(words!["--keep", "--keep-dir", roots::root(roots::WORK)]);
        // The views want to know how PTX would be assembled.
        let farthest = words![if mode == "--ptx" { "--fatbin" } else { mode }, "-o", work_file("result")];
        let toolchain = Toolchain::find(prober, graph, nvcc, host, &[args.clone(), farthest].concat())?;

        let command = Command {
            program: graph.roots.portable(utf8(&nvcc.program)?),
            args: [host.flags(), args].concat(),
            variables: host.variables(prober, &graph.roots)?,
            in_package: true,
            ..Command::default()
        };
        let mut step = Step::new(&COMPILE, &Branch::host(), command);
        step.tool = Some(prober.tool(&nvcc.program)?);
        step.add_tool(toolchain.tool);
        step.expansion = Some(format!("{} at {}", toolchain.commands, place_of_source(prober, graph)));
        Ok(Self { step, mode, other_flags: Vec::new(), other_outputs: Vec::new(), dryrun: toolchain.dryrun })
    }

    /// Plans the run that writes `result`, and each architecture's `ptx` stage.
    pub fn plan_compile(&self, draft: &mut Draft<'_, '_>, archs: &[Arch], result: Output) {
        let branch = if let [only] = archs { only.target().branch() } else { draft.spec.branch_of_gpus() };
        let digests = format!("{branch}.{DIGESTS_FILE}");
        let mut preprocess = Step { action: &PREPROCESS, branch: branch.clone(), ..self.step.clone() };
        preprocess.command.args.extend(words!["-M", "-o", work_file("unused.d")]);
        preprocess.outputs =
            vec![Output::new(&digests), Output::of_stage(Stage::Preprocessed, &format!("{branch}.{TEXT_FILE}"))];
        draft.add(preprocess);

        let mut compile = Step { branch, ..self.writing(result).with_input(&digests) };
        compile.outputs.extend(archs.iter().map(|arch| Output::new(&kept::ptx_file(*arch))));
        draft.add(compile);

        for &arch in archs {
            let branch = arch.target().branch();
            let output = ptx_output::new(draft, &branch, &images::ptx_file(arch));
            // Beside an object, the PTX is only there to be looked at.
            let check = if self.mode == "--ptx" { output.check.clone() } else { None };
            let step = Step::in_process(&ptx_output::ADOPT, &branch, Vec::new()).with_input(&kept::ptx_file(arch));
            draft.add(step.with_output(Output { check, ..output }));
        }
    }

    pub fn plan_link(&self, draft: &mut Draft<'_, '_>, result: Output) {
        let inputs = draft.graph.supplied.iter().map(|object| object.file.clone()).collect();
        draft.add(Step { action: &LINK, branch: draft.spec.branch_of_gpus(), inputs, ..self.writing(result) });
    }

    fn writing(&self, result: Output) -> Step {
        let mut step = self.step.clone();
        step.command.args.push(self.mode.to_owned());
        step.command.args.extend_from_slice(&self.other_flags);
        step.command.args.extend(words!["-o", work_file(&result.file)]);
        step.outputs.push(result);
        step.outputs.extend_from_slice(&self.other_outputs);
        step
    }
}

/// nvcc names private symbols after the source's real path, and debug data names the current folder.
fn place_of_source(prober: &Prober<'_>, graph: &Graph) -> String {
    let source = graph.roots.locate(&graph.source);
    let real = prober.trail.real_path(&source).unwrap_or(source);
    Hash::of_parts([&real, prober.folder].map(|path| path.to_string_lossy().into_owned())).short()
}
