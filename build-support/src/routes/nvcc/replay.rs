//! Turning nvcc's sub-commands into steps, so that each is keyed on just the bytes that it consumes.

use std::path::{Path, PathBuf};

use super::command_line::{Goal, library_folders, library_names};
use super::host::Host;
use super::host_steps::OWN_ACTIONS;
use super::sub_commands::{Kind, LIBDEVICE_VARIABLE, SubCommands, ToolkitProgram, arch_of};
use super::{Nvcc, host_steps, incremental, module_id, msvc_steps, plan, stubs};
use crate::Result;
use crate::error::error;
use crate::model::action::{Action, Findings, Finishing};
use crate::model::roots;
use crate::model::stage::Stage;
use crate::model::step::{Output, Step};
use crate::model::target::Branch;
use crate::os::platform;
use crate::tools::draft::Draft;
use crate::tools::flags::Property;
use crate::tools::gnu::driver;
use crate::tools::gnu::preprocessor::RELOCATION;
use crate::tools::messages::{code_generator, compiler_tool};
use crate::tools::words;
use crate::vendors::nvidia::flags::DIALECT_OF_TOOLS;
use crate::vendors::nvidia::images::{self, REPORT_FLAG};
use crate::vendors::nvidia::ptx_output;

pub static COMPILE: Action = Action { finish: finish_cicc_s_file, ..code_generator("compile") };
/// A worker may lack the folder that this is told it runs in.
static COMPILE_NAMING_FOLDER: Action = Action { finish: finish_cicc_s_file, ..compiler_tool("compile") };
static SPLIT_HOST: Action = compiler_tool("split-host");
static LINK: Action = compiler_tool("link");

/// With either of these, cicc writes IR for link-time optimization.
pub const LTO_FLAGS: [&str; 2] = ["-lto", "-olto"];
pub const MODULE_ID_ENDING: &str = ".module_id";
/// cicc writes these files along with the stubs, but no tool reads them.
const UNUSED_ENDINGS: [&str; 2] = [".cudafe1.c", ".cudafe1.gpu"];

pub fn plan(draft: &mut Draft<'_, '_>, nvcc: &Nvcc, host: &Host, sub_commands: &SubCommands) -> Result<()> {
    // To move lines, kdump reads the preprocessor's line markers and warnings, which it knows only in gcc's form.
    if !draft.spec.options.gpu.debug && matches!(host, Host::Gnu(_)) {
        draft.graph.relocation = Some(&RELOCATION);
    }
    for command in &sub_commands.dryrun.commands {
        let program = find_program(draft, sub_commands, &command[0])?;
        let words = &command[1..];
        match (Kind::of(command), host) {
            (Some(Kind::Toolkit(kind)), _) => plan_toolkit_step(draft, nvcc, sub_commands, kind, &program, words)?,
            (Some(Kind::HostPreprocessor), Host::Msvc(msvc)) => {
                msvc_steps::plan_preprocessor(draft, sub_commands, msvc, words)?
            }
            (Some(Kind::HostCompiler), Host::Msvc(msvc)) => {
                msvc_steps::plan_compiler(draft, sub_commands, msvc, words)?
            }
            (Some(kind), Host::Gnu(_)) => {
                let plan_step =
                    if kind == Kind::HostCompiler { host_steps::plan_compiler } else { host_steps::plan_preprocessor };
                let host_compiler = plan_step(draft, sub_commands, &OWN_ACTIONS, &program, words)?;
                plan::advise_on_host_compiler(draft, nvcc, host_compiler);
                visit_namesake_on_path(draft, &command[0], &program);
            }
            (None, _) => {}
        }
    }
    Ok(())
}

/// Whether kdump can run the sub-commands itself. It knows only host compilers that answer as gcc does, and cl.
pub fn can_replay(draft: &mut Draft<'_, '_>, host: &Host, sub_commands: &SubCommands) -> bool {
    if !sub_commands.are_understood() {
        return false;
    }
    let is_of_host =
        |command: &&Vec<String>| matches!(Kind::of(command), Some(Kind::HostPreprocessor | Kind::HostCompiler));
    match (host, sub_commands.dryrun.commands.iter().find(is_of_host)) {
        (Host::Gnu(_), Some(command)) => match find_program(draft, sub_commands, &command[0]) {
            Ok(program) => driver::expand_plainly(draft.prober, &program).is_ok(),
            // Replaying names the program that is missing.
            Err(_) => true,
        },
        _ => true,
    }
}

