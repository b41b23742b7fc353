//! The calls of nvcc that kdump stood in for. Their callers often miss an edited header, but kdump knows what each read.

use std::collections::HashMap;
use std::fs::{self, File};
use std::path::{Path, PathBuf};

use kdump_build::internal::building::{Caller, Request, SettingKey, SourceCheck, profile_folder, script_output};
use kdump_build::internal::compilers::{Prober, toolkit};
use kdump_build::internal::os::RealPath;
use kdump_build::internal::records::{BuildRecord, Outcome, Unit};
use kdump_cache::Store;

use super::{Finding, State, examine};
use crate::context::Context;
use crate::workspace::Workspace;

/// The file that a call was to write.
pub fn output_of(request: &Request) -> Option<PathBuf> {
    let output = request.values(SettingKey::FinalOutput).chain(request.values(SettingKey::Output)).next()?;
    Some(request.working_folder().join(output))
}

/// Examines many calls. Most are as they were, and for those it starts no tool.
pub struct CallExaminer<'a> {
    context: &'a Context,
    store: &'a Store,
    sources: Option<SourceCheck>,
    /// The present version of each nvcc, if that is still there.
    versions: HashMap<String, Option<String>>,
}

impl<'a> CallExaminer<'a> {
    pub fn new(context: &'a Context, store: &'a Store) -> Self {
        Self {
            context,
            store,
            sources: SourceCheck::new(&context.environment, &context.folder).ok(),
            versions: HashMap::new(),
        }
    }

    /// A call whose file is gone has no findings, since its caller will make it again. Nor has a link, which is
    /// stale only if its objects are.
    pub fn examine(&mut self, build: &BuildRecord) -> Vec<Finding> {
        let is_link = build.request.values(SettingKey::LinkInput).next().is_some();
        if is_link || !output_of(&build.request).is_some_and(|file| file.is_file()) {
            return Vec::new();
        }
        if !self.is_plainly_fresh(build) {
            return examine(build, self.context, self.store);
        }
        let fresh = |name: &String| Finding {
            package: build.request.package.clone(),
            name: name.clone(),
            state: State::Fresh,
            reason: None,
            differences: Vec::new(),
        };
        build.units.iter().map(|listed| fresh(&listed.name)).collect()
    }

    fn is_plainly_fresh(&mut self, build: &BuildRecord) -> bool {
        let version = self.version_of_nvcc(&build.request);
        build.units.iter().all(|listed| {
            let (Some(unit), Some(sources)) = (Unit::load(self.store, listed.id), &self.sources) else { return false };
            let runs = unit.runs(self.store);
            !matches!(listed.outcome, Outcome::Failed | Outcome::Uncacheable)
                && version.as_ref() == Some(&unit.compiler_version)
                && runs.len() == unit.steps.len()
                && sources.finds_unchanged(&runs, &listed.roots)
        })
    }

    fn version_of_nvcc(&mut self, request: &Request) -> Option<String> {
        let nvcc = request.values(SettingKey::Program).next()?;
        let ask = || {
            let mut prober = Prober::new(&self.context.environment, &self.context.folder);
            Some(toolkit::choose(&mut prober, Path::new(nvcc)).ok()?.version)
        };
        self.versions.entry(nvcc.to_owned()).or_insert_with(ask).clone()
    }
}

/// Makes the build scripts whose calls are stale do that work again, in whichever profile Cargo builds next.
pub fn undo_stale_calls(workspace: &Workspace, context: &Context) {
    let Ok(store) = context.store() else { return };
    let mut examiner = CallExaminer::new(context, &store);
    for build in workspace.builds(&store).iter().filter(|build| build.request.caller == Caller::StandIn) {
        let Some(out_dir) = build.request.cargo_out_dir() else { continue };
        // A purged unit is still right where it was delivered.
        if !workspace.has_dropped(build) && examiner.examine(build).iter().any(|finding| finding.state == State::Stale)
        {
            let _lock = wait_for_cargo(out_dir);
            for file in files_that_hide_staleness(&build.request, out_dir) {
                if let Err(cause) = fs::remove_file(&file) {
                    context.terminal.warning(&format!("cannot remove the stale {}: {cause}", file.display()));
                }
            }
        }
    }
}

/// A build in another terminal may be using the files. Cargo holds a lock while it builds, whose name depends on its release.
fn wait_for_cargo(out_dir: &Path) -> Option<File> {
    let folder = profile_folder(out_dir)?;
    let lock = [".cargo-lock", ".cargo-build-lock"].iter().find_map(|name| File::open(folder.join(name)).ok())?;
    lock.lock().ok()?;
    Some(lock)
}

/// Cargo runs a script again if its output is missing, and the helpers compile what is missing.
fn files_that_hide_staleness(request: &Request, out_dir: &Path) -> Vec<PathBuf> {
    let mut files: Vec<_> = script_output(out_dir).into_iter().collect();
    // A file elsewhere may be checked in, and is replaced only by its script.
    let is_inside = |file: &PathBuf| out_dir.real_path().is_ok_and(|real| file.starts_with(real));
    let Some(output) = output_of(request).and_then(|file| file.real_path().ok()).filter(is_inside) else {
        return files;
    };
    if request.wants_objects() {
        // One helper looks only at the age of the library that it makes of the objects.
        let entries = fs::read_dir(out_dir).into_iter().flatten().flatten().map(|entry| entry.path());
        files.extend(
            entries.filter(|file| file.extension().is_some_and(|ending| ending == "a") && holds(file, &output)),
        );
    }
    files.push(output);
    files
}

/// Whether an archive has a member with an object's name. It ends each name with a slash.
fn holds(archive: &Path, object: &Path) -> bool {
    let member = format!("{}/", object.file_name().unwrap_or_default().display());
    fs::read(archive).is_ok_and(|bytes| bytes.windows(member.len()).any(|window| window == member.as_bytes()))
}
