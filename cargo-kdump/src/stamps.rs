//! The stamps that build scripts leave in Cargo's build folder.

use std::path::{Path, PathBuf};

use kdump_build::internal::Stamp;

use crate::context::Context;
use crate::staleness::{State, examine};
use crate::workspace::Workspace;

/// Those of every profile and target.
pub fn find(build_folder: &Path) -> Vec<Stamp> {
    let children = |folder: PathBuf| folder.read_dir().into_iter().flatten().flatten().map(|entry| entry.path());
    let with_children = |folder: PathBuf| children(folder.clone()).chain([folder]);
    // A profile's folder may lie in a target's, and Cargo's newer layout has one more level for each package.
    let profiles = children(build_folder.to_owned()).flat_map(with_children);
    let runs = profiles.flat_map(|profile| children(profile.join("build"))).flat_map(with_children);
    runs.flat_map(|run| children(run.join("out/kdump")))
        .map(|folder| Stamp::within(&folder))
        .filter(|stamp| stamp.path.is_file())
        .collect()
}

/// Makes Cargo run the script of each build that would not deliver the same today, whichever profile it builds next.
pub fn mark_stale(build_folder: &Path, workspace: &Workspace, context: &Context) {
    let (is_ours, store) = (workspace.owner(), context.store());
    for stamp in find(build_folder).into_iter().filter(|stamp| !stamp.is_marked()) {
        // Cargo would not run a script again only to repeat its trace.
        let is_tracing = context.environment.text("KDUMP_TRACE").is_some_and(|value| !["0", "off"].contains(&&*value));
        let is_fine = stamp.record().is_some_and(|build| {
            let is_fresh = |store| examine(&build, context, store).iter().all(|finding| finding.state == State::Fresh);
            !is_ours(&build) || (!is_tracing && store.as_ref().is_ok_and(is_fresh))
        });
        if !is_fine && let Err(cause) = stamp.mark() {
            context.terminal.warning(&format!("cannot mark {} as stale: {cause}", stamp.path.display()));
        }
    }
}
