//! Finding out, by content, whether recorded builds would deliver the same today.
//!
//! It may import `explain` and `select`, and the layers below `query`.

mod calls;
mod examine;
mod mark;
mod survey;

use serde::Serialize;

pub use self::calls::undo_stale_calls;
pub use self::examine::examine;
pub use self::mark::mark_stale;
pub use self::survey::survey;
use super::explain::Difference;

#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum State {
    Fresh,
    Stale,
    Purged,
    Failed,
    /// The unit is compiled in every build, so it is neither fresh nor stale.
    Uncacheable,
}

/// The state of one unit.
#[derive(Debug, Serialize)]
pub struct Finding {
    pub package: String,
    pub name: String,
    pub state: State,
    /// Why the unit is in that state, where `differences` does not say.
    pub reason: Option<String>,
    pub differences: Vec<Difference>,
}
