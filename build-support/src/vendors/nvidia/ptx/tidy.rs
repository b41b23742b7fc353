//! Bringing a compiler's PTX into the form that is stored.

use std::collections::{HashMap, HashSet};
use std::ops::Range;

use super::line_tables::{file, file_directive};
use crate::model::roots::is_system_label;
use crate::tools::directives::{inlined_calls, operands};

/// The starts of the labels that LLVM makes for debug data.
const TEMPORARY_LABELS: [&str; 2] = ["$L__tmp", "$L__func_end"];

/// Gives a compiler's PTX the form that is stored. Instructions are untouched.
///
/// - `rename` makes the files' names portable.
/// - LLVM's unused temporary labels go, because they change how ptxas schedules.
/// - LLVM's repeats of the `.loc` in force go, because it writes them by comparing the line numbers of different files.
/// - LLVM's comment after `.loc`, which spells out every inlined call and can triple the size, shrinks to the
///   calls in the user's files, the innermost first: `// inlined_at FILE LINE COLUMN, FILE LINE COLUMN`.
pub fn tidy(ptx: &str, rename: impl Fn(&str) -> String) -> String {
    let mut files = FileTable::new(&rename);
    let mut used_labels = HashSet::new();
    for line in ptx.lines() {
        if let Some((number, name)) = file(line) {
            files.declare(number, &name);
        } else if line.as_bytes().contains(&b'$') && defined_temporary_label(line).is_none() {
            used_labels.extend(mentioned_temporary_labels(line));
        }
    }

    let mut output = Output::new(files, ptx.len());
    for line in ptx.lines() {
        if let Some(loc) = operands(line, ".loc") {
            match loc.split_once('/') {
                Some((position, comment)) => output.push_llvm_loc(position, comment),
                // Without a comment it is nvcc's, or that of inline assembly.
                None => {
                    output.loc_in_force = None;
                    output.push_line(line);
                }
            }
        } else if let Some((number, name)) = file(line) {
            output.text += &file_directive(number, &rename(&name));
        } else if defined_temporary_label(line).is_none_or(|label| used_labels.contains(label)) {
            // No `.loc` stays in force past the end of a function.
            if line == "}" {
                output.loc_in_force = None;
            }
            output.push_line(line);
        }
    }
    output.text + &output.files.added_directives
}

fn is_temporary_label(word: &str) -> bool {
    TEMPORARY_LABELS.iter().any(|start| word.starts_with(start))
}

fn defined_temporary_label(line: &str) -> Option<&str> {
    line.strip_suffix(':').filter(|label| is_temporary_label(label))
}

fn mentioned_temporary_labels(line: &str) -> impl Iterator<Item = &str> {
    let from_each_label = line.match_indices("$L__").map(|(start, _)| &line[start..]);
    let temporary = from_each_label.filter(|rest| is_temporary_label(rest));
    temporary.filter_map(|rest| rest.split(|c: char| !c.is_ascii_alphanumeric() && !"$_".contains(c)).next())
}

struct Output<'a> {
    text: String,
    /// Where LLVM's latest `.loc` stands in `text`, if it still applies.
    loc_in_force: Option<Range<usize>>,
    files: FileTable<'a>,
    /// What `files` said of each name. The comments name the same few files many thousands of times.
    known_numbers: HashMap<&'a str, Option<String>>,
}

impl<'a> Output<'a> {
    fn new(files: FileTable<'a>, capacity: usize) -> Self {
        Self { text: String::with_capacity(capacity), loc_in_force: None, files, known_numbers: HashMap::new() }
    }

    fn push_line(&mut self, line: &str) {
        self.text += line;
        self.text.push('\n');
    }

    /// Writes a `.loc` with a shorter comment, and takes it back if it only repeats the one in force.
    fn push_llvm_loc(&mut self, position: &str, comment: &'a str) {
        let start = self.text.len();
        self.text += "\t.loc\t";
        self.text += position.trim_ascii_end();
        let mut separator = " // inlined_at ";
        for call in inlined_calls(comment) {
            let entry = self.known_numbers.entry(call.file);
            if let Some(number) = entry.or_insert_with(|| self.files.number_of_user_file(call.file)) {
                self.text.extend([separator, number, " ", call.line, " ", call.column]);
                separator = ", ";
            }
        }
        self.text.push('\n');

        match &self.loc_in_force {
            Some(in_force) if self.text[in_force.clone()] == self.text[start..] => self.text.truncate(start),
            _ => self.loc_in_force = Some(start..self.text.len()),
        }
    }
}

/// The numbers of a module's files.
struct FileTable<'a> {
    rename: &'a dyn Fn(&str) -> String,
    by_portable_name: HashMap<String, String>,
    highest_number: u32,
    /// The `.file` directives of the files that had none.
    added_directives: String,
}

impl<'a> FileTable<'a> {
    fn new(rename: &'a dyn Fn(&str) -> String) -> Self {
        Self { rename, by_portable_name: HashMap::new(), highest_number: 0, added_directives: String::new() }
    }

    /// Takes note of one of the module's own `.file` directives.
    fn declare(&mut self, number: &str, name: &str) {
        self.by_portable_name.insert((self.rename)(name), number.to_owned());
        if let Ok(number) = number.parse() {
            self.highest_number = self.highest_number.max(number);
        }
    }

    /// The number of a file that a comment names, which is added to the table if need be. `None` for a toolchain's file.
    fn number_of_user_file(&mut self, name: &str) -> Option<String> {
        let name = (self.rename)(name);
        if is_system_label(&name) {
            return None;
        }
        if let Some(number) = self.by_portable_name.get(&name) {
            return Some(number.clone());
        }
        // A file has no directive if all its code comes from what it inlines.
        self.highest_number = self.highest_number.saturating_add(1);
        let number = self.highest_number.to_string();
        self.added_directives += &file_directive(&number, &name);
        self.by_portable_name.insert(name, number.clone());
        Some(number)
    }
}
