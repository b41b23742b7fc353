//! The steps of a call: nvcc's own sub-commands, and beside them those that make the stages for the views.

use std::path::Path;
use std::sync::Arc;

use kdump_cache::Hash;

use super::actions::{self, path_part_of_id};
use super::commands::{Commands, LINE_TABLES_FLAG, portable_word};
use crate::Result;
use crate::error::{bail, error, utf8};
use crate::model::action::Action;
use crate::model::roots::{self, work_file};
use crate::model::stage::Stage;
use crate::model::step::{Output, Step};
use crate::model::target::Branch;
use crate::os::platform::CURRENT_FOLDER;
use crate::routes::nvcc::command_line::library_folders;
use crate::routes::nvcc::host_steps::{self, HostActions};
use crate::routes::nvcc::module_id::SEED_FLAG;
use crate::routes::nvcc::sub_commands::{Kind, SubCommands, ToolkitProgram, arch_of};
use crate::routes::nvcc::{Nvcc, incremental, replay};
use crate::tools::draft::{Draft, Product};
use crate::tools::flags::Property;
use crate::tools::flags::scan::borrowed;
use crate::tools::{gnu, words};
use crate::vendors::nvidia::arch::Arch;
use crate::vendors::nvidia::flags::DIALECT_OF_TOOLS;
use crate::vendors::nvidia::images;

static HOST_ACTIONS: HostActions = HostActions {
    for_gpu: &actions::PREPROCESS_FOR_PTX,
    for_host: &actions::PREPROCESS_FOR_ASM,
    for_stubs: &actions::PREPROCESS_STUBS,
    hides_paths: false,
};

const PATH_FLAG: &str = "--orig_src_path_name";
const RESTORED_PTX: &str = "as-called.ptx";

/// Gives the file that the caller wants.
pub fn plan(draft: &mut Draft<'_, '_>, nvcc: &Nvcc, commands: &Commands) -> Result<String> {
    draft.graph.restoring.keeps_line_tables = commands.has_line_tables();
    draft.graph.leading_messages.clone_from(&commands.warnings);
    let all = &commands.all;
    let source = draft.graph.source.clone();
    for command in &all.dryrun.commands {
        let program = replay::find_program(draft, all, &command[0])?;
        match Kind::of(command) {
            Some(Kind::HostPreprocessor) => {
                let mut words = host_words(draft, &command[1..]);
                words.retain(|word| *word != source);
                host_steps::plan_preprocessor(draft, all, &HOST_ACTIONS, &program, &words)?;
                replay::visit_namesake_on_path(draft, &command[0], &program);
            }
            Some(Kind::HostCompiler) => {
                host_steps::plan_compiler(draft, all, &HOST_ACTIONS, &program, &host_words(draft, &command[1..]))?;
            }
            Some(Kind::Toolkit(kind)) => plan_toolkit_step(draft, nvcc, commands, kind, &program, &command[1..])?,
            None => {}
        }
    }
    if commands.writes_paths() {
        let folder = utf8(draft.prober.folder)?;
        for step in draft.graph.steps.iter_mut().filter(|step| step.command.in_package) {
            name_real_folder(step, folder);
        }
    }
    plan_cubins_for_views(draft, commands)?;

    if commands.wanted != Stage::Ptx {
        return Ok(commands.result.clone());
    }
    let step = Step::in_process(&actions::RESTORE_PTX, &draft.spec.branch_of_gpus(), Vec::new());
    draft.add(step.with_input(&commands.result).with_output(Output::new(RESTORED_PTX)));
    Ok(RESTORED_PTX.to_owned())
}

/// The host compiler's words, with roots in place of this machine's folders.
fn host_words(draft: &Draft<'_, '_>, words: &[String]) -> Vec<String> {
    let roots = &draft.graph.roots;
    let mut portable = Vec::new();
    let mut previous = "";
    for word in words {
        portable.push(match previous {
            "-D" => word.clone(),
            "-isystem" => portable_word(&as_gcc_spells(word, draft), roots),
            _ => portable_word(word, roots),
        });
        previous = word;
    }
    portable
}

/// gcc names a system header by its real path if that is shorter. kdump turns that off, in order to see links, and so
/// does the same for the folder here.
fn as_gcc_spells(system_folder: &str, draft: &Draft<'_, '_>) -> String {
    let real = draft.prober.trail.real_path(&draft.prober.folder.join(system_folder)).ok();
    let real = real.as_deref().and_then(Path::to_str).filter(|real| real.len() < system_folder.len());
    real.unwrap_or(system_folder).to_owned()
}

