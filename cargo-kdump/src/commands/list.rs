use std::collections::BTreeSet;

use anyhow::Result;
use clap::Args;
use kdump_build::internal::Outcome;
use serde::Serialize;

use super::Verdict;
use crate::context::Context;
use crate::select::{Choice, Entry, SELECTOR_HELP, Scope};
use crate::summary::Summary;
use crate::view::format::{age, size};
use crate::view::table::Table;

/// List the units of this workspace's latest builds, dependencies included
#[derive(Args)]
#[command(after_help = "Examples:
  cargo kdump list
  cargo kdump list --kernels -p candle-kernels
  cargo kdump list softmax --all --arch sm_90 --toolchain nvcc")]
pub struct List {
    #[arg(help = SELECTOR_HELP)]
    selector: Option<String>,
    /// List kernels in place of units
    #[arg(long)]
    kernels: bool,
    #[command(flatten)]
    scope: Scope,
}

/// A unit in JSON, here and in the manifest that `extract` writes.
#[derive(Serialize)]
pub struct Described<'a> {
    #[serde(flatten)]
    summary: &'a Summary,
    outcome: &'static str,
    built: Option<u64>,
}

impl Entry {
    pub fn described(&self) -> Described<'_> {
        let outcome = match (&self.build, &self.summary.failure, &self.summary.uncacheable) {
            (Some((_, listed)), ..) => listed.outcome,
            (_, Some(_), _) => Outcome::Failed,
            (_, _, Some(_)) => Outcome::Uncacheable,
            _ => Outcome::Compiled,
        };
        Described {
            summary: &self.summary,
            outcome: outcome.name(),
            built: self.build.as_ref().map(|(build, _)| build.started),
        }
    }
}

impl List {
    pub fn run(mut self, context: &Context) -> Result<Verdict> {
        self.scope.needs_no_kernels = !self.kernels && !context.global.json;
        let (terminal, selector) = (context.terminal, self.selector.as_deref());
        let entries = self.scope.entries(context, &context.store()?, selector)?;
        let choices =
            if entries.is_empty() { Vec::new() } else { self.scope.require(&entries, selector, &context.folder)? };
        let mut units: Vec<&Entry> = choices.iter().map(|choice| choice.entry).collect();
        units.dedup_by_key(|entry| &entry.summary.id);

        if context.global.json {
            #[derive(Serialize)]
            struct Listing<'a> {
                units: Vec<Described<'a>>,
            }
            terminal.json(&Listing { units: units.iter().map(|entry| entry.described()).collect() })?;
        } else if !units.is_empty() {
            terminal.report(&if self.kernels { kernel_table(&choices) } else { unit_table(&units) })?;
        }

        let later: BTreeSet<_> =
            units.iter().flat_map(|entry| &entry.summary.stages_on_request).map(String::as_str).collect();
        if units.is_empty() {
            terminal.note(&self.scope.emptiness());
        } else if terminal.shows_progress() && !self.kernels && !context.global.json {
            let stages: Vec<_> = ["source", "log"].into_iter().chain(later).collect();
            terminal.note(&format!(
                "`cargo kdump show UNIT --stage STAGE` prints these stages, and also: {}",
                stages.join(", ")
            ));
        }
        Ok(Verdict::Good)
    }
}

fn unit_table(units: &[&Entry]) -> String {
    let mut table =
        Table::new(&["PACKAGE", "UNIT", "ARCH", "COMPILER", "KERNELS", "STAGES", "SIZE", "OUTCOME", "AGE", "ID"]);
    for Described { summary, outcome, built } in units.iter().map(|entry| entry.described()) {
        let stages: Vec<_> =
            summary.stages.iter().map(String::as_str).filter(|stage| !["source", "log"].contains(stage)).collect();
        table.row([
            &summary.package,
            &summary.name,
            &summary.archs.join("+"),
            &summary.toolchain(),
            &format!("{:>7}", summary.kernel_count),
            &if stages.is_empty() { "log".to_owned() } else { stages.join(",") },
            &size(summary.size),
            outcome,
            &age(built.unwrap_or(summary.created)),
            summary.short_id(),
        ]);
    }
    table.render()
}

fn kernel_table(choices: &[Choice<'_>]) -> String {
    let mut table = Table::new(&["PACKAGE", "UNIT", "ARCH", "KERNEL"]);
    for Choice { entry: Entry { summary, .. }, kernel } in choices {
        for kernel in kernel.map_or(summary.kernels.as_slice(), std::slice::from_ref) {
            let mangled = if kernel.name == kernel.demangled { String::new() } else { format!("  [{}]", kernel.name) };
            table.row([
                &summary.package,
                &summary.name,
                &kernel.archs.join("+"),
                &format!("{}{mangled}", kernel.demangled),
            ]);
        }
    }
    table.render()
}
