//! Incremental builds: cicc compiles groups of kernels apart, and their PTX is joined.
//!
//! ```text
//! split ─┬─ cicc on each part ─┬─ join ── the PTX, or else cicc on the whole file
//!        └─ cicc's front end  ─┘
//! ```
//!
//! `split` works on the preprocessed text, by names and brackets alone. So cicc's front end reads the whole file too. It
//! gives the errors, the warnings and the host's stubs, and says which kernels and variables there must be. `join` holds
//! the parts to that. Whenever a step is in doubt, the whole file is compiled, and its remark says why.
//!
//! It may import what `routes` may.

mod declaration;
mod groups;
mod outline;
mod print;
mod source;
mod split;
mod verify;

use std::sync::Arc;

use super::replay::{COMPILE, MODULE_ID_ENDING, finish_cicc_s_file};
use super::{Nvcc, module_id, stubs};
use crate::Result;
use crate::model::action::{Action, Findings, Finishing};
use crate::model::made::{Made, Transformed};
use crate::model::stage::Stage;
use crate::model::step::{LaterSteps, Output, Step};
use crate::tools::draft::Draft;
use crate::tools::flags::Property;
use crate::tools::gnu::preprocessed;
use crate::tools::messages::code_generator;
use crate::tools::words;
use crate::vendors::nvidia::flags::DIALECT_OF_TOOLS;
use crate::vendors::nvidia::ptx_output;

static SPLIT: Action =
    Action { piece_ends: preprocessed::piece_ends, ..Action::in_process("split-source", split_text) };
static CHECK: Action = Action { may_run_on_a_hit: true, finish: finish_checked, ..code_generator("check-source") };
static COMPILE_PART: Action =
    Action { may_be_refused: true, finish: ptx_output::finish, ..code_generator("compile-part") };
static JOIN: Action = Action::in_process("join-parts", join_parts);

/// It stops cicc after its front end. nvcc's own flag has an `f` after one dash.
const FRONT_END_FLAG: &str = "device-syntax-only";
const DEVICE_CODE_FLAG: &str = "--gen_device_file_name";
const DEVICE_CODE_ENDING: &str = ".cudafe1.gpu";

/// With these flags of cicc's, functions and variables are shared with other modules, or the output is not plain PTX.
const FLAGS_FOR_WHOLE_FILES: [(&str, &str); 5] = [
    ("-g", "it has debug data for the device"),
    ("--device-c", "its device code is relocatable"),
    ("-olto", "it is optimized at link time"),
    ("--extensible-whole-program", "it is an extensible whole program"),
    ("--keep-device-functions", "it keeps its unused device functions"),
];

/// Gives the step that takes the place of cicc's. It is that one itself unless the build is incremental.
pub fn in_place_of(draft: &mut Draft<'_, '_>, nvcc: &Nvcc, whole: Step) -> Result<Step> {
    if !draft.spec.options.gpu.incremental {
        return Ok(whole);
    }
    let Some(mut steps) = Steps::of(whole.clone()) else { return Ok(whole) };
    steps.supply_module_id_if_free(draft);
    let mut args = words![steps.stem];
    if let Some((_, reason)) = FLAGS_FOR_WHOLE_FILES.iter().find(|(flag, _)| has_flag(&whole, flag)) {
        args.push((*reason).to_owned());
    } else if !draft.prober.ask(&nvcc.program, &["--help"])?.text.contains(FRONT_END_FLAG) {
        args.push(format!("this nvcc lacks -f{FRONT_END_FLAG}, which CUDA 12.4 has"));
    }
    let mut split = Step::in_process(&SPLIT, &whole.branch, args).with_input(&steps.source);
    split.outputs.push(Output::new(&steps.notes_file()));
    split.later_steps = Some(LaterSteps {
        promised: whole.outputs.clone(),
        tool_files: whole.tool_files().to_vec(),
        plan: Arc::new(move |written| steps.after_split(written)),
    });
    Ok(split)
}

