//! LLVM IR in its text form.

use std::collections::HashSet;

/// Attachments whose nodes have the shape of a source location's, and so may be the very same node.
const LOOKALIKES: [&str; 4] = ["range ", "align ", "dereferenceable ", "dereferenceable_or_null "];
/// Far above any size or alignment, so that a renumbered node equals no other.
const FIRST_LOCATION: u64 = 1 << 50;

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

    let escape = |byte: u8| match byte {
        b' '..=b'~' if byte != b'"' && byte != b'\\' => char::from(byte).to_string(),
        _ => format!("\\{byte:02X}"),
    };
    let source: String = source.bytes().map(escape).collect();
    let mut result = String::with_capacity(ir.len());
    let mut serial = FIRST_LOCATION;
    for line in ir.split_inclusive('\n') {
        let node = line.strip_prefix('!').and_then(|rest| rest.split_once(' ')).map(|(node, _)| node);
        if let Some(node) = node.filter(|node| locations.contains(node) && !shared.contains(node)) {
            serial += 1;
            result += &format!("!{node} = !{{i64 {serial}}}\n");
        } else if line.starts_with("source_filename = ") {
            result += &format!("source_filename = \"{source}\"\n");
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
