//! Cargo captures a build script's output, so the script's events reach `cargo kdump build` through a file.

use std::fs::File;
use std::io::Write;

use kdump_cache::Record;

use crate::model::environment::Environment;
use crate::model::event::{Event, Outcome};

/// It names the file, and is neither keyed nor watched.
pub const EVENT_FILE_VARIABLE: &str = "KDUMP_EVENT_FILE";

pub struct EventFile(File);

impl EventFile {
    /// `None` unless `cargo kdump build` is listening.
    pub fn open(environment: &Environment) -> Option<Self> {
        File::options().append(true).open(environment.path(EVENT_FILE_VARIABLE)?).ok().map(Self)
    }

    /// Progress is not worth failing a build for, so an error is ignored.
    pub fn tell(&self, event: &Event) {
        let _ = (&self.0).write_all(encode_event(event).as_bytes());
    }
}

/// Gives one line, so that a single write appends it whole.
fn encode_event(event: &Event) -> String {
    let fields = match event.clone() {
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
    // A record holds no NUL, which can therefore stand for the line break before its seal.
    record.encode().replacen('\n', "\0", 1)
}

pub fn decode_event(line: &str) -> Option<Event> {
    let record = Record::decode(line.replace('\0', "\n").as_bytes())?;
    let (kind, fields) = record.row("event")?.split_first()?;
    Some(match (kind.as_str(), fields) {
        ("planned", [units]) => Event::Planned { units: units.parse().ok()? },
        ("compiling", [unit]) => Event::Compiling { unit: unit.clone() },
        ("waiting", [unit]) => Event::Waiting { unit: unit.clone() },
        ("finished", [unit, outcome, millis, messages]) => Event::Finished {
            unit: unit.clone(),
            outcome: Outcome::from_stored(outcome),
            millis: millis.parse().ok()?,
            messages: messages.clone(),
        },
        ("warning", [text]) => Event::Warning(text.clone()),
        ("trace", [to_stderr, text]) => Event::Trace { to_stderr: to_stderr.parse().ok()?, text: text.clone() },
        _ => return None,
    })
}
