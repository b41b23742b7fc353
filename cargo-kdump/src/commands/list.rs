use std::collections::BTreeSet;

use anyhow::Result;
use clap::Args;
use serde::Serialize;

use super::Verdict;
use crate::context::Context;
use crate::select::{Choice, Described, Entry, Origin, SELECTOR_HELP, Scope};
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
    #[command(flatten)]
    origin: Origin,
}

impl List {
    pub fn run(mut self, context: &Context) -> Result<Verdict> {
        let context = &self.origin.open(context)?;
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

/// A tagged function that is no kernel gets a row too.
fn kernel_table(choices: &[Choice<'_>]) -> String {
    let has_tags = choices.iter().any(|choice| !choice.entry.summary.tags.is_empty());
    let header = ["PACKAGE", "UNIT", "ARCH", "TAG", "KERNEL"];
    let mut rows = Vec::new();
    for Choice { entry: Entry { summary, .. }, kernel, tag } in choices {
        let mut add = |archs: &[String], tag: String, name: String| {
            rows.push([summary.package.clone(), summary.name.clone(), archs.join("+"), tag, name]);
        };
        let is_chosen = |name: &String| tag.is_none_or(|tag| tag == name);
        let kernels = kernel.map_or(summary.kernels.as_slice(), std::slice::from_ref);
        for kernel in kernels.iter().filter(|kernel| tag.is_none() || kernel.tags.iter().any(is_chosen)) {
            let mangled = if kernel.name == kernel.demangled { String::new() } else { format!("  [{}]", kernel.name) };
            let tags = if kernel.tags.is_empty() { "-".to_owned() } else { kernel.tags.join(",") };
            add(&kernel.archs, tags, format!("{}{mangled}", kernel.demangled));
        }
        let is_on_kernel = |name: &String| summary.kernels.iter().any(|kernel| kernel.tags.contains(name));
        for tag in
            summary.tags.iter().filter(|tag| kernel.is_none() && is_chosen(&tag.name) && !is_on_kernel(&tag.name))
        {
            let place = if tag.file.is_empty() { String::new() } else { format!(" at {}:{}", tag.file, tag.line) };
            let function =
                if tag.function.is_empty() { "a lambda".into() } else { format!("the function {}", tag.function) };
            add(&summary.archs, tag.name.clone(), format!("({function}{place})"));
        }
    }
    let is_shown = |&(column, _): &(usize, &str)| has_tags || header[column] != "TAG";
    let mut table =
        Table::new(&header.into_iter().enumerate().filter(is_shown).map(|(_, cell)| cell).collect::<Vec<_>>());
    for row in &rows {
        table.row(row.iter().map(String::as_str).enumerate().filter(is_shown).map(|(_, cell)| cell));
    }
    table.render()
}
