//! The steps after PTX, which all routes share: cubin, SASS and fatbin.

use std::path::PathBuf;

use super::{Planner, words};
use crate::arch::Arch;
use crate::step::{Action, Output, REPORT_FLAG, resources_file};
use crate::{Result, Stage};

pub fn ptx_file(arch: Arch) -> String {
    format!("{arch}.ptx")
}

fn cubin_file(arch: Arch) -> String {
    format!("{arch}.cubin")
}

pub const FATBIN_FILE: &str = "unit.fatbin";

impl Planner<'_, '_> {
    fn toolkit_program(&self, name: &str) -> PathBuf {
        self.prober.toolkit_program(self.toolchain.toolkit(), name).unwrap_or_else(|| name.into())
    }

    /// Assembles PTX the way that clang's driver would.
    pub(super) fn plan_cubin(&mut self, arch: Arch, opt_level: &str) -> Result<()> {
        let options = &self.plan.options;
        let mut args = words!["-m64", "--gpu-name", arch];
        args.extend(match options.device_debug {
            true => words!["-g", "--dont-merge-basicblocks", "--return-at-end"],
            false => words![opt_level, "-lineinfo"],
        });
        args.extend(options.relocatable.then(|| "-c".into()));
        args.extend(options.max_registers.map(|limit| format!("-maxrregcount={limit}")));
        args.extend(options.warnings_as_errors.then(|| "-Werror".into()));
        args.extend(options.ptxas_flags.iter().cloned());
        self.audit(&args);
        args.extend(words![REPORT_FLAG, ptx_file(arch), "-o", cubin_file(arch)]);
        let step = self.isolated_step(Action::Assemble, &arch.to_string(), &self.toolkit_program("ptxas"), args)?;
        self.add(
            step,
            &[&ptx_file(arch)],
            [Output::new(&cubin_file(arch), Stage::Cubin), Output::new(&resources_file(&arch.to_string()), None)],
        );
        Ok(())
    }

    /// The branch and file of each output of a stage that is planned so far.
    fn planned(&self, stage: Stage) -> Vec<(String, String)> {
        let outputs = self.plan.steps.iter().flat_map(|step| step.outputs.iter().map(move |output| (step, output)));
        outputs
            .filter(|(_, output)| output.stage == Some(stage))
            .map(|(step, output)| (step.arch.clone(), output.file.clone()))
            .collect()
    }

    /// All that follows the cubins, if there are any.
    pub(super) fn plan_images(&mut self) -> Result<()> {
        if self.plan.targets.gpus.is_empty() {
            return Ok(());
        }
        self.plan_sass()?;
        self.plan_fatbin()
    }

    /// Disassembles every cubin, with its source lines.
    pub(super) fn plan_sass(&mut self) -> Result<()> {
        for (arch, cubin) in self.planned(Stage::Cubin) {
            let (mut args, sass) = (words!["--print-code", "--print-line-info-inline", cubin], format!("{arch}.sass"));
            // LLVM keeps inlined calls from ptxas, so they are looked up in the PTX afterwards.
            let ptx = Some(format!("{arch}.ptx")).filter(|ptx| {
                self.plan
                    .steps
                    .iter()
                    .any(|step| matches!(step.action, Action::Generate | Action::Join) && step.makes(ptx))
            });
            args.extend(ptx.is_some().then(|| "--print-line-info-ptx".into()));
            let mut step = self.isolated_step(Action::Disassemble, &arch, &self.toolkit_program("nvdisasm"), args)?;
            step.command.stdout = Some(sass.clone());
            let inputs: Vec<_> = [cubin.as_str()].into_iter().chain(ptx.as_deref()).collect();
            self.add(step, &inputs, [Output::new(&sass, Stage::Sass)]);
        }
        Ok(())
    }

    /// Bundles every cubin, and PTX for newer GPUs.
    pub(super) fn plan_fatbin(&mut self) -> Result<()> {
        let archs = self.plan.targets.gpus.clone();
        let (mut args, mut inputs) = (words!["-64", format!("--create={FATBIN_FILE}")], Vec::new());
        for (stage, kind) in [(Stage::Cubin, "elf"), (Stage::Ptx, "ptx")] {
            for (arch, (_, file)) in archs.iter().zip(self.planned(stage)) {
                if stage == Stage::Cubin || arch.embeds_ptx(&archs) {
                    args.push(format!("--image3=kind={kind},sm={},file={file}", arch.code()));
                    inputs.push(file);
                }
            }
        }
        args.extend(self.plan.options.device_debug.then(|| "-g".into()));
        let step = self.isolated_step(Action::Bundle, &Arch::join(&archs), &self.toolkit_program("fatbinary"), args)?;
        self.add(
            step,
            &inputs.iter().map(String::as_str).collect::<Vec<_>>(),
            [Output::new(FATBIN_FILE, Stage::Fatbin)],
        );
        Ok(())
    }
}