/// Looks for a program as nvcc's shell would, with the `PATH` that nvcc sets.
pub fn find_program(draft: &Draft<'_, '_>, sub_commands: &SubCommands, word: &str) -> Result<PathBuf> {
    let resolve = |text: &str| draft.graph.roots.resolve(&sub_commands.placeholders.fill(text));
    let path = sub_commands.dryrun.variables.get("PATH").map_or("", String::as_str);
    let folders: Vec<PathBuf> =
        std::env::split_paths(path).map(|folder| resolve(&folder.to_string_lossy()).into()).collect();
    let found = draft.prober.locate(Path::new(&resolve(word)), &folders);
    found.ok_or_else(|| error!("nvcc needs {}, which was not found", resolve(word)))
}

/// nvcc asks the host compiler for its version before it sets its own `PATH`. If a toolkit has a compiler of its own,
/// the one on the user's `PATH` therefore shapes the sub-commands too.
pub fn visit_namesake_on_path(draft: &mut Draft<'_, '_>, word: &str, program: &Path) {
    if word.contains('/') {
        return;
    }
    let Some(namesake) = draft.prober.on_path(word).filter(|namesake| namesake != program) else { return };
    draft.prober.trail.mark_other_preprocessor();
    let as_nvcc_asks = ["-E", "-x", "c++", "-"].map(String::from);
    if driver::expand(draft.prober, &namesake, &as_nvcc_asks, &draft.graph.roots).is_err() {
        draft.prober.trail.mark_gap();
    }
}

fn plan_toolkit_step(
    draft: &mut Draft<'_, '_>,
    nvcc: &Nvcc,
    sub_commands: &SubCommands,
    kind: ToolkitProgram,
    program: &Path,
    words: &[String],
) -> Result<()> {
    let words = needed_words(draft, sub_commands, kind, words);
    draft.check_cacheability(&words, DIALECT_OF_TOOLS);
    let branch = match sub_commands.goal {
        // Its PTX may be that of an older architecture.
        Goal::Cubin(arch) => arch.target().branch(),
        Goal::Object | Goal::DeviceLink => branch_of(draft, kind, &words),
    };

    let mut args = sub_commands.fill_locally(&words);
    if matches!(kind, ToolkitProgram::Cicc | ToolkitProgram::Cudafe) {
        args = module_id::with_fixed_id(draft, args, sub_commands.knows_seed);
    }
    if let Some(ident) = args.iter_mut().find(|arg| arg.starts_with("--ident=")) {
        *ident = roots::label(ident);
    }
    let mut step = draft.tool_step(action_of(kind), &branch, program, args)?;
    step.command.variables = sub_commands.other_variables();

    add_files(draft, sub_commands, &words, &mut step);

    match kind {
        ToolkitProgram::Cicc => {
            add_what_cicc_reads(draft, nvcc, sub_commands, &mut step)?;
            if draft.spec.options.gpu.debug || words.iter().any(|word| LTO_FLAGS.contains(&word.as_str())) {
                // Debug data, and IR for link-time optimization, name the folder that cicc ran in, which it takes from this variable.
                if let Some(alias) = platform::alias_of_current_folder() {
                    step.command.variables.push(("PWD".to_owned(), alias.to_owned()));
                }
                step.action = &COMPILE_NAMING_FOLDER;
            }
            step = incremental::in_place_of(draft, nvcc, step)?;
        }
        ToolkitProgram::Nvlink => add_what_nvlink_reads(draft, &mut step),
        ToolkitProgram::Ptxas => {
            step.command.args.push(REPORT_FLAG.to_owned());
            step.outputs.push(Output::new(&images::resources_file(branch.name())));
        }
        ToolkitProgram::Cudafe | ToolkitProgram::Fatbinary => {}
    }
    draft.add(step);
    Ok(())
}

pub fn branch_of(draft: &Draft<'_, '_>, kind: ToolkitProgram, words: &[String]) -> Branch {
    match arch_of(words) {
        _ if kind == ToolkitProgram::Cudafe => Branch::host(),
        Some(arch) => arch.target().branch(),
        None => draft.spec.branch_of_gpus(),
    }
}

/// Gives a step its inputs and outputs. A file is the output of the first command that names it.
pub fn add_files(draft: &mut Draft<'_, '_>, sub_commands: &SubCommands, words: &[String], step: &mut Step) {
    for file in sub_commands.files(words) {
        if draft.graph.has_file(&file) {
            step.inputs.push(file);
        } else if !UNUSED_ENDINGS.iter().any(|ending| file.ends_with(ending)) {
            step.outputs.push(output_for(draft, &step.branch, &file));
        }
    }
    // The engine takes a step's first input for the one that it works on.
    step.inputs.sort_by_key(|file| file.ends_with(MODULE_ID_ENDING));
}

pub fn action_of(kind: ToolkitProgram) -> &'static Action {
    match kind {
        ToolkitProgram::Cicc => &COMPILE,
        ToolkitProgram::Cudafe => &SPLIT_HOST,
        ToolkitProgram::Ptxas => &images::ASSEMBLE,
        ToolkitProgram::Fatbinary => &images::BUNDLE,
        ToolkitProgram::Nvlink => &LINK,
    }
}

