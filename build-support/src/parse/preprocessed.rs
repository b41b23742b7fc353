//! A preprocessor's output. It is handled as bytes, since string literals may be in any encoding.

use std::collections::HashMap;
use std::io::BufRead;

use super::c_string;
use super::search::find;

/// What expansions of the clock's macros look like, with `9` for a digit and `A` for a letter.
const DATE_OR_TIME: [&[u8]; 3] = [b"\"AAA 99 9999", b"\"AAA  9 9999", b"\"99:99:99"];
const TIMESTAMP: [&[u8]; 2] = [b"\"AAA AAA 99 99:99:99", b"\"AAA AAA  9 99:99:99"];

/// A line marker, and the lines up to the next.
pub struct Stretch<'a> {
    pub marker: &'a [u8],
    pub body: &'a [u8],
}

impl<'a> Stretch<'a> {
    /// The marker's line number, its file's name, and the flags after that.
    pub fn place(&self) -> Option<(u32, Vec<u8>, &'a [u8])> {
        let rest = self.marker.strip_prefix(b"# ")?;
        let (digits, quoted) = rest.split_at(rest.iter().position(|byte| !byte.is_ascii_digit())?);
        let (name, flags) = c_string::read(quoted.strip_prefix(b" ")?)?;
        Some((std::str::from_utf8(digits).ok()?.parse().ok()?, name, flags))
    }
}

pub fn stretches(mut text: &[u8]) -> impl Iterator<Item = Stretch<'_>> {
    std::iter::from_fn(move || {
        let line = find(text, b"\n").map_or(text.len(), |length| length + 1);
        let end = find(text.get(line.checked_sub(1)?..)?, b"\n# ").map_or(text.len(), |length| line + length);
        let stretch = Stretch { marker: &text[..line], body: &text[line..end] };
        text = &text[end..];
        Some(stretch)
    })
}

/// Renames the files in line markers. `rename` gives `None` for a name that stays.
pub fn rename_files(text: &[u8], rename: impl Fn(&str) -> Option<String>) -> Vec<u8> {
    // Most markers only return to a file, or skip lines in it.
    let mut renamed: HashMap<&[u8], Option<Vec<u8>>> = HashMap::new();
    let mut result = Vec::with_capacity(text.len());
    for stretch in stretches(text) {
        let (head, rest) = stretch.marker.split_at(find(stretch.marker, b"\"").unwrap_or(0));
        let new = renamed.entry(rest).or_insert_with(|| {
            let (_, name, tail) = stretch.place()?;
            Some([c_string::write(rename(std::str::from_utf8(&name).ok()?)?.as_bytes()).as_bytes(), tail].concat())
        });
        for part in [head, new.as_deref().unwrap_or(rest), stretch.body] {
            result.extend_from_slice(part);
        }
    }
    result
}

/// Where to cut the text so that units with the same headers get the same pieces. None if it is small.
///
/// A cut lies before a header that is entered, so it falls alike whatever came before.
pub fn piece_ends(text: &[u8]) -> Vec<usize> {
    const SMALLEST: usize = 48 << 10;
    let (mut ends, mut start) = (Vec::new(), 0);
    while let Some(gap) = text.get(start + SMALLEST..).and_then(|rest| find(rest, b"\n# 1 \"")) {
        start += SMALLEST + gap + 1;
        ends.push(start);
    }
    // The start names the unit's own source, and must not spoil a large piece.
    let first = find(text, b"\n# 1 \"$").filter(|&first| ends.first().is_some_and(|&end| first + 1 < end));
    first.map(|first| first + 1).into_iter().chain(ends).collect()
}

/// The macro whose expansion the text seems to hold, if that changes with time.
///
/// Looking at the output finds every use however it was spelled, and no mere mention.
pub fn clock_macro(text: &[u8], date_is_fixed: bool) -> Option<&'static str> {
    let fits = |text: &[u8], shape: &[u8]| {
        let fits_byte = |(byte, wanted): (&u8, &u8)| match wanted {
            b'9' => byte.is_ascii_digit(),
            b'A' => byte.is_ascii_alphabetic(),
            _ => byte == wanted,
        };
        text.len() >= shape.len() && text.iter().zip(shape).all(fits_byte)
    };
    let mut rest = text;
    while rest.skip_until(b'"').is_ok() && !rest.is_empty() {
        let quoted = &text[text.len() - rest.len() - 1..];
        // gcc takes `__TIMESTAMP__` from the file, whatever SOURCE_DATE_EPOCH says.
        if TIMESTAMP.iter().any(|shape| fits(quoted, shape)) {
            return Some("__TIMESTAMP__");
        }
        if !date_is_fixed && DATE_OR_TIME.iter().any(|shape| fits(quoted, shape)) {
            return Some("__DATE__ or __TIME__");
        }
    }
    None
}

/// Whether inline assembly seems to read a file, which no compiler lists.
pub fn has_assembler_include(text: &[u8]) -> bool {
    let text = String::from_utf8_lossy(text).to_ascii_lowercase();
    // Inside a string, the directive is followed by a blank, an escape or the closing quote.
    let follows = |rest: &str| rest.trim_start_matches(' ').starts_with(['\\', '"']);
    text.split(".inc").skip(1).any(|rest| rest.starts_with("bin") || rest.strip_prefix("lude").is_some_and(follows))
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
    fn files_that_the_assembler_reads_are_noticed() {
        assert!(
            has_assembler_include(br#"asm(".include \"a.s\"")"#) && has_assembler_include(br#"asm(".INCBIN " NAME)"#)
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
