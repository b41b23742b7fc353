//! The pull before a build and the push after it. Whatever goes wrong with the remote costs one warning.

use anyhow::Result;

use super::transfer::Moved;
use super::{Needs, Remote, Resend, pull, push};
use crate::context::Context;
use crate::query::select::{Entry, latest_entries};
use crate::workspace::Workspace;

/// A build's use of the remote, after its pull and before its push.
pub struct Exchange<'a> {
    context: &'a Context,
    workspace: &'a Workspace,
    remote: Remote,
    resend: Resend,
    has_warned: bool,
}

impl<'a> Exchange<'a> {
    /// Pulls, if there is a remote. Returns `None` if no push is to follow the build.
    pub fn begin(context: &'a Context, workspace: &'a Workspace) -> Option<Self> {
        let has_remote = context.environment.text("KDUMP_REMOTE").is_some();
        if !has_remote || !context.may_write_cache().unwrap_or(false) {
            return None;
        }
        match Self::pull(context, workspace) {
            Ok(exchange) => exchange,
            Err(cause) => {
                context.terminal.warning(&format!("building without the remote: {cause:#}"));
                None
            }
        }
    }

    fn pull(context: &'a Context, workspace: &'a Workspace) -> Result<Option<Self>> {
        let terminal = context.terminal;
        let mut remote = Remote::open(&context.environment)?;
        let may_push = context.environment.is_on("KDUMP_REMOTE_WRITE")?;

        remote.start_deadline();
        let pulled = pull(&remote, &Needs::of(workspace), context)?;
        if pulled.moved.units > 0 || terminal.verbose {
            terminal.status("Pulled", &format!("{} from {remote}", pulled.moved));
        }
        let mut has_warned = false;
        if let Err(fault) = pulled.require_complete(&remote) {
            terminal.warning(&fault.to_string());
            has_warned = true;
        }

        if !may_push {
            return Ok(None);
        }
        let resend = Resend::Damaged(pulled.faults.into_keys().collect());
        Ok(Some(Self { context, workspace, remote, resend, has_warned }))
    }

    /// Pushes. Call it after a failed build too, since the units that did compile are worth sharing.
    pub fn finish(mut self) {
        let terminal = self.context.terminal;
        self.remote.start_deadline();
        match self.push() {
            Ok(moved) => {
                if moved.objects > 0 || terminal.verbose {
                    terminal.status("Pushed", &format!("{moved} to {}", self.remote));
                }
            }
            Err(cause) => {
                if !self.has_warned {
                    terminal.warning(&format!("{cause:#}"));
                }
            }
        }
    }

    fn push(&self) -> Result<Moved> {
        let store = self.context.store()?;
        let entries = latest_entries(self.workspace.latest_builds(&store), &store);
        let entries: Vec<&Entry> = entries.iter().collect();
        push(&self.remote, &entries, &self.resend, self.context)
    }
}
