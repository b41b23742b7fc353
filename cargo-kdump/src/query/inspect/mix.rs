//! Sorting instructions into broad kinds, for a kernel's instruction mix.

use kdump_build::internal::records::Stage;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum InstructionKind {
    Tensor,
    Float,
    /// Integer arithmetic, and anything that is of no other kind.
    Integer,
    Memory,
    Control,
    Move,
}

impl InstructionKind {
    pub fn name(self) -> &'static str {
        match self {
            Self::Tensor => "tensor",
            Self::Float => "float",
            Self::Integer => "integer",
            Self::Memory => "memory",
            Self::Control => "control",
            Self::Move => "move",
        }
    }
}

/// An opcode without its types and modes: `ld` for `ld.global.f32`.
pub fn mnemonic(opcode: &str) -> &str {
    opcode.split('.').next().unwrap_or_default()
}

/// `line` is the whole text of the instruction.
pub fn classify(opcode: &str, line: &str, stage: Stage) -> InstructionKind {
    if mnemonic(opcode).to_ascii_lowercase().contains("mma") {
        return InstructionKind::Tensor;
    }
    match stage {
        Stage::Sass => classify_sass(opcode),
        Stage::Ptx => classify_ptx(opcode),
        Stage::Asm => classify_asm(mnemonic(opcode), line),
        _ => InstructionKind::Integer,
    }
}

fn classify_sass(opcode: &str) -> InstructionKind {
    const MEMORY: &[&str] = &["LD", "ST", "ATOM", "RED", "TEX", "TLD", "SULD", "SUST", "CCTL", "MEMBAR", "UTMA"];
    const JUMPS: &[&str] = &["BRA", "BRX", "JM", "CALL", "RET", "EXIT", "BREAK", "BPT"];
    const SYNCHRONIZATION: &[&str] = &["BAR", "BSSY", "BSYNC", "WARPSYNC", "YIELD", "NOP", "DEPBAR", "VOTE"];
    const MOVES: &[&str] = &["MOV", "UMOV", "S2", "CS2R", "R2", "P2R", "LDC", "ULDC", "SHFL", "PRMT", "IMAD.MOV"];
    const FLOAT: &[&str] = &["F", "D", "H", "MUFU", "I2F"];

    if starts_with_any(opcode, MEMORY) && !starts_with_any(opcode, &["LDC", "REDUX"]) {
        InstructionKind::Memory
    } else if starts_with_any(opcode, JUMPS) || starts_with_any(opcode, SYNCHRONIZATION) {
        InstructionKind::Control
    } else if starts_with_any(opcode, MOVES) {
        InstructionKind::Move
    } else if starts_with_any(opcode, FLOAT) && !opcode.starts_with("FLO") {
        InstructionKind::Float
    } else {
        InstructionKind::Integer
    }
}

fn classify_ptx(opcode: &str) -> InstructionKind {
    if opcode.starts_with("ld.param") {
        return InstructionKind::Move;
    }
    match mnemonic(opcode) {
        "mov" | "cvta" | "shfl" | "prmt" => InstructionKind::Move,
        "ld" | "ldu" | "st" | "atom" | "red" | "tex" | "cp" | "ldmatrix" | "stmatrix" | "prefetch" | "membar"
        | "fence" => InstructionKind::Memory,
        "bra" | "brx" | "call" | "ret" | "exit" | "trap" | "bar" | "barrier" | "vote" => InstructionKind::Control,
        _ if opcode.contains(".f") || opcode.contains(".bf16") => InstructionKind::Float,
        _ => InstructionKind::Integer,
    }
}

/// This covers both x86-64 and AArch64.
fn classify_asm(mnemonic: &str, line: &str) -> InstructionKind {
    const CONTROL: &[&str] = &["j", "call", "ret", "ud2", "nop", "cbz", "cbnz", "tbz", "tbnz"];
    const SHUFFLES: &[&str] = &["shuf", "perm", "unpck", "broadcast"];
    const FLOAT_SUFFIXES: &[&str] = &["ps", "pd", "ss", "sd"];

    if starts_with_any(mnemonic, CONTROL) || matches!(mnemonic, "b" | "bl" | "br" | "blr") {
        return InstructionKind::Control;
    }
    let is_move = starts_with_any(mnemonic, &["mov", "vmov"]);
    let has_memory_operand = line.contains('(');
    if starts_with_any(mnemonic, &["push", "pop", "ld", "st"]) || (is_move && has_memory_operand) {
        return InstructionKind::Memory;
    }
    if is_move || mnemonic.starts_with("xchg") || SHUFFLES.iter().any(|part| mnemonic.contains(part)) {
        return InstructionKind::Move;
    }
    // Packed integer instructions such as `pminsd` end in the same letters as those for floats.
    let has_float_suffix = FLOAT_SUFFIXES.iter().any(|suffix| mnemonic.ends_with(suffix));
    let is_packed_integer = starts_with_any(mnemonic, &["p", "vp"]);
    if starts_with_any(mnemonic, &["f", "cvt", "vcvt"]) || (has_float_suffix && !is_packed_integer) {
        return InstructionKind::Float;
    }
    InstructionKind::Integer
}

fn starts_with_any(text: &str, prefixes: &[&str]) -> bool {
    prefixes.iter().any(|prefix| text.starts_with(prefix))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn kind_of(line: &str, stage: Stage) -> &'static str {
        classify(line.split(' ').next().unwrap(), line, stage).name()
    }

    #[test]
    fn opcodes_that_look_alike_are_told_apart() {
        let sass = ["LDG.E", "LDC", "REDUX", "IMAD.MOV.U32", "FLO", "DEPBAR", "DADD", "HMMA.16816"];
        let kinds = ["memory", "move", "integer", "move", "integer", "control", "float", "tensor"];
        assert_eq!(sass.map(|line| kind_of(line, Stage::Sass)), kinds);

        let ptx = ["ld.param.f32", "ld.global.f32", "add.f32"];
        assert_eq!(ptx.map(|line| kind_of(line, Stage::Ptx)), ["move", "memory", "float"]);

        let asm = ["movq (%rdi), %rax", "movq %rdi, %rax", "minsd", "pminsd", "b.ne"];
        assert_eq!(asm.map(|line| kind_of(line, Stage::Asm)), ["memory", "move", "float", "integer", "control"]);
    }
}
