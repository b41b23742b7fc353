//! The operating system: processes, signals, files and memory. All code that differs between systems is here.
//!
//! It imports no other folder.

pub mod capture;
pub mod files;
pub mod identity;
pub mod interrupt;
pub mod links;
#[cfg(unix)]
mod local_disk;
pub mod memory;
pub mod memos;
pub mod paths;
pub mod platform;
pub mod process;
mod process_tree;
pub mod room;
pub mod scratch;
pub mod search;
pub mod shared_library;
pub mod socket;
pub mod threads;
pub mod tree;
