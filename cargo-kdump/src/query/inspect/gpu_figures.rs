//! A GPU kernel's figures, read from the output of `ptxas --verbose`, the cubin and the SASS. Nothing here does I/O.

use std::cmp::Reverse;
use std::collections::HashMap;

use kdump_build::internal::code::Line;

use super::elf::Section;
use super::figures::{Figures, Resources, Spill};

/// What ptxas and its cubin say about all kernels of a unit.
pub struct GpuReports<'a> {
    functions: HashMap<FunctionKey<'a>, FunctionReport>,
    sizes: SectionSizes<'a>,
}

impl<'a> GpuReports<'a> {
    pub fn read(ptxas_output: &'a str, cubin: &[Section<'a>]) -> Self {
        Self { functions: read_ptxas_output(ptxas_output), sizes: SectionSizes::of(cubin) }
    }

    /// The resources of a kernel whose SASS is `lines`, or `None` if ptxas did not report its registers.
    pub fn resources(&self, kernel: &str, lines: &[Line<'_>]) -> Option<Resources> {
        let own = self.functions.get(&FunctionKey { kernel, function: kernel })?;
        let registers = own.registers?;

        let mut with_callees = vec![own];
        for function in lines.iter().filter_map(|line| callee_label(line.text, kernel)) {
            if let Some(callee) = self.functions.get(&FunctionKey { kernel, function }) {
                with_callees.push(callee);
            }
        }
        let spill_stores = with_callees.iter().map(|report| report.spill_stores).sum();
        let spill_loads = with_callees.iter().map(|report| report.spill_loads).sum();
        let stack_frames = with_callees.iter().map(|report| report.stack_frame).sum();

        let figures = Figures {
            registers: Some(registers),
            spill_stores: Some(spill_stores),
            spill_loads: Some(spill_loads),
            stack: Some(own.cumulative_stack.unwrap_or(stack_frames)),
            shared: Some(own.shared),
            constant: Some(self.sizes.kernel_constants.get(kernel).copied().unwrap_or(0)),
            instructions: 0,
            code_size: self.sizes.code.get(kernel).copied(),
        };
        Some(Resources {
            figures,
            unit_constant: Some(self.sizes.unit_constants),
            spills: find_spills(lines, spill_stores),
        })
    }
}

/// In SASS, a kernel's copy of a function that it calls begins with the label `$KERNEL$FUNCTION:`.
fn callee_label<'a>(line: &'a str, kernel: &str) -> Option<&'a str> {
    line.strip_prefix('$')?.strip_prefix(kernel)?.strip_prefix('$')?.strip_suffix(':')
}

/// Each kernel has its own copies of the functions that it calls. For the kernel itself, both names are the same.
#[derive(PartialEq, Eq, Hash)]
struct FunctionKey<'a> {
    kernel: &'a str,
    function: &'a str,
}

/// What `ptxas --verbose` says about one function. Only a kernel has registers and shared memory.
#[derive(Default)]
struct FunctionReport {
    registers: Option<u64>,
    spill_stores: u64,
    spill_loads: u64,
    stack_frame: u64,
    /// The stack of a kernel with all that it calls. ptxas leaves it out if there is recursion.
    cumulative_stack: Option<u64>,
    shared: u64,
}

/// In ptxas's output, a kernel's report is followed by the reports of the functions that it calls.
fn read_ptxas_output(output: &str) -> HashMap<FunctionKey<'_>, FunctionReport> {
    let mut reports = HashMap::new();
    let mut kernel = "";
    let mut function = "";
    for line in output.lines() {
        if let Some((_, rest)) = line.split_once("Compiling entry function '") {
            kernel = rest.split('\'').next().unwrap_or_default();
        } else if let Some((_, name)) = line.split_once("Function properties for ") {
            function = name.trim();
        }

        if let Some(stack_frame) = number_before(line, " bytes stack frame") {
            let report = FunctionReport {
                stack_frame,
                spill_stores: number_before(line, " bytes spill stores").unwrap_or(0),
                spill_loads: number_before(line, " bytes spill loads").unwrap_or(0),
                ..FunctionReport::default()
            };
            reports.insert(FunctionKey { kernel, function }, report);
        } else if let Some(registers) = number_before(line, " registers") {
            let report = reports.entry(FunctionKey { kernel, function: kernel }).or_default();
            report.registers = Some(registers);
            report.shared = number_before(line, " bytes smem").unwrap_or(0);
            report.cumulative_stack = number_before(line, " bytes cumulative stack size");
        }
    }
    reports
}

fn number_before(line: &str, words: &str) -> Option<u64> {
    let (before, _) = line.split_once(words)?;
    before.rsplit(' ').next()?.parse().ok()
}

