//! They are ignored unless `scripts/platform-check.sh` runs them, since the main suite covers the same on Linux.

mod archives;
mod building;
mod libraries;
mod stand_in;
mod store;
#[cfg(windows)]
mod windows;
