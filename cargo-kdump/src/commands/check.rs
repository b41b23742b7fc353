//! `cargo kdump check`.

use std::collections::{HashMap, HashSet};
use std::path::{Path, PathBuf};

use anyhow::{Context as _, Result, bail};
use clap::Args;
use kdump_cache::Store;
use serde_json::json;

use super::Verdict;
use crate::context::Context;
use crate::os::named_file;
use crate::query::budget::{Baseline, Budget, Drift, Excess, OCCUPANCY, saved_baseline};
use crate::query::inspect::Inspector;
use crate::query::inspect::figures::Measured;
use crate::query::inspect::occupancy::Launch;
use crate::query::predecessors::KernelKey;
use crate::query::select::{
    BUILD_FIRST, Choice, Entry, Origin, SELECTOR_HELP, Scope, kernel_keys, lost_units, tags_no_kernel, without_failed,
};
use crate::query::staleness::{State, examine};
use crate::render::code::{HEADING, paint};
use crate::text::quantities::count;
use crate::text::terminal::Terminal;
use crate::workspace::Workspace;

/// Hold the kernels to their budgets, and to a baseline
///
/// Budgets are in Cargo.toml:
///
///   [[package.metadata.kdump.budget]]
///   kernel = "softmax_*"
///   max-registers = 64
///   max-spill-bytes = 0
///   min-occupancy = 0.5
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
    /// Fail if a figure has grown since this baseline: a file from --save, or anything that --from takes
    #[arg(long, value_name = "PATH")]
    baseline: Option<PathBuf>,
    /// Write the present figures as a baseline
    #[arg(long, value_name = "FILE")]
    save: Option<PathBuf>,
    /// By how much a kernel's instructions may grow
    #[arg(long, value_name = "PERCENT", default_value = "2", value_parser = parse_percent, requires = "baseline")]
    tolerance: f64,
    /// Succeed even if there is neither a budget nor a baseline, for a script that serves any project
    #[arg(long)]
    allow_no_budgets: bool,
    #[command(flatten)]
    launch: Launch,
    #[command(flatten)]
    scope: Scope,
    #[command(flatten)]
    origin: Origin,
}

fn parse_percent(text: &str) -> Result<f64> {
    match text.trim_end_matches('%').parse() {
        Ok(percent) if (0.0..1e6).contains(&percent) => Ok(percent),
        _ => bail!("write a number such as 2 or 0.5"),
    }
}

/// What a check found.
struct Outcome {
    kernel_count: usize,
    budget_count: usize,
    /// The figures that are over a budget or the baseline.
    excesses: Vec<Excess>,
    /// How else the kernels differ from the baseline, if there is one.
    drift: Option<Drift>,
}

impl Check {
    pub fn run(self, context: &Context) -> Result<Verdict> {
        let context = &self.origin.open(context)?;
        let budgets = budgets_of(context)?;
        let baseline = self.baseline.as_ref().map(|path| self.load_baseline(path, context)).transpose()?;
        let has_purpose = !budgets.is_empty() || baseline.is_some() || self.save.is_some();
        if !has_purpose && !self.allow_no_budgets {
            bail!(
                "there is nothing to check against; add a [[package.metadata.kdump.budget]] to Cargo.toml, \
                 or give --baseline FILE"
            );
        }

        let inspector = Inspector::open(context)?.with_launch(self.launch);
        let selector = self.selector.as_deref();
        let workspace = self.scope.workspace(context)?;
        let entries_in = |scope: &Scope| scope.entries_of(workspace.as_ref(), context, &inspector.store, selector);
        let entries = entries_in(&self.scope)?;
        let all_entries = entries_in(&Scope { all: self.scope.all, ..Scope::default() })?;
        let choices = self.scope.require(&entries, selector, &context.folder)?;
        if has_purpose && let Some(workspace) = &workspace {
            self.refuse_lost_units(workspace, &choices, &inspector.store)?;
        }
        if let Some(tag) = selector.filter(|_| tags_no_kernel(&choices)) {
            bail!("`{tag}` tags no kernel; name a kernel or a unit");
        }
        let kernels = inspector.each_branch(&choices, &self.scope, |branch, names| branch.measure(names))?.concat();
        warn_if_stale(&choices, &inspector, context);
        drop(inspector);

        let outcome = self.judge(&kernels, &entries, &budgets, baseline.as_ref())?;
        if self.is_narrowed() {
            self.warn_of_idle_budgets(&budgets, &all_entries, context.terminal)?;
        }
        // A regression must not become the new baseline by being checked.
        let may_save = baseline.is_none() || outcome.excesses.is_empty();
        if let Some(file) = &self.save
            && may_save
        {
            self.save_baseline(&kernels, &all_entries, file, context)?;
        }
        self.report(&outcome, context)?;
        Ok(Verdict::good_if(outcome.excesses.is_empty()))
    }

