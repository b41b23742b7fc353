//! The line tables of assembly for the host.

use crate::model::roots::without_leading_dots;
use crate::text::c_string;
use crate::tools::directives::operands;

/// These directives belong to no section. Compilers write some of them last, when a debug section is still open.
const ABOUT_SYMBOLS: [&str; 9] =
    [".comm", ".globl", ".hidden", ".internal", ".local", ".protected", ".symver", ".weak", ".weakref"];

/// A numbered `.file` directive's number and path. The directive may give a folder before the name.
pub fn file(line: &str) -> Option<(&str, String)> {
    let (number, quoted) = operands(line, ".file")?.split_once([' ', '\t'])?;
    // Without a number, `.file` names the source for the symbol table, and is no part of the line table.
    if number.starts_with('"') {
        return None;
    }
    let (first, rest) = c_string::read(quoted.trim_ascii_start().as_bytes())?;
    let path = match c_string::read(rest.trim_ascii_start()) {
        Some((name, _)) if name.starts_with(b"/") || first.is_empty() => name,
        Some((name, _)) => [first, name].join(&b'/'),
        None => first,
    };
    Some((number, without_leading_dots(&String::from_utf8_lossy(&path)).to_owned()))
}

/// Removes `.loc`, the numbered `.file` directives and the debug sections.
pub fn without_line_tables(asm: &str) -> String {
    let mut result = String::with_capacity(asm.len());
    let mut in_debug_section = false;
    for line in asm.split_inclusive('\n') {
        if let Some(section) = operands(line, ".section") {
            in_debug_section = section.starts_with(".debug_");
        } else if matches!(line.trim(), ".text" | ".data" | ".bss") {
            in_debug_section = false;
        }
        let is_debug_data = in_debug_section && !ABOUT_SYMBOLS.iter().any(|name| operands(line, name).is_some());
        if !is_debug_data && operands(line, ".loc").is_none() && file(line).is_none() {
            result += line;
        }
    }
    result
}

#[cfg(test)]
#[test]
fn stripping_leaves_all_but_the_line_tables() {
    let asm = ".file \"a b.c\"\n.file 1 \"src\" \"a.c\"\n.section .debug_line\n.byte 1\n.text\n.loc 1 2\nret\n";
    assert_eq!(asm.lines().find_map(file), Some(("1", "src/a.c".to_owned())));
    assert_eq!(without_line_tables(asm), ".file \"a b.c\"\n.text\nret\n");
}
