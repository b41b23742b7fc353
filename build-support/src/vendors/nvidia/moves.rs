//! Renumbering the source lines in PTX, after an edit that only moved them.

use super::ptx;
use crate::model::moves::{MapsByNumber, Moves, Renumbering, number_at};
use crate::os::search::{find, lines_with};

const LOC: &[u8] = b"\t.loc\t";

/// The PTX that the compiler would write for the edited sources. `None` in any doubt.
pub fn move_lines(moves: &Moves, text: &[u8]) -> Option<Vec<u8>> {
    // Some versions of nvcc put a line's number into such a name.
    if find(text, b"__cuda_local_var_").is_some() || has_loc_in_inline_assembly(text) {
        return None;
    }
    let files = maps_of_files(moves, text)?;
    let mut copy = Renumbering::of(text);
    let mut at = 0;
    while let Some(distance) = find(&text[at..], LOC) {
        at = move_positions(text, at + distance + LOC.len(), &files, &mut copy)?;
    }
    Some(copy.finish())
}

/// The line map for each `.file`, by its number.
fn maps_of_files<'a>(moves: &'a Moves, text: &[u8]) -> Option<MapsByNumber<'a>> {
    let mut files = MapsByNumber::default();
    for line in lines_with(text, b"\t.file\t") {
        let (number, name) = ptx::file(std::str::from_utf8(line).ok()?)?;
        // With 16 bits, a damaged number cannot make the table huge.
        let number: u16 = number.parse().ok()?;
        let map = moves.of(&name)?;
        files.set(number.into(), Some(map));
    }
    Some(files)
}

/// Moves each `FILE LINE COLUMN` in the operands of a `.loc`, which begin at `start`. Gives the end of the line.
fn move_positions(text: &[u8], start: usize, files: &MapsByNumber<'_>, copy: &mut Renumbering<'_>) -> Option<usize> {
    let mut at = start;
    let mut may_start_position = true;
    while at < text.len() && text[at] != b'\n' {
        if may_start_position && text[at] >= b'0' && text[at] <= b'9' {
            let (file, end) = number_at(text, at)?;
            at = copy.move_line(end + 1, files.get(file)?)?;
        }
        // A further position follows `inlined_at `, and each `, ` of kdump's list.
        may_start_position = *text.get(at)? == b' ' && (text[at - 1] == b't' || text[at - 1] == b',');
        at += 1;
    }
    Some(at)
}

/// Such a `.loc` has a line that the user chose, and which must not move.
fn has_loc_in_inline_assembly(text: &[u8]) -> bool {
    let mut rest = text;
    while let Some(start) = find(rest, b"// begin inline asm") {
        let end = find(&rest[start..], b"// end inline asm").map_or(rest.len(), |length| start + length);
        if find(&rest[start..end], LOC).is_some() {
            return true;
        }
        rest = &rest[end..];
    }
    false
}

#[cfg(test)]
#[test]
fn each_position_moves_with_its_own_file() {
    let mut moves = Moves::default();
    moves.add("k.cu", Some(crate::model::moves::LineMap(vec![0, 10, 20]))).unwrap();
    moves.add("h.h", None).unwrap();
    let files = "\t.file\t1 \"k.cu\"\n\t.file\t2 \"h.h\"\n";
    let before = format!("\t.loc\t2 1 1 // inlined_at 1 1 2, 1 2 1\n{files}");
    let after = format!("\t.loc\t2 1 1 // inlined_at 1 10 2, 1 20 1\n{files}");
    assert_eq!(move_lines(&moves, before.as_bytes()), Some(after.into_bytes()));
    assert_eq!(move_lines(&moves, format!("// begin inline asm\n{before}").as_bytes()), None);
}
