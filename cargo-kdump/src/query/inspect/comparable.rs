//! Preparing one side of a comparison: splitting a stage into its kernels, other functions and data, all normalized.

use std::collections::{HashMap, HashSet};

use anyhow::{Result, bail};
use kdump_build::internal::code::{Listing, OPENCL_BODY, read_listing};
use kdump_build::internal::records::Stage;

use super::differences::PartKind;
use super::figures::Figures;
use super::gpu_figures::ConstantBank;
use super::versions::Version;
use super::{Branch, Inspector, elf};
use crate::query::compare::{NormalizedLine, Normalizer};

/// The name under which everything outside the functions is compared.
const DATA: &str = "(variables and constants)";
/// How many bytes of a constant bank make one line.
const BYTES_PER_ROW: usize = 16;

pub struct Comparable {
    /// The kernels come first, then the other functions, and last the data.
    pub parts: Vec<ComparablePart>,
    /// Why the figures are those of the PTX, if they are.
    pub figures_warning: Option<String>,
}

pub struct ComparablePart {
    pub name: String,
    pub kind: PartKind,
    pub lines: Vec<NormalizedLine>,
    /// Only a kernel has figures.
    pub figures: Option<Figures>,
}

impl ComparablePart {
    fn new(name: &str, kind: PartKind, lines: Vec<NormalizedLine>) -> Self {
        Self { name: name.to_owned(), kind, lines, figures: None }
    }
}

impl Comparable {
    pub fn read(version: &Version, stage: Stage, inspector: &Inspector<'_>) -> Result<Self> {
        let mut branch = inspector.branch(&version.entry, &version.arch)?;
        let text = branch.text(stage)?;
        let Some(listing) = read_listing(&text, stage) else { bail!("the `{stage}` stage cannot be compared") };
        let module = Module { stage, text: &text, listing, normalizer: Normalizer::new(&text, stage) };

        let kernel_names = chosen_kernels(version);
        let mut kernels = module.kernels(&kernel_names, &branch.unit.name)?;
        let (measured, figures_warning) = branch.measure_anyhow(&kernel_names)?;
        for (kernel, measured) in kernels.iter_mut().zip(measured) {
            kernel.figures = Some(measured.figures);
        }

        let mut data = module.data(&mut branch)?;
        let mut functions = module.other_functions(version)?;
        // If only some kernels are chosen, a change in what they do not use is of no interest.
        if version.kernels.is_some() {
            let used = used_names(&kernels, &functions, &data);
            functions.retain(|function| used.contains(&function.name));
            // Machine code does not show which data a kernel uses, so all of it stays.
            if !matches!(stage, Stage::Sass | Stage::Asm) {
                data.retain(|line| defined_variable(line).is_some_and(|name| used.contains(name)));
            }
        }
        if stage == Stage::Sass {
            data.extend(constant_banks(&branch.bytes(Stage::Cubin)?, &kernel_names));
        }

        let mut parts = kernels;
        parts.extend(functions);
        parts.push(ComparablePart::new(DATA, PartKind::Data, data));
        Ok(Self { parts, figures_warning })
    }

    pub fn forget_figures(&mut self) {
        for part in &mut self.parts {
            part.figures = None;
        }
    }
}

fn chosen_kernels(version: &Version) -> Vec<&str> {
    let chosen: Option<HashSet<_>> = version.kernels.as_ref().map(|names| names.iter().collect());
    let mut names = Vec::new();
    for kernel in &version.entry.summary.kernels {
        let is_chosen = chosen.as_ref().is_none_or(|chosen| chosen.contains(&kernel.name));
        if is_chosen && kernel.archs.contains(&version.arch) {
            names.push(kernel.name.as_str());
        }
    }
    names
}

/// The stage that is being split.
struct Module<'a> {
    stage: Stage,
    text: &'a str,
    listing: Listing<'a>,
    normalizer: Normalizer<'a>,
}

