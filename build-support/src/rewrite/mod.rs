//! The steps that kdump performs itself. Nothing here does I/O.

mod adapt;
mod isolate;
mod mark;
pub mod own_lines;

use crate::step::Action;

/// What a step makes: the content of its outputs in their order, and its messages.
pub struct Made {
    pub outputs: Vec<String>,
    pub messages: String,
}

impl From<String> for Made {
    fn from(output: String) -> Self {
        Self { outputs: vec![output], messages: String::new() }
    }
}

/// An error completes the sentence "kdump …".
pub fn perform(action: Action, args: &[String], input: &str) -> Result<Made, String> {
    match (action, args) {
        (Action::Adapt, [triple, emission_kind, cpu]) => adapt::adapt(input, triple, emission_kind, cpu),
        (Action::Isolate, []) => isolate::isolate(input).map(Made::from),
        (Action::Mark, [function, line]) => mark::mark(input, function, line),
        _ => Err(format!("does not know the step `{action}` with these arguments")),
    }
}
