//! `cargo kdump diff`.

use std::collections::BTreeSet;
use std::path::PathBuf;

use anyhow::{Result, bail};
use clap::Args;
use kdump_build::internal::records::Stage;

use super::{Verdict, has_whole_functions, stage_parser};
use crate::context::Context;
use crate::query::inspect::Inspector;
use crate::query::inspect::differences::Differences;
use crate::query::inspect::pairing::Pairing;
use crate::query::select::{Origin, SELECTOR_HELP, Scope};
use crate::render::difference;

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
    #[arg(long, value_name = "OLD,NEW", conflicts_with_all = ["compilers", "arch"], value_parser = parse_pair)]
    archs: Option<[String; 2]>,
    /// Compare its latest builds by two compilers, such as nvcc,clang or "nvcc 12,nvcc 13"
    #[arg(long, value_name = "OLD,NEW", value_parser = parse_pair)]
    compilers: Option<[String; 2]>,
    /// Compare with the units of this archive
    #[arg(long, value_name = "FILE.tar.zst", conflicts_with_all = ["other", "archs", "compilers"])]
    baseline: Option<PathBuf>,
    /// The stage to compare [default: ptx or asm]
    #[arg(long, value_parser = stage_parser(has_whole_functions))]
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

/// Parses `OLD,NEW`.
fn parse_pair(text: &str) -> Result<[String; 2]> {
    let names: Vec<&str> = text.split(',').map(str::trim).collect();
    match names[..] {
        [old, new] if !old.is_empty() && !new.is_empty() => Ok([old.to_owned(), new.to_owned()]),
        _ => bail!("name two, with a comma between them"),
    }
}

impl Diff {
    pub fn run(self, context: &Context) -> Result<Verdict> {
        let context = &self.origin.open(context)?;
        let differences = self.compare(context)?;
        let with_code = !self.summary;
        if context.global.json {
            context.terminal.json(&differences)?;
        } else if self.markdown {
            context.terminal.report(&difference::markdown(&differences, with_code))?;
        } else {
            context.terminal.report(&difference::text(&differences, with_code))?;
        }
        Ok(Verdict::good_if(!differences.different || !self.exit_code))
    }

    fn compare(&self, context: &Context) -> Result<Differences> {
        let inspector = Inspector::open(context)?;
        let baseline = self.baseline.as_ref().map(|archive| context.reading_file(archive)).transpose()?;
        let baseline_inspector = baseline.as_ref().map(Inspector::open).transpose()?;
        let old_inspector = baseline_inspector.as_ref().unwrap_or(&inspector);

        let mut differences = Differences::default();
        let pairing = self.pairing();
        let pairs = if let (Some(old), Some(new)) = (&self.selector, &self.other) {
            pairing.named_pairs([old, new], &inspector, context)?
        } else if let Some(baseline) = &baseline {
            pairing.baseline_pairs([baseline, context], &mut differences)?
        } else {
            pairing.found_pairs(&inspector, context)?
        };
        let compared = inspector.on_all_cores(&pairs, |pair| inspector.compare(old_inspector, pair, self.stage))?;
        drop(inspector);

        let mut warnings = BTreeSet::new();
        for (comparison, warning) in compared {
            differences.units.push(comparison);
            if let Some(warning) = warning {
                warnings.insert(warning);
            }
        }
        for warning in &warnings {
            context.terminal.warning(warning);
        }
        let has_changes = differences.units.iter().any(|comparison| !comparison.parts.is_empty());
        differences.different = has_changes || !differences.added.is_empty() || !differences.removed.is_empty();
        Ok(differences)
    }

    fn pairing(&self) -> Pairing<'_> {
        Pairing {
            scope: &self.scope,
            selector: self.selector.as_deref(),
            archs: self.archs.as_ref(),
            compilers: self.compilers.as_ref(),
            needs_all: self.exit_code,
        }
    }
}
