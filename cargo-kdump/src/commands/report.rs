//! `cargo kdump report`.

use std::collections::BTreeSet;
use std::path::PathBuf;

use anyhow::Result;
use clap::Args;
use serde_json::json;

use super::Verdict;
use crate::context::Context;
use crate::os::named_file;
use crate::query::advice::Levels;
use crate::query::inspect::Inspector;
use crate::query::inspect::occupancy::Launch;
use crate::query::select::{Origin, SELECTOR_HELP, Scope, by_unit, kernel_keys};
use crate::render::page::{self, Page, PageUnit};
use crate::text::quantities::{count, size};
use crate::workspace::Workspace;

/// Write one web page with every kernel's figures and advice, and its source, IR, PTX and SASS side by side
///
/// The page works from disk, with no network.
#[derive(Args)]
#[command(after_help = "Examples:
  cargo kdump report --out kernels.html
  cargo kdump report reduce --out reduce.html --profile
  cargo kdump report --out change.html --baseline main.tar.zst")]
pub struct Report {
    #[arg(help = SELECTOR_HELP)]
    selector: Option<String>,
    /// The page to write
    #[arg(long, value_name = "FILE.html")]
    out: PathBuf,
    /// Compare each kernel with this baseline: a file from `check --save`, or anything that --from takes
    #[arg(long, value_name = "PATH")]
    baseline: Option<PathBuf>,
    /// Compile each unit again, to give its time by header, template and kernel too
    #[arg(long, conflicts_with = "from")]
    profile: bool,
    #[command(flatten)]
    launch: Launch,
    #[command(flatten)]
    scope: Scope,
    #[command(flatten)]
    origin: Origin,
}

impl Report {
    pub fn run(self, context: &Context) -> Result<Verdict> {
        let context = &self.origin.open(context)?;
        let terminal = context.terminal;
        let mut warnings = BTreeSet::new();
        let page = self.gather(context, &mut warnings)?;
        for warning in &warnings {
            terminal.warning(warning);
        }

        let html = page.render()?;
        named_file::write(&context.folder.join(&self.out), html.as_bytes())?;
        let path = self.out.to_string_lossy();
        let kernels = page.kernel_count;
        terminal.status("Wrote", &format!("{path} ({}, {})", count(kernels, "kernel"), size(html.len() as u64)));
        if context.global.json {
            terminal.json(&json!({ "path": path, "kernels": kernels, "size": html.len() }))?;
        }
        Ok(Verdict::Good)
    }

    fn gather(&self, context: &Context, warnings: &mut BTreeSet<String>) -> Result<Page> {
        let levels = Levels::of_workspace(&Workspace::find(context)?)?;
        let inspector = Inspector::open(context)?.with_launch(self.launch);
        let selector = self.selector.as_deref();
        let entries = self.scope.entries(context, &inspector.store, selector)?;
        let mut choices = self.scope.require(&entries, selector, &context.folder)?;
        let mut units = Vec::new();
        for entry in by_unit(&choices).map(|choices| choices[0].entry) {
            let mut unit = PageUnit::of(entry, &self.scope, &inspector)?;
            if self.profile && entry.summary.failure.is_none() && !entry.summary.is_device_link() {
                context.terminal.status("Tracing", &entry.summary.name);
                warnings.extend(unit.profile.break_down(entry, &inspector).err().map(|cause| format!("{cause:#}")));
            }
            units.push(unit);
        }

        // A unit that did not compile has no code to show.
        choices.retain(|choice| choice.entry.summary.failure.is_none());
        let mut branches =
            inspector.each_branch(&choices, &self.scope, |branch, names| page::gather(branch, names, Some(&levels)))?;
        warnings.extend(branches.iter_mut().filter_map(|branch| branch.warning.take()));
        let mut page = Page::new(units, branches);
        if let Some(path) = &self.baseline {
            page.add_baseline(path, &kernel_keys(&entries), self.launch, context)?;
        }
        Ok(page)
    }
}
