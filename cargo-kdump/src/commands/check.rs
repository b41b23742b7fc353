use std::collections::HashMap;
use std::path::PathBuf;

use anyhow::{Context as _, Result, bail};
use clap::Args;
use kdump_build::internal::write_if_changed;
use serde_json::json;

use super::Verdict;
use crate::budget::{Baseline, Budget, Drift, Excess};
use crate::context::Context;
use crate::inspect::Inspector;
use crate::select::{Choice, Origin, SELECTOR_HELP, Scope, without_failed};
use crate::share::Archive;
use crate::staleness::{State, examine};
use crate::view::code::{HEADING, paint};
use crate::view::format::count;
use crate::workspace::Workspace;

/// The largest baseline. One for a thousand kernels is 250 kB.
const MAX_BASELINE: u64 = 256 << 20;

/// Hold the kernels to their budgets, and to a baseline
///
/// Budgets are in Cargo.toml:
///
///   [[package.metadata.kdump.budget]]
///   kernel = "softmax_*"
///   max-registers = 64
///   max-spill-bytes = 0
#[derive(Args)]
#[command(
    verbatim_doc_comment,
    after_help = "Examples:
  cargo kdump check
  cargo kdump check --save kernels.json        Write a baseline, to commit
  cargo kdump check --baseline kernels.json    Also fail if a kernel needs more than it did"
)]
pub struct Check {
    #[arg(help = SELECTOR_HELP)]
    selector: Option<String>,
    /// Fail if a kernel's resources have grown since this baseline, which --save or `export` wrote
    #[arg(long, value_name = "FILE")]
    baseline: Option<PathBuf>,
    /// Write the present figures as a baseline
    #[arg(long, value_name = "FILE")]
    save: Option<PathBuf>,
    /// By how much a kernel's instructions may grow
    #[arg(long, value_name = "PERCENT", default_value = "2", value_parser = percent, requires = "baseline")]
    tolerance: f64,
    #[command(flatten)]
    scope: Scope,
    #[command(flatten)]
    origin: Origin,
}

fn percent(text: &str) -> Result<f64> {
    text.trim_end_matches('%')
        .parse()
        .ok()
        .filter(|share| (0.0..1e6).contains(share))
        .context("write a number such as 2 or 0.5")
}

impl Check {
    pub fn run(self, context: &Context) -> Result<Verdict> {
        let context = &self.origin.open(context)?;
        let workspace = Workspace::read(context)?;
        let mut budgets = Budget::all_in(&workspace.metadata, None)?;
        for member in &workspace.members {
            budgets.extend(Budget::all_in(&member.metadata, Some(&member.name))?);
        }
        let read = |file: &PathBuf| match Archive::is_at(file) {
            true => measure_archive(&context.reading_file(file)?),
            false => read_baseline(file).with_context(|| format!("cannot read the baseline {}", file.display())),
        };
        let baseline = self.baseline.as_ref().map(read).transpose()?;
        if budgets.is_empty() && baseline.is_none() && self.save.is_none() {
            bail!(
                "there is nothing to check against; add a [[package.metadata.kdump.budget]] to Cargo.toml, or give --baseline FILE"
            );
        }

        let (inspector, selector) = (Inspector::open(context)?, self.selector.as_deref());
        let entries = self.scope.entries(context, &inspector.store, selector)?;
        let choices = self.scope.require(&entries, selector, &context.folder)?;
        let kernels = inspector.each_branch(&choices, &self.scope, |branch, names| branch.measure(names))?.concat();
        warn_if_stale(&choices, &inspector, context);
        drop(inspector);

        let (mut excesses, is_narrowed) = (Vec::new(), selector.is_some() || self.scope.toolchain.is_some());
        for budget in &budgets {
            let is_built = |package: &String| entries.iter().any(|entry| entry.summary.package == *package);
            let is_left_out = !self.scope.package.is_empty() && !budget.package.as_ref().is_some_and(is_built);
            let is_for_another = self.scope.arch.is_some() && budget.arch != self.scope.arch;
            excesses.extend(budget.excesses(&kernels, is_narrowed || is_left_out || is_for_another)?);
        }
        let (regressions, drift) = baseline.map(|baseline| baseline.regressions(&kernels, self.tolerance)).unzip();
        if drift.as_ref().is_some_and(|drift| drift.compared == 0) {
            bail!("the baseline has none of these kernels for these architectures; write it again with --save");
        }
        excesses.extend(regressions.into_iter().flatten());
        // A regression must not become the new baseline by being checked.
        if let Some(file) = self.save.as_ref().filter(|_| self.baseline.is_none() || excesses.is_empty()) {
            write_if_changed(&context.folder.join(file), Baseline::of(&kernels).write()?.as_bytes())?;
            context
                .terminal
                .status("Saved", &format!("the figures of {} to {}", count(kernels.len(), "kernel"), file.display()));
        }

        if context.global.json {
            let report = json!({ "success": excesses.is_empty(), "kernels": kernels.len(), "budgets": budgets.len(), "baseline": drift, "excesses": excesses });
            context.terminal.json(&report)?;
        } else {
            context.terminal.report(&excesses.iter().map(describe).collect::<String>())?;
        }
        drift
            .iter()
            .flat_map(|drift| notes(drift, is_narrowed || self.scope.is_narrowed()))
            .for_each(|note| context.terminal.note(&note));
        let against =
            format!("{}{}", count(budgets.len(), "budget"), if drift.is_some() { " and the baseline" } else { "" });
        let verdict = if excesses.is_empty() {
            "all within".to_owned()
        } else {
            format!("{} over", count(excesses.len(), "figure"))
        };
        if !budgets.is_empty() || drift.is_some() {
            context
                .terminal
                .status("Checked", &format!("{} against {against}: {verdict}", count(kernels.len(), "kernel")));
        }
        Ok(Verdict::good_if(excesses.is_empty()))
    }
}

