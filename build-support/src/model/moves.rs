//! Moved lines: an edit that changes only the line numbers of the code, as a new comment does.
//!
//! After such an edit, cached results are renumbered instead of being compiled again. In any doubt these functions
//! give `None`, and the unit is compiled. Nothing here does I/O.

use std::collections::HashMap;
use std::path::{Component, Path, PathBuf};

use super::roots::is_system_label;

/// The new number of each line of a file, indexed by its old one. It is zero for a line that holds no code.
pub struct LineMap(pub Vec<u32>);

impl LineMap {
    /// The new number of a line that holds code. Line 0, which compilers use for "no line", stays 0.
    pub fn get(&self, line: u32) -> Option<u32> {
        let new = *self.0.get(line as usize)?;
        if new == 0 && line != 0 {
            return None;
        }
        Some(new)
    }

    fn moves_any(&self) -> bool {
        (0..).zip(&self.0).any(|(old, &new)| new != 0 && new != old)
    }
}

/// What became of the lines of every file that a unit reads.
#[derive(Default)]
pub struct Moves {
    /// By the file's label. A file that was not edited has no map.
    pub files: HashMap<String, Option<LineMap>>,
}

/// What an edit has done to one file's lines.
#[derive(Clone, Copy)]
pub enum FileMoves<'a> {
    Unedited,
    Edited(&'a LineMap),
}

impl Moves {
    /// Adds a file, with a map if it was edited. Fails if an edited file could be mistaken for another.
    pub fn add(&mut self, label: &str, map: Option<LineMap>) -> Option<()> {
        let is_edited = map.is_some();
        match self.files.insert(normalized(label), map) {
            Some(namesake) if namesake.is_some() || is_edited => None,
            _ => Some(()),
        }
    }

    /// Whether any line has another number.
    pub fn moves_any(&self) -> bool {
        self.files.values().flatten().any(LineMap::moves_any)
    }

    /// What has happened to a file that a tool's output names.
    ///
    /// Fails for a file that the unit does not read, unless it is a toolchain's or a name such as `<built-in>`.
    pub fn of(&self, name: &str) -> Option<FileMoves<'_>> {
        match self.files.get(&normalized(name)) {
            Some(Some(map)) => Some(FileMoves::Edited(map)),
            Some(None) => Some(FileMoves::Unedited),
            None if name.starts_with('<') || is_system_label(name) => Some(FileMoves::Unedited),
            None => None,
        }
    }

    /// The new number of a line.
    pub fn line(&self, file: &str, line: u32) -> Option<u32> {
        match self.of(file)? {
            FileMoves::Edited(map) => map.get(line),
            FileMoves::Unedited => Some(line),
        }
    }
}

/// A path without `.` and `..`, since tools differ in whether they keep those.
fn normalized(path: &str) -> String {
    let mut parts = Vec::new();
    for part in Path::new(path).components() {
        match part {
            Component::CurDir => {}
            Component::ParentDir if matches!(parts.last(), Some(Component::Normal(_))) => {
                parts.pop();
            }
            other => parts.push(other),
        }
    }
    parts.iter().collect::<PathBuf>().to_string_lossy().into_owned()
}

/// Results of [`Moves::of`], by the numbers that a line table gives to its files or scopes.
///
/// It is a vector, because hashing a number for each of a million locations is slow in unoptimized code.
#[derive(Default)]
pub struct MapsByNumber<'a>(Vec<Option<FileMoves<'a>>>);

impl<'a> MapsByNumber<'a> {
    /// The caller must limit `number`, which decides how much memory this takes.
    pub fn set(&mut self, number: u32, map: Option<FileMoves<'a>>) {
        let index = number as usize;
        if index >= self.0.len() {
            self.0.resize(index + 1, None);
        }
        self.0[index] = map;
    }

    pub fn get(&self, number: u32) -> Option<FileMoves<'a>> {
        *self.0.get(number as usize)?
    }
}

/// The decimal number that starts at the offset `at`, and the offset of its end.
pub fn number_at(text: &[u8], at: usize) -> Option<(u32, usize)> {
    let mut number = 0u32;
    let mut end = at;
    while end < text.len() && text[end] >= b'0' && text[end] <= b'9' {
        number = number.checked_mul(10)?.checked_add((text[end] - b'0') as u32)?;
        end += 1;
    }
    if end == at {
        return None;
    }
    Some((number, end))
}

/// Copies a text from front to back, and replaces line numbers on the way.
pub struct Renumbering<'a> {
    text: &'a [u8],
    result: Vec<u8>,
    /// How many bytes of `text` the result covers so far.
    copied: usize,
}

impl<'a> Renumbering<'a> {
    pub fn of(text: &'a [u8]) -> Self {
        Self { text, result: Vec::with_capacity(text.len() + text.len() / 64), copied: 0 }
    }

    /// Replaces the line number at the offset `at`, if its file was edited. Gives the offset of the number's end.
    pub fn move_line(&mut self, at: usize, file: FileMoves<'_>) -> Option<usize> {
        let (old, end) = number_at(self.text, at)?;
        let FileMoves::Edited(map) = file else { return Some(end) };
        let new = map.get(old)?;
        if new != old {
            self.result.extend_from_slice(self.text.get(self.copied..at)?);
            self.result.extend_from_slice(new.to_string().as_bytes());
            self.copied = end;
        }
        Some(end)
    }

    pub fn finish(mut self) -> Vec<u8> {
        self.result.extend_from_slice(&self.text[self.copied..]);
        self.result
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_code_lines_of_known_files_have_new_numbers() {
        let mut moves = Moves::default();
        moves.add("a.cu", Some(LineMap(vec![0, 0, 5]))).unwrap();
        moves.add("b.h", None).unwrap();
        assert_eq!(moves.line("./include/../a.cu", 2), Some(5));
        assert_eq!(moves.line("a.cu", 0), Some(0));
        assert_eq!(moves.line("a.cu", 1), None);
        assert_eq!(moves.line("b.h", 7), Some(7));
        assert_eq!(moves.line("c.h", 7), None);
    }

    #[test]
    fn an_edited_file_must_have_a_name_of_its_own() {
        let mut moves = Moves::default();
        assert_eq!(moves.add("a.h", None), Some(()));
        assert_eq!(moves.add("./a.h", None), Some(()));
        assert_eq!(moves.add("link/../a.h", Some(LineMap(vec![0]))), None);
    }
}
