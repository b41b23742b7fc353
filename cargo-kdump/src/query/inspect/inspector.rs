//! The cache, opened for looking inside units.

use anyhow::{Result, bail};
use kdump_build::internal::code::Sources;
use kdump_build::internal::os::in_parallel;
use kdump_build::internal::records::{Reader, Stage, Unit};
use kdump_cache::Store;

use super::differences::Comparison;
use super::stages::{self, Piece};
use super::versions::{self, Version};
use super::{Branch, parts};
use crate::context::Context;
use crate::query::select::{Choice, Entry, Scope, by_unit};

/// Reads stages from the cache, and makes those that the build did not need.
pub struct Inspector<'a> {
    pub store: Store,
    pub reader: Reader<'a>,
}

impl<'a> Inspector<'a> {
    pub fn open(context: &'a Context) -> Result<Self> {
        let store = context.store()?;
        let reader = Reader::open(&context.environment, &context.folder, &|_| {})?;
        Ok(Self { store, reader })
    }

    /// Loads a unit, and protects it from purges for as long as the inspector lives.
    pub fn load(&self, entry: &Entry) -> Result<Unit> {
        self.reader.hold(entry.id());
        entry.load(&self.store)
    }

    /// The source files of a unit, as its build read them.
    pub fn sources<'u>(&'u self, unit: &'u Unit) -> Sources<'u> {
        Sources::new(|file| self.reader.source(unit, file))
    }

    /// One architecture of a unit. It is an error if the unit did not compile.
    pub fn branch(&'a self, entry: &'a Entry, arch: &str) -> Result<Branch<'a>> {
        let unit = self.load(entry)?;
        if let Some(failure) = &unit.failure {
            bail!("`{}` did not compile: {failure}\n`{}` shows why", unit.name, unit.log_command());
        }
        Ok(Branch { inspector: self, entry, unit, arch: arch.to_owned() })
    }

    /// All of a stage. For `marked-asm` and `analysis`, the chosen function and `line` say which loop is marked.
    pub fn whole(&self, piece: &Piece, unit: &mut Unit, choice: Choice<'_>, line: Option<&str>) -> Result<Vec<u8>> {
        stages::read(self, piece, unit, choice, line)
    }

    /// Like [`Inspector::whole`], but only the part of the chosen kernel or tag, if the stage can be divided.
    ///
    /// The part of a tag that nothing uses is empty.
    pub fn content(&self, piece: &Piece, unit: &mut Unit, choice: Choice<'_>, line: Option<&str>) -> Result<Vec<u8>> {
        let bytes = self.whole(piece, unit, choice, line)?;
        // An analysis is already about the chosen function alone.
        if !stages::is_divisible(piece.stage) || piece.stage == Stage::Analysis {
            return Ok(bytes);
        }
        let Some(name) = choice.part() else { return Ok(bytes) };
        let text = String::from_utf8_lossy(&bytes);
        Ok(parts::cut_out(name, &text, piece.stage, unit, choice, self)?.into_bytes())
    }

    /// Compares an old and a new version. `earlier` reads the old one, which may be in an archive.
    ///
    /// It also returns a warning if there are no figures, or if the difference has two causes.
    pub fn compare(
        &self,
        earlier: &Inspector<'_>,
        [old, new]: &[Version; 2],
        stage: Option<Stage>,
    ) -> Result<(Comparison, Option<String>)> {
        versions::compare(old, earlier, new, self, stage)
    }

    /// Calls `work` on each branch of the chosen units that is in scope, with the names of its chosen kernels.
    ///
    /// The units are spread over all cores.
    pub fn each_branch<R: Send>(
        &'a self,
        choices: &[Choice<'a>],
        scope: &Scope,
        work: impl Fn(&mut Branch<'a>, &[&str]) -> Result<R> + Sync,
    ) -> Result<Vec<R>> {
        let units: Vec<_> = by_unit(choices).filter(|choices| !choices[0].entry.summary.is_device_link()).collect();
        let results = self.on_all_cores(&units, |choices| self.each_branch_of_unit(choices, scope, &work))?;
        Ok(results.into_iter().flatten().collect())
    }

    fn each_branch_of_unit<R>(
        &'a self,
        choices: &[Choice<'a>],
        scope: &Scope,
        work: impl Fn(&mut Branch<'a>, &[&str]) -> Result<R>,
    ) -> Result<Vec<R>> {
        let entry = choices[0].entry;
        let is_whole_unit = choices[0].part().is_none();
        let mut results = Vec::new();
        for arch in scope.admitted_archs(&entry.summary.archs) {
            let kernels = choices.iter().flat_map(Choice::kernels).filter(|kernel| kernel.archs.contains(arch));
            let names: Vec<_> = kernels.map(|kernel| kernel.name.as_str()).collect();
            if is_whole_unit || !names.is_empty() {
                let mut branch = self.branch(entry, arch)?;
                results.push(work(&mut branch, &names)?);
            }
        }
        Ok(results)
    }

    /// Calls `work` on the items in parallel, and returns the results in the items' order.
    pub fn on_all_cores<T: Sync, R: Send>(&self, items: &[T], work: impl Fn(&T) -> Result<R> + Sync) -> Result<Vec<R>> {
        let threads = std::thread::available_parallelism().map_or(1, usize::from);
        self.reader.uninterrupted(|| in_parallel(items, threads, work))
    }
}