    fn load_baseline(&self, path: &Path, context: &Context) -> Result<Baseline> {
        if let Some(saved) = saved_baseline(path)? {
            return Ok(saved);
        }
        let baseline = &context.reading_file(path)?;
        let inspector = Inspector::open(baseline)?.with_launch(self.launch);
        let scope = Scope { arch: self.scope.arch.clone(), ..Scope::default() };
        let entries = scope.entries(baseline, &inspector.store, None)?;
        let choices = without_failed(scope.require(&entries, None, &baseline.folder)?, baseline);
        let branches = inspector
            .each_branch(&choices, &scope, |branch, names| branch.measure(names))
            .context("the baseline has no figures")?;
        Ok(Baseline::of(&branches.concat()))
    }

    /// A unit that the cache has lost would otherwise pass unchecked, or be checked in an older version.
    fn refuse_lost_units(&self, workspace: &Workspace, choices: &[Choice<'_>], store: &Store) -> Result<()> {
        let mut builds = workspace.latest_builds(store);
        builds.retain(|build| self.scope.admits_package(&build.request.package, &build.request.version));
        // A lost unit may have had kernels that a selector names.
        let names_only_units = self.selector.is_some() && choices.iter().all(|choice| choice.part().is_none());
        for name in lost_units(&builds, store) {
            if !names_only_units || choices.iter().any(|choice| choice.entry.summary.name == name) {
                bail!("the latest build of `{name}` is not in the cache, and so cannot be checked. {BUILD_FIRST}");
            }
        }
        Ok(())
    }

    fn judge(
        &self,
        kernels: &[Measured],
        entries: &[Entry],
        budgets: &[Budget],
        baseline: Option<&Baseline>,
    ) -> Result<Outcome> {
        let mut outcome =
            Outcome { kernel_count: kernels.len(), budget_count: budgets.len(), excesses: Vec::new(), drift: None };
        for budget in budgets {
            outcome.excesses.extend(budget.excesses(kernels, self.is_narrowed(), self.launch)?);
        }
        if let Some(baseline) = baseline {
            let (regressions, drift) = baseline.regressions(kernels, &kernel_keys(entries), self.tolerance);
            if drift.compared == 0 {
                bail!("the baseline has none of these kernels for these architectures; write it again with --save");
            }
            outcome.excesses.extend(regressions);
            outcome.drift = Some(drift);
        }
        Ok(outcome)
    }

    fn is_narrowed(&self) -> bool {
        self.selector.is_some() || self.scope.is_narrowed()
    }

    /// In a narrowed check this is no error, since each job of a CI run may build only some of the kernels.
    ///
    /// `all_entries` are the units before any narrowing.
    fn warn_of_idle_budgets(&self, budgets: &[Budget], all_entries: &[Entry], terminal: Terminal) -> Result<()> {
        for budget in budgets {
            let is_for_other_arch = budget.arch.as_ref().is_some_and(|arch| !self.scope.admits_branch(arch));
            let is_for_other_package = budget.package.as_ref().is_some_and(|name| !self.names_package(name));
            if !is_for_other_arch && !is_for_other_package && !budget.applies_to_any(all_entries)? {
                terminal.warning(&budget.describe_no_match());
            }
        }
        Ok(())
    }

    /// Whether `-p` is absent, or names any version of a package.
    fn names_package(&self, name: &str) -> bool {
        self.scope.package.is_empty() || self.scope.package.iter().any(|spec| spec.split('@').next() == Some(name))
    }

    /// The file keeps its rows for the kernels that the options leave out.
    fn save_baseline(&self, kernels: &[Measured], all_entries: &[Entry], file: &Path, context: &Context) -> Result<()> {
        let path = context.folder.join(file);
        let mut baseline = Baseline::of(kernels);
        if self.is_narrowed()
            && path.is_file()
            && let Ok(Some(earlier)) = saved_baseline(&path)
        {
            let built: HashSet<_> = kernel_keys(all_entries).into_iter().collect();
            let may_be_unbuilt =
                |key: KernelKey<'_>| !self.names_package(key.package) || !self.scope.admits_branch(key.arch);
            baseline.add_rows_of(earlier, |key| built.contains(&key) || may_be_unbuilt(key));
        }
        named_file::write(&path, baseline.write()?.as_bytes())?;
        let kernels = count(kernels.len(), "kernel");
        context.terminal.status("Saved", &format!("the figures of {kernels} to {}", file.display()));
        Ok(())
    }

    fn report(&self, outcome: &Outcome, context: &Context) -> Result<()> {
        let terminal = context.terminal;
        if context.global.json {
            terminal.json(&json!({
                "success": outcome.excesses.is_empty(),
                "kernels": outcome.kernel_count,
                "budgets": outcome.budget_count,
                "baseline": outcome.drift,
                "excesses": outcome.excesses,
            }))?;
        } else {
            let text: String = outcome.excesses.iter().map(describe).collect();
            terminal.report(&text)?;
        }
        if let Some(drift) = &outcome.drift {
            self.note_drift(drift, terminal);
        }
        if outcome.budget_count > 0 || outcome.drift.is_some() {
            terminal.status("Checked", &conclusion(outcome));
        }
        Ok(())
    }

    fn note_drift(&self, drift: &Drift, terminal: Terminal) {
        note_kernels(drift.added, "that the baseline lacks", terminal);
        // Kernels that the options left out are not gone.
        if !self.is_narrowed() {
            note_kernels(drift.removed, "of the baseline gone", terminal);
        }
        note_kernels(drift.renamed, "with another signature than in the baseline", terminal);
        note_kernels(drift.improved, "better than the baseline", terminal);
        note_kernels(drift.by_other_compilers, "from another compiler than the baseline's", terminal);
    }
}

fn budgets_of(context: &Context) -> Result<Vec<Budget>> {
    let workspace = Workspace::read(context)?;
    let mut budgets = Budget::all_in(&workspace.metadata, None)?;
    for member in &workspace.members {
        budgets.extend(Budget::all_in(&member.metadata, Some(&member.name))?);
    }
    // A file from elsewhere does not say which package its kernels are from.
    if context.foreign.is_some() {
        for budget in &mut budgets {
            budget.package = None;
        }
    }
    Ok(budgets)
}

fn warn_if_stale(choices: &[Choice<'_>], inspector: &Inspector<'_>, context: &Context) {
    let mut builds = HashMap::new();
    for choice in choices {
        if let Some((build, _)) = &choice.entry.build {
            builds.insert(build.id(), build);
        }
    }
    for build in builds.values() {
        for finding in examine(build, context, &inspector.store) {
            if finding.state == State::Stale {
                let warning = format!("`{}` has changed since it was built; these are the old figures", finding.name);
                context.terminal.warning(&warning);
            }
        }
    }
}

/// Describes an excess as `FILE:LINE: TEXT`, which editors and CI services turn into a link.
fn describe(excess: &Excess) -> String {
    let Excess { short, unit, arch, figure, limit, .. } = excess;
    let bound = match (&excess.budget, &excess.was) {
        (Some(pattern), _) if *figure == OCCUPANCY => format!("the budget for `{pattern}` needs {limit}"),
        (Some(pattern), _) => format!("the budget for `{pattern}` allows {limit}"),
        (None, Some(former_name)) => format!("the baseline has {limit} for {former_name}"),
        (None, None) => format!("the baseline has {limit}"),
    };
    let place = excess.source.as_ref().unwrap_or(unit);
    let amount = match excess.value {
        Some(value) => format!("{value} {figure}"),
        None if *figure == OCCUPANCY => "an unknown occupancy".to_owned(),
        None => format!("an unknown number of {figure}"),
    };
    let text = format!("{short} ({unit}, {arch}) has {amount}, but {bound}");
    format!("{}: {}\n", paint(HEADING, place), paint(anstyle::Style::new(), &text))
}

fn note_kernels(number: usize, description: &str, terminal: Terminal) {
    if number > 0 {
        terminal.note(&format!("{} {description}; --save updates it", count(number, "kernel")));
    }
}

fn conclusion(outcome: &Outcome) -> String {
    let mut limits = count(outcome.budget_count, "budget");
    if outcome.drift.is_some() {
        limits += " and the baseline";
    }
    let result = match outcome.excesses.len() {
        0 => "all within".to_owned(),
        excesses => format!("{} over", count(excesses, "figure")),
    };
    format!("{} against {limits}: {result}", count(outcome.kernel_count, "kernel"))
}
