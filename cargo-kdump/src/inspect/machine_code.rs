//! What ptxas and the files that it makes say about kernels. Nothing here does I/O.

use std::collections::HashMap;

use kdump_build::internal::Line;
use object::{Object, ObjectSection, ObjectSymbol};

/// One function's part of `ptxas --verbose`.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Reported {
    pub registers: Option<u64>,
    pub spill_stores: u64,
    pub spill_loads: u64,
    pub stack: u64,
    /// With all that it calls. ptxas leaves it out if that is recursive.
    pub whole_stack: Option<u64>,
    pub shared: u64,
}

/// By kernel and function. A kernel's report is followed by those of its own copies of the functions that it calls.
pub fn read_report(report: &str) -> HashMap<(&str, &str), Reported> {
    let (mut found, mut kernel, mut function) = (HashMap::<_, Reported>::new(), "", "");
    for line in report.lines() {
        if let Some((_, rest)) = line.split_once("Compiling entry function '") {
            kernel = rest.split('\'').next().unwrap_or_default();
        } else if let Some((_, name)) = line.split_once("Function properties for ") {
            function = name.trim();
        }
        let before = |words: &str| line.split_once(words)?.0.rsplit(' ').next()?.parse::<u64>().ok();
        if let Some(stack) = before(" bytes stack frame") {
            let [spill_stores, spill_loads] =
                [" bytes spill stores", " bytes spill loads"].map(|words| before(words).unwrap_or(0));
            found.insert((kernel, function), Reported { stack, spill_stores, spill_loads, ..Reported::default() });
        } else if let Some(registers) = before(" registers") {
            let own = found.entry((kernel, kernel)).or_default();
            (own.registers, own.shared) = (Some(registers), before(" bytes smem").unwrap_or(0));
            own.whole_stack = before(" bytes cumulative stack size");
        }
    }
    found
}

/// The name and content of each section of an ELF file. `None` if it is none.
pub fn sections(file: &[u8]) -> Option<Vec<(&str, &[u8])>> {
    let file = object::File::parse(file).ok()?;
    Some(file.sections().filter_map(|section| Some((section.name().ok()?, section.data().ok()?))).collect())
}

pub fn symbol_sizes(file: &[u8]) -> HashMap<&str, u64> {
    let Ok(file) = object::File::parse(file) else { return HashMap::new() };
    file.symbols().filter_map(|symbol| Some((symbol.name().ok()?, symbol.size()))).collect()
}

/// A store to or a load from a fixed place on the stack.
struct Access {
    line: usize,
    is_store: bool,
    offset: u64,
    bytes: u64,
}

fn access((line, code): (usize, &Line<'_>)) -> Option<Access> {
    let opcode = code.instruction()?.opcode;
    let is_store = opcode.starts_with("STL");
    let place = code.text.split_once("[R1").filter(|_| is_store || opcode.starts_with("LDL"))?.1.split(']').next()?;
    let offset = if place.is_empty() { 0 } else { u64::from_str_radix(place.strip_prefix("+0x")?, 16).ok()? };
    let widths = [(".128", 16), (".64", 8), ("16", 2), ("8", 1)];
    Some(Access {
        line,
        is_store,
        offset,
        bytes: widths.iter().find(|(mark, _)| opcode.contains(mark)).map_or(4, |width| width.1),
    })
}

/// The positions and sizes of the SASS instructions that spill, given the bytes that ptxas says are stored.
///
/// SASS does not mark them, but a frame holds its arrays first and its spills above those.
pub fn spills(lines: &[Line<'_>], stored: u64) -> Vec<(usize, u64)> {
    let mut accesses: Vec<_> = lines.iter().enumerate().filter_map(access).filter(|_| stored > 0).collect();
    accesses.sort_by_key(|access| std::cmp::Reverse(access.offset));
    let mut sum = 0;
    let reaches = |store: &&Access| {
        sum += store.bytes;
        sum >= stored
    };
    let lowest = accesses.iter().filter(|access| access.is_store).find(reaches).map_or(0, |store| store.offset);
    accesses.iter().filter(|access| access.offset >= lowest).map(|access| (access.line, access.bytes)).collect()
}
