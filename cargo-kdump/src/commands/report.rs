use std::collections::BTreeSet;
use std::path::PathBuf;

use anyhow::Result;
use clap::Args;
use kdump_build::internal::write_if_changed;
use serde_json::json;

use super::Verdict;
use crate::context::Context;
use crate::inspect::Inspector;
use crate::page;
use crate::select::{Origin, SELECTOR_HELP, Scope};
use crate::view::format::{count, size};

/// Write one web page with every kernel's figures, and its source, IR, PTX and SASS side by side
///
/// The page works from disk, with no network.
#[derive(Args)]
#[command(
    after_help = "Examples:\n  cargo kdump report --out kernels.html\n  cargo kdump report reduce --out reduce.html"
)]
pub struct Report {
    #[arg(help = SELECTOR_HELP)]
    selector: Option<String>,
    /// The page to write
    #[arg(long, value_name = "FILE.html")]
    out: PathBuf,
    #[command(flatten)]
    scope: Scope,
    #[command(flatten)]
    origin: Origin,
}

impl Report {
    pub fn run(self, context: &Context) -> Result<Verdict> {
        let context = &self.origin.open(context)?;
        let (inspector, selector) = (Inspector::open(context)?, self.selector.as_deref());
        let entries = self.scope.entries(context, &inspector.store, selector)?;
        let all = self.scope.require(&entries, selector, &context.folder)?;
        let mut units: Vec<_> = all.iter().map(|choice| choice.entry).collect();
        units.dedup_by_key(|entry| &entry.summary.id);
        // One that did not compile is in the timeline alone.
        let sound: Vec<_> = all.iter().copied().filter(|choice| choice.entry.summary.failure.is_none()).collect();
        let (branches, warnings): (Vec<_>, BTreeSet<_>) =
            inspector.each_branch(&sound, &self.scope, page::gather)?.into_iter().unzip();
        drop(inspector);
        warnings.iter().flatten().for_each(|warning| context.terminal.warning(warning));

        let (kernels, html) =
            (branches.iter().map(|branch| branch.kernels.len()).sum(), page::render(&units, &branches)?);
        write_if_changed(&context.folder.join(&self.out), html.as_bytes())?;
        context.terminal.status(
            "Wrote",
            &format!("{} ({}, {})", self.out.display(), count(kernels, "kernel"), size(html.len() as u64)),
        );
        if context.global.json {
            context
                .terminal
                .json(&json!({ "path": self.out.to_string_lossy(), "kernels": kernels, "size": html.len() }))?;
        }
        Ok(Verdict::Good)
    }
}
