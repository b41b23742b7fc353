//! Giving a part's `.loc` directives the line numbers that their ranks stand for.

use std::collections::HashMap;

use crate::tools::llvm::split::notes::LinesByFile;
use crate::vendors::nvidia::ptx;

const LOC: &str = "\t.loc\t";
const CALLS: &str = "// inlined_at ";

/// One of a part's `.file` directives.
pub struct File<'a> {
    number: &'a str,
    pub name: String,
    /// The number that it is to have in the result. At first that is its own.
    pub new_number: String,
}

pub fn files_of(part: &str) -> Vec<File<'_>> {
    let directives = part.lines().filter_map(ptx::file);
    directives.map(|(number, name)| File { number, name, new_number: number.to_owned() }).collect()
}

/// Rewrites each `.loc` with its files' new numbers and its true lines. `None` if it names an unknown file or rank.
pub fn with_true_lines(part: &str, files: &[File<'_>], true_lines: &LinesByFile<'_>) -> Option<String> {
    let mut tables = HashMap::new();
    for file in files {
        let lines = true_lines.get(file.name.as_str()).copied().unwrap_or_default();
        tables.insert(file.number, FileTable { new_number: &file.new_number, lines });
    }

    let mut text = String::with_capacity(part.len());
    for line in part.split_inclusive('\n') {
        let Some(operands) = line.strip_prefix(LOC) else {
            text += line;
            continue;
        };
        let (own, calls) = operands.split_once(CALLS).unwrap_or((operands, ""));
        text += LOC;
        push_position(&mut text, own, &tables)?;
        if !calls.is_empty() {
            text += CALLS;
            for call in calls.split_inclusive(", ") {
                push_position(&mut text, call, &tables)?;
            }
        }
    }
    Some(text)
}

struct FileTable<'a> {
    new_number: &'a str,
    /// Indexed by rank.
    lines: &'a [String],
}

/// Takes `FILE RANK COLUMN`, with whatever follows it.
fn push_position(text: &mut String, position: &str, tables: &HashMap<&str, FileTable<'_>>) -> Option<()> {
    let (file, rest) = position.split_once(' ')?;
    let (rank, rest) = rest.split_once(' ')?;
    let table = tables.get(file)?;
    // Line 0 means "no line", even in a file of which the notes know nothing.
    let line = if rank == "0" { rank } else { table.lines.get(rank.parse::<usize>().ok()?)? };
    text.extend([table.new_number, " ", line, " ", rest]);
    Some(())
}
