//! Tags: names that people give to functions, by which those can be found after they have been inlined.
//!
//! A tag is a range of source lines. No compiler is told of it, so it can change no instruction.

mod in_ir;
mod in_source;

pub use self::in_ir::annotate;
pub use self::in_source::take_marks;
use crate::Result;
use crate::error::bail;
use crate::fact::{Fact, Subject};
use crate::listing::Position;

/// For preprocessors. kdump takes the mark out of what they write.
pub const MARKING_MACRO: &str = "KDUMP_TAG(name)=__attribute__((annotate(\"kdump_name\" name)))";

/// An argument as it must be for a compiler that reads the sources itself.
pub fn silenced(argument: &str) -> &str {
    if argument == MARKING_MACRO { "KDUMP_TAG(name)=" } else { argument }
}

#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Tag {
    pub name: String,
    /// As the source calls it, without namespaces and template arguments.
    pub function: String,
    /// As line tables call it. Empty if the code has none.
    pub file: String,
    pub first: u32,
    pub last: u32,
    /// The function's names in LLVM IR.
    pub symbols: Vec<String>,
}

impl Tag {
    pub fn covers(&self, position: &Position) -> bool {
        *position.file == self.file && (self.first..=self.last).contains(&position.line)
    }

    /// Adds it to a list, or adds its symbols to the same tag there.
    pub fn merge_into(self, tags: &mut Vec<Tag>) {
        let is_same = |other: &&mut Tag| {
            (&other.name, &other.file, other.first, &other.function)
                == (&self.name, &self.file, self.first, &self.function)
        };
        let Some(known) = tags.iter_mut().find(is_same) else { return tags.push(self) };
        known.last = known.last.max(self.last);
        known.symbols.extend(self.symbols);
        known.symbols.sort();
        known.symbols.dedup();
    }

    pub(crate) fn fields(&self) -> Vec<String> {
        let own = [
            self.name.clone(),
            self.function.clone(),
            self.file.clone(),
            self.first.to_string(),
            self.last.to_string(),
        ];
        own.into_iter().chain(self.symbols.iter().cloned()).collect()
    }

    pub(crate) fn from_fields(fields: &[String]) -> Option<Self> {
        let [name, function, file, first, last, symbols @ ..] = fields else { return None };
        let (first, last) = (first.parse().ok()?, last.parse().ok()?);
        Some(Self {
            name: name.clone(),
            function: function.clone(),
            file: file.clone(),
            first,
            last,
            symbols: symbols.to_vec(),
        })
    }
}

/// The tags that a step is to look for, beside those that the source itself has.
#[derive(Clone, Debug, Default)]
pub struct Tagging {
    /// Pairs of a function and its tag.
    pub functions: Vec<(String, String)>,
    /// The string attributes whose values are tags, beside those that end in `_name`.
    pub attributes: Vec<String>,
    /// Those that the preprocessor found, if there was one.
    pub found: Option<Vec<Tag>>,
}

impl Tagging {
    /// Takes `FUNCTION=NAME`.
    pub fn add_function(&mut self, setting: &str) -> Result<()> {
        match setting.rsplit_once('=') {
            Some((function, name)) if !function.is_empty() && !name.is_empty() => {
                self.functions.push((function.into(), name.into()))
            }
            _ => bail!("the tag `{setting}` needs a function and a name, as in `recip=reciprocal`"),
        }
        Ok(())
    }

    pub fn facts(&self) -> Vec<Fact> {
        let functions = self.functions.iter().map(|(function, name)| Fact::new(Subject::Tag, name, function));
        let attributes = self.attributes.iter().map(|key| Fact::new(Subject::Tag, key, "(attribute)"));
        let found =
            self.found.iter().flatten().map(|tag| Fact::new(Subject::Tag, &tag.name, tag.fields()[1..].join(" ")));
        functions.chain(attributes).chain(found).collect()
    }
}

/// A function's name without namespaces and template arguments.
pub fn plain_name(function: &str) -> &str {
    let path = function.split(['<', '(']).next().unwrap_or_default();
    path.rsplit("::").next().unwrap_or_default().trim()
}

/// The namespaces, classes or modules that a function's name was given with.
fn qualifiers(function: &str) -> impl Iterator<Item = &str> {
    let path = function.split(['<', '(']).next().unwrap_or_default();
    path.rsplit("::").skip(1).filter(|part| !["", "crate"].contains(part))
}
