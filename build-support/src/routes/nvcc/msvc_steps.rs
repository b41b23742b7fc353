//! The steps for those of nvcc's sub-commands that run cl.

use super::host_steps::{OBJECT_FILE, STUBS_FILE, generated_files};
use super::sub_commands::SubCommands;
use crate::Result;
use crate::model::action::{Action, Reads};
use crate::model::roots::work_file;
use crate::model::stage::Stage;
use crate::model::step::{Output, Step};
use crate::model::tag;
use crate::model::target::Branch;
use crate::tools::draft::{Draft, PreprocessorFlag};
use crate::tools::msvc::command_line::{inline_options_files, objection};
use crate::tools::msvc::find::Msvc;
use crate::tools::msvc::preprocessor::{self, REPORTING_FLAG};
use crate::tools::words;

static PREPROCESS: Action = preprocessor::action("preprocess");
static PREPROCESS_STUBS: Action = Action { finds_tags: false, ..preprocessor::action("preprocess-stubs") };
/// cl does not take all of its own preprocessed text, so it gets the same file as the preprocessor before it.
static COMPILE_HOST: Action = Action {
    reads: Reads::SourcesAgain(preprocessor::files_read),
    sort_messages: preprocessor::take_included_files,
    ..Action::tool("compile-host")
};

const TAG_HEADER: &str = "kdump_tag.h";

/// cl takes no macro with parameters on its command line, so the one for tags goes into a header.
pub fn define_tags_in_header(draft: &mut Draft<'_, '_>) {
    let Some(flag) = draft.preprocessor_flags.iter_mut().find(|flag| flag.operand == tag::MARKING_MACRO) else {
        return;
    };
    *flag = PreprocessorFlag { flag: "-include", operand: work_file(TAG_HEADER) };
    draft.graph.supply(TAG_HEADER, format!("#define {}\n", tag::MARKING_MACRO.replacen('=', " ", 1)));
}

/// The header's path would differ between the two steps of a whole run, so that goes without it.
pub fn is_tag_header(flag: &PreprocessorFlag) -> bool {
    flag.operand == work_file(TAG_HEADER)
}

/// A preprocessor belongs to the branch of the tool that reads its output.
pub fn plan_preprocessor(
    draft: &mut Draft<'_, '_>,
    sub_commands: &SubCommands,
    msvc: &Msvc,
    words: &[String],
) -> Result<()> {
    let file = sub_commands.files(words).pop().unwrap_or_default();
    let branch = sub_commands.arch_of_reader(&file).map_or(Branch::host(), |arch| arch.target().branch());
    let mut step = cl_step(draft, msvc, &PREPROCESS, &branch, sub_commands.fill(&without_output(words)))?;
    step.command.stdout = Some(file.clone());
    step.inputs = words![TAG_HEADER];
    draft.add(step.with_output(Output::of_stage(Stage::Preprocessed, &file)));
    Ok(())
}

/// As for gcc, one step finds out what the generated code includes, and the next is keyed on that.
pub fn plan_compiler(
    draft: &mut Draft<'_, '_>,
    sub_commands: &SubCommands,
    msvc: &Msvc,
    words: &[String],
) -> Result<()> {
    let branch = draft.spec.branch_of_gpus();
    let mut args = sub_commands.fill(&without_output(words));
    args.retain(|arg| arg != "-c");
    let generated = generated_files(draft);

    let mut step = cl_step(draft, msvc, &PREPROCESS_STUBS, &branch, [words!["-E"], args.clone()].concat())?;
    step.command.stdout = Some(STUBS_FILE.to_owned());
    step.inputs.clone_from(&generated);
    draft.add(step.with_output(Output::new(STUBS_FILE)));

    // `-Brepro` leaves the time out of the object.
    let compiling = words!["-c", "-Brepro", format!("-Fo{}", work_file(OBJECT_FILE))];
    let mut step = cl_step(draft, msvc, &COMPILE_HOST, &branch, [compiling, args].concat())?;
    step.inputs = [words![STUBS_FILE], generated].concat();
    draft.add(step.with_output(Output::of_stage(Stage::Object, OBJECT_FILE)));
    Ok(())
}

/// The reader of the dry run has put `-o FILE` last.
fn without_output(words: &[String]) -> Vec<String> {
    match words {
        [arguments @ .., flag, _] if flag == "-o" => arguments.to_vec(),
        _ => words.to_vec(),
    }
}

fn cl_step(
    draft: &mut Draft<'_, '_>,
    msvc: &Msvc,
    action: &'static Action,
    branch: &Branch,
    args: Vec<String>,
) -> Result<Step> {
    let args = inline_options_files(draft, [words![REPORTING_FLAG], args].concat());
    let variables = msvc.variables(draft.prober, &draft.graph.roots)?;
    if draft.graph.uncacheable.is_none() {
        draft.graph.uncacheable = objection(&args, &variables);
    }
    let mut step = draft.tool_step(action, branch, &msvc.cl, args)?;
    step.command.in_package = true;
    step.command.variables = variables;
    Ok(step)
}
