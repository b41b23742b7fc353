//! Tags: names that people give to functions, by which those can be found after they have been inlined.
//!
//! A tag is a range of source lines. No compiler is told of it, so it can change no instruction.

use super::listing::Position;
use crate::Result;
use crate::error::bail;

/// The definition of `KDUMP_TAG` that preprocessors get. kdump takes the marks out of their output.
pub const MARKING_MACRO: &str = "KDUMP_TAG(name)=__attribute__((annotate(\"kdump_name\" name)))";

/// An argument for a compiler that reads the sources itself, and for which `KDUMP_TAG` must expand to nothing.
pub fn silenced(argument: &str) -> &str {
    if argument == MARKING_MACRO { "KDUMP_TAG(name)=" } else { argument }
}

#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Tag {
    pub name: String,
    /// The function's name in the source, without namespaces and template arguments.
    pub function: String,
    /// The file's name in line tables. Empty if the code has no line tables.
    pub file: String,
    /// The function's first and last lines.
    pub first: u32,
    pub last: u32,
    /// The function's names in LLVM IR.
    pub symbols: Vec<String>,
}

impl Tag {
    pub fn covers(&self, position: &Position) -> bool {
        *position.file == self.file && (self.first..=self.last).contains(&position.line)
    }

    /// Adds it to a list. If the list has the same tag already, that one takes on its lines and symbols.
    pub fn merge_into(self, tags: &mut Vec<Tag>) {
        let Some(known) = tags.iter_mut().find(|known| known.is_same_as(&self)) else {
            tags.push(self);
            return;
        };
        known.last = known.last.max(self.last);
        known.symbols.extend(self.symbols);
        known.symbols.sort();
        known.symbols.dedup();
    }

    /// Whether both give the same name to the same function.
    fn is_same_as(&self, other: &Tag) -> bool {
        self.name == other.name
            && self.function == other.function
            && self.file == other.file
            && self.first == other.first
    }
}

/// The tags that a step is to look for, beside those that the source itself has.
#[derive(Clone, Debug, Default)]
pub struct Tagging {
    /// Pairs of a function and its tag.
    pub functions: Vec<(String, String)>,
    /// The string attributes whose values are tags, beside those that end in `_name`.
    pub attributes: Vec<String>,
    /// The tags that were found in the preprocessor's output, or `None` if no preprocessor ran.
    pub found: Option<Vec<Tag>>,
}

impl Tagging {
    /// Takes a setting of the form `FUNCTION=NAME`.
    pub fn add_function(&mut self, setting: &str) -> Result<()> {
        let (function, name) = setting.rsplit_once('=').unwrap_or_default();
        if function.is_empty() || name.is_empty() {
            bail!("the tag `{setting}` needs a function and a name, as in `recip=reciprocal`");
        }
        self.functions.push((function.to_owned(), name.to_owned()));
        Ok(())
    }
}

/// A function's name without namespaces and template arguments.
pub fn plain_name(function: &str) -> &str {
    without_arguments(function).rsplit("::").next().unwrap_or_default().trim()
}

/// The namespaces, classes or modules that a function's name was given with, the innermost first.
pub fn qualifiers(function: &str) -> impl Iterator<Item = &str> {
    without_arguments(function).rsplit("::").skip(1).filter(|&part| !part.is_empty() && part != "crate")
}

/// A function's qualified name without its template arguments and parameters.
fn without_arguments(function: &str) -> &str {
    let length = function.find(['<', '(']).unwrap_or(function.len());
    &function[..length]
}

#[cfg(test)]
#[test]
fn a_function_s_name_is_split_from_its_qualifiers() {
    let function = "crate::a::B::f<c::D>(int)";
    assert_eq!(plain_name(function), "f");
    assert_eq!(qualifiers(function).collect::<Vec<_>>(), ["B", "a"]);
}
