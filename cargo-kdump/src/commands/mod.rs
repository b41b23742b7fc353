//! One file for each command.

pub mod build;
pub mod check;
pub mod clean;
pub mod compile;
pub mod completions;
pub mod diff;
pub mod doctor;
pub mod export;
pub mod extract;
pub mod graph;
pub mod import;
pub mod init;
pub mod list;
pub mod pull;
pub mod push;
pub mod report;
pub mod show;
pub mod stats;
pub mod status;
pub mod verify;
pub mod why;

use clap::builder::{PossibleValue, PossibleValuesParser, TypedValueParser};
use kdump_build::internal::Stage;

/// How a command that ran to its end exits.
#[derive(Clone, Copy, PartialEq)]
pub enum Verdict {
    Good,
    /// It failed and has said why, or it found what it checks for.
    Bad,
}

impl Verdict {
    fn good_if(condition: bool) -> Self {
        if condition { Verdict::Good } else { Verdict::Bad }
    }
}

/// Reads the name of a stage that `allowed` accepts. A file's ending stands for its stage too.
fn stage_parser(allowed: fn(&Stage) -> bool) -> impl TypedValueParser<Value = Stage> {
    let values =
        Stage::ALL.iter().copied().filter(allowed).map(|stage| PossibleValue::new(stage.name()).alias(stage.ending()));
    PossibleValuesParser::new(values).try_map(|name| {
        Stage::ALL
            .iter()
            .copied()
            .find(|stage| stage.ending() == name)
            .map_or_else(|| Stage::choose("the stage", &name), Ok)
    })
}
