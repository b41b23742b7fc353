//! Making Cargo run the build scripts whose results are stale.

use std::path::Path;

use kdump_build::internal::records::{BuildRecord, Stamp};

use super::{State, examine};
use crate::context::Context;
use crate::workspace::Workspace;

/// Marks the stamp of each build that would not deliver the same today.
///
/// Cargo watches the stamps, so it then runs those build scripts again, whichever profile it builds next.
pub fn mark_stale(build_folder: &Path, workspace: &Workspace, context: &Context) {
    let is_ours = workspace.owner();
    for stamp in Stamp::all_in(build_folder) {
        if stamp.is_marked() {
            continue;
        }
        let is_stale = match stamp.record() {
            Some(build) => is_ours(&build) && must_run_again(&build, context),
            None => true,
        };
        if is_stale && let Err(cause) = stamp.mark() {
            context.terminal.warning(&format!("cannot mark {} as stale: {cause}", stamp.path.display()));
        }
    }
}

fn must_run_again(build: &BuildRecord, context: &Context) -> bool {
    // Left to itself, Cargo would not run a script again only to repeat its trace.
    if context.environment.trace_setting().is_some() {
        return true;
    }
    let Ok(store) = context.store() else { return true };
    examine(build, context, &store).iter().any(|finding| finding.state != State::Fresh)
}
