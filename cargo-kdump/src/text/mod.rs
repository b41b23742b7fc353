//! The basics of output: the terminal, tables and quantities. Nothing here knows about units or kernels.
//!
//! This is the lowest layer of the command. It imports none of the others.

pub mod quantities;
pub mod table;
pub mod terminal;
