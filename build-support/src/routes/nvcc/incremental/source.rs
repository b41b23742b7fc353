//! Preprocessed text as the user's lines, and the stretches of the toolchain's headers between them.

use std::collections::HashSet;
use std::ops::Range;

use crate::model::offsets::offset_in;
use crate::model::roots::is_system_label;
use crate::tools::gnu::preprocessed::{LineMarker, stretches};

/// nvcc has every file include this first.
const RUNTIME_HEADER: &str = "/cuda_runtime.h";

pub enum Segment<'a> {
    /// Text of the toolchain's, with its line markers. Every part gets all of it.
    System(Range<usize>),
    /// A line marker that names one of the user's files.
    Marker(Marker<'a>),
    /// A line of the user's that is not blank, without its line break.
    Line { number: u32, place: Range<usize> },
}

#[derive(Clone, Copy, Default)]
pub struct Marker<'a> {
    pub quoted_file: &'a str,
    /// The flag that says that the file is entered or returned to, with its space. It may be empty.
    pub movement: &'a str,
    /// Those after it, which say how the lines are to be warned of.
    pub other_flags: &'a str,
}

/// `None` if the text does not start with a line marker, or has a broken one.
pub fn segments(text: &str) -> Option<Vec<Segment<'_>>> {
    let mut segments = Vec::new();
    let mut system_files = SystemFiles::default();
    for stretch in stretches(text.as_bytes()) {
        let start = offset_in(text.as_bytes(), stretch.marker);
        let body_start = start + stretch.marker.len();
        let end = body_start + stretch.body.len();
        let marker = Marker::read(&text[start..body_start])?;
        if system_files.include(marker) {
            match segments.last_mut() {
                Some(Segment::System(place)) => place.end = end,
                _ => segments.push(Segment::System(start..end)),
            }
            continue;
        }
        segments.push(Segment::Marker(marker));
        let mut number = LineMarker::parse(stretch.marker)?.line;
        let mut at = body_start;
        for line in text[body_start..end].split('\n') {
            if !line.trim_ascii().is_empty() {
                segments.push(Segment::Line { number, place: at..at + line.len() });
            }
            number = number.checked_add(1)?;
            at += line.len() + 1;
        }
    }
    Some(segments)
}

impl<'a> Marker<'a> {
    fn read(line: &'a str) -> Option<Self> {
        let line = line.strip_prefix("# ")?.trim_ascii_end();
        let (through_file, flags) = line.split_at(line.rfind('"')? + 1);
        let quoted_file = &through_file[through_file.find('"')?..];
        let has_movement = flags.starts_with(" 1") || flags.starts_with(" 2");
        let (movement, other_flags) = flags.split_at(if has_movement { 2 } else { 0 });
        Some(Self { quoted_file, movement, other_flags })
    }
}

#[derive(Default)]
struct SystemFiles<'a> {
    /// Those that the preprocessor has entered as system headers.
    entered: HashSet<&'a str>,
    /// For a call that keeps its real paths, no label tells the toolkit's headers.
    toolkit_folder: Option<&'a str>,
}

impl<'a> SystemFiles<'a> {
    /// Takes each marker in turn, and says whether its file is one of them.
    fn include(&mut self, marker: Marker<'a>) -> bool {
        let file = marker.quoted_file.trim_matches('"');
        if self.toolkit_folder.is_none() && file.ends_with(RUNTIME_HEADER) {
            self.toolkit_folder = Some(&file[..=file.len() - RUNTIME_HEADER.len()]);
        }
        if is_system_label(file) || self.toolkit_folder.is_some_and(|folder| file.starts_with(folder)) {
            return true;
        }
        if marker.movement == " 1" && marker.other_flags.starts_with(" 3") {
            self.entered.insert(file);
        }
        self.entered.contains(file)
    }
}
