//! A baseline is a file of kernels' figures, which later builds may not exceed.

use std::collections::{BTreeMap, HashMap};

use anyhow::{Result, bail};
use kdump_build::internal::text::without_byte_order_mark;
use serde::{Deserialize, Serialize};

use super::Excess;
use crate::query::inspect::figures::{Figure, Figures, Measured};

/// The version of the file's format.
const FORMAT: u32 = 1;

#[derive(Deserialize)]
pub struct Baseline {
    kernels: Vec<Saved>,
}

/// One kernel's line in the file.
#[derive(Serialize, Deserialize)]
struct Saved {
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

    fn key(&self) -> KernelKey<'_> {
        KernelKey { package: &self.package, unit: &self.unit, kernel: &self.kernel, arch: &self.arch }
    }

    /// The kernel's figures that have grown by more than is allowed.
    fn exceeded_by(&self, kernel: &Measured, tolerance: f64) -> Vec<Excess> {
        let mut excesses = Vec::new();
        for figure in Figure::ALL {
            let Some(old) = figure.of(&self.figures) else { continue };
            let Some(new) = figure.of(&kernel.figures) else { continue };
            let allowed = match figure {
                Figure::Instructions => (old as f64 * (1.0 + tolerance / 100.0)) as u64,
                _ => old,
            };
            if new > allowed {
                excesses.push(Excess::new(kernel, figure, new, old, None));
            }
        }
        excesses
    }

    /// Whether any of the kernel's figures has shrunk.
    fn is_beaten_by(&self, kernel: &Measured) -> bool {
        Figure::ALL.iter().any(|figure| match (figure.of(&self.figures), figure.of(&kernel.figures)) {
            (Some(old), Some(new)) => new < old,
            _ => false,
        })
    }
}

/// What identifies a kernel across builds. The file is sorted by these fields, in this order.
#[derive(PartialEq, Eq, PartialOrd, Ord, Hash)]
struct KernelKey<'a> {
    package: &'a str,
    unit: &'a str,
    kernel: &'a str,
    arch: &'a str,
}

impl<'a> KernelKey<'a> {
    fn of(kernel: &'a Measured) -> Self {
        Self { package: &kernel.package, unit: &kernel.unit, kernel: &kernel.kernel, arch: &kernel.arch }
    }
}

/// Counts of kernels, by how they relate to a baseline.
#[derive(Default, Serialize)]
pub struct Drift {
    pub compared: usize,
    pub added: usize,
    pub removed: usize,
    pub improved: usize,
    pub by_other_compilers: usize,
}

impl Baseline {
    pub fn of(kernels: &[Measured]) -> Self {
        let mut groups: BTreeMap<_, BTreeMap<&str, &Measured>> = BTreeMap::new();
        for kernel in kernels {
            let variants = groups.entry((KernelKey::of(kernel), &kernel.compiler)).or_default();
            variants.insert(&kernel.variant, kernel);
        }

        let mut saved = Vec::new();
        for variants in groups.values() {
            for kernel in variants.values() {
                let variant = if variants.len() > 1 { Some(kernel.variant.clone()) } else { None };
                saved.push(Saved::of(kernel, variant));
            }
        }
        Self { kernels: saved }
    }

    /// The file's text. It has one line for each kernel, in sorted order, so that changes are easy to review.
    pub fn write(&self) -> Result<String> {
        let lines = self.kernels.iter().map(serde_json::to_string).collect::<Result<Vec<_>, _>>()?;
        Ok(format!("{{\"format\":{FORMAT},\"kernels\":[\n{}\n]}}\n", lines.join(",\n")))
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

    /// Finds the figures that have grown. Instructions may grow by `tolerance` percent, and the others not at all.
    pub fn regressions(&self, kernels: &[Measured], tolerance: f64) -> (Vec<Excess>, Drift) {
        let mut by_key: HashMap<KernelKey<'_>, Vec<&Saved>> = HashMap::new();
        for saved in &self.kernels {
            by_key.entry(saved.key()).or_default().push(saved);
        }

        let mut excesses = Vec::new();
        let mut drift = Drift::default();
        for kernel in kernels {
            let candidates = by_key.get(&KernelKey::of(kernel));
            let Some(saved) = candidates.and_then(|candidates| closest(candidates, kernel)) else {
                drift.added += 1;
                continue;
            };
            drift.compared += 1;
            if saved.compiler != kernel.compiler {
                drift.by_other_compilers += 1;
            }
            let grown = saved.exceeded_by(kernel, tolerance);
            if grown.is_empty() && saved.is_beaten_by(kernel) {
                drift.improved += 1;
            }
            excesses.extend(grown);
        }
        drift.removed = self.kernels.len().saturating_sub(drift.compared);
        (excesses, drift)
    }
}

/// Among the saved builds of one kernel, prefers that by the same compiler, and then that of the same variant.
fn closest<'a>(candidates: &[&'a Saved], kernel: &Measured) -> Option<&'a Saved> {
    candidates.iter().copied().min_by_key(|saved| {
        let is_other_compiler = saved.compiler != kernel.compiler;
        let is_other_variant = saved.variant.as_ref() != Some(&kernel.variant);
        (is_other_compiler, is_other_variant)
    })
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
        let (excesses, drift) = baseline.regressions(&now, 2.5);
        let found: Vec<_> = excesses.iter().map(|excess| (excess.kernel.as_str(), excess.figure)).collect();
        assert_eq!(found, [("a", "registers")]);
        assert_eq!([drift.compared, drift.added, drift.removed, drift.improved], [2, 1, 1, 1]);
    }

    #[test]
    fn each_variant_is_held_to_its_own_figures() {
        let kernels = [kernel("a", "small", 8, 10), kernel("a", "large", 64, 500)];
        let text = Baseline::of(&kernels).write().unwrap();
        let (excesses, _) = Baseline::read(&format!("\u{feff}{text}")).unwrap().regressions(&kernels, 0.0);
        assert!(excesses.is_empty());
    }
}
