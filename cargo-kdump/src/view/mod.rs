//! Turning data into text. Nothing here does I/O.

pub mod format;
pub mod names;
pub mod table;
pub mod tagged;
