//! Reading LLVM IR, as LLVM prints it, as a listing.

use super::ir::defined_name;
use super::metadata::{Metadata, attached_location};
use crate::model::listing::{Function, Instruction, Kind, Line, Listing, OpenFunction, Origin};
use crate::model::offsets::lines_with_offsets;

const TERMINATORS: [&str; 8] = ["br", "callbr", "indirectbr", "invoke", "resume", "ret", "switch", "unreachable"];

pub fn read(text: &str) -> Listing<'_> {
    let metadata = Metadata::read(text);
    Listing::new(functions(text), move |function| lines(function, &metadata))
}

fn functions(text: &str) -> Vec<Function<'_>> {
    let mut functions = Vec::new();
    let mut open = None;
    for (offset, line) in lines_with_offsets(text) {
        if let Some(name) = defined_name(line) {
            // A kernel has a calling convention such as `ptx_kernel`.
            open = Some(OpenFunction { name, is_kernel: line.contains("_kernel "), start: offset });
        } else if let Some(function) = open
            && line.trim_end() == "}"
        {
            functions.push(function.close(text, offset + line.len()));
            open = None;
        }
    }
    functions
}

fn lines<'a>(function: &'a str, metadata: &Metadata<'a>) -> Vec<Line<'a>> {
    let mut lines = Vec::new();
    let mut instruction_start = 0;
    for text in function.lines() {
        let origin = attached_location(text).map(|location| metadata.origin(location)).unwrap_or_default();
        let kind = classify(text);
        match kind {
            Kind::Instruction(_) => instruction_start = lines.len(),
            Kind::Continuation => continue_instruction(&mut lines[instruction_start..], text, &origin),
            _ => {}
        }
        lines.push(Line { text, kind, origin });
    }
    lines
}

/// Passes on to the earlier lines of an instruction what a further line says: more targets, as the cases of a `switch`
/// do, and the location, which stands on the last line.
fn continue_instruction<'a>(earlier: &mut [Line<'a>], text: &'a str, origin: &Origin) {
    if let Some(Line { kind: Kind::Instruction(instruction), .. }) = earlier.first_mut() {
        instruction.targets.extend(targets(text));
    }
    for line in earlier {
        line.origin = origin.clone();
    }
}

/// LLVM indents an instruction by two spaces, its further lines by more, and a label not at all.
fn classify(line: &str) -> Kind<'_> {
    let code = line.trim_ascii();
    if code.is_empty() || code.starts_with(';') {
        return Kind::Blank;
    }
    if code == "}" || ["define ", "uselistorder", "#dbg_"].iter().any(|start| code.starts_with(start)) {
        return Kind::Directive;
    }
    match line.strip_prefix("  ") {
        Some(rest) if rest.starts_with([' ', ']']) => Kind::Continuation,
        Some(_) => Kind::Instruction(instruction(line)),
        None if line.contains(':') => Kind::Label(leading_label(line)),
        None => Kind::Unknown,
    }
}

fn instruction(line: &str) -> Instruction<'_> {
    let mut operation = line.trim_ascii();
    if operation.starts_with('%')
        && let Some((_result, rest)) = operation.split_once(" = ")
    {
        operation = rest;
    }
    // `tail`, `musttail` or `notail` may stand before `call`.
    let opcode = operation.split([' ', ',']).find(|word| !word.ends_with("tail")).unwrap_or_default();
    Instruction { label: None, opcode, targets: targets(line).collect(), falls_through: !TERMINATORS.contains(&opcode) }
}

/// The labels that a line names as operands.
fn targets(line: &str) -> impl Iterator<Item = &str> {
    line.split("label %").skip(1).map(leading_label)
}

/// The label that a text starts with, without its quotes.
fn leading_label(text: &str) -> &str {
    match text.strip_prefix('"') {
        Some(quoted) => quoted.split('"').next().unwrap_or_default(),
        None => text.split([':', ',', ' ', ']']).next().unwrap_or_default(),
    }
}

#[cfg(test)]
#[test]
fn a_switch_gets_its_targets_and_its_location_from_its_further_lines() {
    let ir = "\
define ptx_kernel void @k() {
  switch i32 0, label %a [
    i32 1, label %\"b c\"
  ], !dbg !2
}
!1 = !DISubprogram(file: !3, line: 1)
!2 = !DILocation(line: 2, scope: !1)
!3 = !DIFile(filename: \"k.cu\", directory: \"src\")
";
    let lines = read(ir).kernel_lines("k");
    assert_eq!(lines[1].instruction().unwrap().targets, ["a", "b c"]);
    assert_eq!(lines[1].origin[0].to_string(), "src/k.cu:2");
}
