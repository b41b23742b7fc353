//! `cargo kdump extract`.

use std::path::PathBuf;

use anyhow::Result;
use clap::Args;
use kdump_build::internal::records::Stage;

use super::{Verdict, stage_parser};
use crate::context::Context;
use crate::query::inspect::Inspector;
use crate::query::select::{Origin, SELECTOR_HELP, Scope};
use crate::render::extraction::{Extraction, Manifest, Missing};
use crate::text::quantities::count;

/// Write stages as files, with a JSON manifest beside them
#[derive(Args)]
#[command(after_help = "Examples:
  cargo kdump extract --out artifacts                    Every stage of every unit
  cargo kdump extract --out artifacts --stage ptx,sass   Only these stages
  cargo kdump extract softmax_f32 --out one-kernel       One kernel's parts")]
pub struct Extract {
    #[arg(help = SELECTOR_HELP)]
    selector: Option<String>,
    /// The folder to write to
    #[arg(long, value_name = "DIR")]
    out: PathBuf,
    /// The stages to write [default: all that the installed tools can make]
    #[arg(long, value_delimiter = ',', value_parser = stage_parser(|_| true))]
    stage: Vec<Stage>,
    #[command(flatten)]
    scope: Scope,
    #[command(flatten)]
    origin: Origin,
}

impl Extract {
    pub fn run(self, context: &Context) -> Result<Verdict> {
        let context = &self.origin.open(context)?;
        let terminal = context.terminal;
        let selector = self.selector.as_deref();
        let entries = self.scope.entries(context, &context.store()?, selector)?;
        let choices = self.scope.require(&entries, selector, &context.folder)?;
        if let Some(selector) = selector
            && choices.len() > 1
        {
            return Err(self.scope.ambiguous(selector, &choices, &entries));
        }
        let inspector = Inspector::open(context)?;
        let extraction = Extraction { out: &self.out, stages: &self.stage, scope: &self.scope };
        let manifest = extraction.write(&choices, &inspector)?;
        drop(inspector);

        let mut has_errors = false;
        for missing in distinct_missing(&manifest) {
            if missing.is_error {
                terminal.error(&missing.reason);
                has_errors = true;
            } else {
                terminal.warning(&missing.reason);
            }
        }
        let files = count(manifest.units.iter().map(|unit| unit.files.len()).sum(), "file");
        let units = count(choices.len(), "unit");
        terminal.status("Extracted", &format!("{files} of {units} to {}", self.out.display()));
        if context.global.json {
            terminal.json(&manifest)?;
        }
        let has_requested_stages = self.stage.iter().all(|&stage| has_file_of(stage, &manifest));
        Ok(Verdict::good_if(has_requested_stages && !has_errors))
    }
}

/// The stages that could not be written, once for each reason.
fn distinct_missing<'a>(manifest: &'a Manifest<'_>) -> Vec<&'a Missing> {
    let mut missing: Vec<&Missing> = manifest.units.iter().flat_map(|unit| &unit.missing).collect();
    missing.sort_by_key(|missing| &missing.reason);
    missing.dedup_by_key(|missing| &missing.reason);
    missing
}

fn has_file_of(stage: Stage, manifest: &Manifest<'_>) -> bool {
    manifest.units.iter().flat_map(|unit| &unit.files).any(|file| file.stage == stage.name())
}
