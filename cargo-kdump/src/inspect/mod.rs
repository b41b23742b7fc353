//! Looking inside units: their code, and what it costs.

pub mod differences;
pub mod figures;
mod machine_code;
mod mix;
pub mod pairing;
pub mod passes;
pub mod remarks;
pub mod versions;

use std::sync::Arc;

use anyhow::{Result, anyhow, bail};
use kdump_build::internal::sources::Sources;
use kdump_build::internal::{Arch, Compiler, IMPORTED_RUNS_NOTHING, IR_NEEDS_CLANG, Reader, Stage, Unit, in_parallel};
use kdump_cache::Store;

use crate::context::Context;
use crate::select::{Choice, Entry, Scope};

/// The cache, opened for reading and for making stages on request.
pub struct Inspector<'a> {
    pub store: Store,
    pub reader: Reader<'a>,
}

/// One architecture of a unit.
pub struct Branch<'a> {
    pub inspector: &'a Inspector<'a>,
    pub entry: &'a Entry,
    pub unit: Unit,
    pub arch: String,
}

impl<'a> Inspector<'a> {
    pub fn open(context: &'a Context) -> Result<Self> {
        Ok(Self { store: context.store()?, reader: Reader::open(&context.environment, &context.folder, &|_| {})? })
    }

    pub fn load(&self, entry: &Entry) -> Result<Unit> {
        self.reader.hold(entry.id());
        entry.load(&self.store)
    }

    pub fn sources<'u>(&'u self, unit: &'u Unit) -> Sources<'u> {
        Sources::new(|file| self.reader.source(unit, file))
    }

    pub fn branch(&'a self, entry: &'a Entry, arch: &str) -> Result<Branch<'a>> {
        let unit = self.load(entry)?;
        if let Some(failure) = &unit.failure {
            bail!("`{}` did not compile: {failure}\n`{}` shows why", unit.name, unit.log_command());
        }
        Ok(Branch { inspector: self, entry, unit, arch: arch.to_owned() })
    }

    /// Does `work` on each branch in scope of the chosen units, on all cores. It gets the names of the chosen kernels.
    pub fn each_branch<R: Send>(
        &'a self,
        choices: &[Choice<'a>],
        scope: &Scope,
        work: impl Fn(&mut Branch<'a>, &[&str]) -> Result<R> + Sync,
    ) -> Result<Vec<R>> {
        let units = choices.chunk_by(|a, b| a.entry.summary.id == b.entry.summary.id);
        let units: Vec<_> = units.filter(|choices| !choices[0].entry.summary.is_device_link()).collect();
        let do_unit = |choices: &&[Choice<'a>]| -> Result<Vec<R>> {
            let (entry, mut results) = (choices[0].entry, Vec::new());
            for arch in entry.summary.archs.iter().filter(|arch| scope.admits_branch(arch)) {
                let kernels = choices.iter().flat_map(Choice::kernels).filter(|kernel| kernel.archs.contains(arch));
                let names: Vec<_> = kernels.map(|kernel| kernel.name.as_str()).collect();
                if !names.is_empty() || choices[0].part().is_none() {
                    results.push(work(&mut self.branch(entry, arch)?, &names)?);
                }
            }
            Ok(results)
        };
        Ok(self.on_all_cores(&units, do_unit)?.into_iter().flatten().collect())
    }

    pub fn on_all_cores<T: Sync, R: Send>(&self, items: &[T], work: impl Fn(&T) -> Result<R> + Sync) -> Result<Vec<R>> {
        let threads = std::thread::available_parallelism().map_or(1, usize::from);
        self.reader.uninterrupted(|| in_parallel(items, threads, work))
    }
}

impl Branch<'_> {
    pub fn is_gpu(&self) -> bool {
        Arch::parse(&self.arch).is_ok()
    }

    /// What every build of it makes.
    pub fn final_stage(&self) -> Stage {
        if self.is_gpu() { Stage::Ptx } else { Stage::Asm }
    }

    pub fn has(&self, stage: Stage) -> bool {
        self.unit.offers(stage).iter().any(|(arch, _)| *arch == self.arch)
    }

    pub fn file(&mut self, name: &str) -> Result<Vec<u8>> {
        Ok(Arc::unwrap_or_clone(self.inspector.reader.file(&mut self.unit, name)?))
    }

    pub fn bytes(&mut self, stage: Stage) -> Result<Vec<u8>> {
        let piece = self.unit.pieces(stage).into_iter().find(|(arch, _)| *arch == self.arch);
        self.file(&piece.ok_or_else(|| absence(&self.unit, stage))?.1)
    }

    pub fn text(&mut self, stage: Stage) -> Result<String> {
        self.bytes(stage).map(into_text)
    }
}

pub fn into_text(bytes: Vec<u8>) -> String {
    String::from_utf8(bytes).unwrap_or_else(|invalid| String::from_utf8_lossy(invalid.as_bytes()).into_owned())
}

/// The error for a stage that a unit does not have.
pub fn absence(unit: &Unit, stage: Stage) -> anyhow::Error {
    let has: Vec<_> = Stage::ALL.iter().filter(|&&stage| unit.has(stage)).map(|stage| stage.name()).collect();
    let reason = match (stage, &unit.failure) {
        _ if unit.has(stage) => " for that architecture".to_owned(),
        (Stage::Ir | Stage::OptIr, _) if matches!(unit.compiler, Compiler::Nvcc | Compiler::Cc) => {
            format!(", since {} compiled it. {IR_NEEDS_CLANG}", unit.compiler)
        }
        (_, Some(failure)) => format!(", since its compile stopped before that: {failure}"),
        _ if unit.is_imported => format!(". {IMPORTED_RUNS_NOTHING}"),
        (Stage::Object, _) if unit.source.ends_with(".cu") => {
            "; objects come from compile_lib(), or from `cargo kdump compile --emit object`".to_owned()
        }
        _ => String::new(),
    };
    anyhow!("`{}` has no `{stage}` stage{reason}\nIts stages are: {}", unit.name, has.join(", "))
}
