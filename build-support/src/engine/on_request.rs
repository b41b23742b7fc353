//! Reading a stored unit's files, and making those that its build did not need.

use std::collections::HashMap;
use std::path::{Path, PathBuf};

use kdump_cache::{Hash, Kind};

use super::Session;
use super::cache::{Blob, Cache};
use super::execute::OBSERVED;
use super::interrupt::Deferral;
use super::perform::{Attempt, Job};
use crate::environment::{Environment, Mode};
use crate::error::{bail, error};
use crate::event::Listener;
use crate::record::{Recipe, Run, Subject, Unit, identity_of};
use crate::roots;
use crate::route::{IR_NEEDS_CLANG, marking_steps, missing_tool};
use crate::step::{Action, Output, Step};
use crate::toolchain::Prober;
use crate::{Result, Stage};

pub const IMPORTED_RUNS_NOTHING: &str =
    "It was built elsewhere, and kdump runs no command that came with it; build it here first";

/// Reads stages. While it lives, the units that it has [held](Reader::hold) are not purged.
///
/// Drop it before printing: a pager may keep the process for hours.
pub struct Reader<'a> {
    session: Session<'a>,
    folder: PathBuf,
}

impl<'a> Reader<'a> {
    /// `folder` is the current one.
    pub fn open(environment: &'a Environment, folder: &Path, listener: Listener<'a>) -> Result<Self> {
        let mode = match environment.cache_mode()? {
            Mode::On | Mode::Verify => Mode::On,
            Mode::Off | Mode::ReadOnly => Mode::ReadOnly,
        };
        let session = Session::new(environment, Cache::open(environment, mode, Some(folder))?, listener, false)?;
        Ok(Self { session, folder: folder.to_owned() })
    }

    /// Marks a unit as used now.
    pub fn hold(&self, unit: Hash) {
        self.session.cache.touch(Kind::Unit.link(unit));
    }

    /// The content of one of the unit's files. If it has to be made, the unit gains it.
    pub fn file(&self, unit: &mut Unit, name: &str) -> Result<std::sync::Arc<Vec<u8>>> {
        let blob = self.uninterrupted(|| self.session.supply(unit, name, &mut HashMap::new(), &self.folder, 0))?;
        Ok(blob.bytes)
    }

    /// The `marked-asm` or `analysis` of a branch for another loop than the unit's own. The unit does not gain it.
    pub fn for_loop(
        &self,
        unit: &Unit,
        stage: Stage,
        cpu: &str,
        function: Option<&str>,
        line: Option<&str>,
    ) -> Result<std::sync::Arc<Vec<u8>>> {
        refuse_imported(unit)?;
        let of = |action| unit.recipe_for(action, cpu, self.session.cache.store());
        let Some((mark, analyze)) = of(Action::Mark).zip(of(Action::Analyze)) else {
            bail!("`{}` has no `{stage}` stage for {cpu}", unit.name)
        };
        let line = line.or(mark.step.command.args.get(1).map(String::as_str));
        let [mark, step] = marking_steps(analyze.step, "chosen", function, line);
        let recipes = vec![Recipe { step: mark, tool: None }, Recipe { step, tool: analyze.tool }];
        let file = recipes.iter().flat_map(|recipe| &recipe.step.outputs).find(|output| output.stage == Some(stage));
        let name = file.map(|output| output.file.clone()).unwrap_or_default();
        // Under an id that no unit has, it is not recorded.
        self.file(&mut Unit { id: Hash::of(b""), recipes, ..unit.clone() }, &name)
    }

    /// Optimizes a branch again with more flags, and gives what opt says. A flag may name `-` as a file.
    pub fn observe(&self, unit: &Unit, arch: &str, flags: &[String]) -> Result<String> {
        refuse_imported(unit)?;
        let Some(mut recipe) = unit.recipe_for(Action::Optimize, arch, self.session.cache.store()) else {
            bail!("LLVM's optimizer did not run on `{}`. {IR_NEEDS_CLANG}", unit.name)
        };
        recipe.step.command.args.extend(flags.iter().cloned());
        (recipe.step.action, recipe.step.outputs) = (Action::Observe, vec![Output::new(OBSERVED, None)]);
        let said = self.file(&mut Unit { id: Hash::of(b""), recipes: vec![recipe], ..unit.clone() }, OBSERVED)?;
        Ok(String::from_utf8_lossy(&said).into_owned())
    }

    /// The text that the build read from a file that its line tables name, if that is still to be had.
    pub fn source(&self, unit: &Unit, file: &str) -> Option<String> {
        self.session
            .source_text(unit, file, || self.session.cache.store().map(|store| unit.runs(store)).unwrap_or_default())
    }

    /// Holds Ctrl-C back until `work` has wound down. Threads that read side by side need this around them all.
    pub fn uninterrupted<T>(&self, work: impl FnOnce() -> T) -> T {
        let _deferral = Deferral::begin();
        work()
    }
}

impl Drop for Reader<'_> {
    fn drop(&mut self) {
        self.session.close(|_| {});
    }
}

fn refuse_imported(unit: &Unit) -> Result<()> {
    if unit.is_imported {
        bail!("that needs a tool to run on `{}`. {IMPORTED_RUNS_NOTHING}", unit.name);
    }
    Ok(())
}

