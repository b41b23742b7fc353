//! Turning the cache into data: choosing units, reading their stages, measuring them and comparing them.
//!
//! This layer may import `context`, `workspace`, `foreign`, `binary` and `text`. It never imports `commands`, `render` or `share`, which
//! are built on it.

pub mod advice;
pub mod budget;
pub mod catalog;
pub mod compare;
pub mod editor;
pub mod explain;
pub mod inspect;
pub mod names;
pub mod predecessors;
pub mod profile;
pub mod select;
pub mod staleness;
pub mod summary;
pub mod trial;
pub mod unseen;
