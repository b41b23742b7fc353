//! Units in the form in which they leave this machine, and the archives that hold them.
//!
//! A unit travels as its blobs, and its records as a [`PortableUnit`]. Everything that arrives is checked against its
//! hash and a limit on its size, and no name in it is ever used as a path to write to.
//!
//! It may import only `text`.

mod archive;
mod contents;
pub mod deferred_error;
pub mod digest;
pub mod format;
mod pack;
pub mod portable_unit;
mod unpack;

pub use self::archive::Archive;
pub use self::pack::pack;
pub use self::portable_unit::PortableUnit;
