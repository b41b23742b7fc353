//! Where the pieces of a text stand in it, in bytes.

/// The offset at which `part` starts. It must be a slice of `whole`.
pub fn offset_in(whole: &[u8], part: &[u8]) -> usize {
    part.as_ptr() as usize - whole.as_ptr() as usize
}

/// Each line's offset, and the line with its line break.
pub fn lines_with_offsets(text: &str) -> impl Iterator<Item = (usize, &str)> {
    text.split_inclusive('\n').map(|line| (offset_in(text.as_bytes(), line.as_bytes()), line))
}
