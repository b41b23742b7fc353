//! C and C++ for the host: through clang and LLVM, or through the `cc` crate's compiler.

use std::path::Path;

use super::planner::reporting_flags;
use super::{Planner, words};
use crate::error::bail;
use crate::language::Language;
use crate::roots::{self, WORK, work_file};
use crate::step::{Action, Output, Step};
use crate::toolchain::{Expansion, Llvm};
use crate::{Result, Stage};

const INSTRUMENTING: [&str; 5] = ["-fsanitize", "-fprofile-", "-fcs-profile", "--coverage", "-fmemory-profile"];

impl Planner<'_, '_> {
    pub(super) fn plan_c(&mut self, llvm: &Llvm) -> Result<()> {
        let adds_passes = |flag: &&String| INSTRUMENTING.iter().any(|start| flag.starts_with(start));
        if let Some(flag) = self.plan.options.flags.iter().find(adds_passes) {
            bail!("`{flag}` needs passes that only clang's own driver runs; use the compiler `cc`, with CC=clang");
        }
        for cpu in self.plan.targets.cpus.clone() {
            let language = words!["-x", if self.plan.language == Language::C { "c" } else { "c++" }];
            let args = [
                language,
                self.clang_host_flags(&cpu),
                self.meaning_flags(),
                self.clang_flags(),
                words!["-gline-tables-only"],
            ];
            let (ir, backend) = self.plan_clang_front_end(llvm, &cpu, args.concat())?;
            self.plan_host_backend(llvm, &cpu, &ir, &backend)?;
        }
        Ok(())
    }

    /// What makes clang's code fit into a Rust crate for this CPU.
    pub(super) fn clang_host_flags(&self, cpu: &str) -> Vec<String> {
        let mut args = [words!["-ffunction-sections", "-fdata-sections"], self.cpu_flags(cpu)].concat();
        args.extend((!cfg!(windows)).then(|| "-fPIC".into()));
        args.extend(self.plan.options.host_target.iter().map(|target| format!("--target={target}")));
        args
    }

    fn meaning_flags(&self) -> Vec<String> {
        let options = &self.plan.options;
        // The compilers' own defaults differ, and change between versions.
        let default = if self.plan.language == Language::C { "gnu17" } else { "gnu++17" };
        let mut args = words![format!("-std={}", options.standard.as_deref().unwrap_or(default))];
        args.extend(options.fast_math.then(|| "-ffast-math".into()));
        args
    }

    pub(super) fn plan_cc(&mut self, compiler: &Path, own_flags: &[String], llvm: Option<&Llvm>) -> Result<()> {
        let (language, preprocessed) =
            if self.plan.language == Language::C { ("c", "cpp-output") } else { ("c++", "c++-cpp-output") };
        for cpu in self.plan.targets.cpus.clone() {
            let (options, text, asm) = (&self.plan.options, format!("{cpu}.ii"), format!("{cpu}.s"));
            let mut flags =
                [self.meaning_flags(), own_flags.to_vec(), self.cpu_flags(&cpu), words![self.level_flag()]].concat();
            flags.extend(options.warnings_as_errors.then(|| "-Werror".into()));
            flags.extend(options.flags.iter().cloned());

            let mut args = [flags.clone(), reporting_flags(Action::Preprocess), self.plan.roots.prefix_maps()].concat();
            args.extend(self.preprocessor_flags.iter().flat_map(|(flag, operand)| words![flag, operand]));
            args.extend(words!["-E", "-o", work_file(&text), "-x", language]);
            let (step, _) = self.cc_step(Action::Preprocess, &cpu, compiler, args, &self.plan.source.clone())?;
            self.add(step, &[], [Output::new(&text, Stage::Preprocessed)]);

            let flags = super::audit::expand_options_files(flags, self.prober.folder);
            let flags = super::replay::without(&flags, &super::replay::PREPROCESSOR_FLAGS);
            let seed = format!("-frandom-seed={}", self.seed());
            let rest = words!["-g1", seed, "-S", "-o", asm, "-x", preprocessed];
            let (step, expansion) =
                self.cc_step(Action::Compile, &cpu, compiler, [flags.clone(), rest].concat(), &text)?;
            self.add(step, &[&text], [Output::new(&asm, Stage::Asm)]);

            let is_for_assembler =
                |flag: &String| ["-m", "-Wa,", "--target="].iter().any(|start| flag.starts_with(start));
            self.plan_object(&cpu, compiler, flags.into_iter().filter(is_for_assembler).collect())?;
            let by_gcc = expansion
                .words
                .iter()
                .rev()
                .find_map(|word| word.strip_prefix("-march=").or(word.strip_prefix("-mcpu=")));
            let model = by_gcc.or(expansion.operands("-target-cpu").next()).unwrap_or("generic");
            self.plan_analysis(&cpu, model, llvm)?;
        }
        Ok(())
    }

    fn cc_step(
        &mut self,
        action: Action,
        cpu: &str,
        compiler: &Path,
        mut args: Vec<String>,
        input: &str,
    ) -> Result<(Step, Expansion)> {
        let probe = [args.clone(), words!["-"]].concat();
        self.driver_step(action, cpu, compiler, &probe, |added| {
            args.extend(added);
            args.extend((!action.is_preprocessor()).then(|| format!("-fdebug-prefix-map={}=.", roots::root(WORK))));
            [args, words![input]].concat()
        })
    }

    /// A step of gcc's or clang's driver. `args` gets the flags that this driver needs on top, and gives them all.
    pub(super) fn driver_step(
        &mut self,
        action: Action,
        branch: &str,
        driver: &Path,
        probe: &[String],
        args: impl FnOnce(Vec<String>) -> Vec<String>,
    ) -> Result<(Step, Expansion)> {
        let mut expansion = self.prober.expand(driver, probe, &self.plan.roots)?;
        self.audit(&expansion.words);
        // Both name the folder that they were asked in.
        expansion.words.retain(|word| !word.starts_with("-fdebug-compilation-dir="));
        // gcc would list a header by its real path, hiding a symlink that may be pointed elsewhere.
        let is_gcc_preprocessor = action.is_preprocessor() && !expansion.is_clang();
        let added = if is_gcc_preprocessor {
            words!["-fno-canonical-system-headers", "-fno-working-directory"]
        } else {
            Vec::new()
        };
        let mut step = self.isolated_step(action, branch, driver, args(added))?;
        step.expansion = expansion.portable(&self.plan.roots);
        step.tool.merge(expansion.tool.clone());
        (step.command.in_package, step.command.variables) =
            (action.is_preprocessor(), self.prober.environment.keyed()?);
        Ok((step, expansion))
    }
}
