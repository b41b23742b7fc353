//! Line tables for IR that came with none: they point into the IR's own text.

use std::collections::HashMap;

use super::ir::{defined_name, global_name};
use super::metadata::{attached_location, field, file_node, node};

/// The instructions that may stand with no `%name =` before them.
const STATEMENTS: [&str; 15] = [
    "atomicrmw",
    "br",
    "call",
    "callbr",
    "cmpxchg",
    "fence",
    "indirectbr",
    "invoke",
    "musttail",
    "resume",
    "ret",
    "store",
    "switch",
    "tail",
    "unreachable",
];

/// Makes the line table of `ir` point into `source`, which is the text that opt read, under the file name `name`.
///
/// opt's `debugify` pass gives each instruction a serial number as its line. Those are replaced here. If a function has
/// another number of instructions in the source, all of them get the line of its `define`.
pub fn point_into(source: &str, name: &str, ir: &str) -> String {
    if !ir.contains("\n!llvm.debugify = ") {
        return ir.to_owned();
    }
    let new_lines = lines_of_nodes(ir, &instruction_lines(source));
    let mut result = String::with_capacity(ir.len());
    for line in ir.split_inclusive('\n') {
        let Some((number, text)) = node(line) else {
            if !line.starts_with("!llvm.debugify = ") {
                result += line;
            }
            continue;
        };
        if text.starts_with("!DIFile") {
            result += &file_node(number, name);
        } else if let Some(new) = new_lines.get(&number)
            && let Some(old) = field(text, "line")
        {
            // This matches both `line` and `scopeLine`.
            result += &line.replace(&format!("ine: {old},"), &format!("ine: {new},"));
        } else {
            result += line;
        }
    }
    result
}

/// The source line for each node that is attached to a function or an instruction.
fn lines_of_nodes(ir: &str, source_lines: &HashMap<&str, Vec<u32>>) -> HashMap<u32, u32> {
    let mut new_lines = HashMap::new();
    for stretch in ir.split("\n}\n") {
        let Some(name) = stretch.lines().find_map(defined_name) else { continue };
        let function = stretch.lines().skip_while(|line| defined_name(line).is_none());
        let nodes: Vec<u32> = function.filter_map(attached_location).collect();
        let lines = source_lines.get(name).map(Vec::as_slice).unwrap_or_default();
        if lines.len() == nodes.len() {
            new_lines.extend(nodes.into_iter().zip(lines.iter().copied()));
        } else {
            let first_line = lines.first().copied().unwrap_or(0);
            new_lines.extend(nodes.into_iter().map(|node| (node, first_line)));
        }
    }
    new_lines
}

/// For each function, the line of its `define` and then those of its instructions.
fn instruction_lines(source: &str) -> HashMap<&str, Vec<u32>> {
    let mut functions: HashMap<&str, Vec<u32>> = HashMap::new();
    let mut current = None;
    for (number, line) in (1..).zip(source.lines()) {
        match classify(line) {
            SourceLine::Define => current = global_name(line).map(|(name, _)| name),
            SourceLine::Instruction => {}
            SourceLine::End => current = None,
            SourceLine::Other => continue,
        }
        if let Some(name) = current {
            functions.entry(name).or_default().push(number);
        }
    }
    functions
}

enum SourceLine {
    Define,
    Instruction,
    /// The brace that closes a function.
    End,
    Other,
}

/// People may have written the source, so this relies on no indentation, and allows a label before an instruction.
fn classify(line: &str) -> SourceLine {
    let code = line.split(';').next().unwrap_or_default();
    let mut words = code.split_ascii_whitespace().skip_while(|word| word.ends_with(':'));
    let first = words.next().unwrap_or_default();
    let second = words.next().unwrap_or_default();
    let is_assignment = first.starts_with('%') && (first.contains('=') || second.starts_with('='));
    match first {
        "define" => SourceLine::Define,
        "}" => SourceLine::End,
        _ if is_assignment || STATEMENTS.contains(&first.trim_end_matches(',')) => SourceLine::Instruction,
        _ => SourceLine::Other,
    }
}

#[cfg(test)]
#[test]
fn serial_numbers_become_lines_of_the_source() {
    let source = "; A comment.\ndefine void @f() {\n\nstart: ret void\n}\n";
    let ir = "\
define void @f() !dbg !1 {
  ret void, !dbg !2
}
!llvm.debugify = !{}
!0 = !DIFile(filename: \"in.ll\", directory: \"/\")
!1 = !DISubprogram(line: 1, scopeLine: 1, unit: !3)
!2 = !DILocation(line: 1, scope: !1)
";
    let expected = "\
}
!0 = !DIFile(filename: \"f.ll\", directory: \".\")
!1 = !DISubprogram(line: 2, scopeLine: 2, unit: !3)
!2 = !DILocation(line: 4, scope: !1)
";
    assert!(point_into(source, "f.ll", ir).ends_with(expected));
}
