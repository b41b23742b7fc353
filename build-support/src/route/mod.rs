//! Routes: from a request to the steps that would carry it out. Tools are only asked questions here.

mod advice;
mod audit;
mod c;
mod clang;
mod cuda;
mod dryrun;
mod host;
mod images;
mod ir;
mod llvm;
mod mlir;
mod nvcc;
mod opencl;
mod planner;
mod replay;
mod rust;

use std::collections::HashMap;
use std::collections::hash_map::Entry;

pub use self::advice::{advise, missing_tool};
pub use self::host::marking_steps;
use self::planner::Planner;
use crate::environment::Environment;
use crate::error::bail;
use crate::language::Language;
use crate::request::{Caller, Compiler, Key, Options, Request, Source, Targets, variant};
use crate::roots::Roots;
use crate::step::Step;
use crate::toolchain::{Prober, Toolchain};
use crate::{Result, Stage};

/// The steps of one unit.
#[derive(Clone, Debug)]
pub struct Plan {
    /// With its variant, if it has one.
    pub name: String,
    pub variant: String,
    /// Portable. Empty for a library's device link.
    pub source: String,
    pub source_size: u64,
    pub language: Language,
    pub toolchain: Toolchain,
    pub roots: Roots,
    pub options: Options,
    pub targets: Targets,
    /// What the build runs. Each step comes after those that make its inputs.
    pub steps: Vec<Step>,
    /// What runs only on request.
    pub deferred: Vec<Step>,
    /// Inputs that no step makes, with their content.
    pub supplied: Vec<(String, Vec<u8>)>,
    /// Portable paths of the files that hold more options.
    pub options_files: Vec<String>,
    pub uncacheable: Option<String>,
    /// Such as `gcc 12.2.0`, on the nvcc route.
    pub host_compiler: Option<String>,
}

/// Plans a unit for each source.
pub fn plan_units(request: &Request, sources: &[Source], prober: &mut Prober<'_>) -> Result<Vec<Plan>> {
    let (asked, mut toolchains) = (request.compiler(prober.environment)?, HashMap::new());
    let mut planners = Vec::new();
    for source in sources {
        let cc: Vec<_> = request.values(if source.language == Language::C { Key::Cc } else { Key::Cxx }).collect();
        let toolchain = match toolchains.entry(source.language) {
            Entry::Occupied(known) => known.into_mut(),
            Entry::Vacant(unknown) => unknown.insert(prober.toolchain(source.language, asked, &cc)?),
        };
        let mut options = Options::new(&request.settings_for(source), source.language, toolchain.compiler())?;
        if prober.environment.text("KDUMP_INCREMENTAL").is_some() {
            options.incremental = prober.environment.is_on("KDUMP_INCREMENTAL")?;
        }
        if options.incremental && toolchain.compiler() == Compiler::Nvcc {
            prober.warnings.push("nvcc compiles whole files; an incremental build needs KDUMP_COMPILER=clang".into());
        }
        options.incremental &= source.language == Language::Cuda && !options.device_debug;
        let targets = request.targets(source, &options, prober.environment, || prober.gpus())?;
        planners.push(Plan::new(source, toolchain.clone(), options, targets, prober.folder));
    }
    check_that_all_is_used(request, &planners)?;

    let mut plans = Vec::new();
    for (source, mut plan) in sources.iter().zip(planners) {
        if request.caller == Caller::Command && plan.targets.gpus.is_empty() {
            plan.variant = variant(cc_words(&plan, prober.environment), &plan.options);
            plan.name.extend((!plan.variant.is_empty()).then(|| format!(".{}", plan.variant)));
        }
        let toolchain = plan.toolchain.clone();
        let mut planner = Planner::new(prober, &toolchain, plan);
        planner.adopt_paths(request, source)?;
        match (&toolchain, source.language) {
            (Toolchain::Nvcc { nvcc, .. }, _) => planner.plan_nvcc(nvcc, request.wants_objects())?,
            (Toolchain::Cc { program, flags, llvm, .. }, _) => planner.plan_cc(program, flags, llvm.as_ref())?,
            (Toolchain::Rustc { rustc, llvm, .. }, _) => planner.plan_rust(rustc, llvm)?,
            (Toolchain::Llvm { llvm, .. }, Language::Cuda) => planner.plan_cuda(llvm, request.wants_objects())?,
            (Toolchain::Llvm { llvm, .. }, Language::OpenCl) => planner.plan_opencl(llvm)?,
            (Toolchain::Llvm { llvm, .. }, Language::Ir) => planner.plan_ir(llvm)?,
            (Toolchain::Llvm { llvm, .. }, Language::Mlir) => planner.plan_mlir(llvm)?,
            (Toolchain::Llvm { llvm, .. }, _) => planner.plan_c(llvm)?,
        }
        plans.push(planner.finish(&request.emit)?);
    }

    let is_made = |stage: &&Stage| plans.iter().flat_map(|plan| &plan.steps).any(|step| step.makes_stage(**stage));
    if let Some((stage, plan)) = request.emit.iter().find(|stage| !is_made(stage)).zip(plans.first()) {
        let (compiler, archs) = (plan.toolchain.compiler(), plan.targets.names().join("+"));
        match stage {
            Stage::Ir | Stage::OptIr => bail!("{compiler} has no `{stage}` stage. {IR_NEEDS_CLANG}"),
            _ => bail!(
                "{} for {archs} has no `{stage}` stage; the language goes by the ending of {}",
                plan.language,
                crate::roots::label(&plan.source).rsplit('/').next().unwrap_or_default()
            ),
        }
    }
    Ok(plans)
}

