//! Tables of kernels' figures.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use kdump_build::internal::records::Stage;

use crate::query::inspect::figures::{Figure, LineCost, Measured};
use crate::text::table::Table;

/// How many kinds of instruction the table's `MIX` column names.
const KINDS_IN_TABLE: usize = 3;
const OPCODES_PER_ROW: usize = 8;
/// How many characters of a source line are quoted.
const MOST_QUOTED: usize = 100;
const CODE_SIZE_HEADING: &str = "BYTES";

/// A figure, or a dash if it is unknown.
pub fn number(value: Option<u64>) -> String {
    match value {
        Some(value) => value.to_string(),
        None => "-".to_owned(),
    }
}

/// One row for each kernel. A column is left out if no kernel has a figure for it.
pub fn table(kernels: &[Measured]) -> String {
    let mut figures = Figure::ALL.to_vec();
    figures.retain(|figure| kernels.iter().any(|kernel| figure.of(&kernel.figures).is_some()));
    let shows_code_size = kernels.iter().any(|kernel| kernel.stage == Stage::Asm.name());

    let mut header = vec!["UNIT", "ARCH"];
    header.extend(figures.iter().map(|figure| figure.heading()));
    if shows_code_size {
        header.push(CODE_SIZE_HEADING);
    }
    header.extend(["MIX", "KERNEL"]);

    let mut table = Table::new(&header);
    for kernel in kernels {
        let mut row = vec![kernel.unit.clone(), kernel.arch.clone()];
        for figure in &figures {
            row.push(right_aligned(figure.of(&kernel.figures), figure.heading()));
        }
        if shows_code_size {
            row.push(right_aligned(kernel.figures.code_size, CODE_SIZE_HEADING));
        }
        row.push(mix(kernel, KINDS_IN_TABLE));
        row.push(kernel.short_name());
        table.row(row);
    }
    table.render()
}

fn right_aligned(value: Option<u64>, heading: &str) -> String {
    format!("{:>width$}", number(value), width = heading.len())
}

/// The details of one kernel that the table has no room for.
pub fn details(kernel: &Measured) -> String {
    let mut table = Table::new(&[]);
    table.row(["kernel", &format!("{} for {}, by {}", kernel.demangled, kernel.arch, kernel.compiler)]);
    if let Some(source) = &kernel.source {
        table.row(["source", source]);
    }
    if let Some(stores) = kernel.figures.spill_stores
        && let Some(loads) = kernel.figures.spill_loads
        && stores > 0
    {
        table.row(["spills", &format!("{stores} bytes stored, {loads} loaded; --lines shows where")]);
    }
    if let Some(bytes) = kernel.unit_constant
        && bytes > 0
    {
        table.row(["constant", &format!("{bytes} more bytes, which the unit's kernels share")]);
    }
    table.row(["mix", &mix(kernel, kernel.mix.len())]);
    for (index, opcodes) in most_frequent_first(&kernel.opcodes).chunks(OPCODES_PER_ROW).enumerate() {
        let label = if index == 0 { "opcodes" } else { "" };
        let counts: Vec<_> = opcodes.iter().map(|(opcode, count)| format!("{count} {opcode}")).collect();
        table.row([label, &counts.join(", ")]);
    }
    table.render()
}

/// The shares of the most frequent kinds of instruction, such as `60% float, 25% memory`.
fn mix(kernel: &Measured, most_kinds: usize) -> String {
    let mut shares = Vec::new();
    for (kind, count) in most_frequent_first(&kernel.mix).into_iter().take(most_kinds) {
        shares.push(format!("{}% {kind}", rounded_percent(count, kernel.figures.instructions)));
    }
    shares.join(", ")
}

fn rounded_percent(part: u64, whole: u64) -> u64 {
    let half_percents = part * 200 / whole.max(1);
    half_percents.div_ceil(2)
}

fn most_frequent_first<K: AsRef<str>>(counts: &BTreeMap<K, u64>) -> Vec<(&str, u64)> {
    let mut sorted: Vec<_> = counts.iter().map(|(name, &count)| (name.as_ref(), count)).collect();
    sorted.sort_by_key(|&(_, count)| Reverse(count));
    sorted
}

/// One row for each source line, given with its text. `total` is the number of all instructions.
pub fn lines(lines: &[(LineCost, String)], total: u64) -> String {
    let mut table = Table::new(&["INSTR", "SHARE", "SPILL", "LINE", "SOURCE"]);
    for (cost, text) in lines {
        let percent = cost.instructions as f64 * 100.0 / total.max(1) as f64;
        let spill = if cost.spill_bytes > 0 { format!("{} B", cost.spill_bytes) } else { "-".to_owned() };
        table.row([
            format!("{:>5}", cost.instructions),
            format!("{percent:4.1}%"),
            format!("{spill:>5}"),
            cost.position().to_string(),
            text.chars().take(MOST_QUOTED).collect(),
        ]);
    }
    table.render()
}
