//! The kinds of instructions.

use kdump_build::internal::Stage;

/// An opcode without its types and modes.
pub fn base(opcode: &str) -> &str {
    opcode.split('.').next().unwrap_or_default()
}

/// One of `tensor`, `float`, `integer`, `memory`, `control` and `move`. `text` is the instruction's line.
pub fn kind(opcode: &str, text: &str, stage: Stage) -> &'static str {
    let name = base(opcode);
    let starts = |list: &str| list.split(' ').any(|start| name.starts_with(start));
    let is = |list: &str| list.split(' ').any(|word| word == name);
    match stage {
        _ if name.to_ascii_lowercase().contains("mma") => "tensor",
        Stage::Sass if starts("LD ST ATOM RED TEX TLD SULD SUST CCTL MEMBAR UTMA") && !starts("LDC REDUX") => "memory",
        Stage::Sass if starts("BRA BRX JM CALL RET EXIT BAR BSSY BSYNC BREAK BPT WARPSYNC YIELD NOP DEPBAR VOTE") => {
            "control"
        }
        Stage::Sass if starts("MOV UMOV S2 CS2R R2 P2R LDC ULDC SHFL PRMT") || opcode.starts_with("IMAD.MOV") => "move",
        Stage::Sass if (starts("F D H MUFU I2F") && !starts("FLO")) => "float",
        Stage::Ptx if opcode.starts_with("ld.param") || is("mov cvta shfl prmt") => "move",
        Stage::Ptx if is("ld ldu st atom red tex cp ldmatrix stmatrix prefetch membar fence") => "memory",
        Stage::Ptx if is("bra brx call ret exit trap bar barrier vote") => "control",
        Stage::Ptx if opcode.contains(".f") || opcode.contains(".bf16") => "float",
        Stage::Asm if starts("j call ret ud2 nop b. cbz cbnz tbz tbnz") || is("b bl br blr") => "control",
        Stage::Asm if starts("push pop ld st") || (starts("mov vmov") && text.contains('(')) => "memory",
        Stage::Asm
            if starts("mov vmov xchg")
                || ["shuf", "perm", "unpck", "broadcast"].iter().any(|part| name.contains(part)) =>
        {
            "move"
        }
        Stage::Asm
            if starts("f cvt vcvt")
                || (["ps", "pd", "ss", "sd"].iter().any(|end| name.ends_with(end)) && !starts("p vp")) =>
        {
            "float"
        }
        _ => "integer",
    }
}
