//! `cargo kdump clean`.

use std::collections::HashSet;
use std::time::{Duration, SystemTime};

use anyhow::{Result, bail};
use clap::Args;
use kdump_build::internal::records::{Unit, units_of};
use kdump_build::internal::text::size;
use kdump_cache::{Hash, Kind, Link, Policy, Removal, Store};
use serde_json::json;

use super::Verdict;
use crate::context::Context;
use crate::query::catalog;
use crate::query::select::{BUILD_FIRST, SELECTOR_HELP, Scope, latest_entries};
use crate::query::summary::Summary;
use crate::text::quantities::{self, count};
use crate::text::table::Table;
use crate::text::terminal::Terminal;
use crate::workspace::Workspace;

/// Purge this workspace's units from the cache, earlier versions included
///
/// What other units share with them stays, and so does whatever a running build is using.
#[derive(Args)]
#[command(after_help = "Examples:
  cargo kdump clean                          All of this workspace's units
  cargo kdump clean saxpy --dry-run          What purging one unit would free
  cargo kdump clean --all --older-than 30d   What no build has used for a month
  cargo kdump clean --max-size 2GiB          Trim the whole cache
  cargo kdump clean --all --keep-latest      Leave only what the latest builds used, before CI saves the cache")]
pub struct Clean {
    #[arg(help = SELECTOR_HELP)]
    selector: Option<String>,
    /// Only units that no build has used for this long, such as 12h or 30d
    #[arg(long, value_name = "AGE", value_parser = humantime::parse_duration)]
    older_than: Option<Duration>,
    /// Trim the whole cache to this size, removing the least recently used units first
    #[arg(long, value_name = "SIZE", value_parser = size::parse)]
    max_size: Option<u64>,
    /// Keep what this workspace's latest builds used
    #[arg(long)]
    keep_latest: bool,
    /// List what would go, and remove nothing
    #[arg(short = 'n', long)]
    dry_run: bool,
    #[command(flatten)]
    scope: Scope,
}

impl Clean {
    pub fn run(mut self, context: &Context) -> Result<Verdict> {
        self.scope.needs_no_kernels = true;
        let removal = match context.store_to_change()? {
            Some(store) => self.sweep(&store, context)?,
            None => Removal::default(),
        };
        self.summarize(&removal, context.terminal);
        if context.global.json {
            let units: Vec<_> = removal.units.iter().map(Hash::to_string).collect();
            context.terminal.json(&json!({
                "dry_run": self.dry_run,
                "units": units,
                "freed": removal.freed,
                "left": removal.left,
                "in_use": removal.in_use,
            }))?;
        }
        Ok(Verdict::Good)
    }

    fn sweep(&self, store: &Store, context: &Context) -> Result<Removal> {
        let removal = store.sweep(&self.policy(store, context)?)?;
        if self.dry_run {
            if !context.global.json {
                context.terminal.report(&unit_table(&removal.units, store))?;
            }
        } else if self.covers_whole_cache() {
            catalog::remove(store);
        }
        Ok(removal)
    }

    fn policy(&self, store: &Store, context: &Context) -> Result<Policy> {
        let mut policy = Policy::default();
        policy.max_size = self.max_size;
        policy.dry_run = self.dry_run;
        if !self.covers_whole_cache() {
            let candidates = self.candidates(store, context)?;
            policy.among = Some(candidates.into_iter().map(|id| Kind::Unit.link(id)).collect());
        }
        if let Some(age) = self.older_than {
            policy.unused_since = Some(SystemTime::now().checked_sub(age).unwrap_or(SystemTime::UNIX_EPOCH));
        }
        if self.keep_latest {
            policy.kept = latest_builds_and_units(store, context)?;
        }
        Ok(policy)
    }

    fn covers_whole_cache(&self) -> bool {
        let is_narrowed = self.selector.is_some() || self.scope.is_narrowed();
        !is_narrowed && (self.scope.all || self.max_size.is_some())
    }

    /// The units that may be removed.
    fn candidates(&self, store: &Store, context: &Context) -> Result<Vec<Hash>> {
        if let Some(selector) = &self.selector {
            return self.selected_units(selector, store, context);
        }
        if self.scope.all {
            let entries = self.scope.entries(context, store, None)?;
            let choices = self.scope.require(&entries, None, &context.folder)?;
            return Ok(choices.iter().map(|choice| choice.entry.id()).collect());
        }
        let mut ids = history(&Workspace::find(context)?, store);
        if self.scope.is_narrowed() {
            ids.retain(|&id| summary_of(id, store).is_some_and(|summary| self.scope.admits(&summary)));
        }
        Ok(ids)
    }

