//! Running nvcc as a whole and without the cache, where kdump cannot run its sub-commands itself.

use std::path::Path;

use super::command_line::{self, Goal};
use super::host_steps::OBJECT_FILE;
use super::replay::{COMPILE, LINK};
use crate::Result;
use crate::model::action::Action;
use crate::model::roots::work_file;
use crate::model::stage::Stage;
use crate::model::step::{Output, Step};
use crate::model::tag;
use crate::tools::draft::Draft;
use crate::tools::words;
use crate::vendors::nvidia::arch::Arch;
use crate::vendors::nvidia::images::{self, REPORT_FLAG};
use crate::vendors::nvidia::ptx_output;

struct WholeRun {
    action: &'static Action,
    goal: Goal,
    /// The flags that choose what nvcc makes.
    mode: Vec<String>,
    /// Without any, nvcc reads the source.
    inputs: Vec<String>,
    /// nvcc is told to write the first.
    outputs: Vec<Output>,
}

pub fn plan(draft: &mut Draft<'_, '_>, nvcc: &Path, goal: Goal) -> Result<()> {
    draft.graph.uncacheable = Some("kdump does not recognize the sub-commands of this nvcc".into());
    let outputs = vec![Output::of_stage(Stage::Object, OBJECT_FILE)];
    match goal {
        Goal::Cubin(arch) => plan_cubin(draft, nvcc, arch),
        Goal::Object => {
            for arch in Arch::among(&draft.spec.targets) {
                plan_cubin(draft, nvcc, arch)?;
            }
            add_run(draft, nvcc, WholeRun { action: &COMPILE, goal, mode: words!["-c"], inputs: Vec::new(), outputs })
        }
        Goal::DeviceLink => {
            let inputs = draft.graph.supplied.iter().map(|object| object.file.clone()).collect();
            add_run(draft, nvcc, WholeRun { action: &LINK, goal, mode: words!["-dlink"], inputs, outputs })
        }
    }
}

fn plan_cubin(draft: &mut Draft<'_, '_>, nvcc: &Path, arch: Arch) -> Result<()> {
    let goal = Goal::Cubin(arch);
    let ptx = images::ptx_file(arch);
    let outputs = vec![ptx_output::new(draft, &arch.target().branch(), &ptx)];
    add_run(draft, nvcc, WholeRun { action: &COMPILE, goal, mode: words!["--ptx"], inputs: Vec::new(), outputs })?;

    let mode = words!["--cubin", "-Xptxas", REPORT_FLAG];
    let outputs = images::assembler_outputs(arch);
    add_run(draft, nvcc, WholeRun { action: &images::ASSEMBLE, goal, mode, inputs: vec![ptx], outputs })
}

fn add_run(draft: &mut Draft<'_, '_>, nvcc: &Path, run: WholeRun) -> Result<()> {
    let mut args = command_line::flags(draft, run.goal, |text| tag::silenced(text).to_owned())?;
    args.extend(run.mode);
    if run.inputs.is_empty() {
        if !draft.graph.source.ends_with(".cu") {
            args.push("-x=cu".into());
        }
        args.push(draft.graph.source.clone());
    }
    args.extend(run.inputs.iter().map(|file| work_file(file)));
    args.extend(words!["-o", work_file(&run.outputs[0].file)]);

    let branch = match run.goal {
        Goal::Cubin(arch) => arch.target().branch(),
        Goal::Object | Goal::DeviceLink => draft.spec.branch_of_gpus(),
    };
    let mut step = draft.tool_step(run.action, &branch, nvcc, args)?;
    step.command.in_package = true;
    step.command.variables = draft.prober.environment.keyed()?;
    draft.add(Step { inputs: run.inputs, outputs: run.outputs, ..step });
    Ok(())
}
