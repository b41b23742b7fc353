//! LLVM IR in its text form.

use std::collections::{HashMap, HashSet};

use super::search::lines_with;

/// Attachments whose nodes have the shape of a source location's, and so may be the very same node.
const LOOKALIKES: [&str; 4] = ["range ", "align ", "dereferenceable ", "dereferenceable_or_null "];
/// Far above any size or alignment, so that a renumbered node equals no other.
pub const FIRST_LOCATION: u64 = 1 << 50;

/// The inside of a string, for LLVM IR and for MLIR.
pub fn escape(text: &str) -> String {
    let escape = |byte: u8| match byte {
        b'\\' => "\\\\".to_owned(),
        b' '..=b'~' if byte != b'"' => char::from(byte).to_string(),
        _ => format!("\\{byte:02X}"),
    };
    text.bytes().map(escape).collect()
}

pub fn unescape(mut text: &str) -> String {
    let mut bytes = Vec::new();
    while let Some((before, after)) = text.split_once('\\') {
        let byte = after.get(..2).and_then(|digits| u8::from_str_radix(digits, 16).ok());
        bytes.extend(before.bytes().chain([byte.unwrap_or(b'\\')]));
        text = if byte.is_some() { &after[2..] } else { after.strip_prefix('\\').unwrap_or(after) };
    }
    String::from_utf8_lossy(&bytes).into_owned() + text
}

/// The first global that a text names, and what follows it.
pub fn global_name(text: &str) -> Option<(&str, &str)> {
    let rest = text.split_once('@')?.1;
    match rest.strip_prefix('"') {
        Some(quoted) => quoted.split_once('"'),
        None => Some(
            rest.split_at(rest.find(|c: char| !c.is_ascii_alphanumeric() && !"_$.-".contains(c)).unwrap_or(rest.len())),
        ),
    }
}

/// The name of the function whose definition this line begins.
pub fn defined_name(line: &str) -> Option<&str> {
    Some(global_name(line.strip_prefix("define ")?)?.0)
}

/// What follows a function's parameters, in the line that declares or defines it.
pub fn after_parameters(line: &str) -> Option<&str> {
    let (rest, mut depth, mut is_quoted) = (global_name(line)?.1, 0, false);
    let closes = |c: char| {
        is_quoted ^= c == '"';
        depth += i32::from(!is_quoted && c == '(') - i32::from(!is_quoted && c == ')');
        depth == 0
    };
    Some(rest.split_once(closes)?.1)
}

/// The attributes of each group, by its name such as `#3`.
pub fn attribute_groups(ir: &str) -> HashMap<&str, &str> {
    ir.lines().filter_map(|line| line.strip_prefix("attributes ")?.split_once(" = ")).collect()
}

/// LLVM writes the order of the uses of inline assembly in a form that it cannot read. That order decides nothing.
pub const UNREADABLE: &str = "uselistorder ptr asm ";

pub fn without_unreadable_lines(ir: Vec<u8>) -> Vec<u8> {
    let (mut result, mut start) = (Vec::new(), 0);
    for line in
        lines_with(&ir, UNREADABLE.as_bytes()).filter(|line| line.trim_ascii_start().starts_with(UNREADABLE.as_bytes()))
    {
        let offset = line.as_ptr() as usize - ir.as_ptr() as usize;
        result.extend_from_slice(&ir[std::mem::replace(&mut start, offset + line.len())..offset]);
    }
    result.extend_from_slice(&ir[start..]);
    result
}

/// Removes what depends on where the source lies and on the length of its comments.
///
/// `!srcloc` holds byte offsets for messages about inline assembly. They are replaced with serial numbers.
pub fn tidy(ir: &str, source: &str) -> String {
    let (mut locations, mut shared) = (HashSet::new(), HashSet::new());
    let mut previous = "";
    for piece in ir.split('!') {
        let node = || piece.split(|c: char| !c.is_ascii_digit()).next().unwrap_or_default();
        if previous == "srcloc " {
            locations.insert(node());
        } else if previous.len() > 5 && LOOKALIKES.contains(&previous) {
            shared.insert(node());
        }
        previous = piece;
    }

    let source = escape(source);
    let mut result = String::with_capacity(ir.len());
    let mut serial = FIRST_LOCATION;
    for line in ir.split_inclusive('\n') {
        let node = line.strip_prefix('!').and_then(|rest| rest.split_once(' ')).map(|(node, _)| node);
        if let Some(node) = node.filter(|node| locations.contains(node) && !shared.contains(node)) {
            serial += 1;
            result += &format!("!{node} = !{{i64 {serial}}}\n");
        } else if line.starts_with("source_filename = ") {
            result += &format!("source_filename = \"{source}\"\n");
        } else if let Some((file, _)) = node.and_then(|_| line.split_once(", checksumkind: ")) {
            // It changes with every comment.
            result += &format!("{file})\n");
        } else if !line.starts_with("; ModuleID = ") {
            result += line;
        }
    }
    result
}

#[cfg(test)]
#[test]
fn paths_and_offsets_go_but_a_node_with_another_use_stays() {
    let ir = |path: &str, offset: u32| {
        format!(
            "; ModuleID = '{path}'\nsource_filename = \"{path}\"\n  asm, !srcloc !1\n  asm, !srcloc !2\n  \
             load, !align !2, !noundef !3\n!1 = !{{i64 {offset}, i64 7}}\n!2 = !{{i64 64}}\n"
        )
    };
    let tidied = tidy(&ir("/a/k.cu", 100), "é.cu");
    assert_eq!(tidied, tidy(&ir("/b/k.cu", 104), "é.cu"));
    assert!(tidied.starts_with("source_filename = \"\\C3\\A9.cu\"\n") && tidied.ends_with("!2 = !{i64 64}\n"));
}
