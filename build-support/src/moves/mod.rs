//! Moved lines: telling that a source differs from an earlier one only in where its lines stand, and moving them in
//! what was made from that one. Nothing here does I/O. Whatever is in doubt gives `None`, and the unit is compiled.

mod lexer;
mod stages;

use std::collections::HashMap;
use std::path::{Component, Path};

use crate::parse::preprocessed::{Stretch, stretches};
use crate::parse::search::{find, lines_with};

/// The new number of each line of a file, by its old one. Zero for a line that holds no code.
pub struct LineMap(Vec<u32>);

impl LineMap {
    /// With `exact`, the comments on lines of code must be the same too, since warnings quote them.
    pub fn between(old: &[u8], new: &[u8], exact: bool) -> Option<Self> {
        let (olds, news) = (lexer::code_lines(old)?, lexer::code_lines(new)?);
        let mut map = vec![0; olds.last().map_or(0, |line| line.number as usize) + 1];
        for (old, new) in olds.iter().zip(&news) {
            (old.code == new.code && (!exact || old.text == new.text)).then_some(())?;
            map[old.number as usize] = new.number;
        }
        (olds.len() == news.len()).then_some(Self(map))
    }

    /// Line 0 stands for none, and stays.
    pub fn get(&self, line: u32) -> Option<u32> {
        self.0.get(line as usize).copied().filter(|&new| new > 0 || line == 0)
    }
}

/// What became of the lines of every file that a unit reads, by the file's label.
#[derive(Default)]
pub struct Moves {
    /// `None` for a file that is as it was.
    files: HashMap<String, Option<LineMap>>,
}

/// A file, a line and its content.
type Part<'a> = (&'a [u8], u32, &'a [u8]);

/// Tools differ in whether they keep `.` and `..` in a path.
fn plain(path: &str) -> String {
    let mut parts = Vec::new();
    for part in Path::new(path).components() {
        match part {
            Component::CurDir => {}
            Component::ParentDir if matches!(parts.last(), Some(Component::Normal(_))) => drop(parts.pop()),
            other => parts.push(other),
        }
    }
    parts.iter().collect::<std::path::PathBuf>().to_string_lossy().into_owned()
}

impl Moves {
    /// Fails if an edited file could be taken for another.
    pub fn add(&mut self, label: &str, map: Option<LineMap>) -> Option<()> {
        let is_edited = map.is_some();
        let earlier = self.files.insert(plain(label), map);
        earlier.is_none_or(|earlier| earlier.is_none() && !is_edited).then_some(())
    }

    /// Whether any line has another number.
    pub fn moves_any(&self) -> bool {
        self.files.values().flatten().any(|map| (0..).zip(&map.0).any(|(old, &new)| new != 0 && new != old))
    }

    /// The map of an edited file. A name that the unit does not read is in doubt, unless it is a toolchain's.
    fn of(&self, name: &str) -> Option<Option<&LineMap>> {
        match self.files.get(&plain(name)) {
            Some(map) => Some(map.as_ref()),
            None => (name.starts_with('<') || crate::roots::is_system_label(name)).then_some(None),
        }
    }

    pub fn line(&self, file: &str, line: u32) -> Option<u32> {
        self.of(file)?.map_or(Some(line), |map| map.get(line))
    }

    /// Whether the preprocessor wrote the same lines, each where the maps say. This is what catches `__LINE__`.
    pub fn explains(&self, old: &[u8], new: &[u8]) -> bool {
        let (olds, news) = (self.parts(old, true), self.parts(new, false));
        olds.is_some() && olds == news && !reads_its_position(new)
    }

    /// The text line by line in an edited file, and otherwise in whole stretches.
    fn parts<'a>(&self, text: &'a [u8], is_old: bool) -> Option<Vec<Part<'a>>> {
        let (mut parts, mut maps) = (Vec::new(), HashMap::new());
        for stretch @ Stretch { marker, body } in stretches(text) {
            let name = &marker[find(marker, b"\"")?..=marker.iter().rposition(|&byte| byte == b'"')?];
            let place = || stretch.place().map(|(line, name, _)| (line, String::from_utf8_lossy(&name).into_owned()));
            match (*maps.entry(name).or_insert_with(|| self.of(&place()?.1)))? {
                None => parts.push((marker, 0, body)),
                Some(map) => {
                    let lines = (place()?.0..).zip(body.split(|&byte| byte == b'\n'));
                    for (number, line) in lines.filter(|(_, line)| !line.trim_ascii().is_empty()) {
                        (!may_expand_macros(line)).then_some(())?;
                        parts.push((name, if is_old { map.get(number)? } else { number }, line));
                    }
                }
            }
        }
        Some(parts)
    }
}

/// The preprocessor leaves a pragma's macros to the compiler, and one of them may lead to `__LINE__`.
fn may_expand_macros(line: &[u8]) -> bool {
    let Some(pragma) = line.trim_ascii_start().strip_prefix(b"#pragma") else { return false };
    let is_plain =
        |word: &[u8]| word.iter().all(u8::is_ascii_digit) || [&b"unroll"[..], b"nounroll", b"once"].contains(&word);
    find(pragma, b"diag").is_none() && !pragma.split(|byte| b" \t\r()".contains(byte)).all(is_plain)
}

/// Whether the compiler may tell code where it stands, with no sign of that in the preprocessed text.
///
/// A function's full name can hold the place of a lambda. `assert` only passes it on, and so leaves it in the IR.
fn reads_its_position(text: &[u8]) -> bool {
    const NAME: &str = "__PRETTY_FUNCTION__";
    let is_outside_assert = |line: &[u8]| {
        let line = String::from_utf8_lossy(line);
        let is_last_argument = |before: &str| {
            before.ends_with(", __extension__ ") || (before.ends_with(", ") && before.contains("__assert_fail"))
        };
        line.match_indices(NAME)
            .any(|(at, _)| !is_last_argument(&line[..at]) || !line[at + NAME.len()..].starts_with(')'))
    };
    let telling =
        ["__builtin_LINE", "__builtin_source_location", "__builtin_FUNCSIG", "__FUNCSIG__", "__builtin_dump_struct"];
    telling.iter().any(|name| find(text, name.as_bytes()).is_some())
        || lines_with(text, NAME.as_bytes()).any(is_outside_assert)
}
