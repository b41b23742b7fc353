//! The steps after PTX, which all routes share: cubin, SASS and fatbin.

use super::arch::Arch;
use super::flags::DIALECT_OF_TOOLS;
use super::{ptx, ptx_output, sass, toolkit};
use crate::Result;
use crate::model::action::{Action, Findings, Finishing, Input, ReportFile, SortedMessages, Surroundings};
use crate::model::stage::Stage;
use crate::model::step::{Output, Step};
use crate::model::target::Branch;
use crate::os::process::Status;
use crate::tools::draft::{Draft, Program};
use crate::tools::messages::compiler_tool;
use crate::tools::words;

pub static ASSEMBLE: Action = Action {
    prepare_input: prepare_for_ptxas,
    sort_messages: take_resource_report,
    suits_a_farm: true,
    ..Action::tool("assemble")
};
pub static BUNDLE: Action = Action { prepare_input: ptx_output::as_delivered, ..compiler_tool("bundle") };
static DISASSEMBLE: Action =
    Action { prepare_input: ptx_output::as_delivered, finish: add_inlined_calls, ..compiler_tool("disassemble") };
pub static ON_REQUEST: [&Action; 3] = [&ASSEMBLE, &BUNDLE, &DISASSEMBLE];

/// Makes ptxas report each kernel's resources.
pub const REPORT_FLAG: &str = "--verbose";
pub const FATBIN_FILE: &str = "unit.fatbin";

pub fn ptx_file(arch: Arch) -> String {
    format!("{arch}.ptx")
}

pub fn cubin_file(arch: Arch) -> String {
    format!("{arch}.cubin")
}

/// The file that holds ptxas's report for a branch.
pub fn resources_file(branch: &str) -> String {
    format!("{branch}.resources")
}

/// Where the disassembler's reader learns which calls an instruction was inlined through.
#[derive(Clone, Copy, PartialEq)]
pub enum InlinedCalls {
    InCubin,
    /// LLVM keeps them from ptxas, and writes them in comments.
    InPtx,
}

/// Assembles PTX in the way that clang's driver would.
pub fn plan_cubin(draft: &mut Draft<'_, '_>, arch: Arch, level_flag: &str) -> Result<()> {
    let options = &draft.spec.options;
    let mut args = words!["-m64", "--gpu-name", arch];
    if options.gpu.debug {
        args.extend(words!["-g", "--dont-merge-basicblocks", "--return-at-end"]);
    } else {
        args.extend(words![level_flag, "-lineinfo"]);
    }
    if options.gpu.relocatable {
        args.push("-c".into());
    }
    if let Some(limit) = options.gpu.max_registers {
        args.push(format!("-maxrregcount={limit}"));
    }
    if options.code.warnings_as_errors {
        args.push("-Werror".into());
    }
    args.extend_from_slice(&options.gpu.assembler_flags);
    let mut args = draft.inline_options_files(args);
    draft.check_cacheability(&args, DIALECT_OF_TOOLS);
    args.extend(words![REPORT_FLAG, ptx_file(arch), "-o", cubin_file(arch)]);

    let step = toolkit_step(draft, &ASSEMBLE, &arch.target().branch(), "ptxas", args)?;
    draft.add(Step { outputs: assembler_outputs(arch), ..step.with_input(&ptx_file(arch)) });
    advise_on_architectures(draft);
    Ok(())
}

/// The cubin, and the report.
pub fn assembler_outputs(arch: Arch) -> Vec<Output> {
    vec![Output::of_stage(Stage::Cubin, &cubin_file(arch)), Output::new(&resources_file(&arch.to_string()))]
}

pub fn advise_on_architectures(draft: &mut Draft<'_, '_>) {
    let Some(toolkit) = toolkit::find_if_sound(draft.prober) else { return };
    draft.advise(move |failure| {
        failure.says("is not defined for option 'gpu-name'").then(|| {
            format!(
                "CUDA {} does not support {}. Choose another architecture, or set CUDA_HOME to a toolkit that has it.",
                toolkit.version, failure.branch
            )
        })
    });
}

/// Disassembles every cubin that is planned so far, with its source lines.
pub fn plan_sass(draft: &mut Draft<'_, '_>, calls: InlinedCalls) -> Result<()> {
    for (branch, cubin) in planned(draft, Stage::Cubin) {
        let mut args = words!["--print-code", "--print-line-info-inline", cubin];
        let mut inputs = vec![cubin];
        if calls == InlinedCalls::InPtx {
            args.push("--print-line-info-ptx".into());
            inputs.push(ptx_file(Arch::parse(branch.name())?));
        }
        let sass = format!("{branch}.sass");
        let mut step = toolkit_step(draft, &DISASSEMBLE, &branch, "nvdisasm", args)?;
        step.command.stdout = Some(sass.clone());
        step.inputs = inputs;
        draft.add(step.with_output(Output::of_stage(Stage::Sass, &sass)));
    }
    Ok(())
}

/// Bundles the images that were asked for: usually every cubin, and PTX for newer GPUs.
pub fn plan_fatbin(draft: &mut Draft<'_, '_>) -> Result<()> {
    plan_fatbin_of_one_ptx(draft, None)
}

