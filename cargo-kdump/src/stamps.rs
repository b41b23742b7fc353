//! Making Cargo run the build scripts whose kernels are stale, by the stamps that they left in `OUT_DIR`.

use std::collections::HashSet;
use std::fs::File;
use std::io::Write;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use kdump_build::internal::{BuildRecord, STAMP_FILE, STAMP_TIME};
use kdump_cache::Record;

use crate::context::Context;
use crate::staleness::{State, examine};
use crate::workspace::Workspace;

/// Touches the stamp of each build that would not deliver the same today. Gives the number of units in the others.
pub fn mark_stale(build_folder: &Path, profile: &Path, workspace: &Workspace, context: &Context) -> usize {
    let (is_ours, store, mut fresh) = (workspace.owner(), context.store(), HashSet::new());
    for stamp in stamps(build_folder, profile) {
        let is_untouched = stamp
            .metadata()
            .and_then(|stamp| stamp.modified())
            .is_ok_and(|time| time == SystemTime::UNIX_EPOCH + STAMP_TIME);
        let build = std::fs::read(&stamp).ok().and_then(|bytes| BuildRecord::from_record(&Record::decode(&bytes)?));
        if !is_untouched || build.as_ref().is_some_and(|build| !is_ours(build)) {
            continue;
        }
        let findings = build.as_ref().zip(store.as_ref().ok()).map(|(build, store)| examine(build, context, store));
        match findings.filter(|findings| findings.iter().all(|finding| finding.state == State::Fresh)) {
            Some(findings) => fresh.extend(findings.into_iter().map(|finding| (finding.package, finding.name))),
            // Written, and not merely dated, so that its time comes from the same clock as Cargo's files.
            None => {
                if let Err(cause) =
                    File::options().append(true).open(&stamp).and_then(|mut file| file.write_all(b"stale\n"))
                {
                    context.terminal.warning(&format!("cannot mark {} as stale: {cause}", stamp.display()));
                }
            }
        }
    }
    fresh.len()
}

/// The stamps in one profile's folders, for any target.
fn stamps(build_folder: &Path, profile: &Path) -> Vec<PathBuf> {
    let children = |folder: PathBuf| folder.read_dir().into_iter().flatten().flatten().map(|entry| entry.path());
    let targets = children(build_folder.to_owned()).chain([build_folder.to_owned()]);
    let packages: Vec<_> = targets.flat_map(|target| children(target.join(profile).join("build"))).collect();
    // Cargo's newer layout has one more level.
    let runs = packages.iter().cloned().flat_map(children).chain(packages.iter().cloned());
    runs.flat_map(|run| children(run.join("out/kdump"))).map(|build| build.join(STAMP_FILE)).collect()
}
