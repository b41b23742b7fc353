//! `cargo kdump why`.

use anyhow::Result;
use clap::Args;
use kdump_build::internal::text::printable;
use serde_json::json;

use super::Verdict;
use crate::context::Context;
use crate::query::explain::{Difference, Explained, Step, explain};
use crate::query::select::{SELECTOR_HELP, Scope};

/// How many differences of one step are printed without `--verbose`.
const MOST_PRINTED: usize = 6;

/// Say why each step of the latest build ran
///
/// It names the file, flag, variable or tool that differed from the nearest earlier build, with the old and the new.
#[derive(Args)]
#[command(after_help = "Examples:\n  cargo kdump why\n  cargo kdump why saxpy --verbose", mut_arg("all", |all| all.hide(true)))]
pub struct Why {
    #[arg(help = SELECTOR_HELP)]
    selector: Option<String>,
    #[command(flatten)]
    scope: Scope,
}

impl Why {
    pub fn run(self, context: &Context) -> Result<Verdict> {
        let store = context.store()?;
        let selector = self.selector.as_deref();
        // Only a unit of the latest builds has a build to explain.
        let scope = Scope { all: false, ..self.scope };
        let mut entries = scope.entries(context, &store, selector)?;
        entries.retain(|entry| entry.build.is_some());
        let mut choices = scope.require(&entries, selector, &context.folder)?;
        choices.dedup_by_key(|choice| &choice.entry.summary.id);

        let mut units = Vec::new();
        for choice in &choices {
            if let Some((build, listed)) = &choice.entry.build {
                units.push(explain(choice.entry, build, listed, &store)?);
            }
        }

        if context.global.json {
            context.terminal.json(&json!({ "units": units }))?;
        } else {
            let limit = if context.terminal.verbose { usize::MAX } else { MOST_PRINTED };
            let text: String = units.iter().map(|unit| render(unit, limit)).collect();
            context.terminal.report(&text)?;
        }
        Ok(Verdict::Good)
    }
}

/// The unit's heading, followed by its steps if any of them ran.
fn render(unit: &Explained<'_>, limit: usize) -> String {
    let mut text = format!("{}\n", unit.heading);
    for remark in &unit.remarks {
        text += &format!("  {remark}\n");
    }
    if unit.steps.iter().any(|step| step.ran) {
        let mut already_shown = Vec::new();
        for step in &unit.steps {
            let outcome = match causes(step, limit, &mut already_shown).as_slice() {
                [] => "came from the cache".to_owned(),
                [cause] => format!("ran: {cause}"),
                causes => format!("ran:\n    {}", causes.join("\n    ")),
            };
            text += &format!("  {} {} {outcome}\n", step.step, step.arch);
        }
    }
    printable(&text)
}

/// Why a step ran. Several steps may share a difference, whose changed lines are then given only the first time.
fn causes<'a>(step: &'a Step, limit: usize, already_shown: &mut Vec<&'a Difference>) -> Vec<String> {
    let mut causes = Vec::new();
    if let Some(reason) = &step.reason {
        causes.push(reason.clone());
    }
    for difference in step.differences.iter().take(limit) {
        let mut cause = difference.sentence();
        if !already_shown.contains(&difference) {
            for line in &difference.lines {
                cause += &format!("\n      {line}");
            }
            already_shown.push(difference);
        }
        causes.push(cause);
    }
    if step.differences.len() > limit {
        causes.push(format!("and {} more; --verbose shows all", step.differences.len() - limit));
    }
    causes
}
