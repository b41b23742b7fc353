//! MLIR: lowered to its LLVM dialect, and translated to LLVM IR.

use super::{Planner, words};
use crate::roots::work_file;
use crate::step::{Action, Command, Output, Step};
use crate::toolchain::Llvm;
use crate::{Result, Stage};

/// From structured control flow and whole vectors to what has a counterpart in LLVM.
const SIMPLIFY: &str = "func.func(lower-vector-multi-reduction),convert-vector-to-scf,arith-expand,expand-strided-metadata,lower-affine,convert-scf-to-cf";
const TO_LLVM: &str = "convert-vector-to-llvm,convert-to-llvm";
/// Without a scope, a function's locations would not reach LLVM.
const KEEP_LOCATIONS: &str = "--ensure-debug-info-scope-on-llvm-func";

impl Planner<'_, '_> {
    pub(super) fn plan_mlir(&mut self, llvm: &Llvm) -> Result<()> {
        let options = self.plan.options.clone();
        let named = options.mlir_pipeline.iter().flat_map(|pipeline| pipeline.split(|c| " \n,(){}".contains(c)));
        self.audit(&named.map(str::to_owned).chain(options.flags.iter().cloned()).collect::<Vec<_>>());

        for branch in self.branches(llvm)? {
            let name = &branch.name;
            let [lowered, isolated, exported, stripped] =
                ["lowered.mlir", "isolated.mlir", "exported.ll", "stripped.ll"].map(|end| format!("{name}.{end}"));
            let pipeline = match (options.mlir_pipeline.as_deref().map(str::trim), branch.gpu) {
                (Some(own), _) if own.starts_with("builtin.module(") => own.to_owned(),
                (Some(own), _) => format!("builtin.module({own})"),
                (None, Some(_)) => format!(
                    "builtin.module(gpu-kernel-outlining,{SIMPLIFY},gpu.module(convert-vector-to-llvm,convert-gpu-to-nvvm),\
                     convert-nvvm-to-llvm,{TO_LLVM},reconcile-unrealized-casts)"
                ),
                (None, None) => {
                    format!(
                        "builtin.module(convert-math-to-funcs,{SIMPLIFY},convert-math-to-llvm,convert-math-to-libm,{TO_LLVM},reconcile-unrealized-casts)"
                    )
                }
            };
            let mut args =
                [words![format!("--pass-pipeline={pipeline}"), "--mlir-print-debuginfo"], options.flags.clone()]
                    .concat();
            args.extend(words![self.plan.source, "-o", work_file(&lowered)]);
            let step = self.reading_step(Action::Lower, name, &llvm.program("mlir-opt"), args)?;
            self.add(step, &[], [Output::new(&lowered, Stage::Lowered)]);

            let isolate = Step::new(Action::Isolate, name, Command::default());
            self.add(isolate, &[&lowered], [Output::new(&isolated, None)]);

            let scoped = format!("{name}.scoped.mlir");
            let args = words![KEEP_LOCATIONS, "--mlir-print-debuginfo", isolated, "-o", scoped];
            let step = self.isolated_step(Action::Scope, name, &llvm.program("mlir-opt"), args)?;
            self.add(step, &[&isolated], [Output::new(&scoped, None)]);

            let args = words!["--mlir-to-llvmir", scoped, "-o", exported];
            let step = self.isolated_step(Action::Export, name, &llvm.program("mlir-translate"), args)?;
            self.add(step, &[&scoped], [Output::new(&exported, None)]);

            let args = [self.stripping_flags(false), words![exported, "-o", stripped]].concat();
            let step = self.isolated_step(Action::Strip, name, &llvm.opt, args)?;
            self.add(step, &[&exported], [Output::new(&stripped, None)]);
            self.plan_foreign_ir(llvm, &branch, &stripped)?;
        }
        self.plan_images()
    }
}
