//! Giving a part's `.loc` directives their true line numbers, and the numbers that files and names have in the result.

use std::collections::HashMap;

use crate::os::search::{find, lines_with};
use crate::tools::split_notes::{Notes, TrueLines};
use crate::vendors::nvidia::ptx;

const LOC: &str = "\t.loc\t";
const CALLS: &str = "inlined_at ";
/// cicc names an inlined function by such a label in the section `.debug_str`.
const FUNCTION_NAME: &str = "function_name ";
const NAME_LABEL: &str = "$L__info_string";

/// Texts that are numbered in the order in which they are first met.
#[derive(Default)]
struct Numbered {
    numbers: HashMap<String, usize>,
    in_order: Vec<String>,
}

impl Numbered {
    fn index_of(&mut self, text: &str) -> usize {
        if let Some(&index) = self.numbers.get(text) {
            return index;
        }
        self.numbers.insert(text.to_owned(), self.in_order.len());
        self.in_order.push(text.to_owned());
        self.in_order.len() - 1
    }
}

/// What the `.loc` directives of the result refer to.
#[derive(Default)]
pub struct Tables {
    /// A file's number is its index plus one.
    files: Numbered,
    /// The data directives that spell each name.
    function_names: Numbered,
}

impl Tables {
    /// Takes a part's files and names in, and gives the part with its `.loc` directives rewritten.
    pub fn adopt(&mut self, number: usize, part: &str, notes: &Notes) -> Option<String> {
        let true_lines = notes.lines_of(number)?;
        let mut rewriter = Rewriter::default();
        for (old, name) in files_of(part) {
            let new = (self.files.index_of(&name) + 1).to_string();
            rewriter.files.insert(old, (new, true_lines.of_file(&name)));
        }
        for (old, data) in function_names_of(part) {
            rewriter.labels.insert(old, format!("{NAME_LABEL}{}", self.function_names.index_of(data)));
        }
        rewriter.rewrite(part)
    }

    pub fn directives(&self) -> String {
        let mut text = String::new();
        for (index, name) in self.files.in_order.iter().enumerate() {
            text += &ptx::file_directive(&(index + 1).to_string(), name);
        }
        if !self.function_names.in_order.is_empty() {
            text += "\t.section\t.debug_str\n\t{\n";
            for (index, data) in self.function_names.in_order.iter().enumerate() {
                text += &format!("{NAME_LABEL}{index}:\n{data}\n");
            }
            text += "\t}\n";
        }
        text
    }
}

/// A module that was not split only needs its line numbers back.
pub fn with_true_lines(module: &str, notes: &Notes) -> Option<String> {
    let true_lines = notes.lines_of(0)?;
    let files = files_of(module).map(|(number, name)| (number, (number.to_owned(), true_lines.of_file(&name))));
    Rewriter { files: files.collect(), ..Rewriter::default() }.rewrite(module)
}

/// Each file's number and name.
fn files_of(part: &str) -> impl Iterator<Item = (&str, String)> {
    lines_with(part.as_bytes(), b"\t.file\t").filter_map(|line| ptx::file(std::str::from_utf8(line).ok()?))
}

/// Each label in `.debug_str`, with the data after it.
fn function_names_of(part: &str) -> Vec<(&str, &str)> {
    let Some(start) = find(part.as_bytes(), b"\t.debug_str") else { return Vec::new() };
    let section = part[start..].split('}').next().unwrap_or_default();
    let entries = section.split(NAME_LABEL).skip(1).filter_map(|entry| entry.split_once(':'));
    entries.map(|(number, data)| (number, data.trim_ascii())).collect()
}

#[derive(Default)]
struct Rewriter<'a> {
    /// By a file's number in the part: its new number, and its true lines.
    files: HashMap<&'a str, (String, TrueLines<'a>)>,
    /// By the number at the end of a name's label in the part.
    labels: HashMap<&'a str, String>,
}

impl Rewriter<'_> {
    /// `None` if a `.loc` names an unknown file, line or label.
    fn rewrite(&self, part: &str) -> Option<String> {
        // Unrolled code has the same few directives thousands of times.
        let mut known: HashMap<&str, String> = HashMap::new();
        let mut text = String::with_capacity(part.len());
        let mut rest = part;
        while let Some(distance) = find(rest.as_bytes(), LOC.as_bytes()) {
            let (through_directive, after) = rest.split_at(distance + LOC.len());
            let (operands, after) = after.split_at(find(after.as_bytes(), b"\n")?);
            text += through_directive;
            match known.get(operands) {
                Some(new) => text += new,
                None => {
                    let new = self.new_operands(operands)?;
                    text += &new;
                    known.insert(operands, new);
                }
            }
            rest = after;
        }
        Some(text + rest)
    }

    fn new_operands(&self, operands: &str) -> Option<String> {
        let (own, calls) = operands.split_once(CALLS).unwrap_or((operands, ""));
        let mut text = self.new_position(own)?;
        if let Some((before, label)) = text.split_once(FUNCTION_NAME) {
            let (number, after) = label.strip_prefix(NAME_LABEL)?.split_once(',')?;
            text = format!("{before}{FUNCTION_NAME}{},{after}", self.labels.get(number)?);
        }
        if !calls.is_empty() {
            text += CALLS;
            for call in calls.split_inclusive(", ") {
                text += &self.new_position(call)?;
            }
        }
        Some(text)
    }

    /// Takes `FILE LINE COLUMN`, with whatever follows it.
    fn new_position(&self, position: &str) -> Option<String> {
        let (file, rest) = position.split_once(' ')?;
        let (line, rest) = rest.split_once(' ')?;
        let (new_file, true_lines) = self.files.get(file)?;
        Some(format!("{new_file} {} {rest}", true_lines.get(line.parse().ok()?)?))
    }
}
