//! The store behind kdump: blobs, records, locks and eviction. It knows nothing about compilers.
//!
//! Files are the truth and readers take no lock. Every entry is published by rename and checked when it is read,
//! so damage is a [`Miss`] with a reason, never wrong data.
//!
//! ```
//! use kdump_cache::{Hash, Kind, Miss, Policy, Record, Store};
//!
//! let folder = tempfile::tempdir()?;
//! let store = Store::at(folder.path());
//! store.create()?;
//!
//! let blob = Hash::of(b"content");
//! store.put_blob(blob, b"content")?;
//! let mut unit = Record::new();
//! unit.link(Kind::Blob.link(blob));
//! store.put_record(Kind::Unit.link(Hash::of(b"a name")), unit)?;
//! assert_eq!(store.blob(blob), Ok(b"content".to_vec()));
//!
//! let mut policy = Policy::default();
//! policy.max_size = Some(0);
//! store.sweep(&policy)?;
//! assert_eq!(store.blob(blob), Err(Miss::Absent));
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```
//!
//! Items that this documentation hides serve `kdump-build` and `cargo-kdump` alone, and may change in any release.

#![warn(missing_docs)]

mod blobs;
mod entry;
mod error;
mod files;
mod hash;
mod held;
mod index;
mod layout;
mod lock;
mod os;
mod pack;
mod pieces;
mod record;
mod store;
mod sweep;
mod usage;
mod verify;

pub use entry::{Entry, Kind, Link};
pub use error::{Error, Miss, Result};
pub use hash::Hash;
#[doc(hidden)]
pub use held::Held;
pub use index::Index;
pub use lock::{Lease, Lock};
#[doc(hidden)]
pub use os::retry_while_in_use;
#[cfg(windows)]
#[doc(hidden)]
pub use os::volume_and_number;
pub use record::Record;
pub use store::Store;
pub use sweep::{Policy, Removal};
pub use usage::Usage;
pub use verify::{Fault, Findings};
