//! Examining one recorded build, by putting its request through the engine again with compilers forbidden.

use kdump_build::internal::building::{Built, Prepared, check};
use kdump_build::internal::records::{BuildRecord, Listed, Outcome, Subject, Unit};
use kdump_cache::Store;

use super::{Finding, State};
use crate::context::Context;
use crate::query::explain::{Difference, counterpart, differences};

/// Returns one finding for each unit that the build had, or would have now.
///
/// It may run preprocessors, and writes nothing.
pub fn examine(build: &BuildRecord, context: &Context, store: &Store) -> Vec<Finding> {
    let mut findings = Vec::new();
    let today = match units_today(build, context) {
        Ok(units) => units,
        Err(cause) => {
            for listed in &build.units {
                findings.push(Diagnosis::new(State::Stale, &cause.to_string()).for_unit(&listed.name, build));
            }
            return findings;
        }
    };

    for listed in &build.units {
        let now = today.iter().find(|built| built.unit.name == listed.name);
        findings.push(diagnose(listed, now, store).for_unit(&listed.name, build));
    }
    for built in &today {
        if build.units.iter().all(|listed| listed.name != built.unit.name) {
            findings.push(Diagnosis::new(State::Stale, "its source is new").for_unit(&built.unit.name, build));
        }
    }
    findings
}

fn units_today(build: &BuildRecord, context: &Context) -> kdump_build::Result<Vec<Built>> {
    let environment = context.environment.as_recorded(&build.variables);
    check(&Prepared::unchanged(build.request.clone(), &environment)?, &environment)
}

/// A [`Finding`] without the names of its unit and package.
struct Diagnosis {
    state: State,
    reason: Option<String>,
    differences: Vec<Difference>,
}

impl Diagnosis {
    fn new(state: State, reason: &str) -> Self {
        Self { state, reason: Some(reason.to_owned()), differences: Vec::new() }
    }

    fn for_unit(self, name: &str, build: &BuildRecord) -> Finding {
        Finding {
            package: build.request.package.clone(),
            name: name.to_owned(),
            state: self.state,
            reason: self.reason,
            differences: self.differences,
        }
    }
}

/// `listed` is the unit as the build recorded it, and `now` is what the same request gives today.
fn diagnose(listed: &Listed, now: Option<&Built>, store: &Store) -> Diagnosis {
    if listed.outcome == Outcome::Failed {
        return Diagnosis::new(State::Failed, "it did not compile");
    }
    // A unit that was purged and then fetched lacks the recipes for its later stages until it is built again.
    let stored = Unit::load(store, listed.id).filter(|unit| !unit.is_imported);
    let Some(now) = now else {
        let is_device_link = stored.is_some_and(|unit| unit.is_device_link());
        let reason = if is_device_link { "a unit that it links has changed" } else { "its source is gone" };
        return Diagnosis::new(State::Stale, reason);
    };
    let Some(stored) = stored else {
        return Diagnosis::new(State::Purged, "it is no longer in the cache");
    };
    let is_uncacheable = listed.outcome == Outcome::Uncacheable;
    if now.unit.id == listed.id && !is_uncacheable {
        return Diagnosis { state: State::Fresh, reason: None, differences: Vec::new() };
    }

    let mut differences = all_differences(&stored, now, store);
    // Changed inputs and folders are reported only if no cause is found. For an uncacheable unit they never are,
    // because its inputs may differ in every run.
    if is_uncacheable || differences.iter().any(is_cause) {
        differences.retain(is_cause);
    }

    if !differences.is_empty() {
        Diagnosis { state: State::Stale, reason: None, differences }
    } else if is_uncacheable {
        Diagnosis { state: State::Uncacheable, reason: stored.uncacheable, differences }
    } else if now.unit.failure.is_some() || stored.runs(store).len() < stored.steps.len() {
        Diagnosis::new(State::Purged, "a part of it is damaged or no longer in the cache")
    } else {
        Diagnosis::new(State::Stale, "its architectures, or the tools for its later stages, have changed")
    }
}

/// What differs in any of the unit's steps, without repetitions.
fn all_differences(stored: &Unit, now: &Built, store: &Store) -> Vec<Difference> {
    let old_runs = stored.runs(store);
    let mut found = Vec::new();
    for run in &now.runs {
        let Some(old_run) = counterpart(run, &old_runs) else { continue };
        for difference in differences(old_run, run, store) {
            if !found.contains(&difference) {
                found.push(difference);
            }
        }
    }
    found
}

/// Whether a difference is a cause in itself. A changed input only follows from a change in an earlier step.
fn is_cause(difference: &Difference) -> bool {
    difference.subject != Subject::Input && !difference.subject.is_circumstantial()
}
