//! Routes: from a request to the steps that would carry it out. Tools are only asked questions here.

mod advice;
mod audit;
mod clang;
mod dryrun;
mod images;
mod llvm;
mod nvcc;
mod replay;

use std::path::Path;

use kdump_cache::Hash;

pub use self::advice::advise;
use crate::arch::Arch;
use crate::error::{bail, utf8};
use crate::request::{Compiler, Options, PathFlag, Request, Source};
use crate::roots::{self, Roots};
use crate::step::{Action, Command, DEPFILE, Output, Step};
use crate::toolchain::{Prober, Tool, Toolchain};
use crate::{Result, Stage};

/// The steps of one unit.
#[derive(Clone, Debug)]
pub struct Plan {
    pub name: String,
    /// Portable. Empty for a library's device link.
    pub source: String,
    pub source_size: u64,
    pub roots: Roots,
    pub options: Options,
    pub archs: Vec<Arch>,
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

/// A plan in the making.
struct Planner<'a, 'env> {
    prober: &'a mut Prober<'env>,
    toolchain: &'a Toolchain,
    plan: Plan,
    /// The `-I` and `-D` flags and their kin, each with its portable operand.
    preprocessor_flags: Vec<(&'static str, String)>,
}

/// Plans a unit for each source.
pub fn plan_units(
    request: &Request,
    sources: &[Source],
    toolchain: &Toolchain,
    prober: &mut Prober<'_>,
) -> Result<Vec<Plan>> {
    if toolchain.compiler() == Compiler::Nvcc
        && let Some(stage) = request.emit.iter().find(|stage| matches!(stage, Stage::Ir | Stage::OptIr))
    {
        bail!("nvcc has no `{stage}` stage. {IR_NEEDS_CLANG}");
    }
    let mut plans = Vec::new();
    for source in sources {
        let options = Options::new(&request.settings_for(source), toolchain.compiler())?;
        let archs = options.archs(prober.environment, || prober.gpus())?;
        let mut planner = Planner::new(prober, toolchain, &source.name, options, archs);
        planner.adopt_paths(request, source)?;
        match toolchain {
            Toolchain::Nvcc { nvcc, .. } => planner.plan_nvcc(nvcc, request.wants_objects())?,
            Toolchain::Clang { llvm, .. } => planner.plan_clang(llvm, request.wants_objects())?,
        }
        plans.push(planner.finish(&request.emit)?);
    }
    Ok(plans)
}

pub const IR_NEEDS_CLANG: &str =
    "Only clang exposes LLVM IR: build with KDUMP_COMPILER=clang, or compile with --compiler clang.";

/// Plans the link of a library's relocatable device code. `objects` holds the content of each unit's object.
pub fn plan_device_link(
    name: &str,
    units: &[&Plan],
    objects: Vec<Vec<u8>>,
    toolchain: &Toolchain,
    prober: &mut Prober<'_>,
) -> Result<Plan> {
    let Some(nvcc) = toolchain.toolkit().and_then(|toolkit| toolkit.nvcc.as_deref()) else {
        bail!("linking relocatable device code needs nvcc. {}", crate::toolchain::GET_TOOLKIT);
    };
    let first = units[0];
    if let Some(other) = units.iter().find(|unit| Arch::join(&unit.archs) != Arch::join(&first.archs)) {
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
    let mut planner = Planner::new(prober, toolchain, name, options, first.archs.clone());
    planner.plan.supplied =
        objects.into_iter().enumerate().map(|(index, object)| (format!("input{index}.o"), object)).collect();
    planner.plan_nvcc_link(nvcc)?;
    planner.finish(&[Stage::Object])
}

impl<'a, 'env> Planner<'a, 'env> {
    fn new(
        prober: &'a mut Prober<'env>,
        toolchain: &'a Toolchain,
        name: &str,
        options: Options,
        archs: Vec<Arch>,
    ) -> Self {
        let mut roots = Roots::new(prober.folder);
        if let Some(toolkit) = toolchain.toolkit() {
            roots.add(roots::CUDA, &toolkit.root);
        }
        if let Toolchain::Clang { llvm, .. } = toolchain {
            roots.add(roots::CLANG, &llvm.resources);
        }
        let plan = Plan {
            name: name.to_owned(),
            source: String::new(),
            source_size: 0,
            roots,
            options,
            archs,
            steps: Vec::new(),
            deferred: Vec::new(),
            supplied: Vec::new(),
            options_files: Vec::new(),
            uncacheable: None,
            host_compiler: None,
        };
        Self { prober, toolchain, plan, preprocessor_flags: Vec::new() }
    }

    fn adopt_paths(&mut self, request: &Request, source: &Source) -> Result<()> {
        let (roots, options) = (&mut self.plan.roots, &self.plan.options);
        let given = options.paths.iter().map(|(flag, path)| (Path::new(path), *flag != PathFlag::ForcedInclude));
        let given: Vec<_> = given.chain([(source.path.as_path(), false)]).collect();
        let folders: Vec<_> = given
            .iter()
            .filter_map(|&(path, is_folder)| if is_folder { Some(path) } else { path.parent() })
            .map(Path::to_owned)
            .collect();
        let adopt =
            |&(path, is_folder): &(&Path, bool)| roots.adopt(path, is_folder, &folders, request.cargo_out_dir());
        let mut adopted = given.iter().map(adopt).collect::<Result<Vec<_>>>()?;
        self.plan.source = adopted.pop().unwrap_or_default();
        self.preprocessor_flags = options.paths.iter().map(|(flag, _)| flag.name()).zip(adopted).collect();
        self.preprocessor_flags.extend(options.defines.iter().map(|define| ("-D", define.clone())));
        self.plan.source_size = source.size;
        self.plan.options_files = audit::options_files(&self.plan.options.flags, self.prober)?;
        Ok(())
    }

    /// Keeps the steps that PTX and the wanted stages need, and defers the rest.
    fn finish(self, wanted: &[Stage]) -> Result<Plan> {
        let mut plan = self.plan;
        let mut needed: Vec<String> = Vec::new();
        for step in std::mem::take(&mut plan.steps).into_iter().rev() {
            let is_wanted =
                |output: &Output| output.stage.is_some_and(|stage| stage == Stage::Ptx || wanted.contains(&stage));
            if !step.outputs.iter().any(|output| is_wanted(output) || needed.contains(&output.file)) {
                plan.deferred.insert(0, step);
            } else if step.tool.files.is_empty() {
                bail!("{}", missing_tool(&step));
            } else {
                needed.extend(step.inputs.iter().cloned());
                plan.steps.insert(0, step);
            }
        }
        Ok(plan)
    }

    fn portable(&self, path: &Path) -> Result<String> {
        Ok(self.plan.roots.portable(utf8(path)?))
    }

    /// A number that sets this unit's private symbols apart, in place of one made from its path or at random.
    fn seed(&self) -> String {
        let seed = Hash::of_parts([&self.plan.options.namespace, &self.plan.source]).to_string();
        format!("0x{}", &seed[..7])
    }

    /// A step that sees only its inputs. `program` is a bare name if it is not installed.
    fn isolated_step(&mut self, action: Action, arch: &str, program: &Path, args: Vec<String>) -> Result<Step> {
        let tool = if program.is_absolute() { self.prober.tool(program)? } else { Tool::default() };
        let command = Command { program: self.portable(program)?, args, ..Command::default() };
        Ok(Step {
            action,
            arch: arch.to_owned(),
            command,
            tool,
            expansion: String::new(),
            inputs: Vec::new(),
            outputs: Vec::new(),
        })
    }

    fn add(&mut self, step: Step, inputs: &[&str], outputs: impl IntoIterator<Item = Output>) {
        let inputs = inputs.iter().map(|&input| input.to_owned()).collect();
        self.plan.steps.push(Step { inputs, outputs: outputs.into_iter().collect(), ..step });
    }
}

/// The flags that make gcc or clang list the files that it read, and a preprocessor the folders that it searched.
fn reporting_flags(action: Action) -> Vec<String> {
    let mut flags = words!["-MD", "-MT", "unit", "-MF", roots::work_file(DEPFILE)];
    flags.extend(action.is_preprocessor().then(|| "-Wp,-v".into()));
    flags
}

pub fn missing_tool(step: &Step) -> String {
    let stage = step.outputs.iter().find_map(|output| output.stage).map_or("next", Stage::name);
    format!(
        "the `{stage}` stage needs {}, which was not found. {}",
        step.command.program,
        crate::toolchain::GET_TOOLKIT
    )
}

/// Collects words of any string type.
macro_rules! words {
    ($($word:expr),* $(,)?) => { vec![$($word.to_string()),*] };
}
use words;
