use std::collections::BTreeSet;
use std::path::PathBuf;

use anyhow::{Result, bail};
use clap::Args;
use kdump_build::internal::{Listing, Stage};

use super::{Verdict, stage_parser};
use crate::context::Context;
use crate::inspect::Inspector;
use crate::inspect::differences::Differences;
use crate::inspect::pairing::Pairing;
use crate::inspect::versions::Version;
use crate::select::{Origin, SELECTOR_HELP, Scope};
use crate::view::difference;

/// Compare units or kernels with their previous build, or with each other
///
/// Moved lines, and the numbers of labels and virtual registers, are no difference.
#[derive(Args)]
#[command(after_help = "Examples:
  cargo kdump diff                                 Every unit against its previous build
  cargo kdump diff softmax_f32 --stage sass        One kernel's machine code
  cargo kdump diff 3fa09c 81d2e7                   Two ids, or any two selectors
  cargo kdump diff gemm --archs sm_80,sm_90
  cargo kdump diff gemm --compilers nvcc,clang
  cargo kdump diff --baseline main.tar.zst --markdown        For a pull request
  cargo kdump diff --baseline old.tar.zst --from new.tar.zst")]
pub struct Diff {
    #[arg(help = SELECTOR_HELP)]
    selector: Option<String>,
    /// What the first became
    #[arg(conflicts_with_all = ["archs", "compilers"])]
    other: Option<String>,
    /// Compare two of its architectures
    #[arg(long, value_name = "OLD,NEW", conflicts_with_all = ["compilers", "arch"], value_parser = pair)]
    archs: Option<[String; 2]>,
    /// Compare its latest builds by two compilers, such as nvcc,clang or "nvcc 12,nvcc 13"
    #[arg(long, value_name = "OLD,NEW", value_parser = pair)]
    compilers: Option<[String; 2]>,
    /// Compare with the units of this archive
    #[arg(long, value_name = "FILE.tar.zst", conflicts_with_all = ["other", "archs", "compilers"])]
    baseline: Option<PathBuf>,
    /// The stage to compare [default: ptx or asm]
    #[arg(long, value_parser = stage_parser(|&stage| Listing::can_read(stage) && stage != Stage::MarkedAsm))]
    stage: Option<Stage>,
    /// Give the tables without the code
    #[arg(long)]
    summary: bool,
    /// Write Markdown, short enough for a comment on a pull request
    #[arg(long, conflicts_with = "json")]
    markdown: bool,
    /// Exit with 1 if there is a difference
    #[arg(long)]
    exit_code: bool,
    #[command(flatten)]
    scope: Scope,
    #[command(flatten)]
    origin: Origin,
}

fn pair(text: &str) -> Result<[String; 2]> {
    match text.split(',').map(str::trim).collect::<Vec<_>>()[..] {
        [old, new] if !old.is_empty() && !new.is_empty() => Ok([old.into(), new.into()]),
        _ => bail!("name two, with a comma between them"),
    }
}

impl Diff {
    pub fn run(self, context: &Context) -> Result<Verdict> {
        let context = &self.origin.open(context)?;
        let inspector = Inspector::open(context)?;
        let baseline = self.baseline.as_ref().map(|archive| context.reading_file(archive)).transpose()?;
        let earlier = baseline.as_ref().map(Inspector::open).transpose()?;
        let mut differences = Differences::default();
        let pairing = Pairing {
            scope: &self.scope,
            selector: self.selector.as_deref(),
            archs: self.archs.as_ref(),
            compilers: self.compilers.as_ref(),
            needs_all: self.exit_code,
        };
        let pairs = match (self.selector.as_ref().zip(self.other.as_ref()), &baseline) {
            (Some((old, new)), _) => pairing.named_pairs([old, new], &inspector, context)?,
            (_, Some(baseline)) => pairing.baseline_pairs([baseline, context], &mut differences)?,
            _ => pairing.found_pairs(&inspector, context)?,
        };
        let compare = |pair: &[Version; 2]| inspector.compare(earlier.as_ref().unwrap_or(&inspector), pair, self.stage);
        let warnings: BTreeSet<_>;
        (differences.units, warnings) = inspector.on_all_cores(&pairs, compare)?.into_iter().unzip();
        drop(inspector);
        warnings.iter().flatten().for_each(|warning| context.terminal.warning(warning));

        differences.different = differences.units.iter().any(|comparison| !comparison.parts.is_empty())
            || differences.added.len() + differences.removed.len() > 0;
        if context.global.json {
            context.terminal.json(&differences)?;
        } else {
            let render = if self.markdown { difference::markdown } else { difference::text };
            context.terminal.report(&render(&differences, !self.summary))?;
        }
        Ok(Verdict::good_if(!differences.different || !self.exit_code))
    }
}
