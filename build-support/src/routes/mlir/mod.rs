//! MLIR: it is lowered to its LLVM dialect, and translated to LLVM IR.
//!
//! This may import what `routes` may.

mod isolate;

use std::path::Path;

use super::llvm_ir::foreign;
use super::{Finding, Route, Search, Toolchain, Trial};
use crate::Result;
use crate::model::action::{Action, Findings, Finishing, Reads};
use crate::model::environment::Environment;
use crate::model::language::{Language, Placement};
use crate::model::made::{Made, Transformed};
use crate::model::options::Options;
use crate::model::request::SettingKey;
use crate::model::roots::{self, Roots, work_file};
use crate::model::scan::Scanner;
use crate::model::stage::Stage;
use crate::model::step::{Output, Step};
use crate::model::target::{Branch, Side, Target};
use crate::tools::advice::Failure;
use crate::tools::draft::Draft;
use crate::tools::llvm::actions::writing_ir;
use crate::tools::llvm::find::{self, Llvm};
use crate::tools::llvm::flags::DIALECT;
use crate::tools::llvm::ir;
use crate::tools::messages::compiler_tool;
use crate::tools::probe::Prober;
use crate::tools::words;
use crate::vendors::amd::arch::Arch as AmdArch;
use crate::vendors::{Vendors, amd, nvidia};

static MLIR: Language = Language { placement, only_vendor, ..Language::new("MLIR", &["mlir"]) };

pub static ROUTE: Route = Route {
    dialect: DIALECT,
    own_settings: &[SettingKey::MlirPipeline],
    trial: Trial {
        text: "gpu.module @m {\n  gpu.func @probe() kernel {\n    gpu.return\n  }\n}\n",
        stages: &[Stage::Ptx],
        later_stages: &[],
    },
    ..Route::new("mlir", &[&MLIR], find)
};

static LOWER: Action =
    Action { reads: Reads::Discovers(Scanner::SOURCE_ONLY), finish: name_source_portably, ..compiler_tool("lower") };
static ISOLATE: Action = Action::in_process("isolate", isolate_module);
/// Without a scope, a function's locations would not reach LLVM.
static SCOPE: Action = compiler_tool("scope");
static EXPORT: Action = writing_ir("export");
static STRIP: Action = writing_ir("strip");

const OPTIMIZER: &str = "mlir-opt";
/// These passes go from structured control flow and whole vectors to what has a counterpart in LLVM.
const SIMPLIFY: &str = "func.func(lower-vector-multi-reduction),convert-vector-to-scf,arith-expand,\
    expand-strided-metadata,lower-affine,convert-scf-to-cf";
/// Only a reduction that is marked `uniform` can be lowered. This pass folds operations, which marks those that all threads
/// of a launch reach. Other sources go without it, since folding can change which values become a kernel's parameters.
const MARK_REDUCTIONS: &str = "convert-nvgpu-to-nvvm,";
const TO_LLVM: &str = "convert-vector-to-llvm,convert-to-llvm,reconcile-unrealized-casts";

fn find(prober: &mut Prober<'_>, _: &Search<'_>) -> Result<Finding> {
    Finding::of(Mlir { llvm: find::find_preferring(prober, |llvm| llvm.find_program(OPTIMIZER).is_some())? })
}

fn object_to_folders(draft: &mut Draft<'_, '_>, words: &[String]) {
    for word in words {
        let value = word.rsplit('=').next().unwrap_or_default();
        if !value.is_empty() && draft.prober.trail.is_folder(&draft.prober.folder.join(value)) {
            draft.graph.uncacheable.get_or_insert(format!("kdump cannot account for the folder in `{word}`"));
        }
    }
}

struct Mlir {
    llvm: Llvm,
}

impl Toolchain for Mlir {
    fn version(&self) -> &str {
        &self.llvm.version
    }

    fn plan(&self, draft: &mut Draft<'_, '_>, vendors: Vendors) -> Result<()> {
        let options = &draft.spec.options;
        // A pass may take a file or a folder as an option.
        let pipeline = options.pipeline.iter().flat_map(|passes| passes.split(|c| " \t\n,(){}\"'".contains(c)));
        let words: Vec<_> = pipeline.map(str::to_owned).chain(options.flags.iter().cloned()).collect();
        draft.check_cacheability(&words, DIALECT);
        object_to_folders(draft, &words);
        draft.advise(advise_on_lowering);

        for target in foreign::targets(draft, &self.llvm, vendors)? {
            let lowered = self.plan_lowering(draft, target.target)?;
            let ir = self.plan_translation(draft, &target.branch, &lowered)?;
            foreign::plan(draft, &self.llvm, target, &ir)?;
        }
        foreign::plan_images(draft, vendors)
    }

    fn add_roots(&self, roots: &mut Roots) {
        self.llvm.add_root(roots);
    }

    fn is_named_in(&self, environment: &Environment) -> bool {
        find::is_named_in(environment)
    }
}

impl Mlir {
    /// Gives the file of the `lowered` stage.
    fn plan_lowering(&self, draft: &mut Draft<'_, '_>, target: &Target) -> Result<String> {
        let branch = &target.branch();
        let options = &draft.spec.options;
        let source = draft.graph.roots.locate(&draft.graph.source);
        let lowered = format!("{}.lowered.mlir", branch.stem());
        let mut args =
            words![format!("--pass-pipeline={}", pipeline(options, target, &source)), "--mlir-print-debuginfo"];
        args.extend_from_slice(&options.flags);
        args.extend(words![draft.graph.source, "-o", work_file(&lowered)]);
        let mut step = draft.optional_step(&LOWER, branch, self.llvm.program(OPTIMIZER), args)?;
        step.command.in_package = true;
        draft.add(step.with_output(Output::of_stage(Stage::Lowered, &lowered)));
        Ok(lowered)
    }

