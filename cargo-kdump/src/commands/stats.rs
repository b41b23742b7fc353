//! `cargo kdump stats`.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};
use std::sync::LazyLock;

use anyhow::{Result, bail};
use clap::builder::PossibleValue;
use clap::{Args, ValueEnum};
use kdump_cache::{Kind, Usage};
use serde_json::json;

use super::Verdict;
use crate::context::Context;
use crate::query::inspect::figures::{Figure, LineCost, Measured};
use crate::query::inspect::occupancy::Launch;
use crate::query::inspect::{Branch, Inspector};
use crate::query::select::{BUILD_FIRST, Origin, SELECTOR_HELP, Scope, without_failed};
use crate::render::figures;
use crate::stand_in::passed_on;
use crate::text::quantities::{duration, size};
use crate::text::table::Table;

/// How many source lines are ranked unless --top says otherwise. Those that spill are always shown, and so is the
/// one with the most live registers.
const MOST_LINES: usize = 20;

/// Give each kernel's registers, spills, memory, instructions and occupancy
///
/// The figures are those of ptxas. Sizes are bytes.
#[derive(Args)]
#[command(after_help = "Examples:
  cargo kdump stats --sort registers --top 10
  cargo kdump stats softmax_f32 --lines       Its source lines, by instructions, live registers and spills
  cargo kdump stats gemm --block-size 128 --dynamic-shared 49152
  cargo kdump stats --from libops.so --arch 90
  cargo kdump stats --cache                   The cache's size, hits and misses")]
pub struct Stats {
    #[arg(help = SELECTOR_HELP)]
    selector: Option<String>,
    /// Put the largest first, or the lowest occupancy
    #[arg(long, value_name = "FIGURE")]
    sort: Option<Order>,
    /// Show only this many rows
    #[arg(long, value_name = "N")]
    top: Option<usize>,
    /// Rank source lines by their instructions, and point at those that spill or have the most live registers
    #[arg(long)]
    lines: bool,
    /// Report on the cache
    #[arg(long, conflicts_with_all = ["selector", "sort", "top", "lines", "from"])]
    cache: bool,
    #[command(flatten)]
    launch: Launch,
    #[command(flatten)]
    scope: Scope,
    #[command(flatten)]
    origin: Origin,
}

#[derive(Clone, Copy, PartialEq)]
enum Order {
    Largest(Figure),
    LowestOccupancy,
}

impl ValueEnum for Order {
    fn value_variants<'a>() -> &'a [Self] {
        static ALL: LazyLock<Vec<Order>> =
            LazyLock::new(|| Figure::ALL.map(Order::Largest).into_iter().chain([Order::LowestOccupancy]).collect());
        &ALL
    }

    fn to_possible_value(&self) -> Option<PossibleValue> {
        match self {
            Self::Largest(figure) => figure.to_possible_value(),
            Self::LowestOccupancy => Some(PossibleValue::new("occupancy")),
        }
    }
}

impl Stats {
    pub fn run(self, context: &Context) -> Result<Verdict> {
        let context = &self.origin.open(context)?;
        if self.cache {
            report_cache(context)?;
            return Ok(Verdict::Good);
        }
        let measurements = self.measure(context)?;
        for warning in &measurements.warnings {
            context.terminal.warning(warning);
        }
        if measurements.kernels.is_empty() {
            bail!("the selected units have no kernels; `cargo kdump list --kernels` shows them all");
        }
        if self.lines {
            self.report_lines(&measurements, context)?;
        } else {
            self.report_kernels(measurements.kernels, context)?;
        }
        Ok(Verdict::Good)
    }

    fn measure(&self, context: &Context) -> Result<Measurements> {
        let inspector = Inspector::open(context)?.with_launch(self.launch);
        let selector = self.selector.as_deref();
        let entries = self.scope.entries(context, &inspector.store, selector)?;
        let choices = without_failed(self.scope.require(&entries, selector, &context.folder)?, context);
        let branches =
            inspector.each_branch(&choices, &self.scope, |branch, names| self.measure_branch(branch, names))?;

        let mut all = Measurements::default();
        for branch in branches {
            all.kernels.extend(branch.kernels);
            all.line_texts.extend(branch.line_texts);
            all.warnings.extend(branch.warnings);
        }
        Ok(all)
    }

    fn measure_branch(&self, branch: &mut Branch<'_>, kernel_names: &[&str]) -> Result<Measurements> {
        let lack_of_live =
            if self.lines && branch.is_nvidia() { branch.find_live_registers(kernel_names).err() } else { None };
        let (kernels, warning) = branch.measure_anyhow(kernel_names)?;
        let warning = warning.or(lack_of_live.map(|cause| format!("live registers are left out: {cause}")));
        let mut line_texts = BTreeMap::new();
        if self.lines {
            let sources = branch.inspector.sources(&branch.unit);
            for cost in kernels.iter().flat_map(|kernel| &kernel.lines) {
                line_texts.insert(SourceLine::of(cost, &branch.unit.package), sources.quote(&cost.position()));
            }
        }
        Ok(Measurements { kernels, line_texts, warnings: BTreeSet::from_iter(warning) })
    }

