//! The `--from` option.

use std::path::PathBuf;

use anyhow::Result;
use clap::Args;

use crate::context::Context;

/// Where the units are read from.
#[derive(Args, Clone, Debug)]
#[command(next_help_heading = "Narrowing")]
pub struct Origin {
    /// Read this archive in place of the cache. It needs no toolchain and no workspace
    #[arg(long, value_name = "FILE.tar.zst")]
    from: Option<PathBuf>,
}

impl Origin {
    /// A context that reads the archive if one was named, and otherwise the cache.
    pub fn open(&self, context: &Context) -> Result<Context> {
        match &self.from {
            Some(archive) => context.reading_file(archive),
            None => Ok(context.clone()),
        }
    }
}
