//! Printing a part, with no blank line or line number that depends on what is left out of it.

use std::ops::Range;

use super::groups::Fate;
use super::outline::Item;
use super::source::{Marker, Segment};

/// The user's lines are counted from here, above those of any header of the toolchain's.
pub const FIRST_LINE: u32 = 1 << 24;
/// It is in the PTX of each kernel that was emptied.
pub const EMPTIED_MARK: &str = "// kdump: this kernel is in another part";

#[derive(Clone, Copy, PartialEq)]
pub enum Numbering {
    /// Each line gets the number after that of the last.
    Counted,
    /// For code that can learn its own line.
    True,
}

pub struct Part {
    pub text: String,
    /// The line that each of the counted ones stands for.
    pub true_lines: Vec<u32>,
}

/// Text that a part does not have.
struct Gap {
    place: Range<usize>,
    is_body_of_kernel: bool,
}

pub fn print(text: &str, segments: &[Segment<'_>], items: &[Item<'_>], fates: &[Fate], numbering: Numbering) -> Part {
    let gaps = gaps(items, fates);
    let mut gaps = gaps.as_slice();
    let part = Part { text: String::with_capacity(text.len()), true_lines: Vec::new() };
    let mut printer = Printer { part, numbering, marker: Marker::default(), next_line: None };
    for segment in segments {
        match segment {
            Segment::System(place) => {
                printer.part.text += &text[place.clone()];
                printer.next_line = None;
            }
            Segment::Marker(marker) => printer.take_marker(*marker),
            Segment::Line { number, place } => gaps = printer.print_line(text, *number, place.clone(), gaps),
        }
    }
    printer.part
}

fn gaps(items: &[Item<'_>], fates: &[Fate]) -> Vec<Gap> {
    let mut gaps = Vec::new();
    for (item, fate) in items.iter().zip(fates) {
        match fate {
            Fate::Kept => {}
            Fate::Emptied => gaps.push(Gap { place: item.body_start..item.place.end, is_body_of_kernel: true }),
            Fate::Dropped => gaps.push(Gap { place: item.place.clone(), is_body_of_kernel: false }),
        }
    }
    gaps
}

struct Printer<'a> {
    part: Part,
    numbering: Numbering,
    /// The latest that names a file of the user's.
    marker: Marker<'a>,
    /// The number that the next line would get without a marker. `None` if it needs one in any case.
    next_line: Option<u32>,
}

impl<'a> Printer<'a> {
    /// The preprocessor writes other markers as blank lines come and go, so those are left out until a line needs them.
    fn take_marker(&mut self, marker: Marker<'a>) {
        let Marker { quoted_file, movement, other_flags } = marker;
        if !movement.is_empty() || self.part.text.is_empty() {
            self.part.text += &format!("# 1 {quoted_file}{movement}{other_flags}\n");
            self.next_line = None;
        } else if (quoted_file, other_flags) != (self.marker.quoted_file, self.marker.other_flags) {
            self.next_line = None;
        }
        self.marker = marker;
    }

    /// Prints what the gaps leave of a line. Gives the gaps that are not over yet.
    fn print_line<'g>(&mut self, text: &str, number: u32, line: Range<usize>, mut gaps: &'g [Gap]) -> &'g [Gap] {
        let mut at = line.start;
        while let [gap, later @ ..] = gaps
            && gap.place.start < line.end
        {
            if at <= gap.place.start {
                self.print_piece(number, at - line.start, &text[at..gap.place.start]);
                if gap.is_body_of_kernel {
                    self.print_piece(number, 0, &format!("{{ asm volatile(\"{EMPTIED_MARK}\"); }}"));
                }
            }
            if gap.place.end > line.end {
                return gaps;
            }
            at = gap.place.end;
            gaps = later;
        }
        self.print_piece(number, at - line.start, &text[at..line.end]);
        gaps
    }

    /// A piece gets a line of its own, and keeps its column.
    fn print_piece(&mut self, true_line: u32, column: usize, piece: &str) {
        if piece.trim_ascii().is_empty() {
            return;
        }
        let mut number = true_line;
        if self.numbering == Numbering::Counted {
            number = FIRST_LINE + self.part.true_lines.len() as u32;
            self.part.true_lines.push(true_line);
        }
        if self.next_line != Some(number) {
            self.part.text += &format!("# {number} {}{}\n", self.marker.quoted_file, self.marker.other_flags);
        }
        self.part.text.extend([&" ".repeat(column), piece.trim_ascii_end(), "\n"]);
        self.next_line = number.checked_add(1);
    }
}