impl Session<'_> {
    /// The package's own files are stored. Any other is taken from the disk, if it still has the content that was read.
    pub(super) fn source_text(&self, unit: &Unit, file: &str, runs: impl FnOnce() -> Vec<Run>) -> Option<String> {
        let is_it = |name: &str| Path::new(roots::without_leading_dots(&roots::label(name))) == Path::new(file);
        let stored = unit.sources.iter().find(|text| is_it(&text.name)).and_then(|text| self.cache.blob(text.blob));
        let blob = stored.or_else(|| {
            let runs = runs();
            let fact = runs.iter().flat_map(|run| run.facts_about(Subject::File)).find(|fact| is_it(&fact.name))?;
            let path = Some(unit.roots.locate(&fact.name)).filter(|path| path.is_file())?;
            Some(Blob::new(std::fs::read(path).ok()?)).filter(|read| read.hash.to_string() == fact.value)
        })?;
        Some(String::from_utf8_lossy(&blob.bytes).trim_start_matches('\u{feff}').to_owned())
    }

    /// `held` has the files that are in memory, and gains those that are made. Tools are looked for from `folder`.
    pub(super) fn supply(
        &self,
        unit: &mut Unit,
        name: &str,
        held: &mut HashMap<String, Blob>,
        folder: &Path,
        depth: usize,
    ) -> Result<Blob> {
        super::interrupt::check()?;
        let cache = &self.cache;
        let stored = || unit.files().find(|file| file.name == name).and_then(|file| cache.blob(file.blob));
        if let Some(blob) = held.get(name).cloned().or_else(stored) {
            return Ok(blob);
        }
        let Some(recipe) = unit.recipe(name).filter(|_| depth <= unit.recipes.len()).cloned() else {
            bail!(
                "{} of `{}` is damaged or was purged; `cargo kdump build` makes it again",
                roots::label(name),
                unit.name
            );
        };
        let mut inputs = Vec::new();
        for file in &recipe.step.inputs {
            inputs.push((file.as_str(), self.supply(unit, file, held, folder, depth + 1)?));
        }

        let (step, roots) = (self.with_tool(&recipe, unit, folder)?, unit.roots.clone());
        let job = Job {
            step: &step,
            roots: &roots,
            source: &unit.source,
            title: &unit.name,
            inputs,
            discovered: Vec::new(),
            tagging: Default::default(),
            options_files: &[],
            uncacheable: unit.uncacheable.clone(),
            expected_bytes: 0,
            attempt: Attempt::Last,
        };
        let done = self.perform(&job)?;
        if let Some(failure) = &done.run.failure {
            let (tool, said) = (step.command.tool_name(), roots.reveal(&done.run.messages));
            let made = step.outputs.iter().find_map(|output| output.stage).map_or(name, |stage| stage.name());
            bail!("{}", format!("cannot make the `{made}` of `{}`: {tool} {failure}\n{said}", unit.name).trim_end());
        }
        unit.add_run(&step, &done.run);
        if cache.touch(Kind::Unit.link(unit.id)) {
            cache.put_record(Kind::Unit.link(unit.id), unit.to_record(), &[]);
        }
        held.extend(done.run.outputs.iter().map(|output| output.name.clone()).zip(done.blobs));
        held.get(name).cloned().ok_or_else(|| error!("{name} was not made"))
    }

    /// The recipe's step with the very tool that the build had, wherever that is now. If the build had none, any.
    fn with_tool(&self, recipe: &Recipe, unit: &Unit, folder: &Path) -> Result<Step> {
        if recipe.step.action.is_built_in() {
            return Ok(recipe.step.clone());
        }
        let mut prober = Prober::new(self.environment, folder);
        let recorded = PathBuf::from(unit.roots.resolve(&recipe.step.command.program));
        let name = recorded.file_name().unwrap_or_default().to_string_lossy().into_owned();
        let beside_build = unit.roots.get(roots::CUDA).map(|root| Path::new(root).join("bin"));
        for look_further in [false, true] {
            let program = match look_further {
                false => prober.locate(&recorded, beside_build.as_slice()),
                true if name == "opt" || name.starts_with("ll") => {
                    prober.llvm().ok().map(|llvm| llvm.program(&name)).filter(|program| program.is_absolute())
                }
                true => prober.toolkit().ok().and_then(|toolkit| prober.toolkit_program(toolkit.as_ref(), &name)),
            };
            let Some((tool, program)) = program.and_then(|program| Some((prober.tool(&program).ok()?, program))) else {
                continue;
            };
            if recipe.tool.is_none_or(|wanted| wanted == identity_of(&self.tool_facts(&tool))) {
                let mut step = Step { tool, ..recipe.step.clone() };
                step.command.program = unit.roots.portable(&program.to_string_lossy());
                return Ok(step);
            }
        }
        if recipe.tool.is_none() {
            bail!("{}", missing_tool(&recipe.step));
        }
        bail!(
            "the {name} that `{}` was built with is gone or has changed ({}); build it again to use the present one",
            unit.name,
            recorded.display()
        )
    }
}
