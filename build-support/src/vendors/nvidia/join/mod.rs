//! Joining the PTX of a unit's parts into one module. It undoes what `tools::llvm::split` did to the IR.
//!
//! It may import what `vendors` may.

mod lines;
mod statements;

use std::collections::{HashMap, HashSet};

use super::{ptx, ptx_listing};
use crate::model::listing::Function;
use crate::tools::llvm::split::notes::Notes;
use statements::{Outside, Variable};

/// Takes each part's number and PTX, and the notes of the split. `None` if they do not fit together.
pub fn join(parts: &[(usize, &str)], notes: &str) -> Option<String> {
    let notes = Notes::decode(notes)?;
    let Some(variable_order) = notes.variable_order() else {
        let whole = parts.iter().find(|&&(number, _)| number == 0).map_or("", |&(_, ptx)| ptx);
        return restore_whole(whole, &notes);
    };

    let mut parts = parts.to_vec();
    parts.retain(|(_, ptx)| !ptx.is_empty());
    parts.sort_by_key(|&(number, _)| number);
    let mut joined = Joined::default();
    for (number, ptx) in parts {
        joined.add_part(number, ptx, &notes)?;
    }
    Some(joined.finish(variable_order))
}

/// A module that was not split only needs its line numbers back, if they were replaced at all.
fn restore_whole(ptx: &str, notes: &Notes) -> Option<String> {
    let true_lines = notes.lines_of(0);
    if true_lines.is_empty() {
        return Some(ptx.to_owned());
    }
    lines::with_true_lines(ptx, &lines::files_of(ptx), &true_lines)
}

#[derive(Default)]
struct Joined {
    header: String,
    prototypes: Vec<String>,
    variables: Vec<Variable>,
    /// The text of all functions.
    functions: String,
    function_names: HashSet<String>,
    /// A file's number is its index plus one.
    files: Vec<String>,
}

impl Joined {
    fn add_part(&mut self, number: usize, ptx: &str, notes: &Notes) -> Option<()> {
        let mut files = lines::files_of(ptx);
        for file in &mut files {
            file.new_number = self.number_of_file(&file.name).to_string();
        }
        let ptx = lines::with_true_lines(ptx, &files, &notes.lines_of(number))?;

        let part = ParsedPart::read(&ptx)?;
        let clashes = self.clashing_names(&part);
        if clashes.is_empty() {
            self.merge(part);
            return Some(());
        }
        let mut renamed = ptx.clone();
        for name in clashes {
            renamed = with_symbol_renamed(&renamed, name, &format!("{name}${number}"));
        }
        self.merge(ParsedPart::read(&renamed)?);
        Some(())
    }

    fn number_of_file(&mut self, name: &str) -> usize {
        if let Some(index) = self.files.iter().position(|known| known == name) {
            return index + 1;
        }
        self.files.push(name.to_owned());
        self.files.len()
    }

    /// The part's private names that an earlier part has used for something that may differ.
    fn clashing_names<'p>(&self, part: &'p ParsedPart<'_>) -> Vec<&'p str> {
        let mut names = Vec::new();
        // A private function may have been specialized for this part's calls.
        for function in &part.functions {
            let is_private = function.text.starts_with(".func");
            if is_private && self.function_names.contains(function.name) {
                names.push(function.name);
            }
        }
        // A private constant may have been trimmed to what this part reads.
        for variable in &part.outside.variables {
            if variable.is_private() && self.variables.iter().any(|known| known.conflicts_with(variable)) {
                names.push(&variable.name);
            }
        }
        names
    }

    /// Adds what the module does not have yet.
    fn merge(&mut self, part: ParsedPart<'_>) {
        self.header = part.outside.header;
        for prototype in part.outside.prototypes {
            if !self.prototypes.contains(&prototype) {
                self.prototypes.push(prototype);
            }
        }
        for variable in part.outside.variables {
            match self.variables.iter_mut().find(|known| known.name == variable.name) {
                // The optimizer raises a variable's alignment where that suits the code that it sees.
                Some(known) if known.alignment() < variable.alignment() => *known = variable,
                Some(_) => {}
                None => self.variables.push(variable),
            }
        }
        for function in part.functions {
            if self.function_names.insert(function.name.to_owned()) {
                self.functions.push('\n');
                self.functions += function.text;
            }
        }
    }

    fn finish(mut self, variable_order: &[String]) -> String {
        // The order of the variables decides their addresses, which are in the instructions.
        let ranks: HashMap<&String, usize> = variable_order.iter().zip(0..).collect();
        self.variables.sort_by_key(|variable| ranks.get(&variable.name).copied().unwrap_or(variable_order.len()));

        let mut text = self.header + &self.prototypes.concat();
        for variable in &self.variables {
            text += &variable.definition;
        }
        text += &self.functions;
        for (index, name) in self.files.iter().enumerate() {
            text += &ptx::file_directive(&(index + 1).to_string(), name);
        }
        text
    }
}

struct ParsedPart<'a> {
    functions: Vec<Function<'a>>,
    outside: Outside,
}

impl<'a> ParsedPart<'a> {
    fn read(ptx: &'a str) -> Option<Self> {
        let listing = ptx_listing::read(ptx);
        let without_functions = listing.with_functions(ptx, str::to_owned, |_| String::new());
        Some(Self { functions: listing.functions, outside: Outside::read(&without_functions)? })
    }
}

/// Renames a function or a variable. A function's parameters are named after it, as in `f_param_0`, and change too.
fn with_symbol_renamed(text: &str, old: &str, new: &str) -> String {
    let mut result = String::with_capacity(text.len());
    for word in text.split_inclusive(|c| !is_name_character(c)) {
        match word.strip_prefix(old) {
            Some(rest) if !rest.starts_with(is_name_character) || rest.starts_with("_param_") => {
                result += new;
                result += rest;
            }
            _ => result += word,
        }
    }
    result
}

fn is_name_character(c: char) -> bool {
    c.is_ascii_alphanumeric() || c == '_' || c == '$'
}

#[cfg(test)]
#[test]
fn parts_get_their_lines_back_and_keep_their_private_functions_apart() {
    let mut notes = Notes::default();
    notes.set_variable_order(&["table".to_owned()]);
    notes.add_lines(1, "a.h", &[0, 10]);
    notes.add_lines(3, "b.h", &[0, 30]);
    let part = |alignment: u32, file: &str| {
        format!(
            ".address_size 64\n.global .align {alignment} .b8 table[8];\n\
             .func f(.param .b32 f_param_0)\n{{\n\t.loc\t1 1 5\n}}\n\t.file\t1 \"{file}\"\n"
        )
    };
    let expected = "\
.address_size 64

.global .align 8 .b8 table[8];

.func f(.param .b32 f_param_0)
{
\t.loc\t1 10 5
}

.func f$3(.param .b32 f$3_param_0)
{
\t.loc\t2 30 5
}
\t.file\t1 \"a.h\"
\t.file\t2 \"b.h\"
";
    assert_eq!(join(&[(1, &part(4, "a.h")), (3, &part(8, "b.h"))], &notes.encode()).unwrap(), expected);
}