    /// Gives the file of the LLVM IR.
    fn plan_translation(&self, draft: &mut Draft<'_, '_>, branch: &Branch, lowered: &str) -> Result<String> {
        let isolated = format!("{}.isolated.mlir", branch.stem());
        draft.add(
            Step::in_process(&ISOLATE, branch, Vec::new()).with_input(lowered).with_output(Output::new(&isolated)),
        );

        let scoped = format!("{}.scoped.mlir", branch.stem());
        let args = words!["--ensure-debug-info-scope-on-llvm-func", "--mlir-print-debuginfo", isolated, "-o", scoped];
        let step = draft.optional_step(&SCOPE, branch, self.llvm.program(OPTIMIZER), args)?;
        draft.add(step.with_input(&isolated).with_output(Output::new(&scoped)));

        let exported = format!("{}.exported.ll", branch.stem());
        let args = words!["--mlir-to-llvmir", scoped, "-o", exported];
        let step = draft.optional_step(&EXPORT, branch, self.llvm.program("mlir-translate"), args)?;
        draft.add(step.with_input(&scoped).with_output(Output::new(&exported)));

        let stripped = format!("{}.stripped.ll", branch.stem());
        let mut args = foreign::stripping_flags(&draft.spec.options, "");
        args.extend(words![exported, "-o", stripped]);
        let step = draft.tool_step(&STRIP, branch, &self.llvm.opt, args)?;
        draft.add(step.with_input(&exported).with_output(Output::new(&stripped)));
        Ok(stripped)
    }
}

fn pipeline(options: &Options, target: &Target, source: &Path) -> String {
    match (options.pipeline.as_deref().map(str::trim), target.side) {
        (Some(own), _) if own.starts_with("builtin.module(") => own.to_owned(),
        (Some(own), _) => format!("builtin.module({own})"),
        (None, Side::Gpu) => {
            let first = if has_unmarked_reduction(source) { MARK_REDUCTIONS } else { "" };
            format!("builtin.module({first}gpu-kernel-outlining,{SIMPLIFY},{},{TO_LLVM})", gpu_passes(target))
        }
        (None, Side::Host) => {
            format!(
                "builtin.module(convert-math-to-funcs,{SIMPLIFY},convert-math-to-llvm,convert-math-to-libm,{TO_LLVM})"
            )
        }
    }
}

fn gpu_passes(target: &Target) -> String {
    match AmdArch::parse(&target.name) {
        Ok(arch) => {
            let chipset = arch.processors()[0];
            format!("gpu.module(convert-vector-to-llvm,convert-gpu-to-rocdl{{chipset={chipset} runtime=HIP}})")
        }
        Err(_) => "gpu.module(convert-vector-to-llvm,convert-gpu-to-nvvm),convert-nvvm-to-llvm".to_owned(),
    }
}

fn has_unmarked_reduction(source: &Path) -> bool {
    let bytes = std::fs::read(source).unwrap_or_default();
    String::from_utf8_lossy(&bytes).lines().any(|line| line.contains("gpu.all_reduce") && !line.contains(" uniform"))
}

fn name_source_portably(finishing: &Finishing<'_>, _: &Output, text: Vec<u8>, _: &mut Findings) -> Vec<u8> {
    let location = |name: &str| format!("\"{}\":", ir::escape(name));
    let portable = location(&roots::label(finishing.source));
    String::from_utf8_lossy(&text).replace(&location(finishing.source_as_given), &portable).into_bytes()
}

fn isolate_module(_: &[String], inputs: &[&str]) -> Transformed {
    let [lowered] = inputs else { return Err(Made::misplanned()) };
    isolate::isolate(lowered).map(Made::from)
}

fn advise_on_lowering(failure: &Failure<'_>) -> Option<String> {
    let advice = "The lowering left something that LLVM lacks; give a pass pipeline that lowers it.";
    (failure.is_of(&SCOPE) || failure.is_of(&EXPORT)).then(|| advice.to_owned())
}

fn placement(source: &Path) -> Placement {
    let is_for_gpu = has_any(source, &["gpu.module", "gpu.launch", "nvvm.", "rocdl."]);
    if is_for_gpu { Placement::Only(Side::Gpu) } else { Placement::EitherButFirst(Side::Host) }
}

fn only_vendor(source: &Path) -> Option<&'static str> {
    let dialects = [(nvidia::NAME, ["nvvm.", "nvgpu."]), (amd::NAME, ["rocdl.", "amdgpu."])];
    dialects.into_iter().find(|(_, starts)| has_any(source, starts)).map(|(vendor, _)| vendor)
}

/// Whether any of these words stands outside the source's comments.
fn has_any(source: &Path, words: &[&str]) -> bool {
    let bytes = std::fs::read(source).unwrap_or_default();
    let text = String::from_utf8_lossy(&bytes);
    let mut code = text.lines().map(|line| line.split("//").next().unwrap_or_default());
    code.any(|code| words.iter().any(|word| code.contains(word)))
}
