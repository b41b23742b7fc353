//! A host function's figures, read from its assembly and its object file. Nothing here does I/O.

use std::collections::HashMap;

use kdump_build::internal::code::{Line, ptx};

use super::figures::{Figures, Resources, Spill};

/// What is known about all functions of a unit.
pub struct HostReports<'a> {
    pub symbol_sizes: HashMap<&'a str, u64>,
    /// Whether the compiler marks spills in its assembly. If it does not, their number is unknown, and not zero.
    pub marks_spills: bool,
}

impl HostReports<'_> {
    /// The resources of a function whose assembly is `lines`.
    pub fn resources(&self, function: &str, lines: &[Line<'_>]) -> Resources {
        let mut figures = Figures {
            stack: frame_size(lines),
            code_size: self.symbol_sizes.get(function).copied(),
            ..Figures::default()
        };
        let mut spills = marked_accesses(lines, "Spill");
        let reloads = marked_accesses(lines, "Reload");
        if self.marks_spills {
            figures.spill_stores = Some(spills.iter().map(|spill| spill.bytes).sum());
            figures.spill_loads = Some(reloads.iter().map(|reload| reload.bytes).sum());
        }
        spills.extend(reloads);
        Resources { figures, spills, ..Resources::default() }
    }
}

/// The instructions that llc marks with a comment such as `8-byte Spill` or `8-byte Folded Reload`.
pub fn marked_accesses(lines: &[Line<'_>], last_word: &str) -> Vec<Spill> {
    let mut accesses = Vec::new();
    for (index, line) in lines.iter().enumerate() {
        if let Some((before, after)) = line.text.split_once("-byte ")
            && after.ends_with(last_word)
            && let Some(number) = before.rsplit(' ').next()
            && let Ok(bytes) = number.parse()
        {
            accesses.push(Spill { index, bytes });
        }
    }
    accesses
}

/// The largest size of the stack frame that the unwinding directives give.
fn frame_size(lines: &[Line<'_>]) -> Option<u64> {
    // Once a function has a frame pointer, the directives stop following the size of the stack.
    let has = |directive: &str| lines.iter().any(|line| line.text.contains(directive));
    if has(".cfi_def_cfa_register") || !has(".cfi_") {
        return None;
    }
    let sizes = lines.iter().filter_map(|line| ptx::operands(line.text, ".cfi_def_cfa_offset")?.parse().ok());
    Some(sizes.max().unwrap_or(0))
}
