//! Limits on kernels' figures: the budgets in a manifest, and the figures saved in a baseline.
//!
//! Nothing here does I/O. It imports only other parts of `query`.

mod baseline;
mod excess;
mod limits;

pub use self::baseline::{Baseline, Drift};
pub use self::excess::Excess;
pub use self::limits::Budget;
