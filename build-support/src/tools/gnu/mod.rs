//! What gcc and clang have in common: their drivers, their flags, and C's preprocessor.
//!
//! `driver` and `steps` plan their commands. `scanner` says what a preprocessor depended on, and the other modules read
//! sources and preprocessed text. This may import the rest of `tools` except `llvm`, and all that `tools` may.

pub mod code_lines;
pub mod comments;
pub mod definitions;
pub mod depfile;
pub mod driver;
pub mod driver_search;
pub mod flags;
pub mod header_names;
mod heading;
pub mod listed;
mod lookups;
mod moved_messages;
pub mod moves;
pub mod preprocessed;
pub mod preprocessor;
pub mod scanner;
pub mod search_list;
pub mod steps;
pub mod tags;
pub mod tokens;
mod twins;
