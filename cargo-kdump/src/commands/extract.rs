use std::path::PathBuf;

use anyhow::Result;
use clap::Args;
use kdump_build::internal::Stage;

use super::{Verdict, stage_parser};
use crate::context::Context;
use crate::extraction::{Extraction, Missing};
use crate::inspect::Inspector;
use crate::select::{Origin, SELECTOR_HELP, Scope};
use crate::view::format::count;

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
        let (store, selector) = (context.store()?, self.selector.as_deref());
        let entries = self.scope.entries(context, &store, selector)?;
        let choices = self.scope.require(&entries, selector, &context.folder)?;
        if let Some(selector) = selector.filter(|_| choices.len() > 1) {
            return Err(self.scope.ambiguous(selector, &choices, &entries));
        }
        let inspector = Inspector::open(context)?;
        let extraction = Extraction { out: &self.out, stages: &self.stage, scope: &self.scope };
        let manifest = extraction.write(&choices, &inspector)?;
        drop(inspector);

        let mut missing: Vec<&Missing> = manifest.units.iter().flat_map(|unit| &unit.missing).collect();
        missing.sort_by_key(|missing| &missing.reason);
        missing.dedup_by_key(|missing| &missing.reason);
        for missing in &missing {
            if missing.is_error {
                context.terminal.error(&missing.reason)
            } else {
                context.terminal.warning(&missing.reason)
            }
        }
        let files = manifest.units.iter().map(|unit| unit.files.len()).sum();
        context.terminal.status(
            "Extracted",
            &format!("{} of {} to {}", count(files, "file"), count(choices.len(), "unit"), self.out.display()),
        );
        if context.global.json {
            context.terminal.json(&manifest)?;
        }
        let was_written =
            |stage: &Stage| manifest.units.iter().flat_map(|unit| &unit.files).any(|file| file.stage == stage.name());
        Ok(Verdict::good_if(missing.iter().all(|missing| !missing.is_error) && self.stage.iter().all(was_written)))
    }
}
