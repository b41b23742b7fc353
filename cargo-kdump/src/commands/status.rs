//! `cargo kdump status`.

use anyhow::{Result, bail};
use clap::Args;
use kdump_build::internal::text::printable;
use serde_json::json;

use super::Verdict;
use crate::context::Context;
use crate::query::select::Scope;
use crate::query::staleness::{Finding, State, survey};
use crate::text::quantities::count;
use crate::workspace::Workspace;

/// How many differences of one unit are printed without `--verbose`.
const MOST_PRINTED: usize = 4;

/// Check by content whether the latest builds are still right, and exit with 1 if not
///
/// Cargo goes by modification times, so it cannot see a backdated file or a compiler swapped in place. This can.
#[derive(Args)]
#[command(after_help = "Examples:\n  cargo kdump status\n  cargo kdump status -p my-kernels --json")]
pub struct Status {
    /// Only this package's units
    #[arg(short, long, value_name = "NAME")]
    package: Vec<String>,
}

impl Status {
    pub fn run(self, context: &Context) -> Result<Verdict> {
        let terminal = context.terminal;
        let store = context.store()?;
        let scope = Scope { package: self.package, ..Scope::default() };
        let findings = survey(&Workspace::find(context)?, &scope, context, &store);
        if findings.is_empty() && scope.is_narrowed() {
            bail!("{}", scope.emptiness());
        }
        let outdated = findings.iter().filter(|finding| needs_rebuild(finding.state)).count();

        if context.global.json {
            terminal.json(&json!({ "fresh": outdated == 0, "units": findings }))?;
        } else {
            let limit = if terminal.verbose { usize::MAX } else { MOST_PRINTED };
            let shown = findings.iter().filter(|finding| terminal.verbose || finding.state != State::Fresh);
            let text: String = shown.map(|finding| render(finding, limit)).collect();
            terminal.report(&printable(&text))?;
        }

        let units = count(findings.len(), "unit");
        if findings.is_empty() {
            terminal.note(&scope.emptiness());
        } else if outdated == 0 {
            terminal.status("Checked", &format!("{units}; none is stale"));
        } else {
            let advice = format!("{outdated} must be built again, with `cargo kdump build` or `compile`");
            terminal.status("Checked", &format!("{units}; {advice}"));
        }
        Ok(Verdict::good_if(outdated == 0))
    }
}

fn needs_rebuild(state: State) -> bool {
    !matches!(state, State::Fresh | State::Uncacheable)
}

fn render(finding: &Finding, limit: usize) -> String {
    let mut text = format!("{} ({}): {}\n", finding.name, finding.package, state_name(finding.state));
    if let Some(reason) = &finding.reason {
        text += &format!("  {reason}\n");
    }
    for difference in finding.differences.iter().take(limit) {
        text += &format!("  {}\n", difference.sentence());
    }
    if finding.differences.len() > limit {
        text += &format!("  and {} more\n", finding.differences.len() - limit);
    }
    text
}

fn state_name(state: State) -> &'static str {
    match state {
        State::Fresh => "fresh",
        State::Stale => "stale",
        State::Purged => "purged",
        State::Failed => "failed",
        State::Uncacheable => "uncacheable",
    }
}
