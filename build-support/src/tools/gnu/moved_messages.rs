//! Bringing the line numbers in a compiler's messages up to date after lines have moved.
//!
//! clang writes `FILE:LINE:` and quotes lines of source after their numbers. nvcc writes `FILE(LINE)`.

use crate::model::moves::{Moves, number_at};

const INCLUDED_FROM: &str = "In file included from ";
/// From this line number on, clang may widen the margin of a quotation.
const WIDE_LINE_NUMBER: u32 = 10_000;

/// The messages as the compiler would write them now, or `None` if that is in doubt.
pub fn move_messages(moves: &Moves, text: &str) -> Option<String> {
    let mut result = String::new();
    // Quoted source belongs to the file that was named last.
    let mut current_file = "";
    for line in text.split_inclusive('\n') {
        if let Some(quotation) = Quotation::parse(line) {
            result += &quotation.moved(moves, current_file)?;
            continue;
        }
        let mut prose = line;
        if let Some(located) = Located::parse(line) {
            current_file = located.file;
            result += located.before_number;
            result += &moves.line(located.file, located.number)?.to_string();
            prose = located.after_number;
        }
        if may_refer_to_moved_line(prose, moves) {
            return None;
        }
        result += prose;
    }
    Some(result)
}

/// A line such as `   12 | int a;`. The one that points into it has no number in its margin.
struct Quotation<'a> {
    margin: &'a str,
    source: &'a str,
}

impl<'a> Quotation<'a> {
    fn parse(line: &'a str) -> Option<Self> {
        let (margin, source) = line.split_once(" | ")?;
        if !margin.trim_start().bytes().all(|byte| byte.is_ascii_digit()) {
            return None;
        }
        Some(Self { margin, source })
    }

    fn moved(&self, moves: &Moves, file: &str) -> Option<String> {
        let Self { margin, source } = self;
        let Ok(old_number) = margin.trim().parse::<u32>() else { return Some(format!("{margin} | {source}")) };
        let new_number = moves.line(file, old_number)?;
        if old_number.max(new_number) >= WIDE_LINE_NUMBER {
            return None;
        }
        let width = margin.len();
        Some(format!("{new_number:>width$} | {source}"))
    }
}

/// A line that starts with a file and a line number.
struct Located<'a> {
    file: &'a str,
    number: u32,
    /// All of the line before the number, including the file.
    before_number: &'a str,
    after_number: &'a str,
}

impl<'a> Located<'a> {
    fn parse(line: &'a str) -> Option<Self> {
        if line.starts_with(' ') {
            return None;
        }
        let file_start = if line.starts_with(INCLUDED_FROM) { INCLUDED_FROM.len() } else { 0 };
        for (file_end, _) in line.match_indices([':', '(']) {
            let number_start = file_end + 1;
            if let Some((number, number_end)) = number_at(line.as_bytes(), number_start) {
                return Some(Self {
                    file: &line[file_start..file_end],
                    number,
                    before_number: &line[..number_start],
                    after_number: &line[number_end..],
                });
            }
        }
        None
    }
}

/// Whether prose names an edited file, or names a line. Words such as "declared at line 12" may mean any file.
fn may_refer_to_moved_line(prose: &str, moves: &Moves) -> bool {
    let names_line = prose.split("line ").skip(1).any(|after| after.starts_with(|c: char| c.is_ascii_digit()));
    let names_edited_file = moves.files.iter().any(|(name, map)| map.is_some() && prose.contains(name.as_str()));
    names_line || names_edited_file
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::moves::LineMap;

    /// The messages after line 1 of `k.cu` has become line 12.
    fn moved(messages: &str) -> Option<String> {
        let mut moves = Moves::default();
        moves.add("k.cu", Some(LineMap(vec![0, 12]))).unwrap();
        move_messages(&moves, messages)
    }

    #[test]
    fn numbers_move_in_locations_and_margins() {
        let old = "In file included from k.cu:1:\nk.cu:1:5: warning: a\n    1 | int a;\n      |     ^\nk.cu(1): b\n";
        let new = "In file included from k.cu:12:\nk.cu:12:5: warning: a\n   12 | int a;\n      |     ^\nk.cu(12): b\n";
        assert_eq!(moved(old).unwrap(), new);
    }

    #[test]
    fn a_number_that_cannot_be_moved_gives_nothing() {
        for messages in ["k.cu:1: declared at line 1", "k.cu:1: see k.cu:1", "k.cu:2: no code", "unknown.h:1: a"] {
            assert_eq!(moved(messages), None, "{messages}");
        }
    }
}
