//! LLVM IR and bitcode, and the way that the IR of rustc and of MLIR takes to the shared back end.

use super::llvm::Backend;
use super::{Planner, words};
use crate::arch::{Arch, HOST};
use crate::error::bail;
use crate::language::{Language, triple_in};
use crate::roots::work_file;
use crate::step::{Action, Command, Output, Step};
use crate::toolchain::Llvm;
use crate::{Result, Stage};

pub const GPU_TRIPLE: &str = "nvptx64-nvidia-cuda";

/// One architecture of a unit whose IR does not come from clang.
pub struct Branch {
    pub name: String,
    pub gpu: Option<Arch>,
    pub backend: Backend,
}

impl Planner<'_, '_> {
    pub(super) fn plan_ir(&mut self, llvm: &Llvm) -> Result<()> {
        let text = std::fs::read(self.plan.roots.locate(&self.plan.source)).unwrap_or_default();
        let is_text = !text.starts_with(b"BC") && !text.starts_with(&[0xde, 0xc0]);
        let lacks_target = is_text && triple_in(&String::from_utf8_lossy(&text)).is_none();
        let flags = self.plan.options.flags.clone();
        self.audit(&flags);

        for mut branch in self.branches(llvm)? {
            let imported = format!("{}.imported.ll", branch.name);
            // `debugify` gives text that has no locations some, which are then pointed at the text itself.
            let mut args = self.stripping_flags(is_text);
            // The target decides the alignments that the text leaves out.
            args.extend(lacks_target.then(|| format!("-mtriple={}", branch.backend.triple)));
            args.extend(words![self.plan.source, "-o", work_file(&imported)]);
            let step = self.reading_step(Action::Import, &branch.name, &llvm.opt, args)?;
            self.add(step, &[], [Output::new(&imported, None)]);
            branch.backend.for_both.extend(flags.iter().cloned());
            self.plan_foreign_ir(llvm, &branch, &imported)?;
        }
        self.plan_images()
    }

    /// Makes opt check IR, drop its variables and types, and write it as text.
    pub(super) fn stripping_flags(&self, adds_locations: bool) -> Vec<String> {
        let strip = if self.plan.options.device_debug { "verify" } else { "strip-nonlinetable-debuginfo" };
        let mut args = words!["-S", "-preserve-ll-uselistorder"];
        args.extend(match adds_locations {
            true => words![format!("-passes={strip},debugify"), "-debugify-level=locations", "-debugify-quiet"],
            false => words![format!("-passes={strip}")],
        });
        args
    }

    /// clang is asked how it would compile for each target, which also checks the target's name.
    pub(super) fn branches(&mut self, llvm: &Llvm) -> Result<Vec<Branch>> {
        let mut branches = Vec::new();
        for name in self.plan.targets.names() {
            let gpu = Arch::parse(&name).ok();
            let mut args = words!["-S", "-emit-llvm", self.level_flag(), "-o", "-"];
            args.extend(self.plan.options.fast_math.then(|| "-ffp-contract=fast".into()));
            args.extend(match gpu {
                Some(arch) => {
                    let target = words!["-x", "cl", format!("--target={GPU_TRIPLE}"), format!("-march={arch}")];
                    [target, self.toolkit_flags()?, self.gpu_flags(arch), words!["-"]].concat()
                }
                None => [words!["-x", "c"], self.clang_host_flags(&name), words!["-"]].concat(),
            });
            let resolved: Vec<_> = args.iter().map(|arg| self.plan.roots.resolve(arg)).collect();
            let answer = self.prober.ask(&llvm.clang.path, &resolved)?;
            if !answer.success {
                bail!("LLVM {} does not know the architecture `{name}`:\n{}", llvm.version, answer.text.trim());
            }
            let backend = Backend::of_clang(&self.prober.expand(&llvm.clang.path, &args, &self.plan.roots)?);
            branches.push(Branch { name, gpu, backend });
        }
        Ok(branches)
    }

    /// Plans all that follows IR in text form, with no more debug data than is wanted, in the file `raw`.
    pub(super) fn plan_foreign_ir(&mut self, llvm: &Llvm, branch: &Branch, raw: &str) -> Result<()> {
        let (name, ir) = (&branch.name, format!("{}.ll", branch.name));
        let kind = match branch.gpu {
            _ if self.plan.options.device_debug => "FullDebug",
            // `LineTablesOnly` would mark the PTX `debug`, which stops ptxas from optimizing.
            Some(_) => "DebugDirectivesOnly",
            None => "LineTablesOnly",
        };
        let cpu = if *name == HOST || self.plan.language != Language::Ir { "" } else { &branch.backend.cpu };
        let command = Command { args: words![branch.backend.triple, kind, cpu], ..Command::default() };
        self.add(Step::new(Action::Adapt, name, command), &[raw], [Output::new(&ir, Stage::Ir)]);

        let Some(arch) = branch.gpu else { return self.plan_host_backend(llvm, name, &ir, &branch.backend) };
        let Some(libdevice) = self.toolchain.toolkit().and_then(|toolkit| toolkit.libdevice()) else {
            return self.plan_gpu_backend(llvm, arch, &ir, &branch.backend);
        };
        let linked = format!("{name}.linked.bc");
        let args = words![
            "--only-needed",
            "--internalize",
            "--suppress-warnings",
            ir,
            self.portable(&libdevice)?,
            "-o",
            linked
        ];
        let mut step = self.isolated_step(Action::LinkMath, name, &llvm.program("llvm-link"), args)?;
        if !step.lacks_tool() {
            step.tool.add_file(libdevice);
        }
        self.add(step, &[&ir], [Output::new(&linked, None)]);
        self.plan_gpu_backend(llvm, arch, &linked, &branch.backend)
    }
}
