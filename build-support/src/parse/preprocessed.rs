//! A preprocessor's output. It is handled as bytes, since string literals may be in any encoding.

use std::io::BufRead;

use super::c_string;

/// What expansions of the clock's macros look like, with `9` for a digit and `A` for a letter.
const DATE_OR_TIME: [&[u8]; 3] = [b"\"AAA 99 9999", b"\"AAA  9 9999", b"\"99:99:99"];
const TIMESTAMP: [&[u8]; 2] = [b"\"AAA AAA 99 99:99:99", b"\"AAA AAA  9 99:99:99"];

fn lines(mut text: &[u8]) -> impl Iterator<Item = &[u8]> {
    std::iter::from_fn(move || {
        // `skip_until` searches with optimized code even where this crate is compiled without.
        let whole = text;
        Some(&whole[..text.skip_until(b'\n').ok().filter(|&length| length > 0)?])
    })
}

/// Renames the files in line markers. `rename` gives `None` for a name that stays.
pub fn rename_files(text: &[u8], rename: impl Fn(&str) -> Option<String>) -> Vec<u8> {
    let renamed = |line: &[u8]| {
        let digits = line.strip_prefix(b"# ")?.iter().take_while(|byte| byte.is_ascii_digit()).count();
        let (head, quoted) = line.split_at_checked(digits + 3).filter(|_| digits > 0)?;
        let (name, tail) = c_string::read(quoted)?;
        let name = rename(std::str::from_utf8(&name).ok()?)?;
        Some([head, c_string::write(name.as_bytes()).as_bytes(), tail].concat())
    };
    let mut result = Vec::with_capacity(text.len());
    for line in lines(text) {
        result.extend_from_slice(renamed(line).as_deref().unwrap_or(line));
    }
    result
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
