//! What Cargo must watch.

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;

use kdump_cache::Record;

use super::built::Built;
use super::plan::Plan;
use crate::engine::observer::Observer;
use crate::format::fact::Subject;
use crate::model::request::{Caller, Request, SettingKey};
use crate::model::scan::Disk;
use crate::tools::probe::Prober;

/// All that a build's result depends on, as paths on this machine. Any of them may be missing.
#[derive(Debug, Default)]
pub struct Inputs {
    pub files: BTreeSet<PathBuf>,
    /// Each has the relative paths of the build folders in it.
    pub folders: BTreeMap<PathBuf, Vec<PathBuf>>,
    /// The names that may have been looked for in those folders.
    pub sought: BTreeSet<String>,
    /// Some tool read files without listing them.
    pub is_incomplete: bool,
    /// No variable named the toolchain, so another could come first in the search.
    pub was_searched_for: bool,
    /// The variables that matter, beside those that always do.
    pub variables: BTreeSet<String>,
}

impl Inputs {
    /// They are empty unless Cargo has asked for the build.
    pub(super) fn gather(
        request: &Request,
        plans: &[Plan],
        units: &[Built],
        prober: &Prober<'_>,
        observer: &Observer,
    ) -> Self {
        let mut inputs = Self::default();
        if request.caller != Caller::BuildScript {
            return inputs;
        }
        inputs.variables.extend(prober.variables.iter().map(|&name| name.to_owned()));
        for dir in request.values(SettingKey::Dir) {
            inputs.folders.insert(request.package_dir.join(dir).components().collect(), Vec::new());
        }
        for (plan, built) in plans.iter().zip(units) {
            inputs.was_searched_for |= !plan.has_tools_named_in(prober.environment);
            inputs.add_unit(plan, built);
        }
        for (folder, build_folders) in &mut inputs.folders {
            build_folders.clone_from(&observer.folder(folder).tree.skipped);
        }
        inputs
    }

    fn add_unit(&mut self, plan: &Plan, built: &Built) {
        self.files.extend(plan.tool_files().cloned());
        let readers: Vec<_> = built.runs.iter().filter(|run| run.action.discovers_sources()).collect();
        self.is_incomplete |= readers.is_empty() && !plan.graph.is_device_link();
        for run in readers {
            self.sought.extend(run.sought.iter().cloned());
            for fact in run.discovered_facts() {
                match fact.subject {
                    Subject::Folder => {
                        self.folders.insert(plan.graph.roots.locate(&fact.name), Vec::new());
                    }
                    Subject::File | Subject::Twin | Subject::Presence => {
                        self.files.insert(plan.graph.roots.locate(&fact.name));
                    }
                    // The others are about files that are named already.
                    _ => {}
                }
            }
        }
    }

    pub(super) fn write(&self, record: &mut Record) {
        record.push("files", self.files.iter().map(|file| file.to_string_lossy()));
        for (folder, build_folders) in &self.folders {
            record.push("folder", [folder].into_iter().chain(build_folders).map(|path| path.to_string_lossy()));
        }
        record.push("sought", &self.sought);
        record.push("variables", &self.variables);
        record.set("incomplete", self.is_incomplete);
        record.set("searched-for", self.was_searched_for);
    }

    pub(super) fn read(record: &Record) -> Option<Self> {
        let mut folders = BTreeMap::new();
        for row in record.rows("folder") {
            let (folder, build_folders) = row.split_first()?;
            folders.insert(folder.into(), build_folders.iter().map(PathBuf::from).collect());
        }
        Some(Self {
            files: record.row("files")?.iter().map(PathBuf::from).collect(),
            folders,
            sought: record.row("sought")?.iter().cloned().collect(),
            variables: record.row("variables")?.iter().cloned().collect(),
            is_incomplete: record.parsed("incomplete")?,
            was_searched_for: record.parsed("searched-for")?,
        })
    }
}
