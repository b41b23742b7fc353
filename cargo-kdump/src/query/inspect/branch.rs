//! One architecture of a unit.

use std::sync::Arc;

use anyhow::Result;
use kdump_build::internal::records::{Stage, Unit};
use kdump_build::internal::targets::Arch;

use super::figures::Measured;
use super::passes::{self, Pass};
use super::remarks::{self, Remark};
use super::{Inspector, absence, measure};
use crate::query::select::Entry;

pub struct Branch<'a> {
    pub inspector: &'a Inspector<'a>,
    pub entry: &'a Entry,
    pub unit: Unit,
    pub arch: String,
}

impl Branch<'_> {
    pub fn is_gpu(&self) -> bool {
        Arch::parse(&self.arch).is_ok()
    }

    /// The last text stage that every build of this branch makes.
    pub fn final_stage(&self) -> Stage {
        if self.is_gpu() { Stage::Ptx } else { Stage::Asm }
    }

    /// Whether the stage is stored or can be made on request.
    pub fn has(&self, stage: Stage) -> bool {
        self.unit.offers(stage).iter().any(|(arch, _)| *arch == self.arch)
    }

    /// The content of one of the unit's files, which is made now if need be.
    pub fn file(&mut self, name: &str) -> Result<Vec<u8>> {
        let content = self.inspector.reader.file(&mut self.unit, name)?;
        Ok(Arc::unwrap_or_clone(content))
    }

    pub fn bytes(&mut self, stage: Stage) -> Result<Vec<u8>> {
        let Some((_, file)) = self.unit.pieces(stage).into_iter().find(|(arch, _)| *arch == self.arch) else {
            return Err(absence(&self.unit, stage));
        };
        self.file(&file)
    }

    pub fn text(&mut self, stage: Stage) -> Result<String> {
        Ok(String::from_utf8_lossy(&self.bytes(stage)?).into_owned())
    }

    /// The figures of these kernels, from their machine code.
    pub fn measure(&mut self, kernels: &[&str]) -> Result<Vec<Measured>> {
        if self.is_gpu() { measure::from_sass(self, kernels) } else { measure::from_asm(self, kernels) }
    }

    /// Like [`Branch::measure`], but if a GPU's machine code cannot be made, it counts the PTX and returns a warning.
    pub fn measure_anyhow(&mut self, kernels: &[&str]) -> Result<(Vec<Measured>, Option<String>)> {
        match self.measure(kernels) {
            Ok(measured) => Ok((measured, None)),
            Err(cause) if self.is_gpu() => {
                let measured = measure::from_ptx(self, kernels)?;
                let warning = format!("the instructions are those of the PTX, and there are no other figures: {cause}");
                Ok((measured, Some(warning)))
            }
            Err(cause) => Err(cause),
        }
    }

    /// The passes of LLVM's optimizer that changed a kernel, in the order in which they ran.
    pub fn passes(&mut self, kernel: &str) -> Result<Vec<Pass>> {
        passes::collect(self, kernel)
    }

    /// The optimizer's remarks on a kernel and all that it calls, or on the whole unit. They are sorted by line.
    pub fn remarks(&mut self, kernel: Option<&str>) -> Result<Vec<Remark>> {
        remarks::collect(self, kernel)
    }

    /// Runs LLVM's optimizer again with more flags, and returns what it prints.
    pub(super) fn rerun_optimizer(&self, flags: &[String]) -> Result<String> {
        Ok(self.inspector.reader.observe(&self.unit, &self.arch, flags)?)
    }
}
