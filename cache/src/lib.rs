//! The store behind kdump: blobs, records, locks and eviction. It knows nothing about compilers.
//!
//! This crate is a part of `kdump-build` and `cargo-kdump`, which pin its exact version. Its format on disk is
//! stable; its Rust interface is not.
//!
//! Files are the truth and readers take no lock. Every entry is published by rename and checked when it is read,
//! so damage is a [`Miss`] with a reason, never wrong data.

#![warn(missing_docs)]

mod error;
mod hash;
mod index;
mod layout;
mod lock;
mod record;
mod store;
mod sweep;
mod usage;
mod verify;

pub use error::{Error, Result};
pub use hash::Hash;
pub use index::Index;
pub use layout::{Entry, Kind, Link};
pub use lock::{Lease, Lock};
pub use record::Record;
pub use store::{Miss, Store};
pub use sweep::{Policy, Removal};
pub use usage::Usage;
pub use verify::{Fault, Findings};