fn has_flag(step: &Step, flag: &str) -> bool {
    step.command.args.iter().any(|arg| arg == flag)
}

/// cicc's step for the whole file, from which the others are made.
struct Steps {
    whole: Step,
    /// The same with the parts' module id. The steps for the front end and the parts are changed copies of this.
    template: Step,
    /// The preprocessed text.
    source: String,
    ptx: Output,
    /// The start of the names of the files that only an incremental build has.
    stem: String,
    module_id: String,
}

impl Steps {
    /// `None` if the step is not as nvcc's have been so far.
    fn of(whole: Step) -> Option<Self> {
        let ptx = whole.outputs.iter().find(|output| output.stage == Some(Stage::Ptx))?.clone();
        let module_id = whole.command.args.iter().find(|arg| arg.ends_with(MODULE_ID_ENDING))?.clone();
        let stem = ptx.file.strip_suffix(".ptx")?.to_owned();
        Some(Self { source: whole.inputs.first()?.clone(), ptx, stem, module_id, template: whole.clone(), whole })
    }

    /// Where no host code shares the id, kdump chooses it. The parts then need not wait for the front end, and do not
    /// change with the file's first public name, from which cicc would make it.
    fn supply_module_id_if_free(&mut self, draft: &mut Draft<'_, '_>) {
        if !has_flag(&self.whole, module_id::MAKING_FLAG) || has_flag(&self.whole, DEVICE_CODE_FLAG) {
            return;
        }
        let supplied = format!("{}.parts{MODULE_ID_ENDING}", self.stem);
        let id = module_id::from_path_and_seed(draft);
        draft.graph.supply(&supplied, id);
        let template = &mut self.template;
        template.command.args.retain(|arg| arg != module_id::MAKING_FLAG);
        for arg in template.command.args.iter_mut().filter(|arg| **arg == self.module_id) {
            arg.clone_from(&supplied);
        }
        template.outputs.retain(|output| output.file != self.module_id);
        template.inputs.push(supplied.clone());
        self.module_id = supplied;
    }

    fn notes_file(&self) -> String {
        format!("{}.parts.txt", self.stem)
    }

    fn after_split(&self, written: &[&str]) -> Vec<Step> {
        let numbers: Vec<_> = written.iter().filter_map(|file| number_of_part(file)).collect();
        if numbers.is_empty() {
            return vec![self.whole.clone()];
        }
        let check = self.check();
        let mut join = Step::in_process(&JOIN, &self.whole.branch, words![self.stem]).with_input(&self.notes_file());
        for ending in [stubs::ENDING, DEVICE_CODE_ENDING] {
            let files = check.outputs.iter().map(|output| output.file.clone());
            join.inputs.extend(files.filter(|file| file.ends_with(ending)));
        }
        let mut steps = vec![check];
        for number in numbers {
            let code = format!("{}.part{number}.ptx", self.stem);
            steps.push(self.quiet_compile(&COMPILE_PART, &part_file(&self.stem, number), Output::new(&code)));
            join.command.args.push(number.to_string());
            join.inputs.push(code);
        }

        let whole = self.quiet_compile(&COMPILE, &self.source, self.ptx.clone());
        let adopt = Step::in_process(&ptx_output::ADOPT, &self.whole.branch, Vec::new());
        let adopt = adopt.with_input(&joined_file(&self.stem)).with_output(self.ptx.clone());
        join.later_steps = Some(LaterSteps {
            promised: vec![self.ptx.clone()],
            tool_files: Vec::new(),
            plan: Arc::new(move |written| vec![if written.is_empty() { whole.clone() } else { adopt.clone() }]),
        });
        steps.push(join);
        steps
    }

