#![doc = include_str!("../README.md")]

mod arch;
#[warn(missing_docs)]
mod builder;
mod cargo;
mod engine;
mod environment;
#[warn(missing_docs)]
mod error;
mod event;
mod fact;
mod files;
mod language;
mod layout;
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
    pub use crate::engine::{Built, IMPORTED_RUNS_NOTHING, Reader, build, check, in_parallel, locked};
    pub use crate::environment::{Environment, Mode};
    pub use crate::event::{EVENT_FILE_VARIABLE, Event};
    pub use crate::files::{replace, write_if_changed};
    pub use crate::language::Language;
    pub use crate::layout::{build_folders, profile_folder};
    pub use crate::listing::*;
    pub use crate::parse::{asm, ir, metadata, preprocessed, ptx, shell, size};
    pub use crate::record::*;
    pub use crate::request::{Caller, Compiler, Key, Request, Setting, file_safe};
    pub use crate::roots::{Roots, is_system_label, label, without_leading_dots};
    pub use crate::route::IR_NEEDS_CLANG;
    pub use crate::stage::Stage;
    pub use crate::step::resources_file;
    pub use crate::tag::{Tag, plain_name};
    pub use crate::toolchain::{GET_TOOLKIT, Prober};
    pub use crate::view::*;
}
