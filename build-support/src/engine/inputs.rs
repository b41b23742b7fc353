//! What Cargo must watch.

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;

use kdump_cache::Record;

use super::observer::Aspect;
use super::{Built, Session};
use crate::environment::FOR_OTHER_LANGUAGES;
use crate::language::Language;
use crate::record::Subject;
use crate::request::{Key, Request};
use crate::route::Plan;

/// All that a build's result depends on, as paths on this machine. Any of them may be missing.
#[derive(Debug, Default)]
pub struct Inputs {
    pub files: BTreeSet<PathBuf>,
    /// Each with the relative paths of the build folders in it.
    pub folders: BTreeMap<PathBuf, Vec<PathBuf>>,
    /// The names that may have been looked for in those folders.
    pub sought: BTreeSet<String>,
    /// Some tool read files without listing them.
    pub is_incomplete: bool,
    /// No variable named the toolchain, so another could come first in the search.
    pub was_searched_for: bool,
    /// Those that matter beside the ones that always do.
    pub variables: BTreeSet<String>,
}

impl Inputs {
    pub(super) fn write(&self, record: &mut Record) {
        record.push("files", self.files.iter().map(|file| file.to_string_lossy()));
        for (folder, skipped) in &self.folders {
            record.push("folder", [folder].into_iter().chain(skipped).map(|path| path.to_string_lossy()));
        }
        record.push("sought", &self.sought);
        record.push("variables", &self.variables);
        record.set("incomplete", self.is_incomplete);
        record.set("searched-for", self.was_searched_for);
    }

    pub(super) fn read(record: &Record) -> Option<Self> {
        let folder = |row: &[String]| Some((row.first()?.into(), row[1..].iter().map(PathBuf::from).collect()));
        Some(Self {
            files: record.row("files")?.iter().map(PathBuf::from).collect(),
            folders: record.rows("folder").map(folder).collect::<Option<_>>()?,
            sought: record.row("sought")?.iter().cloned().collect(),
            variables: record.row("variables")?.iter().cloned().collect(),
            is_incomplete: record.parsed("incomplete")?,
            was_searched_for: record.parsed("searched-for")?,
        })
    }
}

impl Session<'_> {
    pub fn inputs(&self, request: &Request, plans: &[Plan], units: &[Built]) -> Inputs {
        let mut inputs = Inputs::default();
        if request.cargo_out_dir().is_none() {
            return inputs;
        }
        let mut folders: BTreeSet<PathBuf> =
            request.values(Key::Dir).map(|dir| request.root.join(dir).components().collect()).collect();
        for (plan, built) in plans.iter().zip(units) {
            inputs.was_searched_for |= !plan.toolchain.is_named_in(self.environment, !plan.targets.gpus.is_empty());
            if matches!(plan.language, Language::OpenCl | Language::Rust) {
                inputs.variables.extend(FOR_OTHER_LANGUAGES.iter().map(|&name| name.to_owned()));
            }
            inputs.is_incomplete |=
                !plan.source.is_empty() && !built.runs.iter().any(|run| run.action.discovers_sources());
            inputs
                .files
                .extend(plan.steps.iter().chain(&plan.deferred).flat_map(|step| step.tool.files.iter().cloned()));
            for run in built.runs.iter().filter(|run| run.action.discovers_sources()) {
                inputs.sought.extend(run.sought.iter().cloned());
                for fact in run.facts.iter().filter(|fact| fact.subject.is_discovered()) {
                    let places = if fact.subject == Subject::Folder { &mut folders } else { &mut inputs.files };
                    places.insert(plan.roots.locate(&fact.name));
                }
            }
        }
        inputs.folders = folders
            .into_iter()
            .map(|folder| (folder.clone(), self.look(Aspect::Listing, &folder).skipped.clone()))
            .collect();
        inputs
    }
}
