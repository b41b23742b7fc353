//! The commands, with one module for each. A module holds the command's options, whose doc comments are its help, and a
//! `run` method that `cli.rs` calls.
//!
//! A command gets its data from `query`, `portable` and `share`, and prints it through `render` and `text`. It may import any of
//! those, but not another command.

pub mod advise;
pub mod build;
pub mod check;
pub mod clean;
pub mod compile;
pub mod compile_commands;
pub mod completions;
pub mod diff;
pub mod doctor;
pub mod env;
pub mod exec;
pub mod export;
pub mod extract;
pub mod graph;
pub mod import;
pub mod init;
pub mod list;
pub mod profile;
pub mod pull;
pub mod push;
pub mod report;
pub mod show;
pub mod stats;
pub mod status;
pub mod verify;
pub mod why;

use clap::builder::{PossibleValue, PossibleValuesParser, TypedValueParser};
use kdump_build::internal::code::has_listing;
use kdump_build::internal::records::Stage;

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

/// Parses the name of a stage that `is_allowed` accepts. The ending of a stage's files may be given in its place.
fn stage_parser(is_allowed: fn(&Stage) -> bool) -> impl TypedValueParser<Value = Stage> {
    let stages = Stage::ALL.iter().copied().filter(is_allowed);
    let values = stages.map(|stage| PossibleValue::new(stage.name()).alias(stage.ending()));
    PossibleValuesParser::new(values).try_map(|name| stage_named(&name))
}

fn stage_named(name: &str) -> kdump_build::Result<Stage> {
    match Stage::ALL.iter().find(|stage| stage.ending() == name) {
        Some(&stage) => Ok(stage),
        None => Stage::choose("the stage", name),
    }
}

/// Whether a stage holds whole functions with their instructions, which `diff` and `graph` need.
fn has_whole_functions(stage: &Stage) -> bool {
    has_listing(*stage) && *stage != Stage::MarkedAsm
}
