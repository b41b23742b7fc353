//! A preprocessor's output. It is handled as bytes, since string literals may be in any encoding.

use std::collections::HashMap;
use std::io::BufRead;

use crate::os::search::find;
use crate::text::c_string;

/// What expansions of the clock's macros look like, with `9` for a digit and `A` for a letter.
const DATE_OR_TIME: [&[u8]; 3] = [b"\"AAA 99 9999", b"\"AAA  9 9999", b"\"99:99:99"];
const TIMESTAMP: [&[u8]; 2] = [b"\"AAA AAA 99 99:99:99", b"\"AAA AAA  9 99:99:99"];

/// The line break before the marker with which a file is entered, and the start of that marker.
const ENTERING_FILE: &[u8] = b"\n# 1 \"";
/// The same for a file under a root, such as `$CUDA`.
const ENTERING_FILE_UNDER_ROOT: &[u8] = b"\n# 1 \"$";
/// How far apart the cuts of [`piece_ends`] are at least.
const SMALLEST_PIECE: usize = 48 << 10;

/// A line such as `# 12 "a.h" 1 3`, which says where the next line came from.
pub struct LineMarker<'a> {
    pub line: u32,
    pub file: Vec<u8>,
    /// All that follows the file's closing quote.
    pub flags: &'a [u8],
}

impl<'a> LineMarker<'a> {
    pub fn parse(text: &'a [u8]) -> Option<Self> {
        let rest = text.strip_prefix(b"# ")?;
        let digit_count = rest.iter().position(|byte| !byte.is_ascii_digit())?;
        let (digits, rest) = rest.split_at(digit_count);
        let line = std::str::from_utf8(digits).ok()?.parse().ok()?;
        let (file, flags) = c_string::read(rest.strip_prefix(b" ")?)?;
        Some(Self { line, file, flags })
    }
}

/// A line marker, and the lines up to the next.
#[derive(PartialEq)]
pub struct Stretch<'a> {
    /// The first line, with its line break. At the start of a text, it may be no marker.
    pub marker: &'a [u8],
    pub body: &'a [u8],
}

/// Splits a text before each line marker.
pub fn stretches(text: &[u8]) -> impl Iterator<Item = Stretch<'_>> {
    Stretches { rest: text }
}

struct Stretches<'a> {
    rest: &'a [u8],
}

impl<'a> Iterator for Stretches<'a> {
    type Item = Stretch<'a>;

    fn next(&mut self) -> Option<Stretch<'a>> {
        let text = self.rest;
        if text.is_empty() {
            return None;
        }
        let body_start = find(text, b"\n").map_or(text.len(), |line_break| line_break + 1);
        // The search starts at this marker's own line break, since the next marker may follow at once.
        let end = find(&text[body_start - 1..], b"\n# ").map_or(text.len(), |body_length| body_start + body_length);
        self.rest = &text[end..];
        Some(Stretch { marker: &text[..body_start], body: &text[body_start..end] })
    }
}

/// Renames the files in line markers. `rename` gives `None` for a name that stays.
pub fn rename_files(text: &[u8], rename: impl Fn(&str) -> Option<String>) -> Vec<u8> {
    // Most markers only return to a file, or skip lines in it, so what follows the line number is rewritten once.
    let mut new_endings: HashMap<&[u8], Option<Vec<u8>>> = HashMap::new();
    let mut result = Vec::with_capacity(text.len());
    for stretch in stretches(text) {
        let first_quote = find(stretch.marker, b"\"").unwrap_or(0);
        let (start, ending) = stretch.marker.split_at(first_quote);
        let new_ending = new_endings.entry(ending).or_insert_with(|| renamed_ending(stretch.marker, &rename));
        result.extend_from_slice(start);
        result.extend_from_slice(new_ending.as_deref().unwrap_or(ending));
        result.extend_from_slice(stretch.body);
    }
    result
}

/// A marker from its opening quote on, with its file renamed. Returns `None` if the marker stays as it is.
fn renamed_ending(marker: &[u8], rename: impl Fn(&str) -> Option<String>) -> Option<Vec<u8>> {
    let marker = LineMarker::parse(marker)?;
    let new_name = rename(std::str::from_utf8(&marker.file).ok()?)?;
    let mut ending = c_string::write(new_name.as_bytes()).into_bytes();
    ending.extend_from_slice(marker.flags);
    Some(ending)
}

/// Where to cut the text so that units with the same headers get the same pieces. A small text is not cut.
///
/// A cut lies before a header that is entered, so it falls in the same place whatever came before.
pub fn piece_ends(text: &[u8]) -> Vec<usize> {
    let mut ends = Vec::new();
    let mut piece_start = 0;
    while let Some(rest) = text.get(piece_start + SMALLEST_PIECE..)
        && let Some(line_break) = find(rest, ENTERING_FILE)
    {
        piece_start += SMALLEST_PIECE + line_break + 1;
        ends.push(piece_start);
    }
    // The start of the text names the unit's own source. It is cut off, so that the large piece after it can be shared.
    if let Some(&first_end) = ends.first()
        && let Some(line_break) = find(text, ENTERING_FILE_UNDER_ROOT)
        && line_break + 1 < first_end
    {
        ends.insert(0, line_break + 1);
    }
    ends
}

