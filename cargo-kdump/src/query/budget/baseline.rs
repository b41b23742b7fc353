//! A baseline is a file of kernels' figures, which later builds may not exceed.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use anyhow::{Result, bail};
use kdump_build::internal::text::without_byte_order_mark;
use serde::{Deserialize, Serialize};

use super::Excess;
use crate::query::inspect::figures::{Figure, Figures, Measured};
use crate::query::inspect::occupancy::BlockSizeFrom;
use crate::query::names;
use crate::query::predecessors::{self, KernelKey};

/// The version of the file's format.
const FORMAT: u32 = 1;

#[derive(Deserialize)]
pub struct Baseline {
    /// Without this, a number may stand where the truth is unknown, so a figure that is now unknown has not grown.
    #[serde(default)]
    marks_unknown: bool,
    pub kernels: Vec<Saved>,
}

/// One kernel's line in the file.
#[derive(Serialize, Deserialize)]
pub struct Saved {
    package: String,
    unit: String,
    kernel: String,
    arch: String,
    compiler: String,
    /// It is written only where a package builds the kernel in several ways.
    #[serde(skip_serializing_if = "Option::is_none")]
    variant: Option<String>,
    #[serde(flatten)]
    figures: Figures,
}

impl Saved {
    fn of(kernel: &Measured, variant: Option<String>) -> Self {
        Self {
            package: kernel.package.clone(),
            unit: kernel.unit.clone(),
            kernel: kernel.kernel.clone(),
            arch: kernel.arch.clone(),
            compiler: kernel.compiler.clone(),
            variant,
            figures: kernel.figures,
        }
    }

    pub fn key(&self) -> KernelKey<'_> {
        KernelKey { package: &self.package, unit: &self.unit, kernel: &self.kernel, arch: &self.arch }
    }

    /// Without its version.
    fn compiler_name(&self) -> &str {
        self.compiler.split(' ').next().unwrap_or_default()
    }

    /// The kernel's figures that have grown by more than is allowed.
    fn exceeded_by(&self, kernel: &Measured, tolerance: f64, marks_unknown: bool) -> Vec<Excess> {
        let mut excesses = Vec::new();
        for figure in Figure::ALL {
            let Some(old) = figure.of(&self.figures) else { continue };
            let new = figure.of(&kernel.figures);
            let allowed = match figure {
                Figure::Instructions => (old as f64 * (1.0 + tolerance / 100.0)) as u64,
                _ => old,
            };
            // Spills are unknown only where a cubin comes without a report, and the stack then stands for them.
            let must_be_known = marks_unknown && kernel.should_have(figure) && figure != Figure::Spill;
            if new.map_or(must_be_known, |new| new > allowed) {
                excesses.push(Excess { was: self.former_name(kernel), ..Excess::new(kernel, figure, new, old, None) });
            }
        }
        excesses
    }

    /// Occupancy that fell with no figure growing, as after a change of the launch bounds.
    fn lost_occupancy(&self, kernel: &Measured) -> Option<Excess> {
        let (old, new) = (self.figures.occupancy?, kernel.figures.occupancy?);
        let is_for_bounds = kernel.occupancy.is_none_or(|new| new.block_size_from == BlockSizeFrom::LaunchBounds);
        let is_comparable = self.figures.block_size == kernel.figures.block_size || is_for_bounds;
        // A share that was read from a file may be off in its last digit.
        let has_fallen = new < old - 1e-6;
        let excess = || Excess { was: self.former_name(kernel), ..Excess::of_occupancy(kernel, Some(new), old, None) };
        (is_comparable && has_fallen).then(excess)
    }

    /// Of a cubin from elsewhere, only the toolkit is known.
    fn has_other_compiler_than(&self, kernel: &Measured) -> bool {
        let is_known = |compiler: &str| !compiler.starts_with("cuda ") && compiler != "unknown";
        let version = |compiler: &str| compiler.rsplit(' ').next().map(str::to_owned);
        let both_are_known = is_known(&self.compiler) && is_known(&kernel.compiler);
        self.compiler != kernel.compiler && (both_are_known || version(&self.compiler) != version(&kernel.compiler))
    }

    fn former_name(&self, kernel: &Measured) -> Option<String> {
        (self.kernel != kernel.kernel && names::identity(&self.kernel) != names::identity(&kernel.kernel))
            .then(|| names::for_heading(&self.kernel))
    }

    /// Whether any of the kernel's figures has shrunk.
    fn is_beaten_by(&self, kernel: &Measured) -> bool {
        Figure::ALL.iter().any(|figure| match (figure.of(&self.figures), figure.of(&kernel.figures)) {
            (Some(old), Some(new)) => new < old,
            _ => false,
        })
    }
}

/// Counts of kernels, by how they relate to a baseline.
#[derive(Default, Serialize)]
pub struct Drift {
    pub compared: usize,
    pub added: usize,
    pub removed: usize,
    /// They are compared with one that had other template arguments or parameters.
    pub renamed: usize,
    pub improved: usize,
    pub by_other_compilers: usize,
}

impl Baseline {
    pub fn of(kernels: &[Measured]) -> Self {
        let mut groups: BTreeMap<_, BTreeMap<&str, &Measured>> = BTreeMap::new();
        for kernel in kernels {
            let variants = groups.entry((kernel.key(), &kernel.compiler)).or_default();
            variants.insert(&kernel.variant, kernel);
        }

        let mut saved = Vec::new();
        for variants in groups.values() {
            for kernel in variants.values() {
                let variant = if variants.len() > 1 { Some(kernel.variant.clone()) } else { None };
                saved.push(Saved::of(kernel, variant));
            }
        }
        Self { marks_unknown: true, kernels: saved }
    }