/// Debug data names the folder that a compiler ran in, which the compiler takes from this variable.
fn name_real_folder(step: &mut Step, folder: &str) {
    step.command.args.retain(|arg| !arg.starts_with(&format!("-fdebug-prefix-map={CURRENT_FOLDER}")));
    step.command.variables.retain(|(name, _)| name != "PWD");
    step.command.variables.push(("PWD".to_owned(), folder.to_owned()));
}

fn plan_toolkit_step(
    draft: &mut Draft<'_, '_>,
    nvcc: &Nvcc,
    commands: &Commands,
    kind: ToolkitProgram,
    program: &Path,
    words: &[String],
) -> Result<()> {
    let all = &commands.all;
    let mut words = draft.inline_options_files(words.to_vec());
    if !commands.needs_host_files() {
        words = DIALECT_OF_TOOLS.without(Property::ForHostPass, &words);
    }
    if kind == ToolkitProgram::Nvlink {
        if library_folders(&words).iter().any(|folder| !folder.starts_with('/')) {
            bail!("nvlink runs in another folder, where it would not find the libraries");
        }
        words = replay::without_what_was_linked_before(draft, words);
    }
    // `--ident` only puts the source's name into the fatbin.
    let read: Vec<_> = words.iter().filter(|word| !word.starts_with("--ident=")).cloned().collect();
    draft.check_cacheability(&read, DIALECT_OF_TOOLS);
    let branch = replay::branch_of(draft, kind, &words);

    // Debug data names the folder that cicc ran in.
    let runs_in_package = kind == ToolkitProgram::Cicc && commands.debugs_device_code();
    let mut args = if runs_in_package { all.fill(&words) } else { all.fill_locally(&words) };
    if matches!(kind, ToolkitProgram::Cicc | ToolkitProgram::Cudafe) {
        make_module_id_portable(draft, commands, &mut args)?;
    }
    if kind == ToolkitProgram::Cicc {
        args.retain(|arg| arg != LINE_TABLES_FLAG);
        if !commands.debugs_device_code() {
            args.insert(0, LINE_TABLES_FLAG.into());
        }
    }
    let action = if runs_in_package { &actions::COMPILE_FOR_DEBUGGER } else { action_of(kind) };
    let mut step = draft.tool_step(action, &branch, program, args)?;
    step.command.in_package = runs_in_package;
    step.command.variables = all.other_variables();
    replay::add_files(draft, all, &words, &mut step);

    match kind {
        ToolkitProgram::Cicc => replay::add_what_cicc_reads(draft, nvcc, all, &mut step)?,
        // For PTX that gets no machine code, ptxas only checks it. The fatbin waits for that.
        ToolkitProgram::Ptxas if step.outputs.is_empty() => {
            let checked = format!("{branch}.checked");
            step.command.stdout = Some(checked.clone());
            step.outputs.push(Output::new(&checked));
        }
        ToolkitProgram::Fatbinary => {
            step.inputs.extend(draft.graph.steps.iter().filter_map(|step| step.command.stdout.clone()));
        }
        ToolkitProgram::Nvlink => replay::add_what_nvlink_reads(draft, &mut step),
        _ => {}
    }
    for output in &mut step.outputs {
        adjust_output(draft, output);
    }
    if kind == ToolkitProgram::Cicc {
        step = incremental::in_place_of(draft, nvcc, step)?;
    }
    draft.add(step);
    Ok(())
}

fn action_of(kind: ToolkitProgram) -> &'static Action {
    match kind {
        ToolkitProgram::Ptxas => &actions::ASSEMBLE,
        ToolkitProgram::Fatbinary => &actions::BUNDLE,
        ToolkitProgram::Cicc | ToolkitProgram::Cudafe | ToolkitProgram::Nvlink => replay::action_of(kind),
    }
}

fn adjust_output(draft: &Draft<'_, '_>, output: &mut Output) {
    // The views want a cubin with line tables, which the caller's may lack.
    if output.stage == Some(Stage::Cubin) && draft.spec.product != Product::Link {
        output.stage = None;
    }
    if let Some((stored, _)) = draft.graph.restoring.module_id.clone()
        && output.file.ends_with(replay::MODULE_ID_ENDING)
    {
        let objection = "this nvcc makes its module ids in a way that kdump does not know";
        output.check = Some(Arc::new(move |id| (!id.starts_with(stored.as_bytes())).then(|| objection.to_owned())));
    }
}

