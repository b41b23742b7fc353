//! The rule for neighbouring loads that could be one.
//!
//! A wide load must be aligned, and fields of a packed block or a row of three cannot be. So loads count only if the
//! address that they share is a kernel's pointer plus a proven multiple of their whole width. That is worked out in the
//! PTX, whose registers are not reused. The machine code then confirms that the loads are still apart.

use std::collections::{BTreeMap, HashMap, HashSet};

use kdump_build::internal::code::flow::Flow;
use kdump_build::internal::code::ptx::tokens::{TokenKind, tokens};
use kdump_build::internal::code::{Line, own_position};

use super::Observation;
use super::kernel::KernelCode;
use crate::query::inspect::mix::mnemonic;
use crate::query::inspect::sass;

/// The widths of the loads that a GPU has, in bytes.
const WIDE_LOADS: [i64; 3] = [16, 8, 4];
/// The zeros at the end of an address that is aligned for any load.
const ALIGNED: u32 = 4;

/// An instruction of PTX. Its first operand is the register that it sets, if it sets any.
struct Operation<'a> {
    opcode: &'a str,
    operands: Vec<&'a str>,
}

impl<'a> Operation<'a> {
    fn of(line: &Line<'a>) -> Option<Self> {
        let opcode = line.instruction()?.opcode;
        let words = tokens(line.text).filter(|token| token.kind == TokenKind::Word).map(|token| token.text);
        Some(Self { opcode, operands: words.skip_while(|&word| word != opcode).skip(1).collect() })
    }
}

/// A load of one value from global memory.
struct Load<'l, 'a> {
    line: &'l Line<'a>,
    base: &'a str,
    offset: i64,
    width: i64,
}

impl<'l, 'a> Load<'l, 'a> {
    fn of(line: &'l Line<'a>) -> Option<Self> {
        let opcode = line.instruction()?.opcode;
        let kind = opcode.strip_prefix("ld.global.")?;
        let width = kind.strip_prefix("nc.").unwrap_or(kind).get(1..)?.parse::<i64>().ok()? / 8;
        let address = line.text.split_once('[')?.1.split_once(']')?.0;
        let (base, offset) = address.split_once('+').unwrap_or((address, "0"));
        (width > 0).then_some(Self { line, base: base.trim(), offset: offset.trim().parse().ok()?, width })
    }
}

pub fn observe(kernel: &KernelCode<'_>) -> Vec<Observation> {
    let zeros = trailing_zeros(&kernel.ptx);
    let mut observations: Vec<Observation> = Vec::new();
    for block in Flow::of(&kernel.ptx).blocks {
        let mut neighbours: BTreeMap<_, Vec<_>> = BTreeMap::new();
        for load in kernel.ptx[block.lines].iter().filter_map(Load::of) {
            neighbours.entry((load.base, load.width)).or_default().push(load);
        }
        for ((base, _), loads) in neighbours {
            // Without an index, all threads read the same few values, and nothing is to gain.
            let Some(&Known { zeros, has_index: true }) = zeros.get(base) else { continue };
            let mut widths = WIDE_LOADS.into_iter().filter(|&wide| wide <= 1 << zeros);
            if let Some(run) = widths.find_map(|wide| run_that_fills(&loads, wide))
                && let Some(observation) = confirm(&run, kernel)
                && observations.iter().all(|earlier| earlier.position != observation.position)
            {
                observations.push(observation);
            }
        }
    }
    observations
}

/// Loads that together read all of an aligned stretch of this many bytes. Two loads of less than a word gain too little.
fn run_that_fills<'r, 'l, 'a>(loads: &'r [Load<'l, 'a>], wide: i64) -> Option<Vec<&'r Load<'l, 'a>>> {
    let width = loads[0].width;
    if wide <= width || (wide == 2 * width && width < 4) {
        return None;
    }
    let by_offset: HashMap<_, _> = loads.iter().map(|load| (load.offset, load)).collect();
    let mut starts = loads.iter().map(|load| load.offset).filter(|offset| offset % wide == 0);
    starts.find_map(|start| {
        (0..wide / width).map(|step| by_offset.get(&start.checked_add(step * width)?).copied()).collect()
    })
}

