//! Standing in for nvcc, so that a crate that knows nothing of kdump gets its cache and its views.
//!
//! `folder` makes a program named `nvcc`, and `setup` gives the variables that make builds find it. That program starts
//! this one again, where `serve` reads the `call` and builds it, or else passes it on to the real nvcc.
//!
//! It may import `context` and the layers below that.

mod call;
mod flags;
mod folder;
pub mod passed_on;
mod request;
mod serve;
mod setup;

pub use self::folder::called_for;
pub use self::serve::serve;
pub use self::setup::Setup;
