//! Incremental builds: a module is split into parts, each is compiled by itself, and their PTX is joined.

use std::sync::Arc;

use super::{join, ptx_output};
use crate::model::action::Action;
use crate::model::made::{Made, Transformed};
use crate::model::step::{LaterSteps, Output, Step};
use crate::model::target::Branch;
use crate::tools::llvm::pipeline::{Pipeline, optimized_file};
use crate::tools::llvm::split;
use crate::tools::words;

static SPLIT: Action = Action::in_process("split", split_module);
static JOIN: Action = Action { finish: ptx_output::note_kernels, ..Action::in_process("join", join_parts) };

/// The step that splits the IR. Once it has run, it plans the steps that make `ptx` from the parts that there are.
pub fn split_step(pipeline: Pipeline, ir: &str, ptx: Output) -> Step {
    let branch = pipeline.branch().clone();
    let mut step =
        Step::in_process(&SPLIT, &branch, words![branch]).with_input(ir).with_output(Output::new(&notes_file(&branch)));
    step.later_steps = Some(LaterSteps {
        promised: vec![ptx.clone()],
        tool_files: pipeline.tool_files(),
        plan: Arc::new(move |written| plan_parts(&pipeline, written, ptx.clone())),
    });
    step
}

fn plan_parts(pipeline: &Pipeline, written: &[&str], ptx: Output) -> Vec<Step> {
    let branch = pipeline.branch();
    let mut steps = Vec::new();
    let mut join = Step::in_process(&JOIN, branch, Vec::new()).with_input(&notes_file(branch)).with_output(ptx);
    for part in written {
        let Some(number) = number_of_part(part) else { continue };
        let code = format!("{branch}.part{number}.ptx");
        match pipeline.optimize_and_generate(part, Output::new(&code)) {
            Some(step) => steps.push(step),
            None => {
                steps.extend([pipeline.optimize(part), pipeline.generate(&optimized_file(part), Output::new(&code))])
            }
        }
        join.command.args.push(number.to_owned());
        join.inputs.push(code);
    }
    steps.push(join);
    steps
}

fn notes_file(branch: &Branch) -> String {
    format!("{branch}.parts.txt")
}

fn part_file(branch: &str, number: usize) -> String {
    format!("{branch}.part{number}.ll")
}

fn number_of_part(file: &str) -> Option<&str> {
    Some(file.strip_suffix(".ll")?.rsplit_once(".part")?.1)
}

fn split_module(args: &[String], inputs: &[&str]) -> Transformed {
    let ([branch], [ir]) = (args, inputs) else { return Err(Made::misplanned()) };
    let split = split::split(ir);
    let parts = split.parts.into_iter().map(|part| (part_file(branch, part.number), part.ir));
    let made = Made { further_files: parts.collect(), ..Made::from(split.notes) };
    Ok(match split.why_whole {
        Some(reason) => made.compiled_whole(reason),
        None => made,
    })
}

/// The arguments are the numbers of the parts, whose code follows the notes among the inputs.
fn join_parts(args: &[String], inputs: &[&str]) -> Transformed {
    let [notes, codes @ ..] = inputs else { return Err(Made::misplanned()) };
    let mut parts = Vec::new();
    for (number, &code) in args.iter().zip(codes) {
        parts.push((number.parse().map_err(|_| Made::misplanned())?, code));
    }
    let joined = join::join(&parts, notes).ok_or("cannot join the parts; build it whole, and report this")?;
    Ok(Made::from(joined))
}
