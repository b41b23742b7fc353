//! What each kernel costs.

use std::collections::{BTreeMap, HashMap};

use anyhow::{Result, anyhow};
use clap::ValueEnum;
use kdump_build::internal::{Line, Listing, Position, Stage, own_position, ptx, resources_file};
use serde::{Deserialize, Serialize};

use super::machine_code::{self, Reported};
use super::{Branch, into_text, mix};
use crate::names;

/// A figure is `None` where the tools do not give it. All but the counts are bytes.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Figures {
    pub registers: Option<u64>,
    pub spill_stores: Option<u64>,
    pub spill_loads: Option<u64>,
    pub stack: Option<u64>,
    pub shared: Option<u64>,
    pub constant: Option<u64>,
    pub instructions: u64,
    pub code_size: Option<u64>,
}

#[derive(Clone, Copy, Debug, PartialEq, ValueEnum)]
pub enum Figure {
    Registers,
    Spill,
    Stack,
    Shared,
    Constant,
    Instructions,
}

impl Figure {
    pub const ALL: [Self; 6] =
        [Self::Registers, Self::Spill, Self::Stack, Self::Shared, Self::Constant, Self::Instructions];

    pub fn of(self, figures: &Figures) -> Option<u64> {
        match self {
            Self::Registers => figures.registers,
            Self::Spill => figures.spill_stores,
            Self::Stack => figures.stack,
            Self::Shared => figures.shared,
            Self::Constant => figures.constant,
            Self::Instructions => Some(figures.instructions),
        }
    }

    /// What follows the number in a sentence.
    pub fn noun(self) -> &'static str {
        ["registers", "spill bytes", "stack bytes", "shared bytes", "constant bytes", "instructions"][self as usize]
    }

    pub fn heading(self) -> &'static str {
        ["REGS", "SPILL", "STACK", "SHARED", "CONST", "INSTR"][self as usize]
    }
}

/// What one source line became.
#[derive(Clone, Debug, Serialize)]
pub struct LineCost {
    pub file: String,
    pub line: u32,
    pub instructions: u64,
    /// Stored and loaded.
    pub spill_bytes: u64,
}

impl LineCost {
    pub fn position(&self) -> Position {
        Position { file: self.file.as_str().into(), line: self.line }
    }
}

/// One kernel for one architecture.
#[derive(Clone, Debug, Serialize)]
pub struct Measured {
    pub package: String,
    pub unit: String,
    pub id: String,
    pub kernel: String,
    pub demangled: String,
    pub arch: String,
    pub compiler: String,
    /// The stage whose instructions were counted.
    pub stage: &'static str,
    /// `FILE:LINE` of its start.
    pub source: Option<String>,
    #[serde(flatten)]
    pub figures: Figures,
    /// The `__constant__` data that all of the unit's kernels share.
    pub unit_constant: Option<u64>,
    pub mix: BTreeMap<&'static str, u64>,
    pub opcodes: BTreeMap<String, u64>,
    /// See [`Unit::variant`](kdump_build::internal::Unit::variant).
    #[serde(skip)]
    pub variant: String,
    /// The most instructions first.
    #[serde(skip)]
    pub lines: Vec<LineCost>,
}

impl Measured {
    pub fn short_name(&self) -> String {
        names::short(&self.kernel)
    }

    /// The line to look at when a figure is too high.
    pub fn line_for(&self, figure: Figure) -> Option<String> {
        let worst = match figure {
            Figure::Spill => {
                self.lines.iter().rev().filter(|line| line.spill_bytes > 0).max_by_key(|line| line.spill_bytes)
            }
            Figure::Instructions => self.lines.first(),
            _ => None,
        };
        worst.map(|line| line.position().to_string()).or(self.source.clone())
    }
}

