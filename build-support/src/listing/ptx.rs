//! PTX, as nvcc and llc write it.

use std::collections::HashMap;

use super::{Files, Function, Instruction, Kind, Line, Origin, Position, numbered, origin};
use crate::parse::ptx::{file, function_name, operands};

/// Braces are counted, since calls and inline assembly put their own at the start of a line.
pub fn outline(text: &str) -> (Vec<Function<'_>>, Files<'_>) {
    let (mut functions, mut files) = (Vec::new(), Files::new());
    let (mut open, mut depth) = (None, 0usize);
    for (offset, line) in numbered(text) {
        if depth == 0 {
            files.extend(file(line).map(|(number, name)| (number, name.into())));
            open = function_name(line).map(|(name, is_kernel)| (offset, name, is_kernel)).or(open);
        }
        let Some((start, name, is_kernel)) = open else { continue };
        if depth > 0 && !line.as_bytes().iter().any(|byte| matches!(byte, b'{' | b'}')) {
            continue;
        }
        let code = code_of(line);
        // A function that is used before its definition is declared first.
        if depth == 0 && code.ends_with(';') && !code.contains('{') && !code.starts_with(".pragma") {
            open = None;
        }
        depth = (depth + code.matches('{').count()).saturating_sub(code.matches('}').count());
        if depth == 0 && code.contains('}') {
            functions.push(Function { name, is_kernel, text: &text[start..offset + line.len()] });
            open = None;
        }
    }
    (functions, files)
}

fn code_of(line: &str) -> &str {
    let mut code = line.split("//").next().unwrap_or_default().trim_ascii();
    while let Some((_, rest)) = code.strip_prefix("/*").and_then(|rest| rest.split_once("*/")) {
        code = rest.trim_ascii();
    }
    while let Some((rest, _)) = code.strip_suffix("*/").and_then(|rest| rest.rsplit_once("/*")) {
        code = rest.trim_ascii();
    }
    code
}

pub fn lines<'a>(text: &'a str, files: &Files<'a>) -> Vec<Line<'a>> {
    let (mut lines, mut current) = (Vec::new(), Origin::default());
    let mut known: HashMap<[&str; 3], Origin> = HashMap::new();
    let (mut in_body, mut unfinished) = (false, None);
    for line in text.lines() {
        let code = code_of(line);
        let kind = if let Some(operands) = operands(line, ".loc") {
            current = locate(operands, files, &mut known);
            Kind::Position
        } else if code.is_empty() {
            Kind::Blank
        } else if !in_body {
            in_body = code.contains('{');
            Kind::Directive
        } else {
            let kind = unfinished.take().unwrap_or_else(|| classify(code, text));
            let goes_on = !code.trim_end_matches(['}', ' ', '\t']).ends_with(';');
            unfinished = match kind {
                Kind::Instruction(_) | Kind::Continuation if goes_on => Some(Kind::Continuation),
                Kind::Directive if goes_on && code.contains(|c| !"{} \t".contains(c)) => Some(Kind::Directive),
                _ => None,
            };
            kind
        };
        lines.push(Line { text: line, kind, origin: current.clone() });
    }
    lines
}

/// nvcc names the call, which an earlier `.loc` has placed. For LLVM, kdump's comment lists all the calls.
fn locate<'a>(operands: &'a str, files: &Files<'a>, known: &mut HashMap<[&'a str; 3], Origin>) -> Origin {
    let triple = |text: &'a str| {
        let mut words = text.split([' ', '\t', ',']).filter(|word| !word.is_empty());
        Some([words.next()?, words.next()?, words.next()?])
    };
    let position =
        |[file, line, _]: [&str; 3]| Some(Position { file: files.get(file)?.clone(), line: line.parse().ok()? });
    let Some(own) = triple(operands) else { return Origin::default() };
    let calls: Vec<Position> = match operands.split_once("inlined_at") {
        Some((before, calls)) if before.contains("//") => {
            calls.split(',').filter_map(triple).filter_map(position).collect()
        }
        Some((_, call)) => match triple(call) {
            Some(call) => known.get(&call).map_or_else(|| position(call).into_iter().collect(), |chain| chain.to_vec()),
            None => Vec::new(),
        },
        None => Vec::new(),
    };
    let chain = origin(position(own).into_iter().chain(calls).take(super::MAX_CALLS));
    known.insert(own, chain.clone());
    chain
}

fn is_name(word: &str) -> bool {
    !word.is_empty() && word.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"_$%".contains(&byte))
}

/// Inline assembly may put several statements on a line. A jump stands for them, or else the first instruction.
fn classify<'a>(code: &'a str, function: &'a str) -> Kind<'a> {
    let (mut label, mut chosen) = (None, None);
    for statement in code.split(';').map(|statement| statement.trim_start_matches(['{', '}', ' ', '\t'])) {
        let labelled =
            statement.split_once(':').filter(|(name, rest)| is_name(name.trim_end()) && !rest.starts_with(':'));
        let statement = labelled.map_or(statement, |(_, rest)| rest.trim_start());
        label = label.or(labelled.filter(|_| !statement.starts_with('.')).map(|(name, _)| name.trim_end()));
        if !statement.is_empty() && !statement.starts_with('.') && (chosen.is_none() || statement.contains("bra")) {
            chosen = Some(statement);
        }
    }
    let Some(statement) = chosen else { return label.map_or(Kind::Directive, Kind::Label) };
    let mut words = statement.split([' ', '\t', ',', '(']).filter(|word| !word.is_empty());
    let is_guarded = statement.starts_with('@');
    let is_opcode = |word: &&str| {
        word.starts_with(|c: char| c.is_ascii_lowercase())
            && word.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"._:".contains(&byte))
    };
    let Some(opcode) = words.nth(usize::from(is_guarded)).filter(is_opcode) else { return Kind::Unknown };
    let (targets, leaves) = match opcode.split('.').next() {
        Some("bra") => (words.take(1).collect(), true),
        Some("brx") => (words.next_back().and_then(|table| jump_table(table, function)).unwrap_or_default(), true),
        Some("ret" | "exit" | "trap") => (Vec::new(), true),
        _ => (Vec::new(), false),
    };
    Kind::Instruction(Instruction { label, opcode, targets, falls_through: is_guarded || !leaves })
}

fn jump_table<'a>(name: &str, function: &'a str) -> Option<Vec<&'a str>> {
    let list = function.split_once(&format!("{name}:"))?.1.split_once(".branchtargets")?.1.split(';').next()?;
    Some(list.split(',').map(str::trim).collect())
}
