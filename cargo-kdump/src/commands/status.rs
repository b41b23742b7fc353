use anyhow::{Result, bail};
use clap::Args;
use kdump_build::internal::printable;
use serde_json::json;

use super::Verdict;
use crate::context::Context;
use crate::select::Scope;
use crate::staleness::{Finding, State, survey};
use crate::view::format::count;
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
        let (store, terminal) = (context.store()?, context.terminal);
        let scope = Scope { package: self.package, ..Scope::default() };
        let findings = survey(&Workspace::find(context)?, &scope, context, &store);
        if findings.is_empty() && scope.is_narrowed() {
            bail!("{}", scope.emptiness());
        }
        let outdated =
            findings.iter().filter(|finding| !matches!(finding.state, State::Fresh | State::Uncacheable)).count();
        if context.global.json {
            terminal.json(&json!({ "fresh": outdated == 0, "units": findings }))?;
        } else {
            let limit = if terminal.verbose { usize::MAX } else { MOST_PRINTED };
            let shown = findings.iter().filter(|finding| terminal.verbose || finding.state != State::Fresh);
            terminal.report(&printable(&shown.map(|finding| render(finding, limit)).collect::<String>()))?;
        }
        match (findings.len(), outdated) {
            (0, _) => terminal.note(&scope.emptiness()),
            (units, 0) => terminal.status("Checked", &format!("{}; none is stale", count(units, "unit"))),
            (units, _) => terminal.status(
                "Checked",
                &format!(
                    "{}; {outdated} must be built again, with `cargo kdump build` or `compile`",
                    count(units, "unit")
                ),
            ),
        }
        Ok(Verdict::good_if(outdated == 0))
    }
}

fn render(finding: &Finding, limit: usize) -> String {
    let causes = finding
        .reason
        .iter()
        .cloned()
        .chain(finding.differences.iter().take(limit).map(|difference| difference.sentence()));
    let more = (finding.differences.len() > limit).then(|| format!("and {} more", finding.differences.len() - limit));
    let causes: String = causes.chain(more).map(|cause| format!("  {cause}\n")).collect();
    format!("{} ({}): {}\n{causes}", finding.name, finding.package, format!("{:?}", finding.state).to_lowercase())
}
