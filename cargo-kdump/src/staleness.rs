//! Finding out, by content, whether a recorded build would deliver the same today.

use kdump_build::internal::{BuildRecord, Built, Listed, Outcome, Subject, Unit, check};
use kdump_cache::Store;
use serde::Serialize;

use crate::context::Context;
use crate::explain::{Difference, counterpart, differences};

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
        let (now, stored) =
            (today.units.iter().find(|built| built.unit.name == listed.name), Unit::load(store, listed.id));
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
