//! Line tables for IR that came with none: they point into its own text.

use std::collections::HashMap;

use crate::parse::ir::{defined_name, escape, global_name};
use crate::parse::metadata::{attached_location, field, node};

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

/// Replaces the serial numbers that opt's `debugify` gave as lines with those of `source`, the text that it read.
///
/// Where the two do not have the same instructions, all of a function's get the line of its heading.
pub fn point_into(source: &str, name: &str, ir: &str) -> String {
    if !ir.contains("\n!llvm.debugify = ") {
        return ir.to_owned();
    }
    let (written, mut lines) = (instruction_lines(source), HashMap::new());
    for function in ir.split("\n}\n") {
        let mut located = function.lines().skip_while(|line| defined_name(line).is_none());
        let Some(heading) = located.next() else { continue };
        let nodes: Vec<_> = [heading].into_iter().chain(located).filter_map(attached_location).collect();
        let own = defined_name(heading).and_then(|name| written.get(name)).map_or(&[0][..], Vec::as_slice);
        let line = |index: usize| own[if own.len() == nodes.len() { index } else { 0 }];
        lines.extend(nodes.iter().enumerate().map(|(index, &node)| (node, line(index))));
    }
    let rewrite = |line: &str| match node(line) {
        Some((number, file)) if file.starts_with("!DIFile") => {
            format!("!{number} = !DIFile(filename: \"{}\", directory: \".\")\n", escape(name))
        }
        Some((number, text)) => match lines.get(&number).zip(field(text, "line")) {
            Some((new, old)) => line.replace(&format!("ine: {old},"), &format!("ine: {new},")),
            None => line.to_owned(),
        },
        None if line.starts_with("!llvm.debugify = ") => String::new(),
        None => line.to_owned(),
    };
    ir.split_inclusive('\n').map(rewrite).collect()
}

/// For each function, the line of its heading and then those of its instructions.
fn instruction_lines(source: &str) -> HashMap<&str, Vec<u32>> {
    let (mut functions, mut current) = (HashMap::<&str, Vec<u32>>::new(), None);
    for (number, line) in (1..).zip(source.lines()) {
        let mut words =
            line.split(';').next().unwrap_or_default().split_ascii_whitespace().skip_while(|word| word.ends_with(':'));
        let is_counted = match (words.next().unwrap_or_default(), words.next().unwrap_or_default()) {
            ("define", _) => {
                current = global_name(line).map(|(name, _)| name);
                true
            }
            ("}", _) => {
                current = None;
                false
            }
            (first, second) if first.starts_with('%') => first.contains('=') || second.starts_with('='),
            (first, _) => STATEMENTS.contains(&first.trim_end_matches(',')),
        };
        if let Some(name) = current.filter(|_| is_counted) {
            functions.entry(name).or_default().push(number);
        }
    }
    functions
}