/// The sizes of a cubin's sections, in bytes.
#[derive(Default)]
struct SectionSizes<'a> {
    /// Each kernel's section `.text.KERNEL`.
    code: HashMap<&'a str, u64>,
    /// Each kernel's own banks, `.nv.constantN.KERNEL`, which hold its parameters and the compiler's constants.
    kernel_constants: HashMap<&'a str, u64>,
    /// The bank `.nv.constant3`, which holds the `__constant__` variables.
    unit_constants: u64,
}

impl<'a> SectionSizes<'a> {
    fn of(cubin: &[Section<'a>]) -> Self {
        let mut sizes = Self::default();
        for section in cubin {
            let size = section.content.len() as u64;
            if section.name == ".nv.constant3" {
                sizes.unit_constants += size;
            } else if let Some(bank) = ConstantBank::parse(section.name) {
                *sizes.kernel_constants.entry(bank.kernel).or_default() += size;
            } else if let Some(kernel) = section.name.strip_prefix(".text.") {
                *sizes.code.entry(kernel).or_default() += size;
            }
        }
        sizes
    }
}

/// A bank of constant memory that belongs to one kernel.
pub struct ConstantBank<'a> {
    pub number: &'a str,
    pub kernel: &'a str,
}

impl<'a> ConstantBank<'a> {
    /// Reads the name of a section such as `.nv.constant2.scale`.
    pub fn parse(section: &'a str) -> Option<Self> {
        let (number, kernel) = section.strip_prefix(".nv.constant")?.split_once('.')?;
        Some(Self { number, kernel })
    }
}

/// A store to, or a load from, a fixed offset in the stack frame.
struct StackAccess {
    /// Its index among the kernel's lines.
    index: usize,
    is_store: bool,
    offset: u64,
    bytes: u64,
}

impl StackAccess {
    /// Reads an instruction such as `STL.64 [R1+0x10], R2`. R1 is the stack pointer.
    fn parse(index: usize, line: &Line<'_>) -> Option<Self> {
        let opcode = line.instruction()?.opcode;
        let is_store = opcode.starts_with("STL");
        if !is_store && !opcode.starts_with("LDL") {
            return None;
        }
        let (_, after_register) = line.text.split_once("[R1")?;
        let offset = match after_register.split(']').next()? {
            "" => 0,
            displacement => u64::from_str_radix(displacement.strip_prefix("+0x")?, 16).ok()?,
        };
        Some(Self { index, is_store, offset, bytes: access_width(opcode) })
    }
}

/// The bytes that a load or store moves. Its opcode gives them in bits, as in `STL.64` or `LDL.U8`.
fn access_width(opcode: &str) -> u64 {
    if opcode.contains(".128") {
        16
    } else if opcode.contains(".64") {
        8
    } else if opcode.contains("16") {
        2
    } else if opcode.contains('8') {
        1
    } else {
        4
    }
}

/// Finds the instructions that spill and reload, given how many bytes of spill stores ptxas reports.
///
/// SASS does not mark them. But a frame holds its arrays first and its spills above those, so the spills are the
/// highest accesses whose stores add up to that figure.
fn find_spills(lines: &[Line<'_>], spill_stores: u64) -> Vec<Spill> {
    if spill_stores == 0 {
        return Vec::new();
    }
    let mut accesses: Vec<_> =
        lines.iter().enumerate().filter_map(|(index, line)| StackAccess::parse(index, line)).collect();
    accesses.sort_by_key(|access| Reverse(access.offset));

    let mut lowest_spill_offset = 0;
    let mut stored = 0;
    for store in accesses.iter().filter(|access| access.is_store) {
        stored += store.bytes;
        if stored >= spill_stores {
            lowest_spill_offset = store.offset;
            break;
        }
    }
    let spills = accesses.iter().filter(|access| access.offset >= lowest_spill_offset);
    spills.map(|access| Spill { index: access.index, bytes: access.bytes }).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_kernel_has_the_figures_of_ptxas_and_the_sizes_of_its_sections() {
        let output = "ptxas info    : Compiling entry function 'k' for 'sm_80'
ptxas info    : Function properties for k
    16 bytes stack frame, 8 bytes spill stores, 4 bytes spill loads
ptxas info    : Used 32 registers, used 1 barriers, 1024 bytes smem, 360 bytes cmem[0]";
        let cubin = [
            Section { name: ".text.k", content: &[0; 128] },
            Section { name: ".nv.constant0.k", content: &[0; 360] },
            Section { name: ".nv.constant2.k", content: &[0; 8] },
            Section { name: ".nv.constant3", content: &[0; 64] },
        ];
        let reports = GpuReports::read(output, &cubin);
        let resources = reports.resources("k", &[]).unwrap();
        let expected = Figures {
            registers: Some(32),
            spill_stores: Some(8),
            spill_loads: Some(4),
            stack: Some(16),
            shared: Some(1024),
            constant: Some(368),
            instructions: 0,
            code_size: Some(128),
        };
        assert_eq!(resources.figures, expected);
        assert_eq!(resources.unit_constant, Some(64));
        assert!(reports.resources("other", &[]).is_none());
    }
}
