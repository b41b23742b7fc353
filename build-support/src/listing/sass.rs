//! NVIDIA's machine code, as nvdisasm lists it.

use std::rc::Rc;

use super::{Function, Instruction, Kind, Line, Origin, Position, numbered, origin};

pub fn functions(text: &str) -> Vec<Function<'_>> {
    let headings: Vec<_> = numbered(text).filter(|(_, line)| line.starts_with("//-----")).collect();
    let ends = headings.iter().skip(1).map(|&(offset, _)| offset).chain([text.len()]);
    let function = |(&(start, heading), end): (&(usize, &'_ str), usize)| {
        let name_start = heading.find(" .text.")? + " .text.".len();
        let name = text[start + name_start..start + heading.len()].split_ascii_whitespace().next()?;
        let is_kernel = text[start..end].lines().take(16).any(|line| line.contains("STO_CUDA_ENTRY"));
        Some(Function { name, is_kernel, text: &text[start..end] })
    };
    headings.iter().zip(ends).filter_map(function).collect()
}

pub fn lines(text: &str) -> Vec<Line<'_>> {
    let (mut lines, mut current) = (Vec::new(), Origin::default());
    let (mut chain, mut files) = (Vec::new(), Vec::<Rc<str>>::new());
    for line in text.lines() {
        let code = line.trim_ascii();
        let kind = if let Some(place) = code.strip_prefix("//## File \"") {
            // Each call of a chain has a line of its own, and all but the last say where they were inlined.
            if let Some((name, rest)) = place.split_once("\", line ") {
                let file = files.iter().find(|known| ***known == *name).cloned().unwrap_or_else(|| {
                    files.push(name.into());
                    files[files.len() - 1].clone()
                });
                chain.extend(rest.split(' ').next().and_then(|line| Some(Position { file, line: line.parse().ok()? })));
                if !rest.contains(" inlined at ") {
                    current = origin(chain.drain(..));
                }
            }
            Kind::Position
        } else if code.is_empty() || code.starts_with("//") {
            Kind::Blank
        } else if let Some((_, statement)) = code.strip_prefix("/*").and_then(|rest| rest.split_once("*/")) {
            instruction(statement).map_or(Kind::Unknown, Kind::Instruction)
        } else if let Some(label) = code.strip_suffix(':').filter(|label| !label.contains(' ')) {
            // ptxas appends its own routines, such as the slow way to divide, and gives them no lines.
            if label.starts_with('$') {
                current = Origin::default();
            }
            Kind::Label(label)
        } else if code.starts_with('.') {
            Kind::Directive
        } else {
            Kind::Unknown
        };
        let is_padding = code.ends_with(" NOP;");
        lines.push(Line { text: line, kind, origin: if is_padding { Origin::default() } else { current.clone() } });
    }
    lines
}

fn instruction(statement: &str) -> Option<Instruction<'_>> {
    let statement = statement.trim_start_matches([' ', '\t', '{']);
    let is_guarded = statement.starts_with('@');
    let mut words = statement.split([' ', '\t', ',', ';']).filter(|word| !word.is_empty());
    let opcode = words.nth(usize::from(is_guarded)).filter(|word| {
        word.starts_with(|c: char| c.is_ascii_uppercase())
            && word.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"._".contains(&byte))
    })?;
    let has_condition = words.next().is_some_and(|first| {
        ["P", "UP", "~UR", "UR"].iter().any(|start| first.trim_start_matches('!').starts_with(start))
    });
    let labels =
        || statement.split(|c| "`(), \"".contains(c)).filter(|word| word.starts_with(".L")).collect::<Vec<_>>();
    let (targets, leaves) = match opcode.split('.').next()? {
        "BRA" | "JMP" => (labels(), !has_condition),
        "BRX" | "BRXU" | "JMX" => (labels(), true),
        // ptxas also uses a call that does not return as a jump.
        "CALL" => (labels(), !labels().is_empty()),
        "EXIT" | "RET" | "KILL" => (Vec::new(), true),
        _ => (Vec::new(), false),
    };
    Some(Instruction { label: None, opcode, targets, falls_through: is_guarded || !leaves })
}
