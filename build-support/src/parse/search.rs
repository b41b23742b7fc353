//! Searching megabytes. Cargo compiles this crate unoptimized, so the work is left to the C library.

#[cfg(unix)]
pub fn find(text: &[u8], wanted: &[u8]) -> Option<usize> {
    // SAFETY: each pointer comes with the length of its slice.
    let found = unsafe { libc::memmem(text.as_ptr().cast(), text.len(), wanted.as_ptr().cast(), wanted.len()) };
    (!found.is_null()).then(|| found as usize - text.as_ptr() as usize)
}

#[cfg(not(unix))]
pub fn find(text: &[u8], wanted: &[u8]) -> Option<usize> {
    text.windows(wanted.len()).position(|window| window == wanted)
}

/// Each line that holds these bytes, without its line break.
pub fn lines_with<'a>(text: &'a [u8], wanted: &'a [u8]) -> impl Iterator<Item = &'a [u8]> {
    let mut end = 0;
    std::iter::from_fn(move || {
        let at = end + find(&text[end..], wanted)?;
        let start = text[..at].iter().rposition(|&byte| byte == b'\n').map_or(0, |previous| previous + 1);
        end = find(&text[at..], b"\n").map_or(text.len(), |length| at + length);
        Some(&text[start..end])
    })
}

/// Like `String::from_utf8_lossy`, but faster where the bytes are valid.
pub fn as_text(bytes: &[u8]) -> std::borrow::Cow<'_, str> {
    std::str::from_utf8(bytes).map_or_else(|_| String::from_utf8_lossy(bytes), Into::into)
}