/// With `ptx_arch`, all branches hold the same PTX, which is for that architecture.
pub fn plan_fatbin_of_one_ptx(draft: &mut Draft<'_, '_>, ptx_arch: Option<Arch>) -> Result<()> {
    let archs = Arch::among(&draft.spec.targets);
    let mut args = words!["-64", format!("--create={FATBIN_FILE}")];
    let mut inputs = Vec::new();
    for (stage, kind) in [(Stage::Cubin, "elf"), (Stage::Ptx, "ptx")] {
        for (arch, (_, file)) in archs.iter().zip(planned(draft, stage)) {
            if (stage == Stage::Cubin && arch.embeds_cubin()) || (stage == Stage::Ptx && arch.embeds_ptx(&archs)) {
                let one_ptx = ptx_arch.filter(|_| stage == Stage::Ptx);
                args.push(format!("--image3=kind={kind},sm={},file={file}", one_ptx.unwrap_or(*arch).code()));
                inputs.push(file);
                if one_ptx.is_some() {
                    break;
                }
            }
        }
    }
    if draft.spec.options.gpu.debug {
        args.push("-g".into());
    }
    let for_driver = flags_for_driver(draft);
    if !for_driver.is_empty() {
        args.push(format!("--cmdline={} ", for_driver.join(" ")));
    }
    let own_flags = draft.inline_options_files(draft.spec.options.gpu.bundler_flags.clone());
    draft.check_cacheability(&own_flags, DIALECT_OF_TOOLS);
    args.extend(own_flags);
    let step = toolkit_step(draft, &BUNDLE, &draft.spec.branch_of_gpus(), "fatbinary", args)?;
    draft.add(Step { inputs, ..step.with_output(Output::of_stage(Stage::Fatbin, FATBIN_FILE)) });
    Ok(())
}

/// The flags of ptxas that a fatbin keeps with its PTX, for the driver that compiles that for a newer GPU.
fn flags_for_driver(draft: &Draft<'_, '_>) -> Vec<String> {
    const IN_EVERY_BUILD: [&str; 6] = ["-m64", "--gpu-name", "-lineinfo", "--generate-line-info", "-o", REPORT_FLAG];
    let Some(step) = draft.graph.steps.iter().find(|step| step.action.name == ASSEMBLE.name) else { return Vec::new() };
    let mut flags = step.command.args.clone();
    flags.retain(|flag| !IN_EVERY_BUILD.contains(&flag.as_str()));
    flags.retain(|flag| !flag.starts_with("-arch=") && flag != step.branch.name());
    // Alone, this is the default.
    if flags.iter().all(|flag| !flag.starts_with("-O") || flag == "-O3") {
        flags.retain(|flag| flag != "-O3");
    }
    flags.retain(|flag| !step.inputs.contains(flag) && !step.promises(flag));
    flags
}

/// A step that runs one of the toolkit's programs, which need not be installed until it is needed.
pub fn toolkit_step(
    draft: &mut Draft<'_, '_>,
    action: &'static Action,
    branch: &Branch,
    program: &str,
    args: Vec<String>,
) -> Result<Step> {
    let toolkit = toolkit::find_if_sound(draft.prober);
    let program = Program::new(program, toolkit::find_program(draft.prober, toolkit.as_ref(), program));
    draft.optional_step(action, branch, program, args)
}

/// The branch and the file of each output of a stage that is planned so far.
fn planned(draft: &Draft<'_, '_>, stage: Stage) -> Vec<(Branch, String)> {
    let mut found = Vec::new();
    for step in &draft.graph.steps {
        for output in step.promised_outputs().filter(|output| output.stage == Some(stage)) {
            found.push((step.branch.clone(), output.file.clone()));
        }
    }
    found
}

pub fn prepare_for_ptxas(code: &Input, unit: &Surroundings<'_>) -> Option<Vec<u8>> {
    match ptx_output::as_delivered(code, unit) {
        Some(delivered) => ptx::with_unknown_file_times(&delivered).or(Some(delivered)),
        None => ptx::with_unknown_file_times(code.blob.bytes()),
    }
}

/// People see the report too if they asked for it themselves.
pub fn take_resource_report(step: &Step, printed: String, _: &Status) -> SortedMessages {
    // A note with a code, such as `(C7508) Potential Performance Loss`, is a warning in all but name.
    let is_report =
        |line: &&str| (line.starts_with("ptxas info") && !line.contains(": (C")) || line.contains(" bytes stack frame");
    let (report, others): (Vec<_>, Vec<_>) = printed.split_inclusive('\n').partition(is_report);
    let text = report.into_iter().filter(|line| !line.contains("Compile time")).collect();
    // NVRTC has this before each of ptxas's flags.
    let flags = step.command.args.iter().map(|arg| arg.trim_start_matches("--ptxas-options="));
    let requests = flags.filter(|flag| ["-v", "-verbose", REPORT_FLAG].contains(flag));
    SortedMessages {
        for_people: if requests.count() > 1 { printed.clone() } else { others.concat() },
        report: Some(ReportFile { file: resources_file(step.branch.name()), text }),
    }
}

fn add_inlined_calls(finishing: &Finishing<'_>, _: &Output, text: Vec<u8>, _: &mut Findings) -> Vec<u8> {
    let [_cubin, ptx] = finishing.inputs else { return text };
    sass::with_inlined_calls(&String::from_utf8_lossy(&text), &String::from_utf8_lossy(ptx.blob.bytes())).into_bytes()
}
