//! Running nvcc as a whole, where kdump cannot run its sub-commands itself.
//!
//! ```text
//! nvcc -M ── the digests of its preprocessed texts ── nvcc ── the result, and the PTX that `--keep` leaves
//! ```
//!
//! The first step runs in every build, and only preprocesses, for the host and for each GPU. So whatever a header or a
//! new file does to those passes, it reaches the key of the second, with no model of the host compiler's search.
//! `steps` plans both, `kept` reads what they leave, and `toolchain` finds the programs and files behind them.
//!
//! It may import what `routes` may.

mod kept;
pub mod steps;
mod toolchain;

use self::steps::Whole;
use super::command_line::{self, Goal};
use super::host::Host;
use super::host_steps::OBJECT_FILE;
use super::{Nvcc, module_id, msvc_steps};
use crate::Result;
use crate::model::action::Action;
use crate::model::roots::work_file;
use crate::model::stage::Stage;
use crate::model::step::{Output, Step};
use crate::model::tag;
use crate::os::platform;
use crate::tools::draft::Draft;
use crate::tools::words;
use crate::vendors::nvidia::arch::Arch;
use crate::vendors::nvidia::images::{self, REPORT_FLAG};

/// nvcc starts other programs, so this does not suit a farm.
pub static ASSEMBLE: Action = Action {
    prepare_input: images::prepare_for_ptxas,
    sort_messages: |step, printed, status| images::take_resource_report(step, kept::without_echoes(printed), status),
    ..Action::tool("assemble-whole")
};

pub fn plan(draft: &mut Draft<'_, '_>, nvcc: &Nvcc, host: &Host, goal: Goal) -> Result<()> {
    let flags = arguments_for(draft, nvcc, host, goal)?;
    let object = Output::of_stage(Stage::Object, OBJECT_FILE);
    let archs = match goal {
        Goal::Cubin(arch) => {
            Whole::new(draft.prober, &mut draft.graph, nvcc, host, flags, "--ptx")?.plan_compile(
                draft,
                &[arch],
                Output::new(&format!("{arch}.whole.ptx")),
            );
            vec![arch]
        }
        Goal::Object => {
            let archs = Arch::among(&draft.spec.targets);
            Whole::new(draft.prober, &mut draft.graph, nvcc, host, flags, "-c")?.plan_compile(draft, &archs, object);
            archs
        }
        Goal::DeviceLink => {
            Whole::new(draft.prober, &mut draft.graph, nvcc, host, flags, "-dlink")?.plan_link(draft, object);
            Vec::new()
        }
    };
    for arch in archs {
        plan_cubin(draft, nvcc, host, arch)?;
    }
    Ok(())
}

/// The source is among them, if there is one.
fn arguments_for(draft: &mut Draft<'_, '_>, nvcc: &Nvcc, host: &Host, goal: Goal) -> Result<Vec<String>> {
    let mut flags = command_line::flags(draft, goal, |given| match given.flag {
        "-D" => escaped(tag::silenced(&given.operand)),
        // nvcc includes this in any case.
        _ if msvc_steps::is_tag_header(given) => "cuda_runtime.h".to_owned(),
        _ => given.operand.clone(),
    })?;
    if goal == Goal::DeviceLink {
        return Ok(flags);
    }
    if !draft.graph.source.ends_with(".cu") {
        flags.push("-x=cu".into());
    }
    if module_id::offers_seed(&draft.prober.ask(&nvcc.program, &["--help"])?.text) {
        flags.push(format!("--frandom-seed={}", draft.seed()));
    }
    if goal == Goal::Object && matches!(host, Host::Gnu(_)) {
        // The host's line tables would name the scratch folder.
        flags.push(format!("-Xcompiler=-fdebug-prefix-map={}=", work_file("")));
    }
    flags.push(draft.graph.source.clone());
    Ok(flags)
}

/// nvcc splits a macro at its commas and takes off one layer of backslashes. On Unix, a shell then reads it in quotes.
fn escaped(definition: &str) -> String {
    let mut escaped = String::new();
    for character in definition.chars() {
        match character {
            ',' | '"' => escaped.push('\\'),
            '\\' if platform::USES_MSVC => escaped.push('\\'),
            '\\' => escaped += r"\\\",
            '$' | '`' if !platform::USES_MSVC => escaped += r"\\",
            _ => {}
        }
        escaped.push(character);
    }
    escaped
}

/// It is a run of its own, so that a build that wants only PTX never fails in ptxas.
fn plan_cubin(draft: &mut Draft<'_, '_>, nvcc: &Nvcc, host: &Host, arch: Arch) -> Result<()> {
    let ptx = images::ptx_file(arch);
    // Macros and headers no longer matter.
    let mut args = command_line::flags(draft, Goal::Cubin(arch), |_| "KDUMP_UNUSED".to_owned())?;
    args.extend(host.flags());
    args.extend(words!["--cubin", "-Xptxas", REPORT_FLAG, work_file(&ptx), "-o", work_file(&images::cubin_file(arch))]);

    let mut step = draft.tool_step(&ASSEMBLE, &arch.target().branch(), &nvcc.program, args)?;
    // A user's flags may name files by relative paths.
    step.command.in_package = true;
    step.command.variables = host.variables(draft.prober, &draft.graph.roots)?;
    step.command.variables.push(toolchain::mark_of_last_compile(draft));
    draft.add(Step { outputs: images::assembler_outputs(arch), ..step.with_input(&ptx) });
    Ok(())
}