/// The macro whose expansion the text seems to hold, if that changes with time.
///
/// Looking at the output finds every use however it was spelled, and no mere mention.
pub fn clock_macro(text: &[u8], date_is_fixed: bool) -> Option<&'static str> {
    let mut rest = text;
    // `skip_until` searches with optimized code even where this crate is compiled without.
    while rest.skip_until(b'"').is_ok() && !rest.is_empty() {
        let quote = text.len() - rest.len() - 1;
        let quoted = &text[quote..];
        // gcc takes `__TIMESTAMP__` from the file, whatever SOURCE_DATE_EPOCH says.
        if TIMESTAMP.iter().any(|shape| starts_with_shape(quoted, shape)) {
            return Some("__TIMESTAMP__");
        }
        if !date_is_fixed && DATE_OR_TIME.iter().any(|shape| starts_with_shape(quoted, shape)) {
            return Some("__DATE__ or __TIME__");
        }
    }
    None
}

fn starts_with_shape(text: &[u8], shape: &[u8]) -> bool {
    if text.len() < shape.len() {
        return false;
    }
    for (byte, wanted) in text.iter().zip(shape) {
        let fits = match wanted {
            b'9' => byte.is_ascii_digit(),
            b'A' => byte.is_ascii_alphabetic(),
            _ => byte == wanted,
        };
        if !fits {
            return false;
        }
    }
    true
}

/// Whether inline assembly seems to read a file with `.incbin` or `.include`. No compiler lists such a file.
pub fn has_assembler_include(text: &[u8]) -> bool {
    let text = String::from_utf8_lossy(text).to_ascii_lowercase();
    // A directive may be spread over string literals that the compiler joins.
    let joined: String = text.split('"').filter(|piece| !piece.trim_ascii().is_empty()).collect();
    let has_directive =
        |text: &str| text.match_indices(".inc").any(|(at, _)| starts_with_assembler_include(&text[at..]));
    has_directive(&text) || has_directive(&joined)
}

fn starts_with_assembler_include(text: &str) -> bool {
    match text.strip_prefix(".include") {
        // This may also be a method's name. Inside a string, an escape or the closing quote follows the directive.
        Some(rest) => rest.trim_start_matches([' ', '\t']).starts_with(['\\', '"']),
        None => text.starts_with(".incbin"),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_line_markers_are_renamed() {
        let text = b"# 12 \"/out/\\303\\251.h\" 1 3\nputs(\"/out/a\xe9\");\n# 1 \"a.cu\"\n# \n# 1";
        let renamed = rename_files(text, |name| name.strip_prefix("/out").map(|rest| format!("$O{rest}")));
        assert_eq!(renamed, b"# 12 \"$O/\\303\\251.h\" 1 3\nputs(\"/out/a\xe9\");\n# 1 \"a.cu\"\n# \n# 1");
    }

    #[test]
    fn only_a_large_text_is_cut_and_its_start_is_cut_off() {
        let start = "# 1 \"k.cu\"\n";
        let header = format!("# 1 \"$CUDA/a.h\"\n{}\n", "a".repeat(SMALLEST_PIECE));
        assert_eq!(piece_ends(format!("{start}# 1 \"$CUDA/a.h\"\n").as_bytes()), []);
        assert_eq!(
            piece_ends(format!("{start}{header}{header}").as_bytes()),
            [start.len(), start.len() + header.len()]
        );
    }

    #[test]
    fn files_that_the_assembler_reads_are_noticed() {
        assert!(
            has_assembler_include(br#"asm(".include \"a.s\"")"#) && has_assembler_include(br#"asm(".INCBIN " NAME)"#)
        );
        assert!(has_assembler_include(b"asm(\".include\t\\\"a.s\\\"\")"));
        assert!(
            has_assembler_include(br#"asm("." "incbin \"a\"")"#)
                && has_assembler_include(br#"asm(".inc" "lude \"a\"")"#)
        );
        assert!(!has_assembler_include(b"set.include (1); x.increment()"));
    }

    #[test]
    fn the_clock_is_found_by_its_expansions() {
        assert_eq!(clock_macro(b"f(\"Dec  5 2026\")", false), Some("__DATE__ or __TIME__"));
        assert_eq!(clock_macro(b"\"x\" \"23:59:01\"", false), Some("__DATE__ or __TIME__"));
        assert_eq!(clock_macro(b"\"23:59:01\"", true), None);
        assert_eq!(clock_macro(b"\"Fri Dec 25 05:29:03 2026\"", true), Some("__TIMESTAMP__"));
        assert_eq!(clock_macro(b"\"__TIME__\" 12:00:00 \"", false), None);
    }
}
