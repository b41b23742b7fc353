//! Measuring kernels: counting the instructions in a listing, and adding what the tools report.

use std::cmp::Reverse;
use std::collections::{BTreeMap, HashMap};

use anyhow::{Result, anyhow, bail};
use kdump_build::internal::code::{Line, Position, own_position, read_listing};
use kdump_build::internal::records::{Stage, resources_file};

use super::figures::{Figures, LineCost, Measured, Resources, Spill};
use super::gpu_figures::GpuReports;
use super::host_figures::HostReports;
use super::{Branch, elf, mix};
use crate::query::names;

pub fn from_sass(branch: &mut Branch<'_>, kernels: &[&str]) -> Result<Vec<Measured>> {
    let unit = branch.unit.name.clone();
    let cubin = branch.bytes(Stage::Cubin)?;
    let ptxas_output = branch.file(&resources_file(&branch.arch))?;
    let ptxas_output = String::from_utf8_lossy(&ptxas_output);
    let Some(sections) = elf::sections(&cubin) else { bail!("cannot read the cubin of `{unit}`") };
    let reports = GpuReports::read(&ptxas_output, &sections);
    measure(branch, Stage::Sass, kernels, |kernel, lines| {
        let resources = reports.resources(kernel, lines);
        resources.ok_or_else(|| anyhow!("ptxas reported nothing that kdump recognizes for {kernel} of `{unit}`"))
    })
}

/// PTX has no figures but the number of its instructions.
pub fn from_ptx(branch: &mut Branch<'_>, kernels: &[&str]) -> Result<Vec<Measured>> {
    measure(branch, Stage::Ptx, kernels, |_, _| Ok(Resources::default()))
}

pub fn from_asm(branch: &mut Branch<'_>, kernels: &[&str]) -> Result<Vec<Measured>> {
    let object = branch.bytes(Stage::Object)?;
    // A branch that has IR was compiled by llc.
    let reports = HostReports { symbol_sizes: elf::symbol_sizes(&object), marks_spills: branch.has(Stage::Ir) };
    measure(branch, Stage::Asm, kernels, |kernel, lines| Ok(reports.resources(kernel, lines)))
}

/// Counts each kernel's instructions in `stage`. `resources_of` gets a kernel's name and lines, and gives the rest.
fn measure(
    branch: &mut Branch<'_>,
    stage: Stage,
    kernels: &[&str],
    resources_of: impl Fn(&str, &[Line<'_>]) -> Result<Resources>,
) -> Result<Vec<Measured>> {
    let text = branch.text(stage)?;
    let listing = read_listing(&text, stage);
    let summary = &branch.entry.summary;
    let variant = branch.unit.variant(&branch.inspector.store);

    let mut measured = Vec::new();
    for &kernel in kernels {
        let lines = listing.as_ref().map(|listing| listing.kernel_lines(kernel)).unwrap_or_default();
        if lines.is_empty() {
            bail!("the `{stage}` stage of `{}` has no function named {kernel}", summary.name);
        }
        let lines = without_padding(&lines);
        let resources = resources_of(kernel, lines)?;
        let counts = InstructionCounts::of(lines, stage);
        measured.push(Measured {
            package: summary.package.clone(),
            unit: summary.name.clone(),
            id: summary.id.clone(),
            kernel: kernel.to_owned(),
            demangled: names::demangled(kernel),
            arch: branch.arch.clone(),
            compiler: summary.toolchain(),
            stage: stage.name(),
            source: start_of_function(lines).map(Position::to_string),
            figures: Figures { instructions: counts.total, ..resources.figures },
            unit_constant: resources.unit_constant,
            mix: counts.by_kind,
            opcodes: counts.by_opcode.into_iter().map(|(opcode, count)| (opcode.to_owned(), count)).collect(),
            variant: variant.clone(),
            lines: line_costs(lines, &resources.spills),
        });
    }
    Ok(measured)
}

/// ptxas pads each kernel with `NOP`s to a whole number of cache lines.
fn without_padding<'l, 'a>(lines: &'l [Line<'a>]) -> &'l [Line<'a>] {
    let last = lines.iter().rposition(|line| line.instruction().is_some_and(|found| found.opcode != "NOP"));
    match last {
        Some(last) => &lines[..=last],
        None => &[],
    }
}

/// The earlier of the function's first two positions, provided that they are in one file.
fn start_of_function<'l>(lines: &'l [Line<'_>]) -> Option<&'l Position> {
    let mut positions = lines.iter().filter_map(|line| line.origin.last());
    let first = positions.next()?;
    match positions.next() {
        Some(second) if second.file == first.file => Some(first.min(second)),
        _ => Some(first),
    }
}

#[derive(Default)]
struct InstructionCounts<'a> {
    total: u64,
    by_kind: BTreeMap<&'static str, u64>,
    by_opcode: HashMap<&'a str, u64>,
}

impl<'a> InstructionCounts<'a> {
    fn of(lines: &[Line<'a>], stage: Stage) -> Self {
        let mut counts = Self::default();
        for line in lines {
            let Some(instruction) = line.instruction() else { continue };
            let kind = mix::classify(instruction.opcode, line.text, stage);
            counts.total += 1;
            *counts.by_kind.entry(kind.name()).or_default() += 1;
            *counts.by_opcode.entry(mix::mnemonic(instruction.opcode)).or_default() += 1;
        }
        counts
    }
}

/// Charges each instruction to its source line. The line with the most instructions comes first.
fn line_costs(lines: &[Line<'_>], spills: &[Spill]) -> Vec<LineCost> {
    let spilled_bytes: HashMap<usize, u64> = spills.iter().map(|spill| (spill.index, spill.bytes)).collect();
    let mut by_position = BTreeMap::new();
    for (index, line) in lines.iter().enumerate() {
        if line.instruction().is_none() {
            continue;
        }
        let Some(position) = own_position(&line.origin) else { continue };
        let cost = by_position.entry(position).or_insert_with(|| LineCost {
            file: position.file.to_string(),
            line: position.line,
            instructions: 0,
            spill_bytes: 0,
        });
        cost.instructions += 1;
        cost.spill_bytes += spilled_bytes.get(&index).copied().unwrap_or(0);
    }
    let mut costs: Vec<LineCost> = by_position.into_values().collect();
    costs.sort_by_key(|cost| Reverse(cost.instructions));
    costs
}
