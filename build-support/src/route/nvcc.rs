//! CUDA through nvcc: the command lines that it is asked about.

use std::path::Path;

use super::dryrun::{Dryrun, Placeholders};
use super::images::ptx_file;
use super::replay::Replay;
use super::{Planner, words};
use crate::arch::Arch;
use crate::error::{bail, error};
use crate::request::LineTables;
use crate::roots::{self, work_file};
use crate::step::{Action, Output};
use crate::{Result, Stage, tag};

/// What nvcc is to make.
#[derive(Clone, Copy, PartialEq)]
pub enum Goal {
    Cubin(Arch),
    Object,
    DeviceLink,
}

impl Planner<'_, '_> {
    pub(super) fn plan_nvcc(&mut self, nvcc: &Path, with_host: bool) -> Result<()> {
        if with_host {
            self.plan_goal(nvcc, Goal::Object)?;
        } else {
            // Asked about one at a time, no architecture's code depends on which others there are.
            self.plan.targets.gpus.clone().into_iter().try_for_each(|arch| self.plan_goal(nvcc, Goal::Cubin(arch)))?;
            self.plan_fatbin()?;
        }
        self.plan_sass()
    }

    pub(super) fn plan_nvcc_link(&mut self, nvcc: &Path) -> Result<()> {
        self.plan_goal(nvcc, Goal::DeviceLink)?;
        self.plan_sass()
    }

    fn plan_goal(&mut self, nvcc: &Path, goal: Goal) -> Result<()> {
        let mut placeholders = Placeholders::default();
        let root = self.toolchain.toolkit().map(|toolkit| self.portable(&toolkit.root)).transpose()?;
        let (toolkit, work) =
            (placeholders.hide(&root.unwrap_or_default()), placeholders.hide(&roots::root(roots::WORK)));
        let stem = if let Goal::Cubin(arch) = goal { arch.to_string() } else { "unit".to_owned() };
        let source = placeholders.hide_as(&self.plan.source, &format!("/{stem}.cu"));

        let mut args = self.nvcc_flags(goal, |text| placeholders.hide(text));
        args.extend(match goal {
            Goal::Cubin(arch) => words!["--cubin", source, "-o", format!("{work}/{arch}.cubin")],
            Goal::Object => words!["-c", source, "-o", format!("{work}/unit.o")],
            Goal::DeviceLink => {
                let objects = self.plan.supplied.iter().map(|(file, _)| format!("{work}/{file}"));
                objects.chain(words!["-dlink", "-o", format!("{work}/unit.o")]).collect()
            }
        });
        args.extend(words!["--dryrun", "--keep", "--keep-dir", work]);
        let answer = self.prober.ask(nvcc, &args)?;
        if !answer.success {
            return Err(self.refusal(nvcc, &answer.text));
        }

        let driver = self.prober.tool(nvcc)?;
        let replay = Dryrun::parse(&answer.text, &toolkit).map(|dryrun| Replay {
            dryrun,
            placeholders,
            work,
            source,
            goal,
            driver,
        });
        match replay.filter(Replay::is_understood) {
            Some(replay) => self.plan_replay(&replay),
            None => self.plan_whole_nvcc(nvcc, goal),
        }
    }

