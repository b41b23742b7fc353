//! Turning data into text. Nothing here does I/O.

pub mod code;
pub mod difference;
pub mod excerpt;
pub mod figures;
pub mod format;
pub mod optimizer;
pub mod table;
pub mod tagged;
