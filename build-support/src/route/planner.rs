//! What all routes do alike while they plan a unit.

use std::path::Path;

use kdump_cache::Hash;

use super::{Plan, audit, missing_tool, words};
use crate::error::{bail, utf8};
use crate::request::{Options, PathFlag, Request, Source, Targets};
use crate::roots::{self, Roots};
use crate::step::{Action, Command, DEPFILE, Output, Step};
use crate::toolchain::{Prober, Tool, Toolchain};
use crate::{Result, Stage, tag};

impl Plan {
    /// A plan with no steps yet.
    pub(super) fn new(
        source: &Source,
        toolchain: Toolchain,
        options: Options,
        targets: Targets,
        package: &Path,
    ) -> Self {
        let mut roots = Roots::new(package);
        if let Some(toolkit) = toolchain.toolkit().filter(|_| !targets.gpus.is_empty()) {
            roots.add(roots::CUDA, &toolkit.root);
        }
        if let Some(llvm) = toolchain.llvm() {
            roots.add(roots::CLANG, &llvm.resources);
        }
        Self {
            name: source.name.clone(),
            variant: String::new(),
            source: String::new(),
            source_size: source.size,
            language: source.language,
            toolchain,
            roots,
            options,
            targets,
            steps: Vec::new(),
            deferred: Vec::new(),
            supplied: Vec::new(),
            options_files: Vec::new(),
            uncacheable: None,
            host_compiler: None,
        }
    }
}

/// A plan in the making.
pub struct Planner<'a, 'env> {
    pub prober: &'a mut Prober<'env>,
    pub toolchain: &'a Toolchain,
    pub plan: Plan,
    /// The `-I` and `-D` flags and their kin, each with its portable operand.
    pub preprocessor_flags: Vec<(&'static str, String)>,
}

impl<'a, 'env> Planner<'a, 'env> {
    pub fn new(prober: &'a mut Prober<'env>, toolchain: &'a Toolchain, plan: Plan) -> Self {
        Self { prober, toolchain, plan, preprocessor_flags: Vec::new() }
    }

    pub fn adopt_paths(&mut self, request: &Request, source: &Source) -> Result<()> {
        let (roots, options) = (&mut self.plan.roots, &self.plan.options);
        let given = options.paths.iter().map(|(flag, path)| (Path::new(path), *flag != PathFlag::ForcedInclude));
        let given: Vec<_> = given.chain([(source.path.as_path(), false)]).collect();
        let folders: Vec<_> = given
            .iter()
            .filter_map(|&(path, is_folder)| if is_folder { Some(path) } else { path.parent() })
            .map(Path::to_owned)
            .collect();
        let adopt =
            |&(path, is_folder): &(&Path, bool)| roots.adopt(path, is_folder, &folders, request.generated_folder());
        let mut adopted = given.iter().map(adopt).collect::<Result<Vec<_>>>()?;
        self.plan.source = adopted.pop().unwrap_or_default();
        self.preprocessor_flags = options.paths.iter().map(|(flag, _)| flag.name()).zip(adopted).collect();
        self.preprocessor_flags.extend(options.defines.iter().map(|define| ("-D", define.clone())));
        self.preprocessor_flags.push(("-D", tag::MARKING_MACRO.to_owned()));
        self.plan.options_files = audit::options_files(&self.plan.options.flags, self.prober)?;
        Ok(())
    }

    /// Keeps the steps that the code itself and the wanted stages need, and defers the rest.
    pub fn finish(self, wanted: &[Stage]) -> Result<Plan> {
        let mut plan = self.plan;
        let mut needed: Vec<String> = Vec::new();
        for step in std::mem::take(&mut plan.steps).into_iter().rev() {
            let is_code = |stage: Stage| stage.is_final_text() || stage == Stage::Object;
            let is_wanted =
                |output: &Output| output.stage.is_some_and(|stage| is_code(stage) || wanted.contains(&stage));
            if !step.outputs.iter().any(|output| is_wanted(output) || needed.contains(&output.file)) {
                plan.deferred.insert(0, step);
            } else if step.lacks_tool() {
                bail!("{}", missing_tool(&step));
            } else {
                needed.extend(step.inputs.iter().cloned());
                plan.steps.insert(0, step);
            }
        }
        Ok(plan)
    }

    pub fn portable(&self, path: &Path) -> Result<String> {
        Ok(self.plan.roots.portable(utf8(path)?))
    }

    /// A number that sets this unit's private symbols apart, in place of one made from its path or at random.
    pub fn seed(&self) -> String {
        let seed = Hash::of_parts([&self.plan.options.namespace, &self.plan.source]).to_string();
        format!("0x{}", &seed[..7])
    }

    /// A step that sees only its inputs. `program` is a bare name if it is not installed.
    pub fn isolated_step(&mut self, action: Action, arch: &str, program: &Path, args: Vec<String>) -> Result<Step> {
        let tool = if program.is_absolute() { self.prober.tool(program)? } else { Tool::default() };
        let command = Command { program: self.portable(program)?, args, ..Command::default() };
        Ok(Step { tool, ..Step::new(action, arch, command) })
    }

    /// A step that runs in the package and reads the unit's source, which `args` must name.
    pub fn reading_step(&mut self, action: Action, arch: &str, program: &Path, args: Vec<String>) -> Result<Step> {
        let mut step = self.isolated_step(action, arch, program, args)?;
        step.command.in_package = true;
        Ok(step)
    }

    /// Marks the unit uncacheable if these final arguments of a tool's call for that.
    pub fn audit(&mut self, words: &[String]) {
        if self.plan.uncacheable.is_none() {
            self.plan.uncacheable = audit::objection(words, self.prober.folder);
        }
    }

    pub fn level_flag(&self) -> String {
        format!("-O{}", self.plan.options.opt_level.unwrap_or(3))
    }

    pub fn add(&mut self, step: Step, inputs: &[&str], outputs: impl IntoIterator<Item = Output>) {
        let inputs = inputs.iter().map(|&input| input.to_owned()).collect();
        self.plan.steps.push(Step { inputs, outputs: outputs.into_iter().collect(), ..step });
    }
}

/// The flags that make gcc or clang list the files that it read, and a preprocessor the folders that it searched.
pub fn reporting_flags(action: Action) -> Vec<String> {
    let mut flags = words!["-MD", "-MT", "unit", "-MF", roots::work_file(DEPFILE)];
    flags.extend(action.is_preprocessor().then(|| "-Wp,-v".into()));
    flags
}
