//! A unit's graph: all that the engine needs in order to build it.

use std::path::PathBuf;

use super::action::Surroundings;
use super::moves::{LineMap, Moves};
use super::options::LineTables;
use super::roots::Roots;
use super::step::Step;
use super::tag::Tagging;

#[derive(Clone, Default)]
pub struct Graph {
    /// The portable path of the source. Empty for a unit that only links others.
    pub source: String,
    pub roots: Roots,
    /// Each comes after those that make its inputs.
    pub steps: Vec<Step>,
    /// The inputs that no step makes.
    pub supplied: Vec<Supplied>,
    /// The portable paths of the files that hold more options.
    pub options_files: Vec<String>,
    /// Why no step of it may be cached, if none may.
    pub uncacheable: Option<String>,
    pub line_tables: LineTables,
    pub tagging: Tagging,
    /// With this, an edit that only moves lines may run no compiler.
    pub relocation: Option<&'static Relocation>,
    /// The files that go to places of the caller's choice. If there are any, no stage is delivered.
    pub handovers: Vec<Handover>,
    pub restoring: Restoring,
    /// What a compiler's driver said while it was asked for its steps.
    pub leading_messages: String,
}

#[derive(Clone)]
pub struct Handover {
    pub file: String,
    pub path: PathBuf,
    /// It is a makefile that has the labels of roots, which are replaced by this machine's paths.
    pub names_roots: bool,
}

/// How stored code is brought back into the form that its compiler would have given it, for a call that kdump stands in for.
#[derive(Clone, Default)]
pub struct Restoring {
    pub keeps_line_tables: bool,
    /// A part of the names of private symbols as it is stored, and as it really is. Both have the same length.
    pub module_id: Option<(String, String)>,
}

#[derive(Clone)]
pub struct Supplied {
    pub file: String,
    pub bytes: Vec<u8>,
}

impl Graph {
    pub fn is_device_link(&self) -> bool {
        self.source.is_empty()
    }

    pub fn surroundings(&self) -> Surroundings<'_> {
        Surroundings {
            source: &self.source,
            roots: &self.roots,
            line_tables: self.line_tables,
            restoring: &self.restoring,
        }
    }

    pub fn supply(&mut self, file: &str, bytes: impl Into<Vec<u8>>) {
        self.supplied.push(Supplied { file: file.to_owned(), bytes: bytes.into() });
    }

    /// Whether a step makes a file, or kdump supplies it.
    pub fn has_file(&self, file: &str) -> bool {
        self.steps.iter().any(|step| step.promises(file)) || self.supplied.iter().any(|supplied| supplied.file == file)
    }
}

/// How to tell, for one language, that a source differs from an earlier one only in where its lines stand.
pub struct Relocation {
    /// Maps the lines of a file's old text to those of its new one, if only blanks and comments differ.
    pub map_lines: fn(&[u8], &[u8]) -> Option<LineMap>,
    /// The same, but the comments on lines of code must be alike too. Messages quote those.
    pub map_quoted_lines: fn(&[u8], &[u8]) -> Option<LineMap>,
    /// Whether the moves explain all that differs between the preprocessor's old output and its new one.
    pub explains: fn(&Moves, &[u8], &[u8]) -> bool,
    pub move_messages: fn(&Moves, &str) -> Option<String>,
}
