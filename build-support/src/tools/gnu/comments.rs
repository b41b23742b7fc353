//! The comments of C, C++ and CUDA.

use super::tokens::{quoted_length, raw_string_length};
use crate::os::search::find;

/// What [`without_comments`] puts in the place of a line break inside a raw string.
pub const LINE_BREAK_IN_RAW_STRING: u8 = 0;

/// A copy of the same length, with blanks for the comments and with the line breaks inside raw strings marked.
///
/// Returns `None` for a text in which a compiler might see other comments than this does.
pub fn without_comments(text: &[u8]) -> Option<Vec<u8>> {
    let mut code = text.to_vec();
    let mut at = 0;
    while at < text.len() {
        let length = match text[at] {
            b'/' if matches!(text.get(at + 1), Some(b'/' | b'*')) => {
                let length = comment_length(&text[at..])?;
                code[at..at + length].fill(b' ');
                length
            }
            b'"' if at > 0 && text[at - 1] == b'R' => {
                let parenthesis = find(&text[at..], b"(")?;
                let length = raw_string_length(&text[at..], parenthesis)?;
                mark_line_breaks(&mut code[at..at + length]);
                length
            }
            // In a number such as 1'000, the apostrophe opens no literal.
            b'\'' if ends_in_number(&text[..at]) => 1,
            b'"' | b'\'' => quoted_length(&text[at..]),
            _ => 1,
        };
        at += length;
    }
    Some(code)
}

/// The length of the comment that starts `text`, or `None` if its end is in doubt.
fn comment_length(text: &[u8]) -> Option<usize> {
    if text[1] == b'/' { line_comment_length(text) } else { block_comment_length(text) }
}

fn line_comment_length(text: &[u8]) -> Option<usize> {
    let length = find(text, b"\n").unwrap_or(text.len());
    // A backslash would continue the comment on the next line.
    if text[..length].trim_ascii_end().ends_with(b"\\") {
        return None;
    }
    Some(length)
}

fn block_comment_length(text: &[u8]) -> Option<usize> {
    let inside = &text["/*".len()..];
    let length = find(inside, b"*/")? + "/**/".len();
    for line in text[..length].split(|&byte| byte == b'\n') {
        // A backslash could join this star to a slash on the next line, and so end the comment there.
        if line.trim_ascii_end().ends_with(b"*\\") {
            return None;
        }
    }
    Some(length)
}

fn mark_line_breaks(raw_string: &mut [u8]) {
    for byte in raw_string {
        if *byte == b'\n' {
            *byte = LINE_BREAK_IN_RAW_STRING;
        }
    }
}

/// Whether the last word of a text starts with a digit.
fn ends_in_number(text: &[u8]) -> bool {
    let word_backwards = text.iter().rev().take_while(|byte| byte.is_ascii_alphanumeric() || b"_'".contains(byte));
    word_backwards.last().is_some_and(u8::is_ascii_digit)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn comments_become_blanks_and_literals_stay() {
        let code = without_comments(b"a /*\n*/ \"//\" 1'0 // b\nR\"(\n/*)\"").unwrap();
        assert_eq!(code, b"a       \"//\" 1'0     \nR\"(\0/*)\"");
    }

    #[test]
    fn a_comment_whose_end_is_in_doubt_gives_nothing() {
        for text in ["/*/", "// a \\ \nb", "/* *\\\n/ a /* */", "R\"(a"] {
            assert_eq!(without_comments(text.as_bytes()), None, "{text}");
        }
    }
}
