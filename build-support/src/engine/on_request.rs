//! Reading a stored unit's files, and making those that its build did not need.

use std::path::{Path, PathBuf};

use kdump_cache::{Hash, Kind};

use super::Session;
use super::cache::{Blob, Cache, Mode};
use super::interrupt::Deferral;
use super::perform::{Attempt, Job};
use crate::Result;
use crate::environment::Environment;
use crate::error::{bail, error};
use crate::event::Listener;
use crate::record::{Recipe, Unit, key_of};
use crate::roots;
use crate::route::missing_tool;
use crate::step::Step;
use crate::toolchain::Prober;

/// Reads stages. While it lives, the units that it has [held](Reader::hold) are not purged.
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
        self.supply(unit, name, 0).map(|blob| blob.bytes)
    }

    /// Holds Ctrl-C back until `work` has wound down. Threads that read side by side need this around them all.
    pub fn uninterrupted<T>(&self, work: impl FnOnce() -> T) -> T {
        let _deferral = Deferral::begin();
        work()
    }

    pub fn close(self) {
        self.session.close(|_| {});
    }

    fn supply(&self, unit: &mut Unit, name: &str, depth: usize) -> Result<Blob> {
        super::interrupt::check()?;
        let cache = &self.session.cache;
        if let Some(blob) = unit.files().find(|file| file.name == name).and_then(|file| cache.blob(file.blob)) {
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
            inputs.push((file.as_str(), self.supply(unit, file, depth + 1)?));
        }

        let (step, roots) = (self.with_tool(&recipe, unit)?, unit.roots.clone());
        let job = Job {
            step: &step,
            roots: &roots,
            source: &unit.source,
            title: &unit.name,
            inputs,
            discovered: Vec::new(),
            options_files: &[],
            uncacheable: unit.uncacheable.clone(),
            expected_bytes: 0,
            attempt: Attempt::Last,
        };
        let done = self.uninterrupted(|| self.session.perform(&job))?;
        if let Some(failure) = &done.run.failure {
            let (tool, said) = (roots.resolve(&step.command.program), roots.reveal(&done.run.messages));
            bail!("cannot make {name} of `{}`: {tool} {failure}\n{}", unit.name, said.trim_end());
        }
        unit.add_run(&step, &done.run);
        cache.put_record(Kind::Unit.link(unit.id), unit.to_record(), &[]);
        let mut outputs = done.run.outputs.iter().zip(done.blobs);
        outputs
            .find(|(output, _)| output.name == name)
            .map(|(_, blob)| blob)
            .ok_or_else(|| error!("{name} was not made"))
    }

    /// The recipe's step with the very tool that the build had, wherever that is now. If the build had none, any.
    fn with_tool(&self, recipe: &Recipe, unit: &Unit) -> Result<Step> {
        let mut prober = Prober::new(self.session.environment, &self.folder);
        let recorded = PathBuf::from(unit.roots.resolve(&recipe.step.command.program));
        let name = recorded.file_name().unwrap_or_default().to_string_lossy().into_owned();
        let beside_build = unit.roots.get(roots::CUDA).map(|root| Path::new(root).join("bin"));
        for look_further in [false, true] {
            let program = match look_further {
                false => prober.locate(&recorded, beside_build.as_slice()),
                true if ["opt", "llc"].contains(&name.as_str()) => {
                    prober.llvm().ok().map(|llvm| llvm.opt.with_file_name(&name))
                }
                true => prober.toolkit().ok().and_then(|toolkit| prober.toolkit_program(toolkit.as_ref(), &name)),
            };
            let Some((tool, program)) = program.and_then(|program| Some((prober.tool(&program).ok()?, program))) else {
                continue;
            };
            if recipe.tool.is_none_or(|wanted| wanted == key_of(&self.session.tool_facts(&tool))) {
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