    /// cicc's front end on the whole file. It writes all that the whole step would, except the PTX.
    fn check(&self) -> Step {
        let mut step = Step { action: &CHECK, ..self.template.clone() };
        step.outputs.retain(|output| output.stage != Some(Stage::Ptx));
        let args = &mut step.command.args;
        if !args.iter().any(|arg| arg == DEVICE_CODE_FLAG) {
            let [host_code, stubs, device_code] =
                [".cudafe1.c", stubs::ENDING, DEVICE_CODE_ENDING].map(|ending| format!("{}{ending}", self.stem));
            args.splice(0..0, words!["--gen_c_file_name", host_code, "--stub_file_name", stubs]);
            args.splice(0..0, words![DEVICE_CODE_FLAG, device_code]);
            step.outputs.push(stubs::output(&stubs));
        }
        args.insert(0, format!("--{FRONT_END_FLAG}"));
        let device_code = args.iter().filter(|arg| arg.ends_with(DEVICE_CODE_ENDING));
        step.outputs.extend(device_code.map(|file| Output::new(file).movable(|_, kept| Some(kept.to_vec()))));
        step
    }

    /// cicc for nothing but PTX. The front end has given the warnings and the module id already.
    fn quiet_compile(&self, action: &'static Action, source: &str, ptx: Output) -> Step {
        let mut step = Step { action, ..self.template.clone() };
        let mut args = words!["-w"];
        for arg in DIALECT_OF_TOOLS.without(Property::ForHostPass, &step.command.args) {
            if arg == self.source {
                args.push(source.to_owned());
            } else if arg == self.ptx.file {
                args.push(ptx.file.clone());
            } else if arg != module_id::MAKING_FLAG {
                args.push(arg);
            }
        }
        step.command.args = args;
        step.inputs = words![source, self.module_id];
        step.outputs = vec![ptx];
        step
    }
}

fn part_file(stem: &str, number: usize) -> String {
    format!("{stem}.part{number}.ii")
}

fn number_of_part(file: &str) -> Option<usize> {
    file.strip_suffix(".ii")?.rsplit_once(".part")?.1.parse().ok()
}

fn joined_file(stem: &str) -> String {
    format!("{stem}.joined.ptx")
}

/// The arguments are the stem, and a reason to keep the file whole if the plan has one.
fn split_text(args: &[String], inputs: &[&str]) -> Transformed {
    let ([stem, reason @ ..], [text]) = (args, inputs) else { return Err(Made::misplanned()) };
    let outcome = match reason.first() {
        Some(reason) => Err(reason.clone()),
        None => split::split(text),
    };
    Ok(match outcome {
        Ok(split) => {
            let parts = split.parts.into_iter().map(|(number, text)| (part_file(stem, number), text));
            Made { further_files: parts.collect(), ..Made::from(split.notes.encode()) }
        }
        Err(reason) => Made::from(String::new()).compiled_whole(&reason),
    })
}

/// The arguments are the stem and the numbers of the parts. A part that cicc has refused is missing from the inputs.
fn join_parts(args: &[String], inputs: &[&str]) -> Transformed {
    let [stem, numbers @ ..] = args else { return Err(Made::misplanned()) };
    let numbers: Vec<usize> = numbers.iter().filter_map(|number| number.parse().ok()).collect();
    let outcome = match inputs {
        [notes, stubs, statics, codes @ ..] if codes.len() == numbers.len() => {
            let parts: Vec<_> = numbers.into_iter().zip(codes.iter().copied()).collect();
            verify::join(&parts, notes, stubs, statics)
        }
        _ => Err("a group of its kernels does not compile by itself".to_owned()),
    };
    Ok(match outcome {
        Ok(ptx) => Made { further_files: vec![(joined_file(stem), ptx)], ..Made::default() },
        Err(reason) => Made::default().compiled_whole(&reason),
    })
}

/// Of the device code, which is large and full of line numbers, only what `join` needs is kept.
fn finish_checked(finishing: &Finishing<'_>, output: &Output, bytes: Vec<u8>, findings: &mut Findings) -> Vec<u8> {
    if output.file.ends_with(DEVICE_CODE_ENDING) {
        return verify::changeable_statics(&bytes);
    }
    finish_cicc_s_file(finishing, output, bytes, findings)
}
