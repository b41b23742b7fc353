//! Searching megabytes. Cargo compiles this crate unoptimized, so the work is left to the C library.

/// The offset at which `wanted` first occurs in `text`.
#[cfg(unix)]
pub fn find(text: &[u8], wanted: &[u8]) -> Option<usize> {
    // SAFETY: each pointer comes with the length of its slice.
    let found = unsafe { libc::memmem(text.as_ptr().cast(), text.len(), wanted.as_ptr().cast(), wanted.len()) };
    if found.is_null() {
        return None;
    }
    Some(found as usize - text.as_ptr() as usize)
}

/// The offset at which `wanted` first occurs in `text`.
#[cfg(not(unix))]
pub fn find(text: &[u8], wanted: &[u8]) -> Option<usize> {
    text.windows(wanted.len()).position(|window| window == wanted)
}

/// Each line that holds these bytes, without its line break.
pub fn lines_with<'a>(text: &'a [u8], wanted: &'a [u8]) -> impl Iterator<Item = &'a [u8]> {
    LinesWith { text, wanted, searched: 0 }
}

struct LinesWith<'a> {
    text: &'a [u8],
    wanted: &'a [u8],
    /// The end of the last line that was returned.
    searched: usize,
}

impl<'a> Iterator for LinesWith<'a> {
    type Item = &'a [u8];

    fn next(&mut self) -> Option<&'a [u8]> {
        let text = self.text;
        let at = self.searched + find(&text[self.searched..], self.wanted)?;
        let start = text[..at].iter().rposition(|&byte| byte == b'\n').map_or(0, |line_break| line_break + 1);
        let end = find(&text[at..], b"\n").map_or(text.len(), |length| at + length);
        self.searched = end;
        Some(&text[start..end])
    }
}

#[cfg(test)]
#[test]
fn each_line_with_a_match_is_given_once() {
    let lines: Vec<_> = lines_with(b"ab ab\nb\n\nc ab", b"ab").collect();
    assert_eq!(lines, [b"ab ab".as_slice(), b"c ab"]);
}
