//! The figures of a kernel for one of AMD's GPUs, read from its code object and its assembly. Nothing here does I/O.

use std::collections::HashMap;

use kdump_build::internal::code::Line;
use kdump_build::internal::targets::AmdArch;

use super::figures::{Figures, Resources};
use super::host_figures::marked_accesses;
use crate::binary::code_object::CodeObject;

/// What is known about all kernels of a unit.
pub struct AmdReports<'a> {
    pub code_object: CodeObject,
    pub symbol_sizes: HashMap<&'a str, u64>,
    /// It is empty if the assembly is not the compiler's own, and so has no comments.
    pub waves: HashMap<&'a str, Option<u64>>,
}

impl AmdReports<'_> {
    pub fn resources(&self, kernel: &str, lines: &[Line<'_>]) -> Option<Resources> {
        let needs = self.code_object.kernels.get(kernel)?;
        let waves = self.waves.get(kernel).copied().flatten();
        let most_waves = AmdArch::parse(&self.code_object.arch).ok().and_then(|arch| most_waves(&arch));
        let mut spills = marked_accesses(lines, "Spill");
        let reloads = marked_accesses(lines, "Reload");
        let are_spills_known =
            self.waves.contains_key(kernel) || (needs.vgpr_spills, needs.sgpr_spills) == (Some(0), Some(0));
        let figures = Figures {
            registers: needs.vgprs,
            sgprs: needs.sgprs,
            agprs: needs.agprs,
            vgpr_spills: needs.vgpr_spills,
            sgpr_spills: needs.sgpr_spills,
            spill_stores: are_spills_known.then(|| spills.iter().map(|spill| spill.bytes).sum()),
            spill_loads: are_spills_known.then(|| reloads.iter().map(|reload| reload.bytes).sum()),
            stack: needs.scratch.filter(|_| !needs.has_dynamic_stack),
            shared: needs.lds,
            code_size: self.symbol_sizes.get(kernel).copied(),
            waves,
            occupancy: waves.zip(most_waves).map(|(waves, most)| waves as f64 / most as f64),
            block_size: needs.largest_block,
            ..Figures::default()
        };
        spills.extend(reloads);
        Some(Resources { figures, spills, ..Resources::default() })
    }
}

/// How many waves of each kernel a SIMD has room for, as llc's comment after the kernel says. It writes a formula in place
/// of the number if the kernel calls a function that it has not seen yet.
pub fn waves_by_kernel(asm: &str) -> HashMap<&str, Option<u64>> {
    let mut waves = HashMap::new();
    let mut kernel = None;
    for line in asm.lines() {
        if let Some(name) = line.strip_prefix("\t.amdhsa_kernel ") {
            kernel = Some(name);
        } else if let Some(value) = line.strip_prefix("; Occupancy: ")
            && let Some(name) = kernel.take()
        {
            waves.insert(name, value.parse().ok());
        }
    }
    waves
}

/// How many waves a SIMD can hold. The tests hold this to what llc says of an empty kernel.
fn most_waves(arch: &AmdArch) -> Option<u64> {
    let processor = arch.processors()[0];
    match arch.generation {
        9 if processor == "gfx90a" || processor >= "gfx940" => Some(8),
        ..=9 => Some(10),
        10 if processor < "gfx1030" => Some(20),
        10..=12 => Some(16),
        _ => None,
    }
}
