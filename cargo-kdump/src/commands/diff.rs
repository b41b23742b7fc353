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
use crate::query::inspect::occupancy::Launch;
use crate::query::inspect::pairing::{Paired, Pairing};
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
  cargo kdump diff gemm --flags -maxrregcount=64   What that flag would change
  cargo kdump diff --baseline main.tar.zst --markdown        For a pull request
  cargo kdump diff --baseline old/libops.so --from new/libops.so")]
pub struct Diff {
    #[arg(help = SELECTOR_HELP)]
    selector: Option<String>,
    /// A second unit, kernel or id to compare the first with
    #[arg(conflicts_with_all = ["archs", "compilers"])]
    other: Option<String>,
    /// Compare two of its architectures
    #[arg(long, value_name = "OLD,NEW", conflicts_with_all = ["compilers", "arch"], value_parser = parse_pair)]
    archs: Option<[String; 2]>,
    /// Compare its latest builds by two compilers, such as nvcc,clang or "nvcc 12,nvcc 13"
    #[arg(long, value_name = "OLD,NEW", value_parser = parse_pair)]
    compilers: Option<[String; 2]>,
    /// Compare with a trial build that also has these flags. Given twice, compare two trial builds
    #[arg(long, allow_hyphen_values = true, conflicts_with_all = ["other", "archs", "compilers", "baseline", "from"])]
    flags: Vec<String>,
    /// Compare with the units of this archive, or of any file or folder that --from takes
    #[arg(long, value_name = "PATH", conflicts_with_all = ["other", "archs", "compilers"])]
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
    launch: Launch,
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

    /// Also adds to `differences` the units that only one side has.
    fn find_pairs(&self, context: &Context, differences: &mut Differences) -> Result<Paired> {
        let pairing = self.pairing();
        match &self.flags[..] {
            [] => {}
            [new] => return pairing.trial_pairs(None, new, context),
            [old, new] => return pairing.trial_pairs(Some(old), new, context),
            _ => bail!("--flags may be given once, or twice for the old and the new; put several flags in quotes"),
        }
        if let Some(path) = &self.baseline {
            let baseline = context.reading_file(path)?;
            let pairs = pairing.baseline_pairs([&baseline, context], differences)?;
            return Ok(Paired { pairs, old: baseline, new: context.clone() });
        }
        let inspector = Inspector::open(context)?;
        let pairs = match (&self.selector, &self.other) {
            (Some(old), Some(new)) => pairing.named_pairs([old, new], &inspector, context)?,
            _ => pairing.found_pairs(&inspector, context)?,
        };
        Ok(Paired { pairs, old: context.clone(), new: context.clone() })
    }

    fn compare(&self, context: &Context) -> Result<Differences> {
        let mut differences = Differences::default();
        let Paired { pairs, old, new } = self.find_pairs(context, &mut differences)?;
        let old_inspector = Inspector::open(&old)?.with_launch(self.launch);
        let inspector = Inspector::open(&new)?.with_launch(self.launch);
        let compared = inspector.on_all_cores(&pairs, |pair| inspector.compare(&old_inspector, pair, self.stage))?;
        drop((inspector, old_inspector));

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