impl Module<'_> {
    fn kernels(&self, names: &[&str], unit: &str) -> Result<Vec<ComparablePart>> {
        let mut kernels = Vec::new();
        for &name in names {
            let lines = self.listing.kernel_lines(name);
            if lines.iter().all(|line| line.instruction().is_none()) {
                bail!(
                    "kdump does not recognize the kernel {name} in the `{}` stage of `{unit}`, and so cannot compare it",
                    self.stage
                );
            }
            kernels.push(ComparablePart::new(name, PartKind::Kernel, self.normalizer.function(&lines, name)?));
        }
        Ok(kernels)
    }

    /// The functions that are neither kernels nor the bodies of OpenCL kernels.
    fn other_functions(&self, version: &Version) -> Result<Vec<ComparablePart>> {
        let kernels: HashSet<_> = version.entry.summary.kernels.iter().map(|kernel| kernel.name.as_str()).collect();
        let mut functions = Vec::new();
        for function in &self.listing.functions {
            let name = function.name.trim_start_matches(OPENCL_BODY);
            if kernels.contains(name) {
                continue;
            }
            let lines = self.normalizer.function(&self.listing.lines(function), function.name)?;
            functions.push(ComparablePart::new(function.name, PartKind::Function, lines));
        }
        Ok(functions)
    }

    fn data(&self, branch: &mut Branch<'_>) -> Result<Vec<NormalizedLine>> {
        // SASS leaves its variables to the linker, so the initialized variables of the PTX stand in for them.
        if self.stage == Stage::Sass {
            let ptx = branch.text(Stage::Ptx)?;
            if let Some(listing) = read_listing(&ptx, Stage::Ptx) {
                let mut data = Normalizer::new(&ptx, Stage::Ptx).data(&ptx, &listing);
                data.retain(has_initializer);
                return Ok(data);
            }
        }
        Ok(self.normalizer.data(self.text, &self.listing))
    }
}

fn has_initializer(line: &NormalizedLine) -> bool {
    line.text.contains(" = ")
}

/// The name of the variable that a line of PTX or IR defines.
fn defined_variable(line: &NormalizedLine) -> Option<&str> {
    let declaration = line.text.split(['=', '[']).next()?;
    let name = declaration.split([' ', '@', ';']).rfind(|word| !word.is_empty())?;
    let is_ir_global = line.text.starts_with('@');
    let is_identifier = name.starts_with(|c: char| c.is_alphabetic() || "_$".contains(c));
    if is_ir_global || is_identifier { Some(name) } else { None }
}

/// Every word in the kernels, and in the functions and variables that they use directly or indirectly.
fn used_names(kernels: &[ComparablePart], functions: &[ComparablePart], data: &[NormalizedLine]) -> HashSet<String> {
    let mut unvisited: HashMap<&str, &[NormalizedLine]> = HashMap::new();
    for function in functions {
        unvisited.insert(&function.name, &function.lines);
    }
    for line in data {
        if has_initializer(line)
            && let Some(name) = defined_variable(line)
        {
            unvisited.insert(name, std::slice::from_ref(line));
        }
    }

    let mut used = HashSet::new();
    let mut pending: Vec<&NormalizedLine> = kernels.iter().flat_map(|kernel| &kernel.lines).collect();
    while let Some(line) = pending.pop() {
        for word in line.text.split(|c: char| !c.is_alphanumeric() && !"_$.".contains(c)) {
            if let Some(definition) = unvisited.remove(word) {
                pending.extend(definition);
            }
            used.insert(word.to_owned());
        }
    }
    used
}

/// A hex dump of the constants that are too large for an instruction. SASS refers to them, but its listing lacks them.
fn constant_banks(cubin: &[u8], kernels: &[&str]) -> Vec<NormalizedLine> {
    let kernels: HashSet<_> = kernels.iter().collect();
    let mut lines = Vec::new();
    for section in elf::sections(cubin).unwrap_or_default() {
        let Some(bank) = ConstantBank::parse(section.name) else { continue };
        // Bank 0 holds the kernel's parameters.
        if bank.number == "0" || !kernels.contains(&bank.kernel) {
            continue;
        }
        for (row, bytes) in section.content.chunks(BYTES_PER_ROW).enumerate() {
            let text = format!("{}+{:#x}:{}", section.name, row * BYTES_PER_ROW, hex_words(bytes));
            lines.push(NormalizedLine { shape: text.clone(), text, ..NormalizedLine::default() });
        }
    }
    lines
}

/// Writes bytes as little-endian 32-bit words, each with a space before it.
fn hex_words(bytes: &[u8]) -> String {
    let mut text = String::new();
    for word in bytes.chunks(4) {
        text.push(' ');
        for byte in word.iter().rev() {
            text += &format!("{byte:02x}");
        }
    }
    text
}
