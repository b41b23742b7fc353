//! The line tables of assembly for the host.

use super::c_string;
use super::ptx::operands;
use crate::roots::without_leading_dots;

/// A numbered `.file` directive's number and path. It may give a folder before the name.
pub fn file(line: &str) -> Option<(&str, String)> {
    let (number, quoted) =
        operands(line, ".file")?.split_once([' ', '\t']).filter(|(number, _)| !number.starts_with('"'))?;
    let (first, rest) = c_string::read(quoted.trim_ascii_start().as_bytes())?;
    let path = match c_string::read(rest.trim_ascii_start()) {
        Some((name, _)) if name.starts_with(b"/") || first.is_empty() => name,
        Some((name, _)) => [first, name].join(&b'/'),
        None => first,
    };
    Some((number, without_leading_dots(&String::from_utf8_lossy(&path)).to_owned()))
}

pub fn without_line_tables(asm: &str) -> String {
    let (mut result, mut in_debug_section) = (String::with_capacity(asm.len()), false);
    for line in asm.split_inclusive('\n') {
        if let Some(section) = operands(line, ".section") {
            in_debug_section = section.starts_with(".debug_");
        }
        in_debug_section &= ![".text", ".data", ".bss"].contains(&line.trim());
        if !in_debug_section && operands(line, ".loc").is_none() && file(line).is_none() {
            result += line;
        }
    }
    result
}
