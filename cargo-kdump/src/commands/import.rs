//! `cargo kdump import`.

use std::path::PathBuf;

use anyhow::Result;
use clap::Args;
use kdump_cache::Hash;
use serde_json::json;

use super::Verdict;
use crate::context::Context;
use crate::portable::Archive;
use crate::text::quantities::count;

/// Add an archive's units to the cache, so that the same build runs no compiler
///
/// Whoever made the archive supplies the code of such a build. To only look at one, give other commands --from.
#[derive(Args)]
#[command(after_help = "Examples:\n  cargo kdump import kernels.tar.zst")]
pub struct Import {
    /// An archive that `export` wrote
    #[arg(value_name = "FILE.tar.zst")]
    archive: PathBuf,
}

impl Import {
    pub fn run(self, context: &Context) -> Result<Verdict> {
        let archive = Archive::open(&self.archive)?;
        let added = context.fill_cache(|cache| archive.import(cache))?;
        let units = count(archive.units.len(), "unit");
        context.terminal.status("Imported", &format!("{units} from {}, {added} of them new", self.archive.display()));
        if context.global.json {
            let ids: Vec<_> = archive.units.iter().map(Hash::to_string).collect();
            context.terminal.json(&json!({ "units": ids, "added": added }))?;
        }
        Ok(Verdict::Good)
    }
}
