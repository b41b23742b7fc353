use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};

use anyhow::{Result, bail};
use clap::Args;
use kdump_cache::Kind;
use serde_json::json;

use super::Verdict;
use crate::context::Context;
use crate::inspect::Inspector;
use crate::inspect::figures::{Figure, LineCost, Measured};
use crate::select::{BUILD_FIRST, Origin, SELECTOR_HELP, Scope, without_failed};
use crate::view::figures;
use crate::view::format::{duration, size};
use crate::view::table::Table;

/// How many source lines are ranked unless --top says otherwise. Those that spill are always shown.
const MOST_LINES: usize = 20;

/// Give each kernel's registers, spills, memory and instructions
///
/// The figures are those of ptxas. Sizes are bytes.
#[derive(Args)]
#[command(after_help = "Examples:
  cargo kdump stats --sort registers --top 10
  cargo kdump stats softmax_f32 --lines       Its source lines, by instructions and spills
  cargo kdump stats --cache                   The cache's size, hits and misses")]
pub struct Stats {
    #[arg(help = SELECTOR_HELP)]
    selector: Option<String>,
    /// Put the largest first
    #[arg(long, value_name = "FIGURE")]
    sort: Option<Figure>,
    /// Show only this many rows
    #[arg(long, value_name = "N")]
    top: Option<usize>,
    /// Rank source lines by their instructions, and point at those that spill
    #[arg(long)]
    lines: bool,
    /// Report on the cache
    #[arg(long, conflicts_with_all = ["selector", "sort", "top", "lines", "from"])]
    cache: bool,
    #[command(flatten)]
    scope: Scope,
    #[command(flatten)]
    origin: Origin,
}

impl Stats {
    pub fn run(self, context: &Context) -> Result<Verdict> {
        let context = &self.origin.open(context)?;
        if self.cache {
            return report_cache(context);
        }
        let (inspector, selector) = (Inspector::open(context)?, self.selector.as_deref());
        let entries = self.scope.entries(context, &inspector.store, selector)?;
        let choices = without_failed(self.scope.require(&entries, selector, &context.folder)?, context);
        let (mut kernels, mut texts, mut warnings) = (Vec::new(), BTreeMap::new(), BTreeSet::new());
        for (measured, quoted, warning) in inspector.each_branch(&choices, &self.scope, |branch, names| {
            let (measured, warning) = branch.measure_anyhow(names)?;
            let (sources, lines) = (
                inspector.sources(&branch.unit),
                measured.iter().filter(|_| self.lines).flat_map(|kernel| &kernel.lines),
            );
            let quoted: Vec<_> = lines
                .map(|line| {
                    ((branch.unit.package.clone(), line.file.clone(), line.line), sources.quote(&line.position()))
                })
                .collect();
            Ok((measured, quoted, warning))
        })? {
            kernels.extend(measured);
            texts.extend(quoted);
            warnings.extend(warning);
        }
        drop(inspector);
        warnings.iter().for_each(|warning| context.terminal.warning(warning));
        if kernels.is_empty() {
            bail!("there is no kernel in that; `cargo kdump list --kernels` shows them all");
        }
        if self.lines {
            return self.report_lines(&kernels, &texts, context);
        }

        self.sort.iter().for_each(|figure| kernels.sort_by_key(|kernel| Reverse(figure.of(&kernel.figures))));
        let is_single =
            kernels.iter().all(|kernel| (&kernel.id, &kernel.kernel) == (&kernels[0].id, &kernels[0].kernel));
        kernels.truncate(self.top.unwrap_or(usize::MAX));
        if context.global.json {
            context.terminal.json(&json!({ "kernels": kernels }))?;
        } else {
            let details = kernels.iter().filter(|_| is_single).map(|kernel| format!("\n{}", figures::details(kernel)));
            context.terminal.report(&(figures::table(&kernels) + &details.collect::<String>()))?;
        }
        Ok(Verdict::Good)
    }

    /// A line that several kernels have counts for them all.
    fn report_lines(
        &self,
        kernels: &[Measured],
        texts: &BTreeMap<(String, String, u32), String>,
        context: &Context,
    ) -> Result<Verdict> {
        let mut sums: BTreeMap<_, LineCost> = BTreeMap::new();
        for (kernel, line) in kernels.iter().flat_map(|kernel| kernel.lines.iter().map(move |line| (kernel, line))) {
            let empty = || LineCost { instructions: 0, spill_bytes: 0, ..line.clone() };
            let sum = sums.entry((kernel.package.clone(), line.file.clone(), line.line)).or_insert_with(empty);
            (sum.instructions, sum.spill_bytes) =
                (sum.instructions + line.instructions, sum.spill_bytes + line.spill_bytes);
        }
        let mut lines: Vec<_> =
            sums.into_iter().map(|(key, cost)| (cost, texts.get(&key).cloned().unwrap_or_default())).collect();
        lines.sort_by_key(|(cost, _)| {
            Reverse((if self.sort == Some(Figure::Spill) { cost.spill_bytes } else { 0 }, cost.instructions))
        });
        let most = self.top.unwrap_or(if context.global.json { usize::MAX } else { MOST_LINES });
        let is_shown = |(rank, (cost, _)): &(usize, (LineCost, String))| {
            *rank < most || (self.top.is_none() && cost.spill_bytes > 0)
        };
        let lines: Vec<_> = lines.into_iter().enumerate().filter(is_shown).map(|(_, line)| line).collect();
        let total = kernels.iter().map(|kernel| kernel.figures.instructions).sum();
        if context.global.json {
            let lines: Vec<_> = lines.iter().map(|(cost, _)| cost).collect();
            context.terminal.json(&json!({ "instructions": total, "lines": lines }))?;
        } else if lines.is_empty() {
            bail!("that code has no line tables");
        } else {
            context.terminal.report(&figures::lines(&lines, total))?;
        }
        Ok(Verdict::Good)
    }
}

fn report_cache(context: &Context) -> Result<Verdict> {
    let (store, max_size) = (context.store()?, context.environment.max_size()?);
    let (usage, bytes, units) = (store.usage(), store.measure(), store.entries(Kind::Unit).count());
    if context.global.json {
        context.terminal.json(&json!({
            "path": store.root().to_string_lossy(),
            "size": bytes,
            "max_size": max_size,
            "units": units,
            "hits": usage.hits,
            "misses": usage.misses,
            "saved_millis": usage.saved_millis,
        }))?;
    } else {
        let asked = usage.hits.saturating_add(usage.misses);
        let share =
            if asked == 0 { String::new() } else { format!(" ({:.0}%)", usage.hits as f64 * 100.0 / asked as f64) };
        let mut table = Table::new(&[]);
        table.row(["cache", &store.root().to_string_lossy()]);
        table.row(["size", &format!("{} of at most {}", size(bytes), size(max_size))]);
        table.row(["units", &units.to_string()]);
        table.row(["hits", &format!("{}{share}", usage.hits)]);
        table.row(["misses", &usage.misses.to_string()]);
        table.row(["compile time saved", &duration(usage.saved_millis)]);
        context.terminal.report(&table.render())?;
    }
    if units == 0 {
        context.terminal.note(&format!("the cache is empty. {BUILD_FIRST} to fill it"));
    }
    Ok(Verdict::Good)
}
