//! What happens during a build, for whoever shows its progress.

use super::named::named_enum;

named_enum! {
    /// What a build had to do for a unit.
    pub enum Outcome {
        Hit = "hit",
        // Only lines had moved, and they were moved in the cached code.
        Moved = "moved",
        Compiled = "compiled",
        Uncacheable = "uncacheable",
        Failed = "failed",
    } else Unknown
}

impl Outcome {
    /// Whether no compiler ran.
    pub fn is_served(self) -> bool {
        matches!(self, Outcome::Hit | Outcome::Moved)
    }
}

/// In each event, `unit` is the text that names a unit to people.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Event {
    /// This many more units will finish.
    Planned {
        units: usize,
    },
    /// A compiler is about to run for the unit. It may be sent more than once.
    Compiling {
        unit: String,
    },
    /// Another process is making what the unit needs.
    Waiting {
        unit: String,
    },
    /// `messages` holds the compiler's warnings or errors, on a hit too.
    Finished {
        unit: String,
        outcome: Outcome,
        millis: u64,
        messages: String,
    },
    Warning(String),
    /// One stage of one unit, which `KDUMP_TRACE` sends to a stream.
    Trace {
        to_stderr: bool,
        text: String,
    },
}

pub type Listener<'a> = &'a (dyn Fn(Event) + Sync);
