use std::collections::HashMap;
use std::path::Path;

use anyhow::{Result, bail};
use clap::Args;
use kdump_build::internal::{BuildRecord, Caller, Stamp, Subject, millis_since_epoch, printable};
use kdump_cache::Store;
use serde_json::json;

use super::Verdict;
use crate::context::Context;
use crate::select::{Scope, latest_entries};
use crate::staleness::{Finding, State, examine};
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

fn survey(workspace: &Workspace, scope: &Scope, context: &Context, store: &Store) -> Vec<Finding> {
    let counts = |build: &BuildRecord| {
        build.request.out_dir.is_dir() && scope.admits_package(&build.request.package, &build.request.version)
    };
    let latest: Vec<_> = workspace.latest_builds(store).into_iter().filter(counts).collect();
    let listed = latest_entries(latest.clone(), store);
    let mut findings = Vec::new();
    for build in &latest {
        // A unit that was compiled by hand counts until a later build replaces it.
        let own = || listed.iter().filter(|entry| entry.build.as_ref().is_some_and(|(own, _)| own.id() == build.id()));
        if build.request.caller == Caller::Command && own().next().is_some() {
            let is_replaced = |name: &str| {
                build.units.iter().any(|unit| unit.name == name) && own().all(|entry| entry.summary.name != name)
            };
            findings.extend(examine(build, context, store).into_iter().filter(|finding| !is_replaced(&finding.name)));
        } else if build.request.caller == Caller::BuildScript {
            let is_pending = Stamp::of(&build.request).is_marked();
            findings.extend(examine(build, context, store).into_iter().map(|finding| match finding.state {
                State::Fresh if is_pending => Finding {
                    state: State::Stale,
                    reason: Some("a later build failed or was cut short".into()),
                    ..finding
                },
                _ => finding,
            }));
        }
    }

    // Other profiles are often behind, which matters only where Cargo will not notice.
    let place = |build: &BuildRecord| {
        (build.request.root.clone(), build.request.out_dir.ancestors().nth(3).map(Path::to_owned))
    };
    let mut runs: HashMap<_, _> = latest.iter().map(|build| (place(build), None)).collect();
    for build in
        workspace.builds(store).iter().filter(|build| build.request.caller == Caller::BuildScript && counts(build))
    {
        let is_newest =
            runs.entry(place(build)).or_insert(Some(build.process.clone())).as_ref() == Some(&build.process);
        if is_newest && !workspace.has_dropped(build) && !Stamp::of(&build.request).is_marked() {
            let reason = Some(format!("in {}", place(build).1.unwrap_or_default().display()));
            let unseen =
                examine(build, context, store).into_iter().filter(|finding| is_hidden_from_cargo(finding, build));
            findings.extend(unseen.map(|finding| Finding { reason: reason.clone(), ..finding }));
        }
    }
    findings
}

/// Whether a tool or file has changed, and no file that has changed is newer than the build.
fn is_hidden_from_cargo(finding: &Finding, build: &BuildRecord) -> bool {
    let Some(listed) = build.units.iter().find(|listed| listed.name == finding.name) else { return false };
    let is_newer = |name: &str| {
        let time = listed.roots.package.join(listed.roots.reveal(name)).metadata().and_then(|file| file.modified());
        !time.is_ok_and(|time| millis_since_epoch(time) <= build.started)
    };
    let about =
        |subject: Subject| finding.differences.iter().filter(move |difference| difference.subject == subject.name());
    about(Subject::File).chain(about(Subject::Tool)).next().is_some()
        && !about(Subject::File).any(|file| is_newer(&file.name))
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
