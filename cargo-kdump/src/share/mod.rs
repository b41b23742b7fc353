//! Sharing units through a remote cache. They travel in the form that `portable` gives them.
//!
//! All network code belongs here. It may import `query`, `workspace`, `context`, `portable` and `text`.

mod access;
mod exchange;
mod http_status;
mod index;
mod manifest;
mod needs;
mod package;
mod pull;
mod push;
mod remote;
mod transfer;

pub use self::exchange::Exchange;
pub use self::needs::Needs;
pub use self::pull::pull;
pub use self::push::{Resend, push};
pub use self::remote::Remote;
