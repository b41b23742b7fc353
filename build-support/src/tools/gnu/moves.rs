//! Telling that a source in C, C++ or CUDA differs from an earlier one only in where its lines stand.
//!
//! Whatever is in doubt gives `None` or `false`, and the unit is then compiled.

use std::collections::HashMap;

use super::code_lines::code_lines;
pub use super::moved_messages::move_messages;
use super::preprocessed::{LineMarker, Stretch, stretches};
use crate::model::moves::{FileMoves, LineMap, Moves};
use crate::os::search::{find, lines_with};

/// The flags that make clang's front end warn about what comments say.
const COMMENT_CHECKS: [&str; 3] = ["-Wdocumentation", "-Werror=documentation", "-Weverything"];

/// The built-ins through which code can learn its own line.
const POSITION_BUILTINS: [&str; 5] =
    ["__builtin_LINE", "__builtin_source_location", "__builtin_FUNCSIG", "__FUNCSIG__", "__builtin_dump_struct"];

/// A function's full name, which can hold the position of a lambda.
const PRETTY_FUNCTION: &str = "__PRETTY_FUNCTION__";

/// Where each line of code went, or `None` if the two sources differ in more than blank lines and comments.
///
/// With `exact`, the comments on lines of code must be the same too, since warnings quote them.
pub fn line_map(old: &[u8], new: &[u8], exact: bool) -> Option<LineMap> {
    let old_lines = code_lines(old)?;
    let new_lines = code_lines(new)?;
    if old_lines.len() != new_lines.len() {
        return None;
    }
    let last_number = old_lines.last().map_or(0, |line| line.number as usize);
    let mut new_numbers = vec![0; last_number + 1];
    for (old, new) in old_lines.iter().zip(&new_lines) {
        if old.code != new.code || (exact && old.text != new.text) {
            return None;
        }
        new_numbers[old.number as usize] = new.number;
    }
    Some(LineMap(new_numbers))
}

/// Whether the preprocessor wrote the same lines, each where the maps say. This is what catches `__LINE__`.
pub fn explains(moves: &Moves, old: &[u8], new: &[u8]) -> bool {
    let Some(expected) = parts(moves, old, Version::Old) else { return false };
    let Some(actual) = parts(moves, new, Version::New) else { return false };
    expected == actual && !reads_its_position(new) && !has_pragma_for_comment_checks(new)
}

/// Whether a text was preprocessed before the edit or after it.
#[derive(Clone, Copy)]
enum Version {
    Old,
    New,
}

/// A part of a preprocessed text, in a form that is the same before and after lines have moved.
#[derive(PartialEq)]
enum Part<'a> {
    /// A whole stretch of a file that was not edited.
    Unedited(Stretch<'a>),
    /// One line of an edited file, with the number that it has after the edit.
    Line { quoted_file: &'a [u8], number: u32, text: &'a [u8] },
}

fn parts<'a>(moves: &Moves, text: &'a [u8], version: Version) -> Option<Vec<Part<'a>>> {
    let mut parts = Vec::new();
    // There are many more markers than files, so each file's name is decoded and looked up once.
    let mut maps: HashMap<&[u8], FileMoves<'_>> = HashMap::new();
    for stretch in stretches(text) {
        let quoted_file = quoted_file(stretch.marker)?;
        let map = match maps.get(quoted_file) {
            Some(&map) => map,
            None => {
                let marker = LineMarker::parse(stretch.marker)?;
                let map = moves.of(&String::from_utf8_lossy(&marker.file))?;
                maps.insert(quoted_file, map);
                map
            }
        };
        match map {
            FileMoves::Edited(map) => parts.extend(edited_lines(&stretch, quoted_file, map, version)?),
            FileMoves::Unedited => parts.push(Part::Unedited(stretch)),
        }
    }
    Some(parts)
}

/// The file's name as a line marker spells it, with its quotes.
fn quoted_file(marker: &[u8]) -> Option<&[u8]> {
    let first_quote = find(marker, b"\"")?;
    let last_quote = marker.iter().rposition(|&byte| byte == b'"')?;
    Some(&marker[first_quote..=last_quote])
}