/// For the `cc` crate's compiler, its name and the flags that variables give it.
fn cc_words(plan: &Plan, environment: &Environment) -> Vec<String> {
    let Toolchain::Cc { version, .. } = &plan.toolchain else { return Vec::new() };
    let [program, flags] = if plan.language == Language::C { ["CC", "CFLAGS"] } else { ["CXX", "CXXFLAGS"] }
        .map(|name| environment.text(name));
    let family = version.split(' ').next().map(|family| family.replace("clang", "cc"));
    let name = program.and_then(|program| Some(program.rsplit('/').next()?.replace("clang", "cc-clang"))).or(family);
    name.into_iter()
        .chain(
            flags.iter().flat_map(|flags| flags.split_whitespace()).map(|flag| flag.trim_start_matches('-').to_owned()),
        )
        .collect()
}

/// A build may name more than one source can use, but what none can use is a mistake.
fn check_that_all_is_used(request: &Request, plans: &[Plan]) -> Result<()> {
    for plan in plans {
        let ((gpus, cpus), language) = (plan.options.named_archs(), plan.language);
        if let Some(cpu) = cpus.first().filter(|_| plans.iter().all(|plan| plan.targets.cpus.is_empty())) {
            bail!(
                "`{cpu}` is not an NVIDIA architecture, and `{}` is compiled for a GPU; write one like sm_80, 8.6, sm_90a or native",
                plan.name
            );
        }
        if let Some(gpu) = gpus.first().filter(|_| plans.iter().all(|plan| plan.targets.gpus.is_empty())) {
            bail!(
                "`{gpu}` is not a CPU, and `{}` is {language} for the host; write `host`, or a name like x86-64-v3",
                plan.name
            );
        }
    }
    let is_taken = |standard: &&str| plans.iter().any(|plan| plan.language.has_standard(standard));
    if let Some(standard) = request.values(Key::Standard).find(|standard| !is_taken(standard)) {
        bail!("`{standard}` is not a standard of the language of any source; write one like c++20, c11, CL3.0 or 2021");
    }
    Ok(())
}

pub const IR_NEEDS_CLANG: &str =
    "Only clang exposes LLVM IR: build with KDUMP_COMPILER=clang, or compile with --compiler clang.";

/// Plans the link of a library's relocatable device code. `objects` holds the content of each unit's object.
pub fn plan_device_link(name: &str, units: &[&Plan], objects: Vec<Vec<u8>>, prober: &mut Prober<'_>) -> Result<Plan> {
    let (first, toolchain) = (units[0], &units[0].toolchain);
    let Some(nvcc) = toolchain.toolkit().and_then(|toolkit| toolkit.nvcc.as_deref()) else {
        bail!("linking relocatable device code needs nvcc. {}", crate::toolchain::GET_TOOLKIT);
    };
    if let Some(other) = units.iter().find(|unit| unit.targets.names() != first.targets.names()) {
        bail!(
            "relocatable device code is linked for one set of architectures, but `{}` and `{}` differ in theirs",
            first.name,
            other.name
        );
    }
    let options = Options {
        device_debug: first.options.device_debug,
        line_tables: first.options.line_tables,
        host_compiler: first.options.host_compiler.clone(),
        ..Options::default()
    };
    let source = Source { name: name.to_owned(), path: Default::default(), language: Language::Cuda, size: 0 };
    let plan = Plan::new(&source, toolchain.clone(), options, first.targets.clone(), prober.folder);
    let mut planner = Planner::new(prober, toolchain, plan);
    planner.plan.supplied =
        objects.into_iter().enumerate().map(|(index, object)| (format!("input{index}.o"), object)).collect();
    planner.plan_nvcc_link(nvcc)?;
    planner.finish(&[Stage::Object])
}

/// Collects words of any string type.
macro_rules! words {
    ($($word:expr),* $(,)?) => { vec![$($word.to_string()),*] };
}
use words;

impl Plan {
    pub fn needs_linking(&self, request: &Request) -> bool {
        self.language == Language::Cuda && self.options.relocatable && request.wants_objects()
    }

    /// The text that names a unit to people.
    pub fn title(&self, request: &Request) -> String {
        let source = match &self.source {
            source if source.is_empty() => self.name.clone(),
            source if source.starts_with(&crate::roots::root(crate::roots::OUT_DIR)) => crate::roots::label(source),
            source => self.roots.resolve(source),
        };
        let package = if request.caller == crate::request::Caller::BuildScript {
            format!("{}, ", request.package)
        } else {
            String::new()
        };
        let stem = std::path::Path::new(&source).file_stem().unwrap_or_default().to_string_lossy();
        let name = if self.name.ends_with(&*stem) { String::new() } else { format!(" as {}", self.name) };
        format!("{source}{name} ({package}{})", self.targets.names().join("+"))
    }
}
