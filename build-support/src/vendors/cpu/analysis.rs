//! The steps that mark a loop in assembly, and have llvm-mca analyze it.

use super::{code, mark};
use crate::Result;
use crate::model::action::Action;
use crate::model::made::{Made, Transformed};
use crate::model::stage::Stage;
use crate::model::step::{Output, Step};
use crate::model::target::Branch;
use crate::tools::draft::{Draft, Program};
use crate::tools::llvm::find::Llvm;
use crate::tools::messages::compiler_tool;
use crate::tools::words;

pub static MARK: Action = Action { prepare_input: code::as_delivered, ..Action::in_process("mark", mark_loop) };
pub static ANALYZE: Action = compiler_tool("analyze");
pub static ON_REQUEST: [&Action; 2] = [&MARK, &ANALYZE];

const ANALYZER: &str = "llvm-mca";

/// Which loop to analyze. Without either field, it is the one that seems hottest.
pub struct LoopChoice<'a> {
    pub function: Option<&'a str>,
    /// `LINE` or `FILE:LINE`.
    pub line: Option<&'a str>,
}

/// `model` is the name by which LLVM knows the CPU.
pub fn plan(draft: &mut Draft<'_, '_>, branch: &Branch, model: &str, llvm: Option<&Llvm>) -> Result<()> {
    let host = &draft.spec.options.host;
    let mut args = words![format!("-mcpu={model}")];
    if let Some(triple) = host.llvm_triple() {
        args.push(format!("-mtriple={triple}"));
    }
    let analyzer = Program::new(ANALYZER, llvm.and_then(|llvm| llvm.find_program(ANALYZER)));
    let analyze = draft.optional_step(&ANALYZE, branch, analyzer, args)?;
    let choice = LoopChoice { function: None, line: host.mark_line.as_deref() };
    draft.graph.steps.extend(steps_for_loop(analyze, branch.name(), choice));
    Ok(())
}

/// The step that marks a loop, and `analyze` made to follow it. The names of their files start with `stem`.
pub fn steps_for_loop(mut analyze: Step, stem: &str, choice: LoopChoice<'_>) -> [Step; 2] {
    let body = format!("{stem}.loop.s");
    let args = words![choice.function.unwrap_or_default(), choice.line.unwrap_or_default()];
    let mark = Step::in_process(&MARK, &analyze.branch, args)
        .with_input(&code::asm_file(&analyze.branch))
        .with_output(Output::of_stage(Stage::MarkedAsm, &format!("{stem}.marked.s")))
        .with_output(Output::new(&body));

    // The analyzer gets the loop alone, since it does not know all of gcc's directives.
    let report = format!("{stem}.txt");
    analyze.command.args.retain(|arg| arg.starts_with("-m"));
    analyze.command.args.extend(words![body, "-o", report]);
    analyze.inputs = vec![body];
    analyze.outputs = vec![Output::of_stage(Stage::Analysis, &report)];
    [mark, analyze]
}

/// The line that a step of [`MARK`] was told to look at, from its arguments.
pub fn marked_line(args: &[String]) -> Option<&str> {
    args.get(1).map(String::as_str)
}

fn mark_loop(args: &[String], inputs: &[&str]) -> Transformed {
    let ([function, line], [asm]) = (args, inputs) else { return Err(Made::misplanned()) };
    mark::mark(asm, function, line)
}