/// The lines that are not blank in a stretch of an edited file.
fn edited_lines<'a>(
    stretch: &Stretch<'a>,
    quoted_file: &'a [u8],
    map: &LineMap,
    version: Version,
) -> Option<Vec<Part<'a>>> {
    let first_number = LineMarker::parse(stretch.marker)?.line;
    let mut lines = Vec::new();
    for (number, text) in (first_number..).zip(stretch.body.split(|&byte| byte == b'\n')) {
        if text.trim_ascii().is_empty() {
            continue;
        }
        if is_pragma_that_may_expand_macros(text) {
            return None;
        }
        let number = match version {
            Version::Old => map.get(number)?,
            Version::New => number,
        };
        lines.push(Part::Line { quoted_file, number, text });
    }
    Some(lines)
}

/// Whether some flags make clang's front end warn about what comments say.
pub fn turns_on_comment_checks(flags: &[u8]) -> bool {
    COMMENT_CHECKS.iter().any(|flag| find(flags, flag.as_bytes()).is_some())
}

fn has_pragma_for_comment_checks(text: &[u8]) -> bool {
    lines_with(text, b" diagnostic ").any(|line| find(line, b"ignored").is_none() && turns_on_comment_checks(line))
}

/// The preprocessor leaves a pragma's macros to the compiler, and one of them may lead to `__LINE__`.
fn is_pragma_that_may_expand_macros(line: &[u8]) -> bool {
    let Some(pragma) = line.trim_ascii_start().strip_prefix(b"#pragma") else { return false };
    let is_about_diagnostics = find(pragma, b"diag").is_some();
    let mut words = pragma.split(|byte| b" \t\r()".contains(byte));
    !is_about_diagnostics && !words.all(is_known_pragma_word)
}

fn is_known_pragma_word(word: &[u8]) -> bool {
    word.iter().all(u8::is_ascii_digit) || matches!(word, b"unroll" | b"nounroll" | b"once")
}

/// Whether the compiler may tell code where it stands, with no sign of that in the preprocessed text.
pub fn reads_its_position(text: &[u8]) -> bool {
    if POSITION_BUILTINS.iter().any(|name| find(text, name.as_bytes()).is_some()) {
        return true;
    }
    lines_with(text, PRETTY_FUNCTION.as_bytes()).any(uses_function_name_outside_assert)
}

/// `assert` is harmless: it only passes the name on as its last argument, and so leaves it to be seen in the IR.
fn uses_function_name_outside_assert(line: &[u8]) -> bool {
    let line = String::from_utf8_lossy(line);
    for (at, name) in line.match_indices(PRETTY_FUNCTION) {
        let before = &line[..at];
        let after = &line[at + name.len()..];
        let is_argument_of_assert =
            before.ends_with(", __extension__ ") || (before.ends_with(", ") && before.contains("__assert_fail"));
        if !is_argument_of_assert || !after.starts_with(')') {
            return true;
        }
    }
    false
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Whether moving a line of `k.cu` down by one explains the change in its preprocessed text.
    fn is_explained(old_line: &str, new_line: &str) -> bool {
        let mut moves = Moves::default();
        moves.add("k.cu", Some(LineMap(vec![0, 2]))).unwrap();
        let old = format!("# 1 \"/usr/a.h\" 3\nint a;\n# 1 \"k.cu\"\n{old_line}\n");
        let new = format!("# 1 \"/usr/a.h\" 3\nint a;\n# 1 \"k.cu\"\n\n{new_line}\n");
        explains(&moves, old.as_bytes(), new.as_bytes())
    }

    #[test]
    fn a_line_that_only_moved_is_explained() {
        for line in ["int b;", "#pragma unroll(4)", "__assert_fail(\"b\", __PRETTY_FUNCTION__);"] {
            assert!(is_explained(line, line), "{line}");
        }
    }

    #[test]
    fn a_line_that_may_depend_on_its_position_is_not() {
        assert!(!is_explained("int b = 1;", "int b = 2;"));
        for line in [
            "int b = __builtin_LINE();",
            "puts(__PRETTY_FUNCTION__);",
            "#pragma unroll COUNT",
            "#pragma clang diagnostic warning \"-Wdocumentation\"",
        ] {
            assert!(!is_explained(line, line), "{line}");
        }
    }
}
