//! Compiles a crate's kernels from its build script: optimized, with line tables, and through a cache that
//! outlives `cargo clean` and is never stale.
//!
//! ```no_run
//! // build.rs
//! fn main() -> kdump_build::Result<()> {
//!     kdump_build::Build::new().dir("kernels").include("include").arch("sm_80").compile("kernels")
//! }
//! ```
//!
//! The crate then takes its kernels with `include!(concat!(env!("OUT_DIR"), "/kernels.rs"))`, and
//! `cargo kdump show` prints any stage of them.

mod arch;
#[warn(missing_docs)]
mod builder;
mod cargo;
mod engine;
mod environment;
#[warn(missing_docs)]
mod error;
mod event;
mod language;
mod listing;
mod moves;
mod named;
mod parse;
#[warn(missing_docs)]
mod program;
mod record;
mod request;
mod rewrite;
mod roots;
mod route;
mod stage;
mod step;
mod tag;
mod toolchain;
mod tree;
mod view;

pub use builder::Build;
pub use error::{Error, Result};
/// The version whose modules [`Build::module`] takes.
#[cfg(feature = "llvm22")]
pub use inkwell;
pub use program::Compiled;
use stage::Stage;

/// What `cargo-kdump` builds on. It pins this crate's exact version; anything here may change in any release.
#[doc(hidden)]
pub mod internal {
    pub use crate::arch::{Arch, HOST, is_cpu, words_of};
    pub use crate::cargo::{Stamp, printable};
    pub use crate::engine::{
        Built, Delivery, IMPORTED_RUNS_NOTHING, Mode, Reader, Report, build, check, in_parallel, locked, replace,
        write_if_changed,
    };
    pub use crate::environment::Environment;
    pub use crate::event::{EVENT_FILE_VARIABLE, Event};
    pub use crate::language::Language;
    pub use crate::listing::*;
    pub use crate::parse::{asm, c_string, ir, metadata, preprocessed, ptx, shell, size};
    pub use crate::record::*;
    pub use crate::request::{Caller, Compiler, Key, Request, Setting, file_safe};
    pub use crate::roots::{Roots, WORK, is_system_label, label, without_leading_dots, work_file};
    pub use crate::route::IR_NEEDS_CLANG;
    pub use crate::stage::Stage;
    pub use crate::step::{Action, Command, resources_file};
    pub use crate::tag::{Tag, plain_name};
    pub use crate::toolchain::{GET_TOOLKIT, Prober, Toolchain};
    pub use crate::view::*;
}
