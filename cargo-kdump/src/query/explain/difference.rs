//! A fact that differs between two runs of a step.

use kdump_build::internal::records::Subject;
use kdump_cache::Hash;
use serde::{Serialize, Serializer};

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Difference {
    #[serde(serialize_with = "serialize_subject")]
    pub subject: Subject,
    pub name: String,
    /// Like `new`, it is `None` if that run did not have the fact.
    pub old: Option<String>,
    pub new: Option<String>,
    /// The first changed lines, if the fact is about a source that the cache stores.
    pub lines: Vec<String>,
}

impl Difference {
    pub fn sentence(&self) -> String {
        let name = &self.name;
        let old = self.old.as_deref().map(shorten_hash);
        let new = self.new.as_deref().map(shorten_hash);
        match (self.subject, old, new) {
            (Subject::Arguments, old, new) => format!("flags changed: {}", transition(old, new, "nothing")),
            (Subject::Expansion, old, new) => {
                format!("flags from a wrapper, options file or variable changed: {}", transition(old, new, "nothing"))
            }
            (Subject::Variable, old, new) => format!("variable {name} changed: {}", transition(old, new, "unset")),
            (Subject::Likeness, _, _) => {
                format!(
                    "after a change of links or times, other ones of these count as the same file: {}",
                    name.replace('\n', ", ")
                )
            }
            (Subject::Twin, _, _) => format!("{name} changed, which `#pragma once` could take for another header"),
            (Subject::Location, _, _) => {
                format!("{name} is elsewhere, and its path is in the code, as through `__FILE__`")
            }
            (_, None, _) => format!("now uses {name}"),
            (_, _, None) => format!("no longer uses {name}"),
            (Subject::Folder, Some(old), Some(new)) => format!("the names in folder {name} changed: {old} -> {new}"),
            (Subject::Tool | Subject::Input, Some(old), Some(new)) => {
                format!("{} {name} changed: {old} -> {new}", self.subject.name())
            }
            (_, Some(old), Some(new)) => format!("file {name} changed: {old} -> {new}"),
        }
    }
}

fn serialize_subject<S: Serializer>(subject: &Subject, serializer: S) -> Result<S::Ok, S::Error> {
    serializer.serialize_str(subject.name())
}

/// A value that is not a hash stays as it is.
fn shorten_hash(value: &str) -> String {
    match Hash::parse(value) {
        Some(hash) => hash.short(),
        None => value.to_owned(),
    }
}

/// Writes `` `old` -> `new` ``, with the word `absent` for a side that has no value.
fn transition(old: Option<String>, new: Option<String>, absent: &str) -> String {
    format!("{} -> {}", quote_or(old, absent), quote_or(new, absent))
}

fn quote_or(value: Option<String>, absent: &str) -> String {
    match value {
        Some(value) => format!("`{value}`"),
        None => absent.to_owned(),
    }
}
