//! The steps that kdump performs itself. Nothing here does I/O.

mod adapt;
mod isolate;
mod join;
mod mark;
mod module;
pub mod own_lines;
pub mod sass;
mod split;

pub use self::split::PARTS;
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
pub fn perform(action: Action, args: &[String], inputs: &[&str]) -> Result<Made, String> {
    let (input, others) = inputs.split_first().ok_or("got no input")?;
    match (action, args) {
        (Action::Adapt, [triple, emission_kind, cpu]) => adapt::adapt(input, triple, emission_kind, cpu),
        (Action::Isolate, []) => isolate::isolate(input).map(Made::from),
        (Action::Split, []) => Ok(Made { outputs: split::split(input), messages: String::new() }),
        (Action::Join, []) => {
            Ok(join::join(others, input).ok_or("cannot join the parts; build it whole, and report this")?.into())
        }
        (Action::Mark, [function, line]) => mark::mark(input, function, line),
        _ => Err(format!("does not know the step `{action}` with these arguments")),
    }
}