fn confirm(run: &[&Load<'_, '_>], kernel: &KernelCode<'_>) -> Option<Observation> {
    let width = run[0].width;
    let positions: HashSet<_> = run.iter().map(|load| own_position(&load.line.origin).cloned()).collect();
    let instructions = positions.iter().filter_map(|position| kernel.by_line.get(position)).flatten();
    let narrow =
        instructions.filter(|one| mnemonic(one.opcode) == "LDG" && sass::access_width(one.opcode) == width as u64);
    let mut indices: Vec<_> = narrow.map(|one| one.index).collect();
    indices.sort_unstable();
    (indices.len() >= run.len()).then(|| Observation {
        position: positions.into_iter().min().flatten(),
        message: format!(
            "{} neighbouring loads of {} bits could be one of {}",
            run.len(),
            width * 8,
            run.len() as i64 * width * 8
        ),
        evidence: kernel.evidence(indices),
    })
}

/// What is known of the value in a register.
#[derive(Clone, Copy, PartialEq)]
struct Known {
    /// It ends with at least this many zero bits.
    zeros: u32,
    /// It is more than a pointer or a constant.
    has_index: bool,
}

const UNKNOWN: Known = Known { zeros: 0, has_index: true };
const POINTER: Known = Known { zeros: ALIGNED, has_index: false };

/// Every register starts out aligned, and is lowered until all the instructions that set it agree.
fn trailing_zeros<'a>(ptx: &[Line<'a>]) -> HashMap<&'a str, Known> {
    let mut operations: Vec<_> = ptx.iter().filter_map(Operation::of).collect();
    operations
        .retain(|operation| !matches!(mnemonic(operation.opcode), "st" | "red") && !operation.operands.is_empty());
    let mut known: HashMap<_, _> = operations.iter().map(|operation| (operation.operands[0], POINTER)).collect();
    let parameters = operations.iter().filter(|operation| operation.opcode.starts_with("ld.param"));
    let parameters: HashSet<_> = parameters.map(|operation| operation.operands[0]).collect();
    let mut has_changed = true;
    while has_changed {
        has_changed = false;
        for operation in &operations {
            let is_parameter_made_pointer = mnemonic(operation.opcode) == "cvta"
                && operation.operands.get(1).is_some_and(|source| parameters.contains(source));
            let result = if is_parameter_made_pointer { POINTER } else { result_of(operation, &known) };
            let old = known[operation.operands[0]];
            let new = Known { zeros: old.zeros.min(result.zeros), has_index: old.has_index || result.has_index };
            has_changed |= known.insert(operation.operands[0], new) != Some(new);
        }
    }
    known
}

fn result_of(operation: &Operation<'_>, known: &HashMap<&str, Known>) -> Known {
    let literal = |place: usize| operation.operands.get(place)?.parse::<u64>().ok();
    let value = |place: usize| match literal(place) {
        Some(number) => Known { zeros: number.trailing_zeros().min(ALIGNED), has_index: false },
        None => operation.operands.get(place).and_then(|name| known.get(name)).copied().unwrap_or(UNKNOWN),
    };
    let [a, b, c] = [1, 2, 3].map(|place| value(place).zeros);
    let is_exact = !operation.opcode.contains(".hi") && !operation.opcode.contains(".f");
    let zeros = match mnemonic(operation.opcode) {
        "mov" | "cvt" | "cvta" if is_exact && operation.operands.len() == 2 => a,
        "add" | "sub" | "or" | "selp" | "min" | "max" if is_exact => a.min(b),
        "mul" if is_exact => a + b,
        "mad" if is_exact => c.min(a + b),
        "shl" => a + literal(2).map_or(0, |shift| shift.min(ALIGNED.into()) as u32),
        _ => return UNKNOWN,
    };
    Known { zeros: zeros.min(ALIGNED), has_index: (1..operation.operands.len()).any(|place| value(place).has_index) }
}
