//! The way from IR that does not come from clang to the code of any vendor.

use crate::Result;
use crate::error::bail;
use crate::model::action::{Action, Findings, Finishing};
use crate::model::made::{Made, Transformed};
use crate::model::options::Options;
use crate::model::stage::Stage;
use crate::model::step::{Output, Step};
use crate::model::target::{Branch, HOST, Target};
use crate::tools::draft::Draft;
use crate::tools::gnu::driver;
use crate::tools::gnu::preprocessor::object_to_assembler_includes;
use crate::tools::llvm::actions::finish_first_ir;
use crate::tools::llvm::adapt;
use crate::tools::llvm::backend::Backend;
use crate::tools::llvm::clang::UnoptimizedIr;
use crate::tools::llvm::find::Llvm;
use crate::tools::words;
use crate::vendors::{Vendor, Vendors};

static ADAPT: Action = Action { finds_tags: true, finish: finish_adapted, ..Action::in_process("adapt", adapt_ir) };

/// One of a unit's targets, with how clang would compile for it.
pub struct ForeignTarget<'a> {
    pub target: &'a Target,
    pub branch: Branch,
    pub backend: Backend,
    /// Its CPU takes the place of the one that the IR's functions name.
    pub replaces_cpu: bool,
    vendor: &'static dyn Vendor,
}

/// clang is asked how it would compile for each target, which also checks the target's name.
pub fn targets<'a>(draft: &mut Draft<'a, '_>, llvm: &Llvm, vendors: Vendors) -> Result<Vec<ForeignTarget<'a>>> {
    let spec = draft.spec;
    let mut targets = Vec::new();
    for target in &spec.targets {
        let vendor = vendors.of(&target.name);
        let mut args = words!["-S", "-emit-llvm", spec.options.level_flag(), "-o", "-"];
        if spec.options.code.fast_math {
            args.push("-ffp-contract=fast".into());
        }
        args.extend(vendor.clang_probe_flags(draft, target)?);
        args.push("-".into());

        let mut resolved: Vec<_> = args.iter().map(|arg| draft.graph.roots.resolve(arg)).collect();
        resolved.push("-fsyntax-only".into());
        let answer = draft.prober.ask(&llvm.clang.path, &resolved)?;
        if !answer.success {
            bail!("LLVM {} does not know the architecture `{}`:\n{}", llvm.version, target.name, answer.text.trim());
        }
        let expansion = driver::expand(draft.prober, &llvm.clang.path, &args, &draft.graph.roots)?;
        let backend = Backend::of_clang(&expansion, llvm, draft.prober);
        targets.push(ForeignTarget { target, branch: target.branch(), backend, replaces_cpu: false, vendor });
    }
    Ok(targets)
}

/// Makes opt check IR, drop its variables and types, and write it as text. `more_passes` is empty or starts with a comma.
pub fn stripping_flags(options: &Options, more_passes: &str) -> Vec<String> {
    let strip = if options.gpu.debug { "verify" } else { "strip-nonlinetable-debuginfo" };
    words!["-S", "-preserve-ll-uselistorder", format!("-passes={strip}{more_passes}")]
}

/// Plans all that follows the file `raw`, which holds IR as text with no more debug data than is wanted.
pub fn plan(draft: &mut Draft<'_, '_>, llvm: &Llvm, target: ForeignTarget<'_>, raw: &str) -> Result<()> {
    let ForeignTarget { target, branch, backend, replaces_cpu, vendor } = target;
    let debug_kind = if draft.spec.options.gpu.debug { "FullDebug" } else { vendor.line_table_kind() };
    let cpu = if replaces_cpu && target.name != HOST { backend.cpu.as_str() } else { "" };
    let adapted = format!("{}.ll", branch.stem());
    let step = Step::in_process(&ADAPT, &branch, words![backend.triple, debug_kind, cpu]);
    draft.add(step.with_input(raw).with_output(Output::of_stage(Stage::Ir, &adapted)));

    let file = vendor.plan_libraries(draft, llvm, target, adapted)?;
    vendor.plan_code(draft, llvm, target, &UnoptimizedIr { file, backend })
}

/// This follows the plans of all targets.
pub fn plan_images(draft: &mut Draft<'_, '_>, vendors: Vendors) -> Result<()> {
    for vendor in vendors.among(&draft.spec.targets) {
        vendor.plan_images(draft)?;
    }
    Ok(())
}

fn adapt_ir(args: &[String], inputs: &[&str]) -> Transformed {
    let ([triple, debug_kind, cpu], [ir]) = (args, inputs) else { return Err(Made::misplanned()) };
    adapt::adapt(ir, triple, debug_kind, if cpu.is_empty() { None } else { Some(cpu) })
}

fn finish_adapted(finishing: &Finishing<'_>, output: &Output, text: Vec<u8>, findings: &mut Findings) -> Vec<u8> {
    object_to_assembler_includes(&text, findings);
    finish_first_ir(finishing, output, text, findings)
}
