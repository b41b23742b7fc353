//! What the command alone does differently on each system.
//!
//! It may import nothing else of the command's.

pub mod child;
pub mod listener;
pub mod named_file;
pub mod shared_file;
pub mod stand_in;
