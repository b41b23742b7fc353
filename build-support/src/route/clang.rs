//! clang's preprocessor and front end, for all the languages that it reads.

use super::llvm::Backend;
use super::planner::reporting_flags;
use super::{Planner, words};
use crate::arch::Arch;
use crate::language::Language;
use crate::roots::work_file;
use crate::step::{Action, Command, Output, Step};
use crate::toolchain::{Expansion, Llvm};
use crate::{Result, Stage, tag};

/// The PTX version where no toolkit suggests one, times ten. Warp functions need it.
const LEAST_PTX: u32 = 70;

impl Planner<'_, '_> {
    /// The flags for any language. The user's own come last.
    pub(super) fn clang_flags(&self) -> Vec<String> {
        let options = &self.plan.options;
        let mut args = words![self.level_flag(), "-Qunused-arguments", "-ffile-compilation-dir=."];
        args.extend(self.plan.roots.prefix_maps());
        args.extend(options.warnings_as_errors.then(|| "-Werror".into()));
        args.extend(self.preprocessor_flags.iter().flat_map(|(flag, operand)| words![flag, operand]));
        args.extend(options.flags.iter().cloned());
        args
    }

    /// Left alone, clang would look for a toolkit by itself.
    pub(super) fn toolkit_flags(&self) -> Result<Vec<String>> {
        let root = self.toolchain.toolkit().map(|toolkit| self.portable(&toolkit.clang_root())).transpose()?;
        Ok(words!["-Wno-unknown-cuda-version", format!("--cuda-path={}", root.as_deref().unwrap_or("/nonexistent"))])
    }

    /// The PTX version and the line tables, after the user's flags.
    pub(super) fn gpu_flags(&self, arch: Arch) -> Vec<String> {
        // `-gline-tables-only` can mark the PTX `debug`, which stops ptxas from optimizing.
        let mut args =
            if self.plan.options.device_debug { words!["-O0", "-g"] } else { words!["-gline-directives-only"] };
        if self.toolchain.toolkit().is_none() {
            args.push(format!("--cuda-feature=+ptx{}", arch.first_ptx().max(LEAST_PTX)));
        }
        args
    }

    /// Gives the file of the unoptimized IR, and what clang would have gone on to do with it.
    pub(super) fn plan_clang_front_end(
        &mut self,
        llvm: &Llvm,
        branch: &str,
        mut args: Vec<String>,
    ) -> Result<(String, Backend)> {
        let (preprocessed, ir) = (self.plan_clang_preprocessor(llvm, branch, &args)?, format!("{branch}.ll"));
        // The order of a value's uses steers the optimizer, and text loses it unless told.
        args.extend(words!["-S", "-emit-llvm", "-Xclang", "-disable-llvm-passes", "-Xclang", "-emit-llvm-uselists"]);
        let (step, expansion) = self.clang_step(llvm, Action::FrontEnd, branch, args, &ir)?;
        self.add_with_supplied(step, &[&preprocessed], Output::new(&ir, Stage::Ir));
        Ok((ir, Backend::of_clang(&expansion)))
    }

    pub(super) fn plan_clang_preprocessor(&mut self, llvm: &Llvm, branch: &str, args: &[String]) -> Result<String> {
        let (args, file) = ([args.to_vec(), words!["-E"]].concat(), format!("{branch}.ii"));
        let (step, _) = self.clang_step(llvm, Action::Preprocess, branch, args, &file)?;
        self.add_with_supplied(step, &[], Output::new(&file, Stage::Preprocessed));
        Ok(file)
    }

    fn add_with_supplied(&mut self, step: Step, inputs: &[&str], output: Output) {
        let supplied: Vec<_> = self.plan.supplied.iter().map(|(file, _)| file.clone()).collect();
        self.add(
            step,
            &inputs.iter().copied().chain(supplied.iter().map(String::as_str)).collect::<Vec<_>>(),
            [output],
        );
    }

    pub(super) fn clang_step(
        &mut self,
        llvm: &Llvm,
        action: Action,
        branch: &str,
        mut args: Vec<String>,
        output: &str,
    ) -> Result<(Step, Expansion)> {
        if !action.is_preprocessor() {
            args.iter_mut().for_each(|arg| *arg = tag::silenced(arg).to_owned());
        }
        args.extend(reporting_flags(action));
        args.extend(words!["-o", work_file(output)]);
        // Left alone, the unit's id would be made from the path.
        let is_cuda = self.plan.language == Language::Cuda;
        let with_source = |cuid: &str, source: &str| -> Vec<_> {
            args.iter().cloned().chain(is_cuda.then(|| format!("-cuid={cuid}"))).chain([source.to_owned()]).collect()
        };
        let mut expansion = self.prober.expand(&llvm.clang.path, &with_source("0", "-"), &self.plan.roots)?;
        self.audit(&expansion.words);
        let linked =
            ["-mlink-builtin-bitcode", "-mlink-bitcode-file"].into_iter().flat_map(|flag| expansion.operands(flag));
        let linked: Vec<_> = linked.map(|file| self.prober.folder.join(file)).filter(|file| file.is_file()).collect();
        linked.into_iter().for_each(|file| expansion.tool.add_file(file));

        let command = Command {
            program: self.portable(&llvm.clang.path)?,
            args: with_source(&self.seed(), &self.plan.source),
            variables: self.prober.environment.keyed()?,
            in_package: true,
            stdout: None,
        };
        let (tool, portable) = (expansion.tool.clone(), expansion.portable(&self.plan.roots));
        Ok((Step { tool, expansion: portable, ..Step::new(action, branch, command) }, expansion))
    }
}