/// A tool's words with those of its options files, and less the flags for files that no later step needs.
fn needed_words(
    draft: &mut Draft<'_, '_>,
    sub_commands: &SubCommands,
    kind: ToolkitProgram,
    words: &[String],
) -> Vec<String> {
    let mut words = draft.inline_options_files(words.to_vec());
    if matches!(sub_commands.goal, Goal::Cubin(_)) {
        words = DIALECT_OF_TOOLS.without(Property::ForHostPass, &words);
    }
    // Where an object is to hold PTX alone, ptxas only checks it. Here it makes the cubin that the views may ask for.
    if kind == ToolkitProgram::Ptxas
        && let Some(arch) = arch_of(&words)
        && sub_commands.files(&words).len() == 1
    {
        words.retain(|word| !word.starts_with("-arch="));
        words.extend(words![
            format!("-arch={arch}"),
            "-o",
            format!("{}/{}", sub_commands.work, images::cubin_file(arch))
        ]);
    }
    if kind == ToolkitProgram::Nvlink { without_what_was_linked_before(draft, words) } else { words }
}

/// nvlink writes some files anew for each architecture. Only its first step is to make them.
pub fn without_what_was_linked_before(draft: &Draft<'_, '_>, words: Vec<String>) -> Vec<String> {
    let is_first = !draft.graph.steps.iter().any(|step| step.action.name == LINK.name);
    if is_first { words } else { DIALECT_OF_TOOLS.without(Property::SameInEveryLink, &words) }
}

fn output_for(draft: &mut Draft<'_, '_>, branch: &Branch, file: &str) -> Output {
    match file.rsplit('.').next() {
        Some("ptx") => ptx_output::new(draft, branch, file),
        Some("cubin") => Output::of_stage(Stage::Cubin, file),
        Some("fatbin") => Output::of_stage(Stage::Fatbin, file),
        _ if file.ends_with(stubs::ENDING) => stubs::output(file),
        // The id holds no line numbers.
        _ if file.ends_with(MODULE_ID_ENDING) => Output::new(file).movable(|_, id| Some(id.to_vec())),
        _ => Output::new(file),
    }
}

pub fn finish_cicc_s_file(
    finishing: &Finishing<'_>,
    output: &Output,
    bytes: Vec<u8>,
    findings: &mut Findings,
) -> Vec<u8> {
    if output.stage == Some(Stage::Ptx) {
        ptx_output::finish(finishing, output, bytes, findings)
    } else if output.file.ends_with(stubs::ENDING) {
        stubs::with_every_marker(bytes)
    } else {
        bytes
    }
}

pub fn add_what_cicc_reads(
    draft: &mut Draft<'_, '_>,
    nvcc: &Nvcc,
    sub_commands: &SubCommands,
    step: &mut Step,
) -> Result<()> {
    step.add_tool(draft.prober.tool(&nvcc.program)?);
    let Some(folder) = sub_commands.dryrun.variables.get(LIBDEVICE_VARIABLE) else { return Ok(()) };
    let folder = sub_commands.placeholders.fill(folder);
    for file in draft.prober.trail.list(&draft.graph.roots.locate(&folder)) {
        if file.extension().is_some_and(|ending| ending == "bc") {
            step.add_tool_file(file);
        }
    }
    step.command.variables.push((LIBDEVICE_VARIABLE.to_owned(), draft.graph.roots.portable(&folder)));
    Ok(())
}

/// For each `-l`, nvlink takes the first such library in the folders that `-L` names.
pub fn add_what_nvlink_reads(draft: &Draft<'_, '_>, step: &mut Step) {
    let args = step.command.args.clone();
    // For link-time optimization, it loads the compiler from this folder.
    for nvvm in args.iter().filter_map(|arg| Some(draft.graph.roots.locate(arg.strip_prefix("-nvvmpath=")?))) {
        let files = ["lib64/libnvvm.so", "libdevice/libdevice.10.bc"].map(|name| nvvm.join(name));
        for file in files.into_iter().filter(|file| draft.prober.trail.is_file(file)) {
            step.add_tool_file(file);
        }
    }
    let folders: Vec<_> = library_folders(&args).into_iter().map(|folder| draft.graph.roots.locate(folder)).collect();
    for name in library_names(&args) {
        for ending in ["so", "a"] {
            let mut places = folders.iter().map(|folder| folder.join(format!("lib{name}.{ending}")));
            if let Some(library) = places.find(|place| draft.prober.trail.is_file(place)) {
                step.add_tool_file(library);
            }
        }
    }
}
