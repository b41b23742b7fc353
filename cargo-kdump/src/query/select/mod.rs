//! Choosing units and kernels: first by the options that make up a [`Scope`], and then by a selector.
//!
//! It may import `catalog`, `names`, `predecessors` and `summary`, and the layers below `query`.

mod ambiguity;
mod choice;
mod entry;
mod origin;
mod scope;
mod selector;

pub use self::choice::{Choice, by_unit, tags_no_kernel, without_failed};
pub use self::entry::{Described, Entry, Neighbour, kernel_keys, latest_entries, lost_units};
pub use self::origin::Origin;
pub use self::scope::{Scope, is_toolchain, parse_branch};

/// A shorter text is not taken for the start of an id.
const SHORTEST_ID: usize = 4;

pub const SELECTOR_HELP: &str = "A unit's name or path, a kernel's name or a part of it, a tag, or the start of an id";
pub const BUILD_FIRST: &str = "Run `cargo kdump build`, or `cargo kdump compile FILE.cu --out DIR`";
