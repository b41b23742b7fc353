//! Finding out, by content, whether a recorded build would deliver the same today.

use std::collections::HashMap;
use std::path::Path;

use kdump_build::internal::{
    BuildRecord, Built, Caller, Listed, Outcome, Stamp, Subject, Unit, check, millis_since_epoch, profile_folder,
};
use kdump_cache::Store;
use serde::Serialize;

use crate::context::Context;
use crate::explain::{Difference, counterpart, differences};
use crate::select::{Scope, latest_entries};
use crate::workspace::Workspace;

#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum State {
    Fresh,
    Stale,
    Purged,
    Failed,
    /// Nothing can be said of it.
    Uncacheable,
}

#[derive(Debug, Serialize)]
pub struct Finding {
    pub package: String,
    pub name: String,
    pub state: State,
    pub reason: Option<String>,
    pub differences: Vec<Difference>,
}

/// Makes Cargo run the script of each build that would not deliver the same today, whichever profile it builds next.
pub fn mark_stale(build_folder: &Path, workspace: &Workspace, context: &Context) {
    let (is_ours, store) = (workspace.owner(), context.store());
    for stamp in Stamp::all_in(build_folder).into_iter().filter(|stamp| !stamp.is_marked()) {
        // Cargo would not run a script again only to repeat its trace.
        let is_tracing = context.environment.trace_setting().is_some();
        let is_fine = stamp.record().is_some_and(|build| {
            let is_fresh = |store| examine(&build, context, store).iter().all(|finding| finding.state == State::Fresh);
            !is_ours(&build) || (!is_tracing && store.as_ref().is_ok_and(is_fresh))
        });
        if !is_fine && let Err(cause) = stamp.mark() {
            context.terminal.warning(&format!("cannot mark {} as stale: {cause}", stamp.path.display()));
        }
    }
}

/// The findings for a whole workspace.
pub fn survey(workspace: &Workspace, scope: &Scope, context: &Context, store: &Store) -> Vec<Finding> {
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
    let place =
        |build: &BuildRecord| (build.request.root.clone(), profile_folder(&build.request.out_dir).map(Path::to_owned));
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

/// One finding for each unit that the build had, or would have now. It may run preprocessors, and writes nothing.
pub fn examine(build: &BuildRecord, context: &Context, store: &Store) -> Vec<Finding> {
    let finding = |name: &str, state, reason: Option<&str>| Finding {
        package: build.request.package.clone(),
        name: name.to_owned(),
        state,
        reason: reason.map(str::to_owned),
        differences: Vec::new(),
    };
    let today = match check(&build.request, &context.environment.as_recorded(&build.variables)) {
        Ok(report) => report,
        Err(cause) => {
            return build
                .units
                .iter()
                .map(|listed| finding(&listed.name, State::Stale, Some(&cause.to_string())))
                .collect();
        }
    };

    let judge = |listed: &Listed| {
        let now = today.units.iter().find(|built| built.unit.name == listed.name);
        // One that was purged and then fetched lacks the recipes for its later stages, until it is built again.
        let stored = Unit::load(store, listed.id).filter(|unit| !unit.is_imported);
        match (listed.outcome, now, &stored) {
            (Outcome::Failed, ..) => finding(&listed.name, State::Failed, Some("it did not compile")),
            (_, None, Some(unit)) if unit.source.is_empty() => {
                finding(&listed.name, State::Stale, Some("a unit that it links has changed"))
            }
            (_, None, _) => finding(&listed.name, State::Stale, Some("its source is gone")),
            (_, _, None) => finding(&listed.name, State::Purged, Some("it is no longer in the cache")),
            (_, Some(now), _) if now.unit.id == listed.id && listed.outcome != Outcome::Uncacheable => {
                finding(&listed.name, State::Fresh, None)
            }
            (outcome, Some(now), Some(unit)) => match changes(unit, now, outcome, store) {
                found if !found.is_empty() => {
                    Finding { differences: found, ..finding(&listed.name, State::Stale, None) }
                }
                _ if outcome == Outcome::Uncacheable => {
                    finding(&listed.name, State::Uncacheable, unit.uncacheable.as_deref())
                }
                _ if now.unit.failure.is_some() || unit.runs(store).len() < unit.steps.len() => {
                    finding(&listed.name, State::Purged, Some("a part of it is damaged or no longer in the cache"))
                }
                _ => finding(
                    &listed.name,
                    State::Stale,
                    Some("its architectures, or the tools for its later stages, have changed"),
                ),
            },
        }
    };
    let added = today.units.iter().filter(|built| build.units.iter().all(|listed| listed.name != built.unit.name));
    build
        .units
        .iter()
        .map(judge)
        .chain(added.map(|built| finding(&built.unit.name, State::Stale, Some("its source is new"))))
        .collect()
}

/// The causes of what differs. Changed inputs and folders count only if no cause is to be found.
fn changes(then: &Unit, now: &Built, outcome: Outcome, store: &Store) -> Vec<Difference> {
    let (runs, mut found) = (then.runs(store), Vec::new());
    for difference in now.runs.iter().flat_map(|run| Some(differences(counterpart(run, &runs)?, run, store))).flatten()
    {
        if !found.contains(&difference) {
            found.push(difference);
        }
    }
    let is_cause = |difference: &Difference| {
        Subject::from_name(difference.subject)
            .is_some_and(|subject| subject != Subject::Input && !subject.is_circumstantial())
    };
    // The inputs of an uncacheable unit may differ in every run.
    if outcome == Outcome::Uncacheable || found.iter().any(is_cause) {
        found.retain(is_cause);
    }
    found
}
