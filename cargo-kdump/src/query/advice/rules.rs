//! The rules, each with its cure.

use clap::ValueEnum;
use kdump_build::internal::code::{Line, Position, own_position};
use serde::{Deserialize, Serialize};

use super::kernel::{Instruction, KernelCode, is_of_nvidia};
use super::{Observation, narrow_loads};
use crate::query::inspect::mix::mnemonic;
use crate::query::inspect::occupancy::BlockSizeFrom;
use crate::query::inspect::sass::{self, Callee};
use crate::query::names;
use crate::text::quantities::{count, percent};

/// So few registers can usually be saved without a spill.
const FEW_REGISTERS: u64 = 2;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize, ValueEnum)]
#[serde(rename_all = "kebab-case")]
pub enum Rule {
    DoublePrecision,
    LocalArray,
    Spills,
    DivisionInLoop,
    NarrowLoads,
    CallNotInlined,
    RegisterStep,
}

impl Rule {
    pub const ALL: [Self; 7] = [
        Self::DoublePrecision,
        Self::LocalArray,
        Self::Spills,
        Self::DivisionInLoop,
        Self::NarrowLoads,
        Self::CallNotInlined,
        Self::RegisterStep,
    ];

    pub fn name(self) -> String {
        self.to_possible_value().map(|value| value.get_name().to_owned()).unwrap_or_default()
    }

    pub fn cure(self) -> &'static str {
        match self {
            Self::DoublePrecision => "write literals as 0.5f, and call the float functions, such as expf and powf",
            Self::LocalArray => {
                "index it with constants, as in a loop under #pragma unroll, or move it to shared memory"
            }
            Self::Spills => {
                "keep fewer values alive at once, unroll less, or allow more registers in __launch_bounds__"
            }
            Self::DivisionInLoop => {
                "make the divisor a constant, keep the quotient and the remainder as counters, or multiply by a \
                 reciprocal that the host computes"
            }
            Self::NarrowLoads => {
                "if the pointer is aligned, load through a vector type such as float4, or an alignas struct"
            }
            Self::CallNotInlined => "mark it __forceinline__ and define it in a header, or link with -dlto",
            Self::RegisterStep => {
                "raise the second argument of __launch_bounds__ by one, and check that nothing spills"
            }
        }
    }

    pub(super) fn observe(self, kernel: &KernelCode<'_>) -> Vec<Observation> {
        let on_each_line = |rule: LineRule| {
            let lines = kernel.by_line.iter();
            lines.filter_map(|(position, instructions)| rule(kernel, position.as_ref(), instructions)).collect()
        };
        match self {
            Self::DoublePrecision => on_each_line(double_precision),
            Self::LocalArray => on_each_line(local_array),
            Self::Spills => Vec::from_iter(spills(kernel)),
            Self::DivisionInLoop => on_each_line(division_in_loop),
            Self::NarrowLoads => narrow_loads::observe(kernel),
            Self::CallNotInlined => on_each_line(call_not_inlined),
            Self::RegisterStep => Vec::from_iter(register_step(kernel)),
        }
    }
}

/// It gets one source line with its instructions. In code without line tables, that is all of the kernel.
type LineRule = fn(&KernelCode<'_>, Option<&Position>, &[Instruction<'_>]) -> Option<Observation>;

fn indices(instructions: &[Instruction<'_>], is_wanted: impl Fn(&Instruction<'_>) -> bool) -> Vec<usize> {
    instructions.iter().filter(|instruction| is_wanted(instruction)).map(|instruction| instruction.index).collect()
}

/// A float is widened, computed with a constant, and compared or narrowed again, all on one line and in that order. A sum that
/// is kept as a double is not narrowed there, and a double's conversion to a half narrows first. A line that says `double` is taken to mean it.
fn double_precision(
    kernel: &KernelCode<'_>,
    position: Option<&Position>,
    line: &[Instruction<'_>],
) -> Option<Observation> {
    let widening = first_of(&["F2F.F64.F32"], line)?;
    let arithmetic = first_of(&["DADD", "DMUL", "DFMA", "DSETP"], line)?;
    let narrowing = first_of(&["F2F.F32.F64"], line).or(first_of(&["DSETP"], line))?;
    let may_read_doubles =
        || line.iter().any(|one| one.opcode.starts_with("LDG") && sass::access_width(one.opcode) > 4);
    let is_meant = kernel.code_at(position).map_or_else(may_read_doubles, |code| code.contains("double"));
    // PTX writes a double as `0d` and its bits. Without any, the line computes with a variable that is a double.
    let has_literal = |ptx: &Line<'_>| own_position(&ptx.origin) == position && ptx.text.contains(" 0d");
    let may_have_literal = || kernel.ptx.is_empty() || kernel.ptx.iter().any(has_literal);
    (widening < narrowing && !is_meant && may_have_literal()).then(|| Observation {
        position: position.cloned(),
        message: "a float is widened to double, which most GPUs compute at 1/32 of the speed or less".into(),
        evidence: kernel.evidence([widening, arithmetic, narrowing]),
    })
}

fn first_of(opcodes: &[&str], line: &[Instruction<'_>]) -> Option<usize> {
    Some(line.iter().find(|one| opcodes.iter().any(|opcode| one.opcode.starts_with(opcode)))?.index)
}

/// Local memory at a computed address. `sinf` and its kin have such an array too, but only for huge arguments; they
/// are known by turning a 64-bit integer into a double.
fn local_array(kernel: &KernelCode<'_>, position: Option<&Position>, line: &[Instruction<'_>]) -> Option<Observation> {
    let is_computed = |one: &Instruction<'_>| {
        matches!(mnemonic(one.opcode), "LDL" | "STL")
            && sass::offset_in_frame(&kernel.sass[one.index]).is_none()
            && !kernel.measured.spill_indices.contains(&one.index)
    };
    let accesses = indices(line, is_computed);
    if accesses.is_empty() || line.iter().any(|one| one.opcode.starts_with("I2F.F64.S64")) {
        return None;
    }
    Some(Observation {
        position: position.cloned(),
        message: "an array is indexed at run time, and so lives in local memory and not in registers".into(),
        evidence: kernel.evidence(accesses),
    })
}

