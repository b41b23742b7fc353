use anyhow::Result;
use clap::Args;
use kdump_build::internal::printable;
use serde_json::json;

use super::Verdict;
use crate::context::Context;
use crate::explain::{Difference, Explained, explain};
use crate::select::{SELECTOR_HELP, Scope};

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
        let (store, scope) = (context.store()?, Scope { all: false, ..self.scope });
        let mut entries = scope.entries(context, &store, self.selector.as_deref())?;
        entries.retain(|entry| entry.build.is_some());
        let mut choices = scope.require(&entries, self.selector.as_deref(), &context.folder)?;
        choices.dedup_by_key(|choice| &choice.entry.summary.id);
        let builds = choices.iter().filter_map(|choice| Some((choice.entry, choice.entry.build.as_ref()?)));
        let units =
            builds.map(|(entry, (build, listed))| explain(entry, build, listed, &store)).collect::<Result<Vec<_>>>()?;

        if context.global.json {
            context.terminal.json(&json!({ "units": units }))?;
        } else {
            let limit = if context.terminal.verbose { usize::MAX } else { MOST_PRINTED };
            context.terminal.report(&units.iter().map(|unit| render(unit, limit)).collect::<String>())?;
        }
        Ok(Verdict::Good)
    }
}

fn render(unit: &Explained<'_>, limit: usize) -> String {
    let mut text = format!("{}\n", unit.heading);
    let mut told: Vec<&Difference> = Vec::new();
    for step in unit.steps.iter().filter(|_| unit.steps.iter().any(|step| step.ran)) {
        let mut causes: Vec<String> = step.reason.iter().cloned().collect();
        for difference in step.differences.iter().take(limit) {
            let lines =
                difference.lines.iter().filter(|_| !told.contains(&difference)).map(|line| format!("\n      {line}"));
            causes.push(difference.sentence() + &lines.collect::<String>());
            told.push(difference);
        }
        causes.extend(
            (step.differences.len() > limit)
                .then(|| format!("and {} more; --verbose shows all", step.differences.len() - limit)),
        );
        text += &format!("  {} {} ", step.step, step.arch);
        text += &match causes.as_slice() {
            [] => "came from the cache\n".to_owned(),
            [cause] => format!("ran: {cause}\n"),
            _ => format!("ran:\n    {}\n", causes.join("\n    ")),
        };
    }
    printable(&text)
}
