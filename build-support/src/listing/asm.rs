//! Assembly for x86-64 and AArch64 in ELF's notation, as gcc and llc write it.

use std::collections::{HashMap, HashSet};

use super::{Files, Function, Instruction, Kind, Line, Origin, Position, numbered, origin};
use crate::parse::asm::file;
use crate::parse::ptx::{inlined_calls, operands};

pub fn files(text: &str) -> Files<'_> {
    text.lines().filter_map(file).map(|(number, name)| (number, name.into())).collect()
}

/// The labels in each table, by the table's own. llc writes them after their function.
pub type JumpTables<'a> = HashMap<&'a str, Vec<&'a str>>;

pub fn jump_tables(text: &str) -> JumpTables<'_> {
    let entries = text.lines().filter_map(|line| operands(line, ".long")?.split_once('-'));
    let mut tables = JumpTables::new();
    entries.for_each(|(label, table)| tables.entry(table).or_default().push(label));
    tables
}

pub fn functions(text: &str) -> Vec<Function<'_>> {
    let (mut functions, mut globals, mut declared) = (Vec::new(), HashSet::new(), HashSet::new());
    let mut open = None;
    for (offset, line) in numbered(text) {
        let symbol = |directive| operands(line, directive)?.split([',', ' ', '\t']).next();
        globals.extend(symbol(".globl").or(symbol(".global")));
        declared.extend(symbol(".type").filter(|_| line.contains("function")));
        if let Some((name, _)) = line.split_once(':').filter(|(name, _)| open.is_none() && declared.contains(name)) {
            open = Some((offset, name));
        } else if let Some((start, name)) = open.filter(|&(_, name)| symbol(".size") == Some(name)) {
            functions.push(Function {
                name,
                is_kernel: globals.contains(name),
                text: &text[start..offset + line.len()],
            });
            open = None;
        }
    }
    functions
}

pub fn lines<'a>(text: &'a str, files: &Files<'a>, tables: &JumpTables<'a>) -> Vec<Line<'a>> {
    let mut table: &[&str] = &[];
    let (mut lines, mut current) = (Vec::new(), Origin::default());
    for line in text.lines() {
        // AArch64 writes `#` before a number, with no space after it.
        let code =
            ["# ", "//"].iter().fold(line, |code, mark| code.split(mark).next().unwrap_or_default()).trim_ascii();
        let kind = if let Some(operands) = operands(line, ".loc") {
            let mut words = operands.split_ascii_whitespace();
            let own = words.next().zip(words.next()).and_then(|(number, line)| {
                Some(Position { file: files.get(number)?.clone(), line: line.parse().ok()? })
            });
            let call = |(name, line, _): (&str, &str, &str)| {
                Some(Position { file: crate::roots::without_leading_dots(name).into(), line: line.parse().ok()? })
            };
            current = origin(own.into_iter().chain(inlined_calls(operands).filter_map(call)));
            Kind::Position
        } else if code.is_empty() || code.starts_with('#') {
            Kind::Blank
        } else if let Some(label) = code.strip_suffix(':') {
            Kind::Label(label)
        } else if code.starts_with('.') {
            Kind::Directive
        } else {
            // The table's address is loaded before the jump.
            let named = code.split([' ', '\t', '(', '[', ']']).find_map(|word| tables.get(word));
            table = named.map_or(table, Vec::as_slice);
            instruction(code, table).map_or(Kind::Unknown, Kind::Instruction)
        };
        lines.push(Line { text: line, kind, origin: current.clone() });
    }
    lines
}

fn instruction<'a>(code: &'a str, table: &[&'a str]) -> Option<Instruction<'a>> {
    let labelled = code.split_once(':').filter(|(label, _)| !label.contains([' ', '\t']));
    let (label, code) = labelled.map_or((None, code), |(label, rest)| (Some(label), rest));
    let mut words = code.split([' ', '\t', ',', ';']).filter(|word| !word.is_empty());
    let opcode = words.find(|word| !["lock", "notrack", "rep"].contains(word) && !word.starts_with('{'))?;
    if !opcode.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"._".contains(&byte)) {
        return None;
    }
    let always_jumps = ["jmp", "jmpq", "b", "br"].contains(&opcode);
    let may_jump = ["j", "b.", "cbz", "cbnz", "tbz", "tbnz"].iter().any(|start| opcode.starts_with(start))
        || ["beq", "bne", "blt", "ble", "bgt", "bge", "bhi", "bls", "bcc", "bcs", "bmi", "bpl"].contains(&opcode);
    let targets = match words.next_back() {
        Some(label) if (always_jumps || may_jump) && label.starts_with(".L") => vec![label],
        // Inline assembly numbers its labels, and says in which direction to look.
        Some(label) if may_jump && label.starts_with(|c: char| c.is_ascii_digit()) => {
            vec![label.trim_end_matches(['b', 'f'])]
        }
        Some(operand) if always_jumps && operand.starts_with("*%") => table.to_vec(),
        _ => Vec::new(),
    };
    Some(Instruction {
        label,
        opcode,
        targets,
        falls_through: !always_jumps && !["ret", "retq", "ud2", "brk"].contains(&opcode),
    })
}
