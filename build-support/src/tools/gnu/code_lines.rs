//! The lines of C, C++ or CUDA that hold more than blanks and comments.

use super::comments::{LINE_BREAK_IN_RAW_STRING, without_comments};
use crate::os::search::find;
use crate::text::without_byte_order_mark;

pub struct CodeLine<'a> {
    pub number: u32,
    /// The line as it was written, without the blanks at its end.
    pub text: &'a [u8],
    /// The line with blanks for its comments, and without the blanks at its end.
    pub code: Vec<u8>,
}

/// Returns `None` for a source whose lines a compiler might number in another way.
pub fn code_lines(source: &[u8]) -> Option<Vec<CodeLine<'_>>> {
    let source = without_byte_order_mark(source);
    let source_code = without_comments(source)?;
    let mut lines = Vec::new();
    let mut number = 1;
    let mut start = 0;
    let mut follows_backslash = false;
    while start <= source.len() {
        let end = find(&source[start..], b"\n").map_or(source.len(), |length| start + length);
        let text = source[start..end].trim_ascii_end();
        let code = source_code[start..end].trim_ascii_end();
        // Compilers take a carriage return on its own for a line break.
        if text.contains(&b'\r') || is_line_directive(code) {
            return None;
        }
        // Even a blank line matters if it ends a macro, or is part of a raw string.
        if !code.is_empty() || follows_backslash || source_code.get(end) == Some(&LINE_BREAK_IN_RAW_STRING) {
            lines.push(CodeLine { number, text, code: code.to_vec() });
        }
        follows_backslash = text.ends_with(b"\\");
        number += 1;
        start = end + 1;
    }
    Some(lines)
}

/// Whether a line renumbers those after it, as `#line 5` and `# 5` do.
fn is_line_directive(code: &[u8]) -> bool {
    let Some(directive) = code.trim_ascii_start().strip_prefix(b"#") else { return false };
    let directive = directive.trim_ascii_start();
    directive.starts_with(b"line") || directive.first().is_some_and(u8::is_ascii_digit)
}

#[cfg(test)]
#[test]
fn only_blanks_and_comments_may_come_and_go() {
    let moves = |old: &str, new: &str| super::moves::line_map(old.as_bytes(), new.as_bytes(), false).map(|map| map.0);
    assert_eq!(moves("a; // x\n\nb \"//\";\n", "/* 1\n 2 */\na;\r\nb \"//\"; /* y */\n"), Some(vec![0, 3, 0, 4]));
    for (old, new) in [
        ("a;\n", " a;\n"),
        ("a;\n", "/**/a;\n"),
        ("f(\"/*\");\nb;\nc; // */\n", "f(\"/*\");\nB;\nc; // */\n"),
        ("R\"(\n)\";\n", "R\"(\n\n)\";\n"),
        ("R\"(\n)\";\n", "R\"(\n// x\n)\";\n"),
        ("#define A \\\nb\n", "#define A \\\n\nb\n"),
        ("a;\n", "// x \\\na;\n"),
        ("# line 5\na;\n", "\n# line 5\na;\n"),
        ("case'\"': \"//\"; a;\n", "case'\"': \"//\";  a;\n"),
        ("1'000; \"'//\"; a;\n", "1'000; \"'//\";  a;\n"),
        ("/* *\\\n/ a; /* */\n", "/* *\\\n/  a; /* */\n"),
        ("a;\rb;\n", "\na;\rb;\n"),
    ] {
        assert_eq!(moves(old, new), None, "{new}");
    }
}
