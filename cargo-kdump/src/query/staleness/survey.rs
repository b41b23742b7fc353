//! Examining all the builds of a workspace.

use std::collections::{HashMap, HashSet};
use std::path::{Path, PathBuf};

use kdump_build::internal::building::{Caller, profile_folder};
use kdump_build::internal::records::{BuildRecord, Listed, Stamp, Subject, millis_since_epoch};
use kdump_cache::Store;

use super::calls::CallExaminer;
use super::{Finding, State, examine};
use crate::context::Context;
use crate::query::select::{Entry, Scope, latest_entries};
use crate::workspace::Workspace;

/// The findings for the latest builds, followed by the changes that Cargo would miss in other profiles.
pub fn survey(workspace: &Workspace, scope: &Scope, context: &Context, store: &Store) -> Vec<Finding> {
    let survey = Survey { workspace, scope, context, store };
    let mut latest = workspace.latest_builds(store);
    latest.retain(|build| survey.covers(build));
    let entries = latest_entries(latest.clone(), store);

    let mut findings = Vec::new();
    let mut calls = CallExaminer::new(context, store);
    for build in &latest {
        match build.request.caller {
            Caller::Command => findings.extend(survey.examine_manual_compile(build, &entries)),
            Caller::BuildScript => findings.extend(survey.examine_build_script(build)),
            Caller::StandIn
                if entries.iter().any(|entry| entry.build_record().is_some_and(|own| own.id() == build.id())) =>
            {
                findings.extend(calls.examine(build));
            }
            Caller::StandIn | Caller::Program | Caller::Unknown(_) => {}
        }
    }
    findings.extend(survey.examine_other_profiles(&latest));
    findings
}

struct Survey<'a> {
    workspace: &'a Workspace,
    scope: &'a Scope,
    context: &'a Context,
    store: &'a Store,
}

impl Survey<'_> {
    /// Whether a build is in scope and its output folder still exists.
    fn covers(&self, build: &BuildRecord) -> bool {
        build.request.out_dir.is_dir() && self.scope.admits_package(&build.request.package, &build.request.version)
    }

    /// A unit that was compiled by hand counts until a later build replaces it, and so takes it out of `latest`.
    fn examine_manual_compile(&self, build: &BuildRecord, latest: &[Entry]) -> Vec<Finding> {
        let id = build.id();
        let own_entries = latest.iter().filter(|entry| entry.build_record().is_some_and(|own| own.id() == id));
        let remaining: Vec<&String> = own_entries.map(|entry| &entry.summary.name).collect();
        if remaining.is_empty() {
            return Vec::new();
        }
        let mut findings = examine(build, self.context, self.store);
        findings.retain(|finding| {
            let is_new_source = build.units.iter().all(|unit| unit.name != finding.name);
            is_new_source || remaining.contains(&&finding.name)
        });
        findings
    }

    fn examine_build_script(&self, build: &BuildRecord) -> Vec<Finding> {
        let is_due_to_run = Stamp::of(&build.request).is_marked();
        let mut findings = examine(build, self.context, self.store);
        for finding in &mut findings {
            if is_due_to_run && finding.state == State::Fresh {
                finding.state = State::Stale;
                finding.reason = Some("a later build failed or was cut short".into());
            }
        }
        findings
    }

    /// Other profiles are often out of date. That matters only where Cargo will not notice it.
    fn examine_other_profiles(&self, latest: &[BuildRecord]) -> Vec<Finding> {
        let examined: HashSet<_> = latest.iter().map(PackageProfile::of).collect();
        let mut newest_processes = HashMap::new();
        let mut findings = Vec::new();
        for build in self.workspace.builds(self.store) {
            let profile = PackageProfile::of(&build);
            if build.request.caller != Caller::BuildScript || !self.covers(&build) || examined.contains(&profile) {
                continue;
            }
            let reason = format!("in {}", profile.folder.clone().unwrap_or_default().display());
            // The builds come newest first, so the first process seen is the last one that ran the script.
            let newest_process = newest_processes.entry(profile).or_insert_with(|| build.process.clone());
            if *newest_process != build.process
                || self.workspace.has_dropped(&build)
                || Stamp::of(&build.request).is_marked()
            {
                continue;
            }
            for finding in examine(&build, self.context, self.store) {
                if is_hidden_from_cargo(&finding, &build) {
                    findings.push(Finding { reason: Some(reason.clone()), ..finding });
                }
            }
        }
        findings
    }
}

/// One package in one of Cargo's profiles.
#[derive(PartialEq, Eq, Hash)]
struct PackageProfile {
    package_root: PathBuf,
    /// A folder such as `target/debug`.
    folder: Option<PathBuf>,
}

impl PackageProfile {
    fn of(build: &BuildRecord) -> Self {
        Self {
            package_root: build.request.package_dir.clone(),
            folder: profile_folder(&build.request.out_dir).map(Path::to_owned),
        }
    }
}

/// Whether a tool or a file has changed, but no changed file is newer than the build. Cargo only compares times.
fn is_hidden_from_cargo(finding: &Finding, build: &BuildRecord) -> bool {
    let Some(listed) = build.units.iter().find(|listed| listed.name == finding.name) else { return false };
    let mut has_changed = false;
    for difference in &finding.differences {
        match difference.subject {
            Subject::File if is_missing_or_newer(&difference.name, listed, build) => return false,
            Subject::File | Subject::Tool => has_changed = true,
            _ => {}
        }
    }
    has_changed
}

fn is_missing_or_newer(file: &str, listed: &Listed, build: &BuildRecord) -> bool {
    let path = listed.roots.package.join(listed.roots.reveal(file));
    match path.metadata().and_then(|metadata| metadata.modified()) {
        Ok(modified) => millis_since_epoch(modified) > build.started,
        Err(_) => true,
    }
}
