//! The executor: whatever runs a tool. It knows nothing of keys or of what the tool is.

use std::collections::HashMap;

use crate::Result;
use crate::model::roots::Roots;
use crate::model::step::Command;
use crate::os::interrupt::Withdrawal;
use crate::os::process::Ending;

pub trait Executor: Sync {
    /// A tool that fails is no error. Its status says so.
    fn run(&self, spawn: Spawn<'_>) -> Result<Exit>;
}

/// One run of a tool, in a scratch folder of its own.
pub struct Spawn<'a> {
    pub command: &'a Command,
    pub roots: &'a Roots,
    /// The files to put into the scratch folder, each with its name.
    pub inputs: Vec<(&'a str, &'a [u8])>,
    pub wanted: Wanted<'a>,
    pub withdrawal: &'a Withdrawal,
}

/// The files to take from the scratch folder afterwards.
pub enum Wanted<'a> {
    Named(Vec<&'a str>),
    All,
}

pub struct Exit {
    pub ending: Ending,
    pub stdout: Vec<u8>,
    pub stderr: Vec<u8>,
    /// Those of the wanted files that the tool wrote.
    pub files: HashMap<String, Vec<u8>>,
    /// Where the roots were for the tool, its scratch folder among them. Its outputs may name these paths.
    pub roots: Roots,
    /// The disk was so full that a write may have failed, which some tools do not report.
    pub was_short_of_room: bool,
}

impl Exit {
    /// This run and an earlier one, as if they had been one.
    pub fn after(mut self, earlier: Exit) -> Self {
        self.ending.millis += earlier.ending.millis;
        self.ending.peak_bytes = self.ending.peak_bytes.max(earlier.ending.peak_bytes);
        self.stderr = [earlier.stderr, self.stderr].concat();
        self.was_short_of_room |= earlier.was_short_of_room;
        self
    }
}
