//! All that a user of the crate sees, beside [`Error`](crate::Error). Whatever is public here is kept in every release.
//!
//! It only collects settings, and hands them to `front`. It may import any other folder.

pub mod build;
pub mod compiled;
pub mod toolkit;
