//! Advice on a failed step. Whoever plans a step knows best what its failures mean, and adds an adviser to the draft.

use std::sync::Arc;

use crate::model::action::Action;

pub type Adviser = Arc<dyn Fn(&Failure<'_>) -> Option<String> + Send + Sync>;

pub struct Failure<'a> {
    /// The name of the step's action.
    pub action: &'a str,
    pub branch: &'a str,
    pub messages: &'a str,
}

impl Failure<'_> {
    pub fn is_of(&self, action: &Action) -> bool {
        self.action == action.name
    }

    pub fn says(&self, text: &str) -> bool {
        self.messages.contains(text)
    }
}
