//! The steps after assembly for the host, which all routes share: the object, and the analysis of the hot loop.

use std::path::Path;

use super::{Planner, words};
use crate::arch::HOST;
use crate::roots::{self, WORK};
use crate::step::{Action, Command, Output, Step};
use crate::toolchain::Llvm;
use crate::{Result, Stage};

impl Planner<'_, '_> {
    /// The flags that choose a CPU, for gcc and clang.
    pub(super) fn cpu_flags(&self, cpu: &str) -> Vec<String> {
        let machine = self.plan.options.host_target.as_deref().unwrap_or(std::env::consts::ARCH);
        let is_x86 = machine.starts_with("x86") || machine.starts_with("i686");
        (cpu != HOST).then(|| format!("-m{}={cpu}", if is_x86 { "arch" } else { "cpu" })).into_iter().collect()
    }

    pub(super) fn plan_object(&mut self, cpu: &str, compiler: &Path, mut args: Vec<String>) -> Result<()> {
        let (asm, object) = (format!("{cpu}.s"), format!("{cpu}.o"));
        args.extend(words!["-c", "-x", "assembler", "-o", object]);
        let expansion = self.prober.expand(compiler, &[args.clone(), words!["-"]].concat(), &self.plan.roots)?;
        args.extend(words![format!("-fdebug-prefix-map={}=.", roots::root(WORK)), asm]);
        let mut step = self.isolated_step(Action::CompileHost, cpu, compiler, args)?;
        step.tool.merge(expansion.tool);
        self.add(step, &[&asm], [Output::new(&object, Stage::Object)]);
        Ok(())
    }

    /// `model` is the name by which LLVM knows the CPU.
    pub(super) fn plan_analysis(&mut self, cpu: &str, model: &str, llvm: Option<&Llvm>) -> Result<()> {
        let mut args = words![format!("-mcpu={model}")];
        args.extend(self.plan.options.host_target.iter().map(|target| format!("-mtriple={target}")));
        let mca = llvm.map_or("llvm-mca".into(), |llvm| llvm.program("llvm-mca"));
        let analyze = self.isolated_step(Action::Analyze, cpu, &mca, args)?;
        let line = self.plan.options.mark_line.clone();
        self.plan.steps.extend(marking_steps(analyze, cpu, None, line.as_deref()));
        Ok(())
    }
}

/// The step that marks a loop, and `analyze` made to follow it. Their files' names start with `stem`.
pub fn marking_steps(mut analyze: Step, stem: &str, function: Option<&str>, line: Option<&str>) -> [Step; 2] {
    let (cpu, [marked, body, report]) =
        (analyze.arch.clone(), ["marked.s", "loop.s", "txt"].map(|end| format!("{stem}.{end}")));
    let args = words![function.unwrap_or_default(), line.unwrap_or_default()];
    let mut mark = Step::new(Action::Mark, &cpu, Command { args, ..Command::default() });
    mark.inputs = vec![format!("{cpu}.s")];
    mark.outputs = vec![Output::new(&marked, Stage::MarkedAsm), Output::new(&body, None)];

    // It gets the loop alone, since it does not know all of gcc's directives.
    analyze.command.args.retain(|arg| arg.starts_with("-m"));
    analyze.command.args.extend(words![body, "-o", report]);
    (analyze.inputs, analyze.outputs) = (vec![body], vec![Output::new(&report, Stage::Analysis)]);
    [mark, analyze]
}
