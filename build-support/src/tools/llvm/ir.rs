//! LLVM IR in its text form: its strings and names, and the form in which it is stored.

use std::collections::{HashMap, HashSet};

use crate::model::offsets::offset_in;
use crate::os::search::lines_with;

/// Escapes text for the inside of a string, in LLVM IR and in MLIR.
pub fn escape(text: &str) -> String {
    let mut escaped = String::with_capacity(text.len());
    for byte in text.bytes() {
        match byte {
            b'\\' => escaped += "\\\\",
            b' '..=b'~' if byte != b'"' => escaped.push(char::from(byte)),
            _ => escaped += &format!("\\{byte:02X}"),
        }
    }
    escaped
}

/// The reverse of [`escape`].
pub fn unescape(text: &str) -> String {
    let mut bytes = Vec::new();
    let mut rest = text;
    while let Some((before, after)) = rest.split_once('\\') {
        bytes.extend_from_slice(before.as_bytes());
        if let Some(byte) = after.get(..2).and_then(|digits| u8::from_str_radix(digits, 16).ok()) {
            bytes.push(byte);
            rest = &after[2..];
        } else {
            bytes.push(b'\\');
            rest = after.strip_prefix('\\').unwrap_or(after);
        }
    }
    bytes.extend_from_slice(rest.as_bytes());
    String::from_utf8_lossy(&bytes).into_owned()
}

/// The first global that a text names, without its `@` and quotes, and what follows it.
pub fn global_name(text: &str) -> Option<(&str, &str)> {
    let (_, rest) = text.split_once('@')?;
    if let Some(quoted) = rest.strip_prefix('"') {
        return quoted.split_once('"');
    }
    let end = rest.find(|c: char| !c.is_ascii_alphanumeric() && !"_$.-".contains(c));
    Some(rest.split_at(end.unwrap_or(rest.len())))
}

/// The name of the function whose definition this line begins.
pub fn defined_name(line: &str) -> Option<&str> {
    let (name, _) = global_name(line.strip_prefix("define ")?)?;
    Some(name)
}

/// What follows a function's parameters, in the line that declares or defines it.
pub fn after_parameters(line: &str) -> Option<&str> {
    let (_, rest) = global_name(line)?;
    let mut characters = rest.chars();
    let mut depth = 0;
    let mut is_quoted = false;
    loop {
        match characters.next()? {
            '"' => is_quoted = !is_quoted,
            '(' if !is_quoted => depth += 1,
            ')' if !is_quoted => depth -= 1,
            _ => {}
        }
        if depth == 0 {
            return Some(characters.as_str());
        }
    }
}

/// The attributes of each group, by its name such as `#3`.
pub fn attribute_groups(ir: &str) -> HashMap<&str, &str> {
    ir.lines().filter_map(|line| line.strip_prefix("attributes ")?.split_once(" = ")).collect()
}

/// The start of a line that LLVM writes but cannot read back: the use-list order of inline assembly.
///
/// That order has no effect on the code, so the line can be dropped.
pub const UNREADABLE: &str = "uselistorder ptr asm ";

/// Empties the lines that start with [`UNREADABLE`].
pub fn without_unreadable_lines(ir: Vec<u8>) -> Vec<u8> {
    let mut result = Vec::new();
    let mut copied = 0;
    for line in lines_with(&ir, UNREADABLE.as_bytes()) {
        if line.trim_ascii_start().starts_with(UNREADABLE.as_bytes()) {
            let start = offset_in(&ir, line);
            result.extend_from_slice(&ir[copied..start]);
            copied = start + line.len();
        }
    }
    result.extend_from_slice(&ir[copied..]);
    result
}

/// Where the serial numbers of `!srcloc` nodes start. It is far above any size or alignment, so that a renumbered node
/// equals no other.
pub const FIRST_LOCATION: u64 = 1 << 50;

/// Removes what depends on the source's path and on the length of its comments. `source` is the name to give it.
///
/// `!srcloc` nodes hold byte offsets for messages about inline assembly. They get serial numbers instead.
pub fn tidy(ir: &str, source: &str) -> String {
    let offset_nodes = offset_nodes(ir);
    let mut result = String::with_capacity(ir.len());
    let mut serial = FIRST_LOCATION;
    for line in ir.split_inclusive('\n') {
        if let Some((number, _)) = line.strip_prefix('!').and_then(|rest| rest.split_once(' ')) {
            if offset_nodes.contains(number) {
                serial += 1;
                result += &format!("!{number} = !{{i64 {serial}}}\n");
            } else if let Some((file, _)) = line.split_once(", checksumkind: ") {
                // A file's checksum changes with every comment.
                result += &format!("{file})\n");
            } else {
                result += line;
            }
        } else if line.starts_with("source_filename = ") {
            result += &format!("source_filename = \"{}\"\n", escape(source));
        } else if !line.starts_with("; ModuleID = ") {
            result += line;
        }
    }
    result
}

/// The numbers of the nodes that serve as a `!srcloc` and as nothing else.
///
/// LLVM merges equal nodes, so the one for offset 64 may also be the one that says `!align` 64.
fn offset_nodes(ir: &str) -> HashSet<&str> {
    const SAME_SHAPE: [&str; 4] = ["range ", "align ", "dereferenceable ", "dereferenceable_or_null "];
    const SHORTEST: usize = "range ".len();

    let mut offsets = HashSet::new();
    let mut used_otherwise = HashSet::new();
    // An attachment such as `!srcloc !7` falls into two pieces: its kind, and then its node.
    let mut kind = "";
    for piece in ir.split('!') {
        if kind == "srcloc " {
            offsets.insert(leading_digits(piece));
        } else if kind.len() >= SHORTEST && SAME_SHAPE.contains(&kind) {
            used_otherwise.insert(leading_digits(piece));
        }
        kind = piece;
    }
    offsets.difference(&used_otherwise).copied().collect()
}

fn leading_digits(text: &str) -> &str {
    text.split(|c: char| !c.is_ascii_digit()).next().unwrap_or_default()
}

/// The target that the text form of LLVM IR names.
pub fn triple_in(ir: &str) -> Option<&str> {
    let named = ir.lines().find_map(|line| line.trim_start().strip_prefix("target triple")?.split('"').nth(1));
    named.filter(|triple| !triple.is_empty() && !triple.starts_with("unknown-"))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn module(path: &str, offset: u32) -> String {
        format!(
            "; ModuleID = '{path}'\nsource_filename = \"{path}\"\n  asm, !srcloc !1\n  asm, !srcloc !2\n  \
             load, !align !2, !noundef !3\n!1 = !{{i64 {offset}, i64 7}}\n!2 = !{{i64 64}}\n"
        )
    }

    #[test]
    fn paths_and_offsets_go_but_a_node_with_another_use_stays() {
        let tidied = tidy(&module("/a/k.cu", 100), "é.cu");
        assert_eq!(tidied, tidy(&module("/b/k.cu", 104), "é.cu"));
        assert!(tidied.starts_with("source_filename = \"\\C3\\A9.cu\"\n"));
        assert!(tidied.ends_with("!2 = !{i64 64}\n"));
    }

    #[test]
    fn escaped_text_reads_back() {
        let text = "a \"é\"\\41\n";
        assert_eq!(unescape(&escape(text)), text);
    }

    #[test]
    fn parameters_end_at_the_matching_parenthesis() {
        let line = "define void @\"f(\"(ptr byval(i8) %\"a)\") #0 {";
        assert_eq!(defined_name(line), Some("f("));
        assert_eq!(after_parameters(line), Some(" #0 {"));
    }
}
