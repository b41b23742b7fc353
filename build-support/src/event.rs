//! Progress. Cargo captures a build script's output, so its events reach `cargo kdump build` through a file.

use kdump_cache::Record;

use crate::record::Outcome;

/// Names the file. It is neither keyed nor watched.
pub const EVENT_FILE_VARIABLE: &str = "KDUMP_EVENT_FILE";

/// Something that happened in a build. A `unit` is the text that names one to people.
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

impl Event {
    /// One line, so that a single write appends it whole.
    pub fn encode(&self) -> String {
        let fields = match self.clone() {
            Event::Planned { units } => vec!["planned".into(), units.to_string()],
            Event::Compiling { unit } => vec!["compiling".into(), unit],
            Event::Waiting { unit } => vec!["waiting".into(), unit],
            Event::Finished { unit, outcome, millis, messages } => {
                vec!["finished".into(), unit, outcome.to_string(), millis.to_string(), messages]
            }
            Event::Warning(text) => vec!["warning".into(), text],
            Event::Trace { to_stderr, text } => vec!["trace".into(), to_stderr.to_string(), text],
        };
        let mut record = Record::new();
        record.push("event", fields);
        // A record holds no NUL, which can therefore stand for the break before its seal.
        record.encode().replacen('\n', "\0", 1)
    }

    pub fn decode(line: &str) -> Option<Self> {
        let record = Record::decode(line.replace('\0', "\n").as_bytes())?;
        let (kind, fields) = record.row("event")?.split_first()?;
        Some(match (kind.as_str(), fields) {
            ("planned", [units]) => Event::Planned { units: units.parse().ok()? },
            ("compiling", [unit]) => Event::Compiling { unit: unit.clone() },
            ("waiting", [unit]) => Event::Waiting { unit: unit.clone() },
            ("finished", [unit, outcome, millis, messages]) => Event::Finished {
                unit: unit.clone(),
                outcome: Outcome::from_name(outcome)?,
                millis: millis.parse().ok()?,
                messages: messages.clone(),
            },
            ("warning", [text]) => Event::Warning(text.clone()),
            ("trace", [to_stderr, text]) => Event::Trace { to_stderr: to_stderr.parse().ok()?, text: text.clone() },
            _ => return None,
        })
    }
}
