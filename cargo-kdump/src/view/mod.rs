//! Turning data into text. Nothing here does I/O.

pub mod format;
pub mod log;
pub mod part;
pub mod table;
