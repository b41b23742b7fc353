//! Joining the PTX of a unit's parts into one module, whichever compiler has made them.
//!
//! It may import what `vendors` may.

mod lines;
mod statements;

use std::collections::{HashMap, HashSet};

use super::{ptx, ptx_listing};
use crate::model::listing::Function;
use crate::os::search::find;
use crate::tools::split_notes::Notes;
use lines::Tables;
use statements::{Outside, Variable};

/// A private name that an earlier part has taken gets this and the part's number after it.
pub const RENAMING: &str = "$part";

/// Takes each part's number and PTX, and the notes of the split. `None` if they do not fit together.
pub fn join(parts: &[(usize, &str)], notes: &str) -> Option<String> {
    let notes = Notes::decode(notes)?;
    let Some(variable_order) = notes.variable_order() else {
        let whole = parts.iter().find(|&&(number, _)| number == 0).map_or("", |&(_, ptx)| ptx);
        return if notes.has_ranked_lines() { lines::with_true_lines(whole, &notes) } else { Some(whole.to_owned()) };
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

#[derive(Default)]
pub struct Joined {
    /// A kernel with this text in it only stands in for one of another part.
    mark_of_emptied: Option<&'static str>,
    header: String,
    prototypes: String,
    known_prototypes: HashSet<String>,
    variables: Vec<Variable>,
    /// The index of each among `variables`, by its name.
    variable_indices: HashMap<String, usize>,
    /// The text of all functions.
    functions: String,
    /// Their names, each with whether it is a kernel.
    function_names: HashMap<String, bool>,
    tables: Tables,
}

impl Joined {
    pub fn leaving_out(mark_of_emptied: &'static str) -> Self {
        Self { mark_of_emptied: Some(mark_of_emptied), ..Self::default() }
    }

    /// `None` if the part cannot be read.
    pub fn add_part(&mut self, number: usize, ptx: &str, notes: &Notes) -> Option<()> {
        let mut ptx = self.tables.adopt(number, ptx, notes)?;
        // A variable may come to differ only through the new name of one that it points to.
        loop {
            let part = ParsedPart::read(&ptx)?;
            let clashes = self.clashing_names(&part);
            if clashes.is_empty() {
                self.merge(part);
                return Some(());
            }
            let mut renamed = ptx.clone();
            for name in clashes {
                renamed = with_symbol_renamed(&renamed, name, &format!("{name}{RENAMING}{number}"));
            }
            ptx = renamed;
        }
    }

    pub fn kernels(&self) -> impl Iterator<Item = &str> {
        self.function_names.iter().filter(|(_, is_kernel)| **is_kernel).map(|(name, _)| name.as_str())
    }

    pub fn variables(&self) -> impl Iterator<Item = &str> {
        self.variables.iter().map(|variable| variable.name.as_str())
    }

    /// The part's private names that an earlier part has used for something that may differ.
    fn clashing_names<'p>(&self, part: &'p ParsedPart<'_>) -> Vec<&'p str> {
        let mut names = Vec::new();
        // A private function may have been specialized for this part's calls.
        for function in &part.functions {
            let is_private = function.text.starts_with(".func");
            if is_private && self.function_names.contains_key(function.name) {
                names.push(function.name);
            }
        }
        // A private constant may have been trimmed to what this part reads.
        for variable in part.outside.variables.iter().filter(|variable| variable.is_private()) {
            let known = self.variable_indices.get(&variable.name).map(|&index| &self.variables[index]);
            if known.is_some_and(|known| known.conflicts_with(variable)) {
                names.push(&variable.name);
            }
        }
        names
    }

    /// Adds what the module does not have yet.
    fn merge(&mut self, part: ParsedPart<'_>) {
        self.header = part.outside.header;
        for prototype in part.outside.prototypes {
            if self.known_prototypes.insert(prototype.clone()) {
                self.prototypes += &prototype;
            }
        }
        for variable in part.outside.variables {
            match self.variable_indices.get(&variable.name).map(|&index| &mut self.variables[index]) {
                // The optimizer raises a variable's alignment where that suits the code that it sees.
                Some(known) if known.alignment() < variable.alignment() => *known = variable,
                Some(_) => {}
                None => {
                    self.variable_indices.insert(variable.name.clone(), self.variables.len());
                    self.variables.push(variable);
                }
            }
        }
        for function in part.functions {
            let has_mark = |mark: &str| find(function.text.as_bytes(), mark.as_bytes()).is_some();
            if !self.mark_of_emptied.is_some_and(has_mark) && !self.function_names.contains_key(function.name) {
                self.function_names.insert(function.name.to_owned(), function.is_kernel);
                self.functions.push('\n');
                self.functions += function.text;
            }
        }
    }

    /// The variables that `variable_order` does not name come last, in the order in which they were met.
    pub fn finish(mut self, variable_order: &[String]) -> String {
        // The order of the variables decides their addresses, which are in the instructions.
        let ranks: HashMap<&String, usize> = variable_order.iter().zip(0..).collect();
        self.variables.sort_by_key(|variable| ranks.get(&variable.name).copied().unwrap_or(variable_order.len()));

        let mut text = self.header + &self.prototypes;
        for variable in &self.variables {
            text += &variable.definition;
        }
        text + &self.functions + &self.tables.directives()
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
    let mut rest = text;
    while let Some(distance) = find(rest.as_bytes(), old.as_bytes()) {
        result += &rest[..distance];
        rest = &rest[distance + old.len()..];
        let is_whole_word = !result.ends_with(ptx::is_name_character)
            && (!rest.starts_with(ptx::is_name_character) || rest.starts_with("_param_"));
        result += if is_whole_word { new } else { old };
    }
    result + rest
}

#[cfg(test)]
#[test]
fn parts_get_their_lines_back_and_keep_their_private_functions_apart() {
    let mut notes = Notes::default();
    notes.set_variable_order(&["table".to_owned()]);
    notes.add_ranked_lines(1, "a.h", &[0, 10]);
    notes.add_ranked_lines(3, "b.h", &[0, 30]);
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

.func f$part3(.param .b32 f$part3_param_0)
{
\t.loc\t2 30 5
}
\t.file\t1 \"a.h\"
\t.file\t2 \"b.h\"
";
    assert_eq!(join(&[(1, &part(4, "a.h")), (3, &part(8, "b.h"))], &notes.encode()).unwrap(), expected);
}
