//! The steps for those of nvcc's sub-commands that run the host compiler.
//!
//! Each function gives that compiler's name and version.

use std::path::Path;

use super::sub_commands::SubCommands;
use crate::Result;
use crate::model::action::Action;
use crate::model::roots::work_file;
use crate::model::stage::Stage;
use crate::model::step::{Output, Step};
use crate::model::target::Branch;
use crate::tools::draft::Draft;
use crate::tools::flags::Property;
use crate::tools::gnu::driver::Expansion;
use crate::tools::gnu::flags::DIALECT;
use crate::tools::gnu::preprocessor::{PREPROCESS_FOR_ASM, PREPROCESS_FOR_PTX, preprocessor};
use crate::tools::gnu::steps::{DriverCommand, GCC_READING_SOURCES, driver_step, reporting_flags};
use crate::tools::messages::compiler_tool;
use crate::tools::words;

static PREPROCESS_STUBS: Action = Action { finds_tags: false, ..preprocessor("preprocess-stubs") };
static COMPILE_HOST: Action = compiler_tool("compile-host");

/// The actions of the preprocessors, which differ between kdump's own units and the calls that it stands in for.
pub struct HostActions {
    pub for_gpu: &'static Action,
    pub for_host: &'static Action,
    pub for_stubs: &'static Action,
    /// `__FILE__` gives the labels of roots, and not this machine's paths.
    pub hides_paths: bool,
}

pub static OWN_ACTIONS: HostActions = HostActions {
    for_gpu: &PREPROCESS_FOR_PTX,
    for_host: &PREPROCESS_FOR_ASM,
    for_stubs: &PREPROCESS_STUBS,
    hides_paths: true,
};

pub const STUBS_FILE: &str = "unit.stubs.ii";
pub const OBJECT_FILE: &str = "unit.o";
/// The endings of the files that nvcc's tools generate for the host compiler.
const GENERATED_ENDINGS: [&str; 4] = [".cpp", ".stub.c", ".fatbin.c", ".reg.c"];

/// A preprocessor belongs to the branch of the tool that reads its output.
pub fn plan_preprocessor(
    draft: &mut Draft<'_, '_>,
    sub_commands: &SubCommands,
    actions: &HostActions,
    driver: &Path,
    words: &[String],
) -> Result<String> {
    let file = sub_commands.files(words).pop().unwrap_or_default();
    let (action, branch) = match sub_commands.arch_of_reader(&file) {
        Some(arch) => (actions.for_gpu, arch.target().branch()),
        None => (actions.for_host, Branch::host()),
    };
    let flags: Vec<_> = words.iter().filter(|&word| *word != sub_commands.source).cloned().collect();
    let source = draft.graph.source.clone();
    let (step, expansion) =
        preprocessor_step(draft, actions, action, &branch, driver, sub_commands.fill(&flags), &source)?;
    draft.add(step.with_output(Output::of_stage(Stage::Preprocessed, &file)));
    Ok(expansion.version)
}

/// nvcc's last command includes generated stubs and the toolkit's headers, so it becomes two steps: one that finds out
/// what it reads, and one that is keyed on the result.
pub fn plan_compiler(
    draft: &mut Draft<'_, '_>,
    sub_commands: &SubCommands,
    actions: &HostActions,
    driver: &Path,
    words: &[String],
) -> Result<String> {
    let branch = draft.spec.branch_of_gpus();
    let source = words.windows(2).rfind(|pair| pair[1] == "-o").map_or("", |pair| &pair[0]);
    let mut flags = DIALECT.without(Property::Output, words);
    flags.retain(|word| !["-c", "-I.", source].contains(&word.as_str()));
    let flags = sub_commands.fill(&flags);

    let args = [flags.clone(), words!["-E", "-o", work_file(STUBS_FILE)]].concat();
    let source = sub_commands.placeholders.fill(source);
    let (mut step, _) = preprocessor_step(draft, actions, actions.for_stubs, &branch, driver, args, &source)?;
    step.inputs = generated_files(draft);
    draft.add(step.with_output(Output::new(STUBS_FILE)));

    let flags = draft.inline_options_files(flags);
    let mut args = DIALECT.without(Property::InputLanguage, &DIALECT.without(Property::ForPreprocessor, &flags));
    args.extend(words!["-pipe", "-x", "c++-cpp-output", "-c", "-o", work_file(OBJECT_FILE)]);
    // gcc would quote lines from the sources in its warnings, though this step is not keyed on them.
    let gcc_flags = &["-fno-diagnostics-show-caret"];
    let command = DriverCommand {
        action: &COMPILE_HOST,
        branch: &branch,
        driver,
        args,
        gcc_flags,
        input: &work_file(STUBS_FILE),
    };
    let (step, expansion) = driver_step(draft, command)?;
    draft.add(step.with_input(STUBS_FILE).with_output(Output::of_stage(Stage::Object, OBJECT_FILE)));
    Ok(expansion.version)
}

pub fn generated_files(draft: &Draft<'_, '_>) -> Vec<String> {
    let made = draft.graph.steps.iter().flat_map(Step::promised_outputs).map(|output| output.file.clone());
    made.filter(|file| GENERATED_ENDINGS.iter().any(|ending| file.ends_with(ending))).collect()
}

fn preprocessor_step(
    draft: &mut Draft<'_, '_>,
    actions: &HostActions,
    action: &'static Action,
    branch: &Branch,
    driver: &Path,
    mut args: Vec<String>,
    input: &str,
) -> Result<(Step, Expansion)> {
    args.extend(reporting_flags(action));
    if actions.hides_paths {
        args.extend(draft.graph.roots.prefix_maps());
    }
    driver_step(draft, DriverCommand { action, branch, driver, args, gcc_flags: GCC_READING_SOURCES, input })
}
