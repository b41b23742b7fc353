//! Reading a stored unit's stages, and making those that its build did not need.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use kdump_cache::{Hash, Kind};

use super::supply::{Supplier, installed_programs, step_of};
use super::{IR_NEEDS_CLANG, registry};
use crate::Result;
use crate::engine::Engine;
use crate::engine::cache::Cache;
use crate::engine::executor::Wanted;
use crate::engine::executor::{Exit, Spawn};
use crate::engine::slots::Slots;
use crate::error::{bail, error};
use crate::format::frozen;
use crate::format::recipe::Recipe;
use crate::format::unit::Unit;
use crate::model::action::Action;
use crate::model::environment::{Environment, Mode};
use crate::model::event::Listener;
use crate::model::options::LineTables;
use crate::model::stage::Stage;
use crate::model::step::{Command, Output};
use crate::os::interrupt::{Deferral, Withdrawal};
use crate::tools::llvm::actions::{OBSERVE, OBSERVED, OPTIMIZE};
use crate::tools::probe::Prober;
use crate::vendors::cpu::analysis::{self, ANALYZE, LoopChoice, MARK};

pub const IMPORTED_RUNS_NOTHING: &str =
    "It was built elsewhere, and kdump runs no command that came with it; build it here first";

/// While it lives, the units that it has [held](Reader::hold) are not purged.
///
/// Drop it before printing, since a pager may keep the process for hours.
pub struct Reader<'a> {
    engine: Engine<'a>,
    environment: &'a Environment,
    folder: PathBuf,
}

impl<'a> Reader<'a> {
    /// `folder` is the current one.
    pub fn open(environment: &'a Environment, folder: &Path, listener: Listener<'a>) -> Result<Self> {
        let mode = match environment.cache_mode()? {
            Mode::On | Mode::Verify => Mode::On,
            Mode::Off | Mode::ReadOnly => Mode::ReadOnly,
        };
        let cache = Arc::new(Cache::open(environment, mode, Some(folder))?);
        let engine = Engine::new(environment, cache, Slots::new(environment)?, listener);
        Ok(Self { engine, environment, folder: folder.to_owned() })
    }

    /// Marks a unit as used now.
    pub fn hold(&self, unit: Hash) {
        self.engine.cache.touch(Kind::Unit.link(unit));
    }

    /// The content of one of the unit's files. If it has to be made, the unit gains it.
    pub fn file(&self, unit: &mut Unit, name: &str) -> Result<Arc<Vec<u8>>> {
        self.uninterrupted(|| self.supplier().file(unit, name, &mut HashMap::new()))?.checked().cloned()
    }

    /// The `marked-asm` or `analysis` of a branch for another loop than the unit's own. The unit does not gain it.
    pub fn for_loop(&self, unit: &Unit, stage: Stage, cpu: &str, choice: LoopChoice<'_>) -> Result<Arc<Vec<u8>>> {
        refuse_imported(unit)?;
        let lacks_stage = || error!("`{}` has no `{stage}` stage for {cpu}", unit.name);
        let own_mark = self.recipe_for(unit, &MARK, cpu).ok_or_else(lacks_stage)?;
        let own_analyze = self.recipe_for(unit, &ANALYZE, cpu).ok_or_else(lacks_stage)?;

        let line = choice.line.or(analysis::marked_line(&own_mark.command.args));
        let [mark, analyze] = analysis::steps_for_loop(step_of(&own_analyze)?, "chosen", LoopChoice { line, ..choice });
        let wanted = mark.outputs.iter().chain(&analyze.outputs).find(|output| output.stage == Some(stage));
        let recipes = vec![Recipe::of_step(&mark, None), Recipe::of_step(&analyze, own_analyze.tool)];
        let mut copy = Unit { id: Unit::no_id(), recipes, line_tables: LineTables::Relative, ..unit.clone() };
        self.file(&mut copy, &wanted.ok_or_else(lacks_stage)?.file)
    }

    /// Optimizes a branch again with more flags, and gives what opt says. A flag may name `-` as a file.
    pub fn observe(&self, unit: &Unit, arch: &str, flags: &[String]) -> Result<String> {
        refuse_imported(unit)?;
        let Some(optimize) = self.recipe_for(unit, &OPTIMIZE, arch) else {
            bail!("LLVM's optimizer did not run on `{}`. {IR_NEEDS_CLANG}", unit.name)
        };
        let mut step = step_of(&optimize)?;
        step.action = &OBSERVE;
        step.command.args.extend_from_slice(flags);
        step.outputs = vec![Output::new(OBSERVED)];
        let mut copy = Unit { id: Unit::no_id(), recipes: vec![Recipe::of_step(&step, optimize.tool)], ..unit.clone() };
        Ok(String::from_utf8_lossy(&self.file(&mut copy, OBSERVED)?).into_owned())
    }

    /// Runs a tool outside any step, and stores nothing. If its program has no path, it is looked for.
    pub fn run_tool(&self, unit: &Unit, command: &Command, inputs: &[(&str, &[u8])], wanted: &[&str]) -> Result<Exit> {
        let mut command = command.clone();
        if command.program == command.tool_name() {
            let name = &command.program;
            let mut prober = Prober::new(self.environment, &self.folder);
            let Some(program) = installed_programs(name, unit, &mut prober).into_iter().next() else {
                bail!("that needs {name}, which was not found. {}", registry::cure_for_missing(name))
            };
            command.program = program.to_string_lossy().into_owned();
        }
        let spawn = Spawn {
            command: &command,
            roots: &unit.roots,
            inputs: inputs.to_vec(),
            wanted: Wanted::Named(wanted.to_vec()),
            withdrawal: &Withdrawal::default(),
        };
        let exit = self.uninterrupted(|| self.engine.executor.run(spawn))?;
        if let Some(failure) = frozen::failure_text(&exit.ending.status) {
            let said = String::from_utf8_lossy(&exit.stderr);
            bail!("{} {failure} on `{}`\n{}", command.tool_name(), unit.name, said.trim_end());
        }
        Ok(exit)
    }

    /// The text that the build read from a file that its line tables name, if that is still to be had.
    pub fn source(&self, unit: &Unit, file: &str) -> Option<String> {
        let runs = || self.engine.cache.store().map(|store| unit.runs(store)).unwrap_or_default();
        self.supplier().source_text(unit, file, runs)
    }

    /// Holds Ctrl-C back until `work` has wound down. Threads that read side by side need this around them all.
    pub fn uninterrupted<T>(&self, work: impl FnOnce() -> T) -> T {
        let _deferral = Deferral::begin();
        work()
    }

    fn supplier(&self) -> Supplier<'_> {
        Supplier { engine: &self.engine, environment: self.environment, folder: &self.folder }
    }

    fn recipe_for(&self, unit: &Unit, action: &Action, arch: &str) -> Option<Recipe> {
        unit.recipe_for(action.name, arch, self.engine.cache.store())
    }
}

impl Drop for Reader<'_> {
    fn drop(&mut self) {
        self.engine.cache.close(|_| {}, self.engine.listener);
    }
}

fn refuse_imported(unit: &Unit) -> Result<()> {
    if unit.is_imported {
        bail!("that needs a tool to run on `{}`. {IMPORTED_RUNS_NOTHING}", unit.name);
    }
    Ok(())
}