impl Branch<'_> {
    pub fn measure(&mut self, kernels: &[&str]) -> Result<Vec<Measured>> {
        if self.is_gpu() { self.measure_sass(kernels) } else { self.measure_asm(kernels) }
    }

    /// Where there is no machine code to be had, it counts the PTX, and also gives the reason.
    pub fn measure_anyhow(&mut self, kernels: &[&str]) -> Result<(Vec<Measured>, Option<String>)> {
        match self.measure(kernels) {
            Err(cause) if self.is_gpu() => {
                let measured = self.count(Stage::Ptx, kernels, |_, _, _| Ok(Vec::new()))?;
                Ok((
                    measured,
                    Some(format!("the instructions are those of the PTX, and there are no other figures: {cause}")),
                ))
            }
            other => Ok((other?, None)),
        }
    }

    fn measure_sass(&mut self, kernels: &[&str]) -> Result<Vec<Measured>> {
        let (cubin, report) = (self.bytes(Stage::Cubin)?, into_text(self.file(&resources_file(&self.arch.clone()))?));
        let (report, unit) = (machine_code::read_report(&report), self.unit.name.clone());
        let sections = machine_code::sections(&cubin).ok_or_else(|| anyhow!("cannot read the cubin of `{unit}`"))?;
        // A kernel's own banks hold its parameters and the compiler's constants.
        let mut sizes: HashMap<(bool, &str), u64> = HashMap::new();
        for (name, content) in sections {
            let bank = name
                .strip_prefix(".nv.constant")
                .map(|rest| rest.split_once('.').map_or(("", rest), |(_, kernel)| (kernel, rest)));
            let key =
                bank.filter(|(kernel, bank)| !kernel.is_empty() || *bank == "3").map(|(kernel, _)| (true, kernel));
            if let Some(key) = key.or(name.strip_prefix(".text.").map(|kernel| (false, kernel))) {
                *sizes.entry(key).or_default() += content.len() as u64;
            }
        }
        self.count(Stage::Sass, kernels, |measured, kernel, lines| {
            let own = report.get(&(kernel, kernel)).filter(|own| own.registers.is_some());
            let own =
                own.ok_or_else(|| anyhow!("ptxas reported nothing that kdump recognizes for {kernel} of `{unit}`"))?;
            let callee = |line: &Line<'_>| {
                let name = line.text.strip_prefix('$')?.strip_prefix(kernel)?.strip_prefix('$')?.strip_suffix(':')?;
                report.get(&(kernel, name)).copied()
            };
            let all: Vec<Reported> = lines.iter().filter_map(callee).chain([*own]).collect();
            let stored = all.iter().map(|part| part.spill_stores).sum();
            measured.unit_constant = Some(sizes.get(&(true, "")).copied().unwrap_or(0));
            measured.figures = Figures {
                registers: own.registers,
                spill_stores: Some(stored),
                spill_loads: Some(all.iter().map(|part| part.spill_loads).sum()),
                stack: own.whole_stack.or(Some(all.iter().map(|part| part.stack).sum())),
                shared: Some(own.shared),
                constant: Some(sizes.get(&(true, kernel)).copied().unwrap_or(0)),
                code_size: sizes.get(&(false, kernel)).copied(),
                ..measured.figures
            };
            Ok(machine_code::spills(lines, stored))
        })
    }

    fn measure_asm(&mut self, kernels: &[&str]) -> Result<Vec<Measured>> {
        let (object, marks_spills) = (self.bytes(Stage::Object)?, self.has(Stage::Ir));
        let sizes = machine_code::symbol_sizes(&object);
        self.count(Stage::Asm, kernels, |measured, kernel, lines| {
            // llc says so in a comment, such as `8-byte Folded Reload`.
            let moved = |(position, line): (usize, &Line<'_>), word: &str| {
                let bytes =
                    line.text.split_once("-byte ").filter(|(_, rest)| rest.ends_with(word))?.0.rsplit(' ').next()?;
                Some((position, bytes.parse::<u64>().ok()?))
            };
            let [stores, loads] = ["Spill", "Reload"]
                .map(|word| lines.iter().enumerate().filter_map(|line| moved(line, word)).collect::<Vec<_>>());
            let total = |moves: &[(usize, u64)]| marks_spills.then(|| moves.iter().map(|(_, bytes)| bytes).sum());
            let frames = lines.iter().filter_map(|line| ptx::operands(line.text, ".cfi_def_cfa_offset")?.parse().ok());
            // With a frame pointer, the directives stop following the stack's size.
            let is_followed = lines.iter().all(|line| !line.text.contains(".cfi_def_cfa_register"));
            let figures = &mut measured.figures;
            (figures.spill_stores, figures.spill_loads) = (total(&stores), total(&loads));
            (figures.stack, figures.code_size) =
                (is_followed.then(|| frames.max().unwrap_or(0)), sizes.get(kernel).copied());
            Ok([stores, loads].concat())
        })
    }

    /// `complete` adds what the tools report of a kernel, and gives the positions and sizes of its spills.
    fn count(
        &mut self,
        stage: Stage,
        kernels: &[&str],
        complete: impl Fn(&mut Measured, &str, &[Line<'_>]) -> Result<Vec<(usize, u64)>>,
    ) -> Result<Vec<Measured>> {
        let text = self.text(stage)?;
        let (listing, summary) = (Listing::read(&text, stage), &self.entry.summary);
        let variant = self.unit.variant(&self.inspector.store);
        let measure = |&kernel: &&str| {
            let lines = listing.as_ref().map(|listing| listing.kernel_lines(kernel)).filter(|lines| !lines.is_empty());
            let mut lines = lines
                .ok_or_else(|| anyhow!("the `{stage}` stage of `{}` has no function named {kernel}", summary.name))?;
            // ptxas pads each kernel to a whole number of cache lines.
            let is_needed = |line: &Line<'_>| line.instruction().is_some_and(|found| found.opcode != "NOP");
            lines.truncate(lines.iter().rposition(is_needed).map_or(0, |last| last + 1));
            let starts = lines.iter().filter_map(|line| line.origin.last());
            let file = starts.clone().next().map(|first| &first.file);
            let mut measured = Measured {
                package: summary.package.clone(),
                unit: summary.name.clone(),
                id: summary.id.clone(),
                kernel: kernel.to_owned(),
                demangled: names::demangled(kernel),
                arch: self.arch.clone(),
                compiler: summary.toolchain(),
                stage: stage.name(),
                source: starts.take(2).filter(|start| Some(&start.file) == file).min().map(Position::to_string),
                figures: Figures::default(),
                unit_constant: None,
                mix: BTreeMap::new(),
                opcodes: BTreeMap::new(),
                variant: variant.clone(),
                lines: Vec::new(),
            };
            let spills = complete(&mut measured, kernel, &lines)?;
            tally(&mut measured, &lines, &spills.into_iter().collect(), stage);
            Ok(measured)
        };
        kernels.iter().map(measure).collect()
    }
}

fn tally(measured: &mut Measured, lines: &[Line<'_>], spills: &HashMap<usize, u64>, stage: Stage) {
    let (mut by_line, mut opcodes) = (BTreeMap::<&Position, (u64, u64)>::new(), HashMap::<&str, u64>::new());
    for (position, line) in lines.iter().enumerate() {
        let Some(instruction) = line.instruction() else { continue };
        measured.figures.instructions += 1;
        *measured.mix.entry(mix::kind(instruction.opcode, line.text, stage)).or_default() += 1;
        *opcodes.entry(mix::base(instruction.opcode)).or_default() += 1;
        if let Some(own) = own_position(&line.origin) {
            let cost = by_line.entry(own).or_default();
            *cost = (cost.0 + 1, cost.1 + spills.get(&position).unwrap_or(&0));
        }
    }
    measured.opcodes = opcodes.into_iter().map(|(opcode, count)| (opcode.to_owned(), count)).collect();
    let cost = |(own, (instructions, spill_bytes)): (&Position, _)| LineCost {
        file: own.file.to_string(),
        line: own.line,
        instructions,
        spill_bytes,
    };
    measured.lines = by_line.into_iter().map(cost).collect();
    measured.lines.sort_by_key(|line| std::cmp::Reverse(line.instructions));
}
