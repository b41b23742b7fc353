//! One description of a step's inputs, which is both its key and the explanation of a miss.

use kdump_cache::Hash;

use crate::named::named_enum;

/// Goes into every key. Change it when kdump itself would make other bytes from the same tool's output.
pub const KEY_VERSION: &str = "kdump step 2";
/// That of the records which name none.
pub const FIRST_KEY_VERSION: &str = "kdump step 1";

named_enum! {
    /// What a fact is about.
    pub enum Subject {
        // The content of a program, or of a library or data file of its.
        Tool = "tool",
        Arguments = "arguments",
        // The arguments after a compiler's driver has expanded them.
        Expansion = "expansion",
        Variable = "variable",
        // The content of an earlier step's output.
        Input = "input",
        // A function that is to be tagged.
        Tag = "tag",
        // The content of a source, header or options file that was read.
        File = "file",
        // The content of a header that is named but not listed as read: `#pragma once` may have taken it for another.
        Twin = "twin",
        // The names in and below a folder in which a header could be looked for.
        Folder = "folder",
        // Whether there is a file at a place that no folder's listing covers.
        Presence = "presence",
    }
}

impl Subject {
    /// Whether a preprocessor's run reveals such facts, so that they must be checked against the disk for a hit.
    pub fn is_discovered(self) -> bool {
        self == Subject::File || self.is_circumstantial()
    }

    /// Whether such a fact only says that the preprocessor would do the same again. Later steps do not depend on it.
    pub fn is_circumstantial(self) -> bool {
        self == Subject::Twin || self.is_about_names()
    }

    pub fn is_about_names(self) -> bool {
        matches!(self, Subject::Folder | Subject::Presence)
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Fact {
    pub subject: Subject,
    /// Portable.
    pub name: String,
    pub value: String,
}

impl Fact {
    pub fn new(subject: Subject, name: &str, value: impl ToString) -> Self {
        Self { subject, name: name.to_owned(), value: value.to_string() }
    }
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