    fn report_kernels(&self, mut kernels: Vec<Measured>, context: &Context) -> Result<()> {
        let occupancy = |kernel: &Measured| kernel.figures.occupancy.unwrap_or(f64::INFINITY);
        match self.sort {
            Some(Order::Largest(figure)) => kernels.sort_by_key(|kernel| Reverse(figure.of(&kernel.figures))),
            Some(Order::LowestOccupancy) => kernels.sort_by(|a, b| occupancy(a).total_cmp(&occupancy(b))),
            None => {}
        }
        // One kernel may have several rows, one for each architecture.
        let is_one_kernel = kernels.iter().all(|row| row.id == kernels[0].id && row.kernel == kernels[0].kernel);
        if let Some(top) = self.top {
            kernels.truncate(top);
        }

        if context.global.json {
            context.terminal.json(&json!({ "kernels": kernels }))?;
            return Ok(());
        }
        let mut text = figures::table(&kernels);
        if is_one_kernel {
            for kernel in &kernels {
                text.push('\n');
                text.push_str(&figures::details(kernel, context.global.full_names));
            }
        }
        context.terminal.report(&text)?;
        Ok(())
    }

    fn report_lines(&self, measurements: &Measurements, context: &Context) -> Result<()> {
        let mut ranked = Vec::from_iter(cost_by_line(&measurements.kernels));
        ranked.sort_by_key(|(_, cost)| {
            let first_key = match self.sort {
                Some(Order::Largest(Figure::Spill)) => cost.spill_bytes,
                Some(Order::Largest(Figure::Registers)) => cost.live_registers.unwrap_or(0),
                _ => 0,
            };
            Reverse((first_key, cost.instructions))
        });
        let most_live = ranked.iter().filter_map(|(_, cost)| cost.live_registers).max();
        let peak = ranked.iter().position(|(_, cost)| most_live.is_some() && cost.live_registers == most_live);

        let mut shown = Vec::new();
        for (rank, (line, cost)) in ranked.into_iter().enumerate() {
            let is_shown = match self.top {
                Some(top) => rank < top,
                None => context.global.json || rank < MOST_LINES || cost.spill_bytes > 0 || Some(rank) == peak,
            };
            if is_shown {
                let text = measurements.line_texts.get(&line).cloned().unwrap_or_default();
                shown.push((cost, text));
            }
        }

        let total = measurements.kernels.iter().map(|kernel| kernel.figures.instructions).sum();
        if context.global.json {
            let costs: Vec<_> = shown.iter().map(|(cost, _)| cost).collect();
            context.terminal.json(&json!({ "instructions": total, "lines": costs }))?;
        } else if shown.is_empty() && self.top != Some(0) {
            bail!("that code has no line tables");
        } else {
            context.terminal.report(&figures::lines(&shown, total))?;
        }
        Ok(())
    }
}

#[derive(Default)]
struct Measurements {
    kernels: Vec<Measured>,
    /// The text of each source line that has instructions. It is only read for `--lines`.
    line_texts: BTreeMap<SourceLine, String>,
    warnings: BTreeSet<String>,
}

#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct SourceLine {
    package: String,
    file: String,
    line: u32,
}

impl SourceLine {
    fn of(cost: &LineCost, package: &str) -> Self {
        Self { package: package.to_owned(), file: cost.file.clone(), line: cost.line }
    }
}

/// Adds up what each source line costs in all the kernels that have it.
fn cost_by_line(kernels: &[Measured]) -> BTreeMap<SourceLine, LineCost> {
    let mut sums = BTreeMap::new();
    for kernel in kernels {
        for cost in &kernel.lines {
            let zero = LineCost { instructions: 0, spill_bytes: 0, ..cost.clone() };
            let sum = sums.entry(SourceLine::of(cost, &kernel.package)).or_insert(zero);
            sum.instructions += cost.instructions;
            sum.spill_bytes += cost.spill_bytes;
            sum.live_registers = sum.live_registers.max(cost.live_registers);
        }
    }
    sums
}

fn report_cache(context: &Context) -> Result<()> {
    let store = context.store()?;
    let max_size = context.environment.max_size()?;
    let usage = store.usage();
    let bytes = store.measure();
    let units = store.entries(Kind::Unit).count();
    let passed_on = passed_on::counts(&store);
    if context.global.json {
        context.terminal.json(&json!({
            "path": store.root().to_string_lossy(),
            "size": bytes,
            "max_size": max_size,
            "units": units,
            "hits": usage.hits,
            "misses": usage.misses,
            "saved_millis": usage.saved_millis,
            "passed_on": passed_on.iter().copied().collect::<BTreeMap<_, _>>(),
        }))?;
    } else {
        let mut table = Table::new(&[]);
        table.row(["cache", &store.root().to_string_lossy()]);
        table.row(["size", &format!("{} of at most {}", size(bytes), size(max_size))]);
        table.row(["units", &units.to_string()]);
        table.row(["hits", &hits_with_rate(&usage)]);
        table.row(["misses", &usage.misses.to_string()]);
        table.row(["compile time saved", &duration(usage.saved_millis)]);
        if !passed_on.is_empty() {
            let counts: Vec<_> = passed_on.iter().map(|(reason, calls)| format!("{calls} {reason}")).collect();
            table.row(["passed on to nvcc", &counts.join(", ")]);
        }
        context.terminal.report(&table.render())?;
    }
    if units == 0 {
        context.terminal.note(&format!("the cache is empty. {BUILD_FIRST} to fill it"));
    }
    Ok(())
}

fn hits_with_rate(usage: &Usage) -> String {
    let lookups = usage.hits.saturating_add(usage.misses);
    if lookups == 0 {
        return usage.hits.to_string();
    }
    let percent = usage.hits as f64 * 100.0 / lookups as f64;
    format!("{} ({percent:.0}%)", usage.hits)
}
