//! Kernels' figures, for people.

use std::collections::BTreeMap;

use super::table::Table;
use crate::inspect::figures::{Figure, LineCost, Measured};

pub fn number(value: Option<u64>) -> String {
    value.map_or("-".to_owned(), |value| value.to_string())
}

/// The largest shares first.
fn ranked<K: AsRef<str>>(counts: &BTreeMap<K, u64>) -> Vec<(&str, u64)> {
    let mut ranked: Vec<_> = counts.iter().map(|(name, &count)| (name.as_ref(), count)).collect();
    ranked.sort_by_key(|&(_, count)| std::cmp::Reverse(count));
    ranked
}

fn mix(kernel: &Measured, most: usize) -> String {
    let share = |(kind, count): (&str, u64)| {
        format!("{}% {kind}", (count * 200 / kernel.figures.instructions.max(1)).div_ceil(2))
    };
    ranked(&kernel.mix).into_iter().take(most).map(share).collect::<Vec<_>>().join(", ")
}

/// A column that no kernel has a figure for is left out.
pub fn table(kernels: &[Measured]) -> String {
    let figures: Vec<_> = Figure::ALL
        .into_iter()
        .filter(|figure| kernels.iter().any(|kernel| figure.of(&kernel.figures).is_some()))
        .collect();
    let has_sizes = kernels.iter().any(|kernel| kernel.stage == "asm");
    let numeric: Vec<_> = figures.iter().map(|figure| figure.heading()).chain(has_sizes.then_some("BYTES")).collect();
    let mut table = Table::new(&[&["UNIT", "ARCH"], &numeric[..], &["MIX", "KERNEL"]].concat());
    for kernel in kernels {
        let values = figures
            .iter()
            .map(|figure| figure.of(&kernel.figures))
            .chain(has_sizes.then_some(kernel.figures.code_size));
        let values = values.zip(&numeric).map(|(value, heading)| format!("{:>1$}", number(value), heading.len()));
        table.row(
            [kernel.unit.clone(), kernel.arch.clone()]
                .into_iter()
                .chain(values)
                .chain([mix(kernel, 3), kernel.short_name()]),
        );
    }
    table.render()
}

/// What the table has no room for.
pub fn details(kernel: &Measured) -> String {
    let mut table = Table::new(&[]);
    table.row(["kernel", &format!("{} for {}, by {}", kernel.demangled, kernel.arch, kernel.compiler)]);
    kernel.source.iter().for_each(|source| table.row(["source", source]));
    if let Some((stores, loads)) =
        kernel.figures.spill_stores.zip(kernel.figures.spill_loads).filter(|&(stores, _)| stores > 0)
    {
        table.row(["spills", &format!("{stores} bytes stored, {loads} loaded; --lines shows where")]);
    }
    kernel
        .unit_constant
        .iter()
        .filter(|&&bytes| bytes > 0)
        .for_each(|bytes| table.row(["constant", &format!("{bytes} more bytes, which the unit's kernels share")]));
    table.row(["mix", &mix(kernel, usize::MAX)]);
    for (index, row) in ranked(&kernel.opcodes).chunks(8).enumerate() {
        let counts: Vec<_> = row.iter().map(|(opcode, count)| format!("{count} {opcode}")).collect();
        table.row([if index == 0 { "opcodes" } else { "" }, &counts.join(", ")]);
    }
    table.render()
}

/// Each line with its text. `total` is the number of all instructions.
pub fn lines(lines: &[(LineCost, String)], total: u64) -> String {
    let mut table = Table::new(&["INSTR", "SHARE", "SPILL", "LINE", "SOURCE"]);
    for (cost, text) in lines {
        let spill = if cost.spill_bytes > 0 { format!("{} B", cost.spill_bytes) } else { "-".to_owned() };
        let share = format!("{:4.1}%", cost.instructions as f64 * 100.0 / total.max(1) as f64);
        table.row([
            format!("{:>5}", cost.instructions),
            share,
            format!("{spill:>5}"),
            cost.position().to_string(),
            text.chars().take(100).collect(),
        ]);
    }
    table.render()
}