/// One finding, at the line that spills most. What a called function saves for its caller is on no line, and is no spill
/// that anybody could mend.
fn spills(kernel: &KernelCode<'_>) -> Option<Observation> {
    let measured = kernel.measured;
    let stores = measured.figures.spill_stores.filter(|&bytes| bytes > 0)?;
    let loads = measured.figures.spill_loads?;
    let position = measured.line_that_spills_most().map(|line| line.position());
    let on_line = kernel.by_line.get(&position)?;
    Some(Observation {
        message: format!("registers run out: {stores} bytes are spilled to local memory, and {loads} loaded back"),
        evidence: kernel.evidence(indices(on_line, |one| measured.spill_indices.contains(&one.index))),
        position,
    })
}

/// A reciprocal that was moved out of the loop leaves little to gain, and so is not reported.
fn division_in_loop(
    kernel: &KernelCode<'_>,
    position: Option<&Position>,
    line: &[Instruction<'_>],
) -> Option<Observation> {
    let divisions = indices(line, |one| one.is_in_loop && is_division(&kernel.sass[one.index], one.opcode));
    if divisions.is_empty() || kernel.code_at(position).is_some_and(|code| only_counts_rounds(&code)) {
        return None;
    }
    let evidence = kernel.evidence(divisions);
    let message = if evidence.iter().any(|text| ["_u64", "_s64", ".U64"].iter().any(|mark| text.contains(mark))) {
        "64-bit integers are divided in a loop, which takes up to 100 instructions each time"
    } else {
        "integers are divided in a loop, which takes some 20 instructions each time"
    };
    Some(Observation { position: position.cloned(), message: message.into(), evidence })
}

/// A GPU divides integers by a call, or through a float's reciprocal, which begins with a conversion that rounds up.
fn is_division(line: &Line<'_>, opcode: &str) -> bool {
    const ROUTINES: [&str; 4] = ["__cuda_sm20_div_u", "__cuda_sm20_div_s", "__cuda_sm20_rem_u", "__cuda_sm20_rem_s"];
    match sass::callee(line) {
        Some(Callee::Named(label)) => ROUTINES.iter().any(|name| label.contains(name)),
        _ => mnemonic(opcode).ends_with("I2F") && opcode.ends_with(".RP"),
    }
}

/// To unroll an inner loop, the compiler divides by its stride, though the source has no division.
fn only_counts_rounds(code: &str) -> bool {
    let is_macro_call = code.starts_with(|c: char| c.is_ascii_uppercase());
    !code.contains(['/', '%']) && !is_macro_call
}

/// Nothing could inline a call through a pointer, or one of a recursive function.
fn call_not_inlined(
    kernel: &KernelCode<'_>,
    position: Option<&Position>,
    line: &[Instruction<'_>],
) -> Option<Observation> {
    let function_called = |one: &Instruction<'_>| match sass::callee(&kernel.sass[one.index])? {
        Callee::Named(label) if !kernel.recursive.contains(&label) => {
            Some(sass::function_of(label)).filter(|function| !is_of_nvidia(function))
        }
        _ => None,
    };
    let function = line.iter().find_map(function_called)?;
    let calls = kernel.evidence(indices(line, |one| function_called(one).is_some()));
    Some(Observation {
        position: position.cloned(),
        message: format!("the call of `{}` was not inlined", names::abridged(function)),
        evidence: calls.iter().map(|call| names::within(call)).collect(),
    })
}

fn register_step(kernel: &KernelCode<'_>) -> Option<Observation> {
    let measured = kernel.measured;
    let now = measured.occupancy?;
    let next = now.next.filter(|next| (1..=FEW_REGISTERS).contains(&next.fewer_registers))?;
    let assumed = if now.block_size_from == BlockSizeFrom::Assumed { "if a block has" } else { "with blocks of" };
    let saving = count(next.fewer_registers as usize, "register");
    let [from, to] = [now.share, next.occupancy].map(percent);
    let blocks = count(now.blocks as usize, "block");
    Some(Observation {
        position: measured.start.clone().map(Position::from),
        message: format!(
            "{saving} less would raise occupancy from {from} to {to}, {assumed} {} threads",
            now.block_size
        ),
        evidence: vec![format!("{} registers, which leave room for {blocks}", measured.figures.registers?)],
    })
}