    /// Adds the wanted rows of an earlier baseline, except for the kernels that this one has.
    pub fn add_rows_of(&mut self, mut earlier: Self, is_wanted: impl Fn(KernelKey<'_>) -> bool) {
        let own: BTreeSet<_> = self.kernels.iter().map(|row| (row.key(), row.compiler_name())).collect();
        earlier.kernels.retain(|row| !own.contains(&(row.key(), row.compiler_name())) && is_wanted(row.key()));
        self.kernels.extend(earlier.kernels);
        self.kernels.sort_by(|a, b| a.key().cmp(&b.key()));
    }

    /// The file's text. It has one line for each kernel, in sorted order, so that changes are easy to review.
    pub fn write(&self) -> Result<String> {
        let lines = self.kernels.iter().map(serde_json::to_string).collect::<Result<Vec<_>, _>>()?;
        Ok(format!("{{\"format\":{FORMAT},\"marks_unknown\":true,\"kernels\":[\n{}\n]}}\n", lines.join(",\n")))
    }

    pub fn read(text: &str) -> Result<Self> {
        // Some editors begin a file with a byte-order mark, which JSON does not allow.
        let value: serde_json::Value = serde_json::from_slice(without_byte_order_mark(text.as_bytes()))?;
        match value["format"].as_u64() {
            Some(format) if format == u64::from(FORMAT) => Ok(Self::deserialize(value)?),
            Some(format) => bail!("its format is {format}, and this kdump reads {FORMAT}; update kdump"),
            None => bail!("it has no `format`; write one with `cargo kdump check --save FILE`"),
        }
    }

    /// For each kernel, the index of the saved one that it is held to.
    ///
    /// `present` has all the kernels that there are now, whether they were measured or not.
    fn predecessors(&self, kernels: &[Measured], present: &[KernelKey<'_>]) -> Vec<Option<usize>> {
        let mut by_key: BTreeMap<KernelKey<'_>, Vec<usize>> = BTreeMap::new();
        for (index, saved) in self.kernels.iter().enumerate() {
            by_key.entry(saved.key()).or_default().push(index);
        }
        let old: Vec<_> = by_key.keys().copied().collect();
        let new =
            Vec::from_iter(present.iter().copied().chain(kernels.iter().map(Measured::key)).collect::<BTreeSet<_>>());
        let former_keys: HashMap<_, _> = new.iter().zip(predecessors::find(&old, &new)).collect();
        kernels.iter().map(|kernel| self.closest(&by_key[&old[former_keys[&kernel.key()]?]], kernel)).collect()
    }

    /// Among the saved builds of one kernel, prefers that by the same compiler, and then that of the same variant.
    fn closest(&self, candidates: &[usize], kernel: &Measured) -> Option<usize> {
        candidates.iter().copied().min_by_key(|&index| {
            let saved = &self.kernels[index];
            (saved.compiler != kernel.compiler, saved.variant.as_ref() != Some(&kernel.variant))
        })
    }

    /// Finds the figures that have grown. Instructions may grow by `tolerance` percent, and the others not at all.
    pub fn regressions(&self, kernels: &[Measured], present: &[KernelKey<'_>], tolerance: f64) -> (Vec<Excess>, Drift) {
        let predecessors = self.predecessors(kernels, present);
        let mut excesses = Vec::new();
        let mut drift = Drift::default();
        for (kernel, predecessor) in kernels.iter().zip(&predecessors) {
            let Some(saved) = predecessor.map(|index| &self.kernels[index]) else {
                drift.added += 1;
                continue;
            };
            if saved.former_name(kernel).is_some() {
                drift.renamed += 1;
            }
            drift.compared += 1;
            if saved.has_other_compiler_than(kernel) {
                drift.by_other_compilers += 1;
            }
            let mut grown = saved.exceeded_by(kernel, tolerance, self.marks_unknown);
            if grown.is_empty() {
                grown.extend(saved.lost_occupancy(kernel));
            }
            if grown.is_empty() && saved.is_beaten_by(kernel) {
                drift.improved += 1;
            }
            excesses.extend(grown);
        }
        drift.removed = self.kernels.len() - predecessors.iter().flatten().collect::<BTreeSet<_>>().len();
        (excesses, drift)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn kernel(name: &str, variant: &str, registers: u64, instructions: u64) -> Measured {
        let figures = Figures { registers: Some(registers), instructions, ..Figures::default() };
        Measured { kernel: name.into(), variant: variant.into(), figures, ..Measured::default() }
    }

    #[test]
    fn only_instructions_may_grow_within_the_tolerance() {
        let baseline = Baseline::of(&[kernel("a", "", 8, 100), kernel("b", "", 8, 100), kernel("gone", "", 8, 100)]);
        let now = [kernel("a", "", 9, 102), kernel("b", "", 7, 101), kernel("new", "", 99, 999)];
        let (excesses, drift) = baseline.regressions(&now, &[], 2.5);
        let found: Vec<_> = excesses.iter().map(|excess| (excess.kernel.as_str(), excess.figure)).collect();
        assert_eq!(found, [("a", "registers")]);
        assert_eq!([drift.compared, drift.added, drift.removed, drift.improved], [2, 1, 1, 1]);
    }

    #[test]
    fn each_variant_is_held_to_its_own_figures() {
        let kernels = [kernel("a", "small", 8, 10), kernel("a", "large", 64, 500)];
        let text = Baseline::of(&kernels).write().unwrap();
        let (excesses, _) = Baseline::read(&format!("\u{feff}{text}")).unwrap().regressions(&kernels, &[], 0.0);
        assert!(excesses.is_empty());
    }
}
