//! Renumbering the source lines in LLVM IR, after an edit that only moved them.

use std::collections::HashMap;

use super::metadata::{node, number_field, path_of};
use crate::model::moves::{MapsByNumber, Moves, Renumbering, number_at};
use crate::model::offsets::offset_in;
use crate::os::search::{find, lines_with};

/// An annotation passes its line number on as data.
const ANNOTATIONS: [&str; 4] =
    ["@llvm.global.annotations", "@llvm.var.annotation", "@llvm.ptr.annotation", "@llvm.annotation"];

/// The IR that the compiler would write for the edited sources. `None` in any doubt.
pub fn move_lines(moves: &Moves, ir: &[u8]) -> Option<Vec<u8>> {
    if ANNOTATIONS.iter().any(|name| find(ir, name.as_bytes()).is_some()) || code_may_name_moved_line(moves, ir) {
        return None;
    }
    let nodes_start = find(ir, b"\n!0 = ").map_or(ir.len(), |line_break| line_break + 1);
    let nodes = &ir[nodes_start..];

    let mut mover = Mover { moves, scopes: maps_of_scopes(moves, nodes)?, copy: Renumbering::of(ir) };
    for line in lines_with(nodes, b"line: ") {
        mover.move_node(line, offset_in(ir, line))?;
    }
    Some(mover.copy.finish())
}

/// Whether the place of a lambda or a nameless type has moved, and stands in a string, where it is part of the code.
///
/// In the name of a function's debug node such a place is harmless, and is moved with the rest.
fn code_may_name_moved_line(moves: &Moves, ir: &[u8]) -> bool {
    for line in lines_with(ir, b" at ") {
        if find(line, b"!DISubprogram(").is_some() && find(line, b"line: ").is_some() {
            continue;
        }
        let Some(places) = named_places(line) else { return true };
        for place in places {
            let Some((old, _)) = number_at(line, place.line_offset) else { return true };
            if moves.line(place.file, old) != Some(old) {
                return true;
            }
        }
    }
    false
}

/// The line map for each function and block, by the number of its node.
fn maps_of_scopes<'a>(moves: &'a Moves, nodes: &[u8]) -> Option<MapsByNumber<'a>> {
    let mut files = HashMap::new();
    for line in lines_with(nodes, b"!DIFile(") {
        let (number, file) = node(std::str::from_utf8(line).ok()?)?;
        // An unknown file is no failure yet: the compile unit may name its source in another way, and has no lines.
        files.insert(number, moves.of(&path_of(file)));
    }

    let mut scopes = MapsByNumber::default();
    for line in lines_with(nodes, b" file: !") {
        let (number, scope) = node(std::str::from_utf8(line).ok()?)?;
        // Nodes are numbered without gaps, so this one is damaged, and could make the table huge.
        if number as usize > nodes.len() {
            return None;
        }
        let file = number_field(scope, "file")?;
        scopes.set(number, *files.get(&file)?);
    }
    Some(scopes)
}

struct Mover<'a> {
    moves: &'a Moves,
    scopes: MapsByNumber<'a>,
    copy: Renumbering<'a>,
}

impl Mover<'_> {
    /// Moves the line numbers in a node, whose text starts at `offset` in the IR.
    fn move_node(&mut self, node: &[u8], offset: usize) -> Option<()> {
        let Some(line_offset) = offset_after(node, b"!DILocation(line: ") else {
            return self.move_scope(node, offset);
        };
        let (scope, _) = number_at(node, offset_after(node, b" scope: !")?)?;
        self.copy.move_line(offset + line_offset, self.scopes.get(scope)?)?;
        Some(())
    }

    /// The same for a node that names its own file, as a function or a block does.
    fn move_scope(&mut self, node: &[u8], offset: usize) -> Option<()> {
        let (own_number, _) = number_at(node, "!".len())?;
        // The node's name may hold any text. It comes before the file, so fields are looked for only after that.
        let (name, fields) = node.split_at(offset_after(node, b" file: !")?);
        for place in named_places(name)? {
            self.copy.move_line(offset + place.line_offset, self.moves.of(place.file)?)?;
        }
        for field in [", line: ", ", scopeLine: "] {
            if let Some(line_offset) = offset_after(fields, field.as_bytes()) {
                self.copy.move_line(offset + name.len() + line_offset, self.scopes.get(own_number)?)?;
            }
        }
        Some(())
    }
}

fn offset_after(text: &[u8], wanted: &[u8]) -> Option<usize> {
    Some(find(text, wanted)? + wanted.len())
}

/// The place in a name like `(lambda at FILE:LINE:COLUMN)`, which clang gives to a lambda or a nameless type.
struct NamedPlace<'a> {
    file: &'a str,
    /// Where `LINE` stands in the text.
    line_offset: usize,
}

/// All such places in a text. `None` if one is in another form.
fn named_places(text: &[u8]) -> Option<Vec<NamedPlace<'_>>> {
    let mut places = Vec::new();
    if find(text, b" at ").is_none() {
        return Some(places);
    }
    let text = std::str::from_utf8(text).ok()?;
    for (offset, separator) in text.match_indices(" at ") {
        let kind = text[..offset].rsplit('(').next()?;
        if ["lambda", "unnamed", "anonymous"].iter().any(|start| kind.starts_with(start)) {
            let start = offset + separator.len();
            let place = text[start..].split(')').next()?;
            let (file_and_line, _column) = place.rsplit_once(':')?;
            let (file, _line) = file_and_line.rsplit_once(':')?;
            places.push(NamedPlace { file, line_offset: start + file.len() + 1 });
        }
    }
    Some(places)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::moves::LineMap;

    fn module(line: u32) -> String {
        format!(
            "\n!0 = !DIFile(filename: \"k.cu\", directory: \".\")\n\
             !1 = !DISubprogram(name: \"f<(lambda at k.cu:{line}:3)>\", file: !0, line: {line}, scopeLine: {line})\n\
             !2 = !DILocation(line: {line}, scope: !1)\n"
        )
    }

    #[test]
    fn lines_move_in_debug_data_but_not_in_strings() {
        let mut moves = Moves::default();
        moves.add("k.cu", Some(LineMap(vec![0, 10]))).unwrap();
        assert_eq!(move_lines(&moves, module(1).as_bytes()), Some(module(10).into_bytes()));

        let with_string = format!("@s = constant c\"(lambda at k.cu:1:3)\"{}", module(1));
        assert_eq!(move_lines(&moves, with_string.as_bytes()), None);
    }
}
