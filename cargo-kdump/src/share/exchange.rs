//! The pull before a build and the push after it. Whatever goes wrong with the remote costs one warning.

use anyhow::Result;

use super::{Needs, Remote, Resend, pull, push};
use crate::context::Context;
use crate::select::latest_entries;
use crate::workspace::Workspace;

/// A push that is still to come.
pub struct Exchange<'a> {
    context: &'a Context,
    workspace: &'a Workspace,
    remote: Remote,
    resend: Resend,
    has_warned: bool,
}

impl<'a> Exchange<'a> {
    /// Pulls, if there is a remote. `None` if there is to be no push.
    pub fn begin(context: &'a Context, workspace: &'a Workspace) -> Option<Self> {
        let is_wanted =
            context.environment.text("KDUMP_REMOTE").is_some() && context.may_write_cache().unwrap_or(false);
        let begun = is_wanted.then(|| Self::pull(context, workspace))?;
        begun.inspect_err(|cause| context.terminal.warning(&format!("building without the remote: {cause:#}"))).ok()?
    }

    fn pull(context: &'a Context, workspace: &'a Workspace) -> Result<Option<Self>> {
        let (mut remote, may_write) =
            (Remote::open(&context.environment)?, context.environment.is_on("KDUMP_REMOTE_WRITE")?);
        remote.start_clock();
        let pulled = pull(&remote, &Needs::of(workspace), context)?;
        if pulled.moved.units > 0 || context.terminal.verbose {
            context.terminal.status("Pulled", &format!("{} from {remote}", pulled.moved));
        }
        let soundness = pulled.require_sound(&remote).inspect_err(|fault| context.terminal.warning(&fault.to_string()));
        let resend = Resend::Damaged(pulled.faults.into_keys().collect());
        Ok(may_write.then_some(Self { context, workspace, remote, resend, has_warned: soundness.is_err() }))
    }

    /// After a failed build too, since the units that did compile are worth sharing.
    pub fn finish(mut self) {
        let terminal = self.context.terminal;
        self.remote.start_clock();
        let pushed = self.context.store().and_then(|store| {
            let entries = latest_entries(self.workspace.latest_builds(&store), &store);
            push(&self.remote, &Vec::from_iter(&entries), &self.resend, self.context)
        });
        match pushed {
            Ok(moved) if moved.objects > 0 || terminal.verbose => {
                terminal.status("Pushed", &format!("{moved} to {}", self.remote))
            }
            Err(cause) if !self.has_warned => terminal.warning(&format!("{cause:#}")),
            _ => {}
        }
    }
}