/// The front ends name private symbols after the source's real path. They get a portable one instead, and the real id is
/// put back afterwards. So a unit with no such symbol is the same in every checkout, and the others share cicc's work.
fn make_module_id_portable(draft: &mut Draft<'_, '_>, commands: &Commands, args: &mut Vec<String>) -> Result<()> {
    let label = roots::label(&draft.graph.source);
    let position = args.iter().position(|arg| arg == PATH_FLAG).ok_or_else(|| error!("cicc gets no {PATH_FLAG}"))? + 1;
    let real = args.get(position).cloned().unwrap_or_default();
    // Relocatable code and debug data also hold the id as numbers, and a link may lead to a file of another name.
    let can_be_restored = !commands.is_relocatable()
        && !commands.writes_paths()
        && Path::new(&real).file_name() == Path::new(&label).file_name();
    if can_be_restored {
        draft.graph.restoring.module_id = Some((path_part_of_id(&label), path_part_of_id(&real)));
        for arg in args.iter_mut().filter(|arg| **arg == real || **arg == commands.all.source) {
            arg.clone_from(&label);
        }
    }
    if commands.all.knows_seed && !args.iter().any(|arg| arg == SEED_FLAG) {
        args.splice(0..0, words![SEED_FLAG, seed(draft, commands)]);
    }
    Ok(())
}

/// For a file with no public symbol, nvcc ends the id in a random number. Objects that are made from one file with other
/// macros or headers may be linked together, and so need different numbers.
fn seed(draft: &Draft<'_, '_>, commands: &Commands) -> String {
    let mut parts = vec![draft.graph.source.clone(), draft.spec.options.namespace.clone()];
    if commands.wanted == Stage::Object {
        let words = borrowed(&commands.all.dryrun.commands[0]);
        for argument in gnu::flags::DIALECT.scan(&words).iter().filter(|flag| flag.has(Property::ForPreprocessor)) {
            // One architecture's code is shared whatever the others are.
            if !argument.words[0].starts_with("-D__CUDA_ARCH") {
                parts.extend(argument.words.iter().map(|word| portable_word(word, &draft.graph.roots)));
            }
        }
    }
    format!("0x{}", &Hash::of_parts(parts).to_string()[..7])
}

/// Plans a cubin with line tables and ptxas's report for each architecture, to be made on request.
fn plan_cubins_for_views(draft: &mut Draft<'_, '_>, commands: &Commands) -> Result<()> {
    let all = &commands.all;
    for command in all.dryrun.commands.iter().chain(&commands.further) {
        let Some(arch) = arch_of(command).filter(|_| Kind::of(command) == Some(Kind::Toolkit(ToolkitProgram::Ptxas)))
        else {
            continue;
        };
        let ptx = if commands.wanted == Stage::Ptx {
            Some(commands.result.clone())
        } else {
            all.files(command).into_iter().next()
        };
        if let Some(ptx) = ptx {
            plan_cubin_for_views(draft, all, command, arch, &ptx)?;
        }
    }
    Ok(())
}

/// `command` is that of ptxas.
pub fn plan_cubin_for_views(
    draft: &mut Draft<'_, '_>,
    all: &SubCommands,
    command: &[String],
    arch: Arch,
    ptx: &str,
) -> Result<()> {
    if !Arch::among(&draft.spec.targets).contains(&arch) || draft.graph.has_file(&images::cubin_file(arch)) {
        return Ok(());
    }
    let program = replay::find_program(draft, all, &command[0])?;
    let args = view_args(draft, all, &command[1..], arch, ptx);
    let step = draft.tool_step(&images::ASSEMBLE, &Branch::named(&arch.to_string()), &program, args)?;
    draft.add(Step { outputs: images::assembler_outputs(arch), ..step.with_input(ptx) });
    Ok(())
}

/// The caller's flags for ptxas, with kdump's own files.
fn view_args(draft: &mut Draft<'_, '_>, all: &SubCommands, words: &[String], arch: Arch, ptx: &str) -> Vec<String> {
    let mut args = all.fill(&DIALECT_OF_TOOLS.without(Property::Output, &draft.inline_options_files(words.to_vec())));
    args.retain(|arg| !arg.starts_with(&work_file("")) && !arg.starts_with("-arch=") && arg != "--generate-line-info");
    if !draft.spec.options.gpu.debug {
        args.push("--generate-line-info".into());
    }
    args.extend(words![format!("-arch={arch}"), images::REPORT_FLAG, ptx, "-o", images::cubin_file(arch)]);
    args
}
