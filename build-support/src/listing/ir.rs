//! LLVM IR, as LLVM writes it.

use super::{Function, Instruction, Kind, Line, Origin, numbered};
use crate::parse::ir::defined_name;
use crate::parse::metadata::{Metadata, attached_location};

const TERMINATORS: [&str; 8] = ["br", "callbr", "indirectbr", "invoke", "resume", "ret", "switch", "unreachable"];

pub fn functions(text: &str) -> Vec<Function<'_>> {
    let (mut functions, mut open) = (Vec::new(), None);
    for (offset, line) in numbered(text) {
        if let Some(name) = defined_name(line) {
            open = Some((offset, name, line.contains("_kernel ")));
        } else if let Some((start, name, is_kernel)) = open.take_if(|_| line.trim_end() == "}") {
            functions.push(Function { name, is_kernel, text: &text[start..offset + line.len()] });
        }
    }
    functions
}

pub fn lines<'a>(text: &'a str, metadata: &Metadata<'a>) -> Vec<Line<'a>> {
    let (mut lines, mut last) = (Vec::<Line<'_>>::new(), 0);
    for line in text.lines() {
        let code = line.trim_ascii();
        let origin = attached_location(line).map(|node| metadata.origin(node)).unwrap_or_default();
        let labels = || line.split("label %").skip(1).filter_map(label_at);
        let kind = match line.strip_prefix("  ") {
            _ if code.is_empty() || code.starts_with(';') => Kind::Blank,
            _ if code == "}" || ["define ", "uselistorder", "#dbg_"].iter().any(|start| code.starts_with(start)) => {
                Kind::Directive
            }
            Some(rest) if rest.starts_with([' ', ']']) => Kind::Continuation,
            Some(_) => {
                let operation =
                    if code.starts_with('%') { code.split_once(" = ").map_or(code, |(_, rest)| rest) } else { code };
                let opcode = operation.split([' ', ',']).find(|word| !word.ends_with("tail")).unwrap_or_default();
                last = lines.len();
                Kind::Instruction(Instruction {
                    label: None,
                    opcode,
                    targets: labels().collect(),
                    falls_through: !TERMINATORS.contains(&opcode),
                })
            }
            None => label_at(line).filter(|_| line.contains(':')).map_or(Kind::Unknown, Kind::Label),
        };
        if kind == Kind::Continuation {
            if let Some(Line { kind: Kind::Instruction(instruction), .. }) = lines.get_mut(last) {
                instruction.targets.extend(labels());
            }
            // The location stands on an instruction's last line.
            lines.iter_mut().skip(last).for_each(|earlier| earlier.origin = Origin::clone(&origin));
        }
        lines.push(Line { text: line, kind, origin });
    }
    lines
}

fn label_at(text: &str) -> Option<&str> {
    match text.strip_prefix('"') {
        Some(quoted) => quoted.split('"').next(),
        None => text.split([':', ',', ' ', ']']).next(),
    }
}
