//! A `no_std` Rust file with its modules, through rustc's front end.

use super::ir::{Branch, GPU_TRIPLE};
use super::{Planner, words};
use crate::Result;
use crate::error::bail;
use crate::roots::{self, work_file};
use crate::step::{Action, DEPFILE, Output};
use crate::toolchain::{Llvm, Rustc};

impl Planner<'_, '_> {
    pub(super) fn plan_rust(&mut self, rustc: &Rustc, llvm: &Llvm) -> Result<()> {
        self.plan.roots.add(roots::RUST, &rustc.sysroot);
        let flags = self.plan.options.flags.clone();
        self.audit(&flags);
        if let Some(flag) = flags.iter().find(|flag| flag.starts_with("-L") || flag.starts_with("--extern")) {
            self.plan.uncacheable = Some(format!("kdump cannot account for the crates behind `{flag}`"));
        }
        for branch in self.branches(llvm)? {
            let target = branch.gpu.map(|_| GPU_TRIPLE).or(self.plan.options.host_target.as_deref());
            let target: Vec<_> = target.map(|triple| format!("--target={triple}")).into_iter().collect();
            let libraries = self.prober.rust_libraries(rustc, &[target.clone(), flags.clone()].concat())?;
            if libraries.is_empty() {
                let triple = if branch.gpu.is_some() { GPU_TRIPLE } else { &branch.backend.triple };
                bail!(
                    "rustc {} has no `core` library for {triple}. Install it with `rustup target add {triple}`",
                    rustc.version
                );
            }

            let raw = format!("{}.rustc.ll", branch.name);
            let emit = format!("--emit=llvm-ir={},dep-info={}", work_file(&raw), work_file(DEPFILE));
            let args = [target, self.rustc_flags(rustc, &branch), words![emit, self.plan.source]].concat();
            let mut step = self.reading_step(Action::Translate, &branch.name, &rustc.program.path, args)?;
            libraries.into_iter().for_each(|library| step.tool.add_file(library));
            step.command.variables = self.prober.environment.keyed()?;
            let unlocked = self.prober.environment.text("RUSTC_BOOTSTRAP");
            step.command.variables.extend(unlocked.map(|value| ("RUSTC_BOOTSTRAP".to_owned(), value)));
            self.add(step, &[], [Output::new(&raw, None)]);
            self.plan_foreign_ir(llvm, &branch, &raw)?;
        }
        self.plan_images()
    }

    fn rustc_flags(&self, rustc: &Rustc, branch: &Branch) -> Vec<String> {
        let (options, source) = (&self.plan.options, roots::label(&self.plan.source));
        let stem = std::path::Path::new(&source).file_stem().unwrap_or_default().to_string_lossy();
        let level = if options.device_debug { 0 } else { options.opt_level.unwrap_or(3) };
        let mut args = words![
            "--crate-type=lib",
            format!("--crate-name={}", stem.replace(|c: char| !c.is_ascii_alphanumeric(), "_")),
            format!("--out-dir={}", roots::root(roots::WORK)),
            format!("-Cmetadata={}", self.seed()),
            format!("-Ctarget-cpu={}", branch.backend.cpu),
            format!("-Copt-level={level}"),
            "-Cpanic=abort",
        ];
        if !options.flags.iter().any(|flag| flag.starts_with("--edition")) {
            args.push(format!("--edition={}", options.standard.as_deref().unwrap_or("2024")));
        }
        for (name, _) in &self.plan.roots.named {
            args.push(format!("--remap-path-prefix={}=${name}", roots::root(name)));
        }
        // With the library's sources installed, rustc would name those, and so differ between machines.
        args.push(format!(
            "--remap-path-prefix={}/lib/rustlib/src/rust=/rustc/{}",
            self.plan.roots.portable(&rustc.sysroot.to_string_lossy()),
            rustc.commit
        ));
        for define in &options.defines {
            args.push(
                define
                    .split_once('=')
                    .map_or(format!("--cfg={define}"), |(name, value)| format!("--cfg={name}={value:?}")),
            );
        }
        args.extend(options.warnings_as_errors.then(|| "-Dwarnings".into()));
        args.extend(options.flags.iter().cloned());
        let debug = if options.device_debug { "full" } else { "line-tables-only" };
        args.extend(words![format!("-Cdebuginfo={debug}"), "-Ccodegen-units=1", "-Cno-prepopulate-passes"]);
        args
    }
}
