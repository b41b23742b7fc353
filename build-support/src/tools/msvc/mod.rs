//! Microsoft's compiler, cl, which is nvcc's host compiler on Windows.
//!
//! `find` locates it and its headers, `command_line` reads its arguments, and `preprocessor` says what it depended on.
//! This may import the rest of `tools` except `llvm`, and all that `tools` may.

pub mod command_line;
pub mod find;
pub mod preprocessor;
