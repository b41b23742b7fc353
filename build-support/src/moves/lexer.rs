//! The lines of C, C++ or CUDA that hold more than blanks and comments.

use crate::parse::search::find;

pub struct CodeLine<'a> {
    pub number: u32,
    pub text: &'a [u8],
    /// With blanks for its comments, and none at its end.
    pub code: Vec<u8>,
}

/// `None` for a text whose lines compilers may count in another way.
pub fn code_lines(text: &[u8]) -> Option<Vec<CodeLine<'_>>> {
    let text = text.strip_prefix("\u{feff}".as_bytes()).unwrap_or(text);
    let code = without_comments(text)?;
    let (mut lines, mut start, mut is_continued) = (Vec::new(), 0, false);
    for number in 1.. {
        let end = find(&text[start..], b"\n").map_or(text.len(), |length| start + length);
        let (own, bare) = (text[start..end].trim_ascii_end(), code[start..end].trim_ascii_end());
        let directive = bare.trim_ascii_start().strip_prefix(b"#").map(<[u8]>::trim_ascii_start);
        if own.contains(&b'\r')
            || directive.is_some_and(|rest| rest.starts_with(b"line") || rest.first().is_some_and(u8::is_ascii_digit))
        {
            return None;
        }
        // A blank line ends a macro, or lengthens a raw string.
        if !bare.is_empty() || is_continued || code.get(end) == Some(&0) {
            lines.push(CodeLine { number, text: own, code: bare.to_vec() });
        }
        (start, is_continued) = (end + 1, own.ends_with(b"\\"));
        if start > text.len() {
            break;
        }
    }
    Some(lines)
}

/// A copy with blanks for the comments, and a NUL for each line break inside a raw string.
fn without_comments(text: &[u8]) -> Option<Vec<u8>> {
    let (mut code, mut at) = (text.to_vec(), 0);
    while at < text.len() {
        let length = match text[at] {
            b'/' if text.get(at + 1) == Some(&b'/') => {
                let length = find(&text[at..], b"\n").unwrap_or(text.len() - at);
                // A backslash would carry the comment on into the next line.
                (!text[at..at + length].trim_ascii_end().ends_with(b"\\")).then_some(())?;
                code[at..at + length].fill(b' ');
                length
            }
            b'/' if text.get(at + 1) == Some(&b'*') => {
                let length = find(&text[at + 2..], b"*/")? + 4;
                // A backslash could join a star to a slash on the next line.
                let is_open = |line: &[u8]| line.trim_ascii_end().ends_with(b"*\\");
                (!text[at..at + length].split(|&byte| byte == b'\n').any(is_open)).then_some(())?;
                code[at..at + length].fill(b' ');
                length
            }
            b'"' if at > 0 && text[at - 1] == b'R' => {
                let closing = [b")", &text[at + 1..at + find(&text[at..], b"(")?], b"\""].concat();
                let length = find(&text[at..], &closing)? + closing.len();
                code[at..at + length].iter_mut().filter(|byte| **byte == b'\n').for_each(|byte| *byte = 0);
                length
            }
            // In a number such as 1'000 it opens nothing.
            b'\'' if ends_in_number(&text[..at]) => 1,
            quote @ (b'"' | b'\'') => {
                let mut length = 1;
                while let Some(&byte) = text.get(at + length).filter(|&&byte| byte != quote && byte != b'\n') {
                    length += if byte == b'\\' { 2 } else { 1 };
                }
                length + 1
            }
            _ => 1,
        };
        at += length;
    }
    Some(code)
}

fn ends_in_number(text: &[u8]) -> bool {
    let word = text.iter().rev().take_while(|byte| byte.is_ascii_alphanumeric() || b"_'".contains(byte));
    word.last().is_some_and(u8::is_ascii_digit)
}

#[cfg(test)]
#[test]
fn only_blanks_and_comments_may_come_and_go() {
    let moves = |old: &str, new: &str| super::LineMap::between(old.as_bytes(), new.as_bytes(), false).map(|map| map.0);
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
