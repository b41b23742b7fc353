//! Facts: the things that a step depends on. A step's facts are both its key and the explanation of a miss.

use kdump_cache::Hash;

use super::frozen::{FIRST_KEY_VERSION, KEY_VERSION};
use super::rows;
use crate::model::named::named_enum;
use crate::model::scan::Dependency;
use crate::model::shell;
use crate::model::step::Command;
use crate::model::tag::Tagging;

named_enum! {
    /// What a fact is about. Those from `File` on are discovered, and `model::scan::Dependency` describes them.
    pub enum Subject {
        // The content of a program, or of one of its libraries or data files.
        Tool = "tool",
        Arguments = "arguments",
        // The arguments after a compiler's driver has expanded them.
        Expansion = "expansion",
        Variable = "variable",
        // The content of an earlier step's output.
        Input = "input",
        // A function that is to be tagged.
        Tag = "tag",
        File = "file",
        Twin = "twin",
        Folder = "folder",
        Presence = "presence",
        Likeness = "likeness",
        ComputedName = "computed-name",
        // Where a root is, if its real path has reached the output.
        Location = "location",
    } else Unknown
}

/// | discovered fact | checked for a hit on its own step | keys a step that reads the sources again | must hold during that step |
/// |---|---|---|---|
/// | file | yes | yes | yes |
/// | twin, likeness | yes | no | yes |
/// | folder, presence, computed name | yes | no | no: the step lists the files that it found |
impl Subject {
    /// Whether such a fact is known only after the tool has run, so that a hit must check it against the disk.
    pub fn is_discovered(self) -> bool {
        matches!(self, Subject::File | Subject::Location) || self.is_circumstantial()
    }

    /// Whether such a fact only says that the tool would find the same files again. Later steps do not depend on it.
    pub fn is_circumstantial(self) -> bool {
        matches!(self, Subject::Twin | Subject::Likeness) || self.is_about_names()
    }

    pub fn is_about_names(self) -> bool {
        matches!(self, Subject::Folder | Subject::Presence | Subject::ComputedName)
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Fact {
    pub subject: Subject,
    /// If it is a path, it is a portable one. A likeness has several, one to a line.
    pub name: String,
    pub value: String,
}

impl Fact {
    pub fn new(subject: Subject, name: &str, value: impl ToString) -> Self {
        Self { subject, name: name.to_owned(), value: value.to_string() }
    }

    pub fn about(dependency: &Dependency, value: &str) -> Self {
        match dependency {
            Dependency::File(path) => Self::new(Subject::File, path, value),
            Dependency::Twin(path) => Self::new(Subject::Twin, path, value),
            Dependency::Folder(path) => Self::new(Subject::Folder, path, value),
            Dependency::Presence(path) => Self::new(Subject::Presence, path, value),
            Dependency::Likeness(paths) => Self::new(Subject::Likeness, &paths.join("\n"), value),
            Dependency::ComputedName(path) => Self::new(Subject::ComputedName, path, value),
            Dependency::Location(path) => Self::new(Subject::Location, path, value),
        }
    }

    /// The portable paths that a discovered fact is about.
    pub fn paths(&self) -> Vec<&str> {
        if self.subject == Subject::Likeness { self.name.split('\n').collect() } else { vec![&self.name] }
    }
}

/// The facts of a command: the part of a step's key that is known without reading any file.
pub fn facts_of_command(action: &str, command: &Command, expansion: Option<&str>) -> Vec<Fact> {
    let mut facts = vec![Fact::new(Subject::Arguments, action, shell::join(&command.args))];
    if let Some(before) = &command.before {
        facts.push(Fact::new(Subject::Arguments, &format!("before {action}"), shell::join(&before.args)));
    }
    if let Some(expansion) = expansion {
        facts.push(Fact::new(Subject::Expansion, "", expansion));
    }
    for (name, value) in &command.variables {
        facts.push(Fact::new(Subject::Variable, name, value));
    }
    facts
}

pub fn facts_of_tagging(tagging: &Tagging) -> Vec<Fact> {
    let mut facts = Vec::new();
    for (function, name) in &tagging.functions {
        facts.push(Fact::new(Subject::Tag, name, function));
    }
    for key in &tagging.attributes {
        facts.push(Fact::new(Subject::Tag, key, "(attribute)"));
    }
    for tag in tagging.found.iter().flatten() {
        let after_name = &rows::tag_fields(tag)[1..];
        facts.push(Fact::new(Subject::Tag, &tag.name, after_name.join(" ")));
    }
    facts
}

pub fn key_of<'a>(facts: impl IntoIterator<Item = &'a Fact>) -> Hash {
    key_in(KEY_VERSION, facts)
}

/// A hash that is the same in every release, for what is compared with stored values.
pub fn identity_of<'a>(facts: impl IntoIterator<Item = &'a Fact>) -> Hash {
    key_in(FIRST_KEY_VERSION, facts)
}

pub fn key_in<'a>(version: &'a str, facts: impl IntoIterator<Item = &'a Fact>) -> Hash {
    let fields = facts.into_iter().flat_map(|fact| [fact.subject.name(), &fact.name, &fact.value]);
    Hash::of_parts([version].into_iter().chain(fields))
}
