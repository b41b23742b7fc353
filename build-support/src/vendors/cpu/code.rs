//! The steps that make assembly for a CPU, and an object of that.

use std::path::Path;

use super::{analysis, asm, listing};
use crate::Result;
use crate::model::action::{Action, Findings, Finishing, Input, Surroundings};
use crate::model::options::{LineTables, Options};
use crate::model::roots::work_file;
use crate::model::stage::Stage;
use crate::model::step::Output;
use crate::model::target::{Branch, HOST, Target};
use crate::os::platform;
use crate::tools::draft::Draft;
use crate::tools::gnu::driver;
use crate::tools::gnu::header_names::EMBED_FOLDER_FLAG;
use crate::tools::gnu::steps::{DriverCommand, driver_step};
use crate::tools::llvm::clang::UnoptimizedIr;
use crate::tools::llvm::find::Llvm;
use crate::tools::llvm::inlined_calls;
use crate::tools::llvm::pipeline::{CodeTarget, Pipeline};
use crate::tools::messages::{code_generator, compiler_tool};
use crate::tools::words;

static GENERATE: Action = Action { finish: note_functions, ..code_generator("generate") };
static GENERATE_WITH_OLDER_LLC: Action =
    Action { prepare_input: inlined_calls::prepare_input, finish: restore_calls, ..code_generator("generate") };
static ASSEMBLE: Action = Action { prepare_input: as_delivered, ..compiler_tool("compile-host") };

/// clang warns of each flag that its assembler has no use for.
const QUIET_ABOUT_UNUSED: &str = "-Qunused-arguments";

pub fn asm_file(branch: &Branch) -> String {
    format!("{branch}.s")
}

/// The flag that chooses a CPU, for gcc and clang. The baseline needs none.
pub fn cpu_flags(options: &Options, cpu: &Target) -> Vec<String> {
    let machine = options.host.triple.as_deref().unwrap_or(platform::PROCESSOR);
    if cpu.name == HOST {
        Vec::new()
    } else if machine.starts_with("x86") || machine.starts_with("i686") {
        words![format!("-march={}", cpu.name)]
    } else {
        words![format!("-mcpu={}", cpu.name)]
    }
}

/// The flags that make clang's code for a CPU fit into a Rust crate.
pub fn clang_flags(options: &Options, cpu: &Target) -> Vec<String> {
    let mut args = words!["-ffunction-sections", "-fdata-sections"];
    args.extend(cpu_flags(options, cpu));
    if platform::NEEDS_PIC {
        args.push("-fPIC".into());
    }
    if let Some(triple) = options.host.llvm_triple() {
        args.push(format!("--target={triple}"));
    }
    args
}

pub fn plan_from_ir(draft: &mut Draft<'_, '_>, llvm: &Llvm, cpu: &Target, ir: &UnoptimizedIr) -> Result<()> {
    let branch = cpu.branch();
    let target = CodeTarget {
        branch: branch.clone(),
        flags: words![format!("-mcpu={}", ir.backend.cpu)],
        llc_flags: Vec::new(),
        generate: &GENERATE,
        generate_with_older_llc: &GENERATE_WITH_OLDER_LLC,
    };
    let pipeline = Pipeline::new(draft, llvm, &ir.backend, target)?;
    let optimized = pipeline.plan_optimizer(draft, &ir.file);
    draft.add(pipeline.generate(&optimized, Output::of_stage(Stage::Asm, &asm_file(&branch))));

    let mut flags = words![format!("--target={}", ir.backend.triple)];
    // The assembler pads with the CPU's own instructions, and on Arm refuses those that the baseline lacks.
    flags.extend(cpu_flags(&draft.spec.options, cpu));
    // The flags of the other languages are not clang's.
    if draft.spec.language.has_preprocessor {
        flags.extend_from_slice(&draft.spec.options.flags);
    }
    plan_object(draft, &branch, &llvm.clang.path, flags)?;
    analysis::plan(draft, &branch, &ir.backend.cpu, Some(llvm))
}

/// The driver gets all of the compiler's flags, and picks those for the assembler as it would in one command.
pub fn plan_object(draft: &mut Draft<'_, '_>, branch: &Branch, driver: &Path, mut args: Vec<String>) -> Result<()> {
    let asm = asm_file(branch);
    let object = format!("{branch}.o");
    // clang would hand this to its assembler, which refuses it.
    args.retain(|arg| !arg.starts_with(EMBED_FOLDER_FLAG));
    // The assembly has its line tables already.
    args.extend(words!["-g0", "-c", "-x", "assembler", "-o", work_file(&object)]);
    if driver::accepts(draft.prober, driver, QUIET_ABOUT_UNUSED) {
        args.push(QUIET_ABOUT_UNUSED.into());
    }
    let command = DriverCommand { action: &ASSEMBLE, branch, driver, args, gcc_flags: &[], input: &work_file(&asm) };
    let (step, _) = driver_step(draft, command)?;
    draft.add(step.with_input(&asm).with_output(Output::of_stage(Stage::Object, &object)));
    Ok(())
}

/// Assembly with the line tables that were asked for. Objects are made from it in this form too.
pub fn as_delivered(code: &Input, unit: &Surroundings<'_>) -> Option<Vec<u8>> {
    if code.stage != Some(Stage::Asm) || unit.line_tables != LineTables::Stripped {
        return None;
    }
    Some(asm::without_line_tables(&String::from_utf8_lossy(code.blob.bytes())).into_bytes())
}

/// Finishes assembly, whose global functions count as its kernels.
pub fn note_functions(_: &Finishing<'_>, _: &Output, code: Vec<u8>, findings: &mut Findings) -> Vec<u8> {
    for function in listing::read(&String::from_utf8_lossy(&code)).functions {
        if function.is_kernel {
            findings.kernels.push(function.name.to_owned());
        }
    }
    code
}

fn restore_calls(finishing: &Finishing<'_>, output: &Output, code: Vec<u8>, findings: &mut Findings) -> Vec<u8> {
    note_functions(finishing, output, inlined_calls::finish(finishing, &code, None), findings)
}