    /// The units that a selector names, which must all be of one source, and their earlier versions.
    fn selected_units(&self, selector: &str, store: &Store, context: &Context) -> Result<Vec<Hash>> {
        let entries = self.scope.entries(context, store, Some(selector))?;
        let mut choices = self.scope.require(&entries, Some(selector), &context.folder)?;
        choices.dedup_by_key(|choice| &choice.entry.summary.id);
        let first = &choices[0].entry.summary;
        if choices.iter().any(|choice| !is_same_source(&choice.entry.summary, first)) {
            return Err(self.scope.ambiguous(selector, &choices, &entries));
        }

        let mut ids: Vec<Hash> = choices.iter().map(|choice| choice.entry.id()).collect();
        // An id means that one version. With `--all`, the earlier versions are among the choices already.
        let is_id = first.name != selector && first.id.starts_with(&selector.to_lowercase());
        if is_id || self.scope.all {
            return Ok(ids);
        }
        for id in history(&Workspace::find(context)?, store) {
            let Some(summary) = summary_of(id, store) else { continue };
            if self.scope.admits(&summary) && is_same_source(&summary, first) {
                ids.push(id);
            }
        }
        Ok(ids)
    }

    fn summarize(&self, removal: &Removal, terminal: Terminal) {
        let units = count(removal.units.len(), "unit");
        let freed = quantities::size(removal.freed);
        let left = quantities::size(removal.left);
        if self.dry_run {
            terminal.status("Summary", &format!("{units}, {freed}, would go; {left} would stay. Nothing was removed"));
        } else {
            terminal.status("Removed", &format!("{units}, {freed}; {left} left in the cache"));
        }

        let is_conditional = self.older_than.is_some() || self.max_size.is_some() || self.keep_latest;
        if removal.in_use > 0 {
            terminal.note(&format!("{} stayed, in use since a running build began", count(removal.in_use, "unit")));
        } else if removal.units.is_empty() && !is_conditional {
            if removal.left > 0 && self.scope.is_narrowed() {
                terminal.note(&self.scope.emptiness());
            } else if removal.left > 0 {
                terminal.note("nothing of this workspace is in the cache; `cargo kdump clean --all` purges all of it");
            } else {
                terminal.note(&format!("the cache is empty. {BUILD_FIRST} to fill it"));
            }
        }
    }
}

fn unit_table(ids: &[Hash], store: &Store) -> String {
    let mut table = Table::new(&[]);
    for summary in ids.iter().filter_map(|&id| summary_of(id, store)) {
        let archs = summary.archs.join("+");
        table.row([&summary.package, &summary.name, &archs, &summary.toolchain(), summary.short_id()]);
    }
    table.render()
}

fn summary_of(id: Hash, store: &Store) -> Option<Summary> {
    Unit::load(store, id).map(|unit| Summary::of(&unit))
}

/// What `--keep-latest` keeps.
fn latest_builds_and_units(store: &Store, context: &Context) -> Result<HashSet<Link>> {
    let builds = Workspace::read(context)?.latest_builds(store);
    if builds.is_empty() {
        bail!("this workspace has no build to keep, so nothing was removed. {BUILD_FIRST}");
    }
    let mut links: HashSet<_> = builds.iter().map(|build| Kind::Build.link(build.id())).collect();
    for entry in latest_entries(builds, store) {
        links.insert(Kind::Unit.link(entry.id()));
    }
    Ok(links)
}

fn is_same_source(a: &Summary, b: &Summary) -> bool {
    a.package == b.package && a.source == b.source && a.name == b.name
}

/// Every unit that the workspace's packages and dependencies have built.
fn history(workspace: &Workspace, store: &Store) -> Vec<Hash> {
    let builds = workspace.builds(store);
    let built_roots = builds.iter().map(|build| build.request.package_dir.as_path());
    let indexes: HashSet<_> = workspace.roots().chain(built_roots).map(units_of).collect();

    let mut ids = Vec::new();
    for index in indexes {
        ids.extend(store.index(index).members(Kind::Unit).into_iter().map(|(id, _)| id));
    }
    for build in &builds {
        ids.extend(build.units.iter().map(|listed| listed.id));
    }
    ids
}
