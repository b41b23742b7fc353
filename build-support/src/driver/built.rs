//! What a build has made.

use std::collections::HashMap;
use std::path::PathBuf;

use super::deliver::Delivery;
use super::inputs::Inputs;
use crate::format::build::Listed;
use crate::format::run::Run;
use crate::format::unit::Unit;
use crate::model::blob::Blob;
use crate::model::event::Event;

/// A unit as a build leaves it.
pub struct Built {
    pub unit: Unit,
    pub listed: Listed,
    /// The text that names it to people.
    pub title: String,
    /// Empty after a shortcut.
    pub runs: Vec<Run>,
    /// How long its tools took, now or when they last ran.
    pub cost_millis: u64,
    /// The compilers' warnings or errors, with this machine's paths.
    pub messages: String,
    pub deliveries: Vec<Delivery>,
    /// The content of its artifacts, for as long as the build needs it.
    pub(super) files: HashMap<String, Blob>,
}

impl Built {
    pub(super) fn finished_event(&self) -> Event {
        let title = &self.title;
        let mut messages = self.messages.clone();
        if let Some(failure) = &self.unit.failure {
            messages += &format!("cannot compile {title}: {failure}\n");
        } else if let Some(reason) = &self.unit.uncacheable {
            messages += &format!("{title} is not cached: {reason}\n");
        }
        Event::Finished { unit: title.clone(), outcome: self.listed.outcome, millis: self.listed.millis, messages }
    }
}

/// What a whole build came to, whether it ran or took the shortcut.
pub struct Results {
    /// There is one for each source, and after them a library's device link. Those that failed are among them.
    pub units: Vec<Built>,
    pub inputs: Inputs,
    /// What tells the build from other compiles of the same sources for the host.
    pub variant: String,
    /// They are about the whole build. Each unit has its own messages.
    pub warnings: Vec<String>,
    /// The folders that may hold the runtime that its objects must be linked with.
    pub runtime_folders: Vec<PathBuf>,
}