    /// `hide` is applied to each operand that a shell could mangle.
    fn nvcc_flags(&self, goal: Goal, mut hide: impl FnMut(&str) -> String) -> Vec<String> {
        let (options, all) = (&self.plan.options, &self.plan.targets.gpus);
        let mut args = Vec::new();
        for arch in if let Goal::Cubin(arch) = &goal { std::slice::from_ref(arch) } else { all } {
            let code = arch.code();
            let ptx =
                if goal == Goal::Object && arch.embeds_ptx(all) { format!(",compute_{code}") } else { String::new() };
            args.extend(words!["-gencode", format!("arch=compute_{code},code=[sm_{code}{ptx}]")]);
        }
        // `-O` is for host code alone; device code is optimized fully unless its tools are told otherwise.
        if !options.has_host_level {
            args.push(format!("-O{}", options.opt_level.unwrap_or(3)));
        }
        if let Some(level @ 0..=2) = options.opt_level.filter(|_| !options.device_debug) {
            args.extend(words![format!("-Xcicc=-O{level}"), format!("-Xptxas=-O{level}")]);
        }
        args.push(if options.device_debug { "-G" } else { "-lineinfo" }.to_owned());
        if !matches!(goal, Goal::Cubin(_)) && !cfg!(windows) {
            args.push("-Xcompiler=-fPIC".into());
            args.extend((options.line_tables != LineTables::Stripped).then(|| "-Xcompiler=-g1".into()));
        }
        args.extend(options.standard.iter().map(|standard| format!("-std={}", standard.replace("gnu", "c"))));
        args.extend(options.fast_math.then(|| "--use_fast_math".into()));
        args.extend(options.max_registers.map(|limit| format!("-maxrregcount={limit}")));
        args.extend(options.warnings_as_errors.then(|| "-Werror=all-warnings".into()));
        args.extend(options.relocatable.then(|| "-rdc=true".into()));
        args.extend(options.host_compiler.iter().map(|compiler| format!("-ccbin={compiler}")));
        args.extend(self.preprocessor_flags.iter().flat_map(|(flag, operand)| words![flag, hide(operand)]));
        args.extend(options.flags.iter().cloned());
        args
    }

    fn refusal(&mut self, nvcc: &Path, answer: &str) -> crate::Error {
        let version = self.toolchain.toolkit().map_or("", |toolkit| &toolkit.version);
        let said: Vec<_> = answer.lines().filter(|line| !line.starts_with("#$ ")).collect();
        let Some(arch) =
            answer.split_once("Unsupported gpu architecture '").and_then(|(_, rest)| rest.split('\'').next())
        else {
            return error!("nvcc {version} does not accept this build's options:\n{}", said.join("\n"));
        };
        let known = self.prober.ask(nvcc, &["--list-gpu-code"]).map(|answer| answer.text).unwrap_or_default();
        let mut known: Vec<_> = known.split_whitespace().filter_map(|name| Arch::parse(name).ok()).collect();
        known.sort();
        let is_dropped = Arch::parse(arch).is_ok_and(|arch| known.first().is_some_and(|oldest| arch < *oldest));
        error!(
            "CUDA {version} does not support the architecture {}; it knows {}. Choose one of those, or set CUDA_HOME to {} toolkit.",
            arch.replace("compute_", "sm_"),
            Arch::join(&known).replace('+', ", "),
            if is_dropped { "an older" } else { "a newer" },
        )
    }

    /// Runs nvcc as a whole, where its sub-commands are not those that kdump can run itself (as with MSVC).
    fn plan_whole_nvcc(&mut self, nvcc: &Path, goal: Goal) -> Result<()> {
        self.plan.uncacheable = Some("kdump does not recognize the sub-commands of this nvcc".into());
        let (archs, goals) = match goal {
            Goal::Cubin(arch) => (vec![arch], vec![goal]),
            Goal::Object => (
                self.plan.targets.gpus.clone(),
                self.plan.targets.gpus.iter().map(|&arch| Goal::Cubin(arch)).chain([goal]).collect(),
            ),
            Goal::DeviceLink => {
                bail!("cannot link device code: kdump does not recognize the sub-commands of {}", nvcc.display())
            }
        };
        for goal in goals {
            let (branch, mode, output) = match goal {
                Goal::Cubin(arch) => (arch.to_string(), "--ptx", Output::new(&ptx_file(arch), Stage::Ptx)),
                _ => (Arch::join(&archs), "-c", Output::new("unit.o", Stage::Object)),
            };
            let args = [
                self.nvcc_flags(goal, |text| tag::silenced(text).to_owned()),
                words![mode, self.plan.source, "-o", work_file(&output.file)],
            ]
            .concat();
            let mut step = self.isolated_step(Action::Compile, &branch, nvcc, args)?;
            (step.command.in_package, step.command.variables) = (true, self.prober.environment.keyed()?);
            self.add(step, &[], [output]);
        }
        archs.into_iter().try_for_each(|arch| self.plan_cubin(arch, "-O3"))
    }
}