fn warn_if_stale(choices: &[Choice<'_>], inspector: &Inspector<'_>, context: &Context) {
    let builds: HashMap<_, _> =
        choices.iter().filter_map(|choice| choice.entry.build.as_ref()).map(|(build, _)| (build.id(), build)).collect();
    let findings = builds.values().flat_map(|build| examine(build, context, &inspector.store));
    for finding in findings.filter(|finding| finding.state == State::Stale) {
        context
            .terminal
            .warning(&format!("`{}` has changed since it was built; these are the old figures", finding.name));
    }
}

fn measure_archive(archive: &Context) -> Result<Baseline> {
    let (inspector, scope) = (Inspector::open(archive)?, Scope::default());
    let entries = scope.entries(archive, &inspector.store, None)?;
    let choices = without_failed(scope.require(&entries, None, &archive.folder)?, archive);
    let kernels = inspector.each_branch(&choices, &scope, |branch, names| branch.measure(names));
    Ok(Baseline::of(&kernels.context("the baseline has no figures")?.concat()))
}

fn read_baseline(file: &PathBuf) -> Result<Baseline> {
    let metadata = file.metadata()?;
    if !metadata.is_file() || metadata.len() > MAX_BASELINE {
        bail!("it is not a file of at most {} MiB", MAX_BASELINE >> 20);
    }
    Baseline::read(&std::fs::read_to_string(file)?)
}

/// In the form that editors and CI services link to its line.
fn describe(excess: &Excess) -> String {
    let Excess { demangled, unit, arch, figure, value, limit, .. } = excess;
    let bound = match &excess.budget {
        Some(pattern) => format!("the budget for `{pattern}` allows {limit}"),
        None => format!("the baseline has {limit}"),
    };
    let text = format!("{demangled} ({unit}, {arch}) has {value} {figure}, but {bound}");
    format!("{}: {}\n", paint(HEADING, excess.source.as_ref().unwrap_or(unit)), paint(Default::default(), &text))
}

fn notes(drift: &Drift, is_narrowed: bool) -> impl Iterator<Item = String> {
    let counts = [
        (drift.added, "that the baseline lacks"),
        (if is_narrowed { 0 } else { drift.removed }, "of the baseline gone"),
        (drift.improved, "better than the baseline"),
        (drift.by_other_compilers, "from another compiler than the baseline's"),
    ];
    counts
        .into_iter()
        .filter(|&(number, _)| number > 0)
        .map(|(number, what)| format!("{} {what}; --save updates it", count(number, "kernel")))
}
