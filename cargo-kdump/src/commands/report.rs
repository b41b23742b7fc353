//! `cargo kdump report`.

use std::collections::BTreeSet;
use std::path::PathBuf;

use anyhow::Result;
use clap::Args;
use kdump_build::internal::os::write_if_changed;
use serde_json::json;

use super::Verdict;
use crate::context::Context;
use crate::query::inspect::Inspector;
use crate::query::select::{Origin, SELECTOR_HELP, Scope};
use crate::render::page;
use crate::text::quantities::{count, size};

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
        let terminal = context.terminal;
        let inspector = Inspector::open(context)?;
        let selector = self.selector.as_deref();
        let entries = self.scope.entries(context, &inspector.store, selector)?;
        let mut choices = self.scope.require(&entries, selector, &context.folder)?;
        let mut units: Vec<_> = choices.iter().map(|choice| choice.entry).collect();
        units.dedup_by_key(|entry| &entry.summary.id);

        // A unit that did not compile has no code to show, and appears only in the page's timeline.
        choices.retain(|choice| choice.entry.summary.failure.is_none());
        let mut branches = Vec::new();
        let mut warnings = BTreeSet::new();
        for (branch, warning) in inspector.each_branch(&choices, &self.scope, page::gather)? {
            branches.push(branch);
            if let Some(warning) = warning {
                warnings.insert(warning);
            }
        }
        drop(inspector);
        for warning in &warnings {
            terminal.warning(warning);
        }

        let html = page::render(&units, &branches)?;
        write_if_changed(&context.folder.join(&self.out), html.as_bytes())?;
        let path = self.out.to_string_lossy();
        let kernels = branches.iter().map(|branch| branch.kernels.len()).sum();
        terminal.status("Wrote", &format!("{path} ({}, {})", count(kernels, "kernel"), size(html.len() as u64)));
        if context.global.json {
            terminal.json(&json!({ "path": path, "kernels": kernels, "size": html.len() }))?;
        }
        Ok(Verdict::Good)
    }
}
