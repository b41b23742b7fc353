use std::collections::HashSet;
use std::time::{Duration, SystemTime};

use anyhow::{Result, bail};
use clap::Args;
use kdump_build::internal::{Unit, size, units_of};
use kdump_cache::{Hash, Kind, Link, Policy, Removal, Store};
use serde_json::json;

use super::Verdict;
use crate::catalog;
use crate::context::Context;
use crate::select::{BUILD_FIRST, SELECTOR_HELP, Scope, latest_entries};
use crate::summary::Summary;
use crate::view::format::{self, count};
use crate::view::table::Table;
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
    /// Only as many as it takes to bring the whole cache down to this size, the least recently used first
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
        let (terminal, store) = (context.terminal, context.store_to_change()?);
        let mut removal = Removal::default();
        if let Some(store) = &store {
            let mut policy = Policy::default();
            (policy.among, policy.max_size, policy.dry_run) =
                (self.candidates(context, store)?, self.max_size, self.dry_run);
            policy.unused_since =
                self.older_than.map(|age| SystemTime::now().checked_sub(age).unwrap_or(SystemTime::UNIX_EPOCH));
            if self.keep_latest {
                policy.kept = latest(context, store)?;
            }
            removal = store.sweep(&policy)?;
            if !self.dry_run && policy.among.is_none() {
                catalog::remove(store);
            }
            if self.dry_run && !context.global.json {
                let mut table = Table::new(&[]);
                for summary in
                    removal.units.iter().filter_map(|&id| Unit::load(store, id)).map(|unit| Summary::of(&unit))
                {
                    table.row([
                        &summary.package,
                        &summary.name,
                        &summary.archs.join("+"),
                        &summary.toolchain(),
                        summary.short_id(),
                    ]);
                }
                terminal.report(&table.render())?;
            }
        }

        let (units, freed, left) =
            (count(removal.units.len(), "unit"), format::size(removal.freed), format::size(removal.left));
        match self.dry_run {
            true => terminal
                .status("Summary", &format!("{units}, {freed}, would go; {left} would stay. Nothing was removed")),
            false => terminal.status("Removed", &format!("{units}, {freed}; {left} left in the cache")),
        }
        if removal.in_use > 0 {
            terminal.note(&format!("{} stayed, in use since a running build began", count(removal.in_use, "unit")));
        } else if removal.units.is_empty() && self.older_than.is_none() && self.max_size.is_none() && !self.keep_latest
        {
            terminal.note(&if removal.left > 0 {
                "nothing of this workspace is in the cache; `cargo kdump clean --all` purges all of it".to_owned()
            } else {
                format!("the cache is empty. {BUILD_FIRST} to fill it")
            });
        }
        if context.global.json {
            let units: Vec<_> = removal.units.iter().map(Hash::to_string).collect();
            terminal.json(&json!({ "dry_run": self.dry_run, "units": units, "freed": removal.freed, "left": removal.left, "in_use": removal.in_use }))?;
        }
        Ok(Verdict::Good)
    }

    /// The units that may go. `None` is the whole cache.
    fn candidates(&self, context: &Context, store: &Store) -> Result<Option<HashSet<Link>>> {
        let is_choosy = self.selector.is_some() || self.scope.is_narrowed();
        if !is_choosy && (self.scope.all || self.max_size.is_some()) {
            return Ok(None);
        }
        let mut ids: Vec<Hash> = Vec::new();
        let mut chosen: Option<Summary> = None;
        if self.scope.all || self.selector.is_some() {
            let entries = self.scope.entries(context, store, self.selector.as_deref())?;
            let mut choices = self.scope.require(&entries, self.selector.as_deref(), &context.folder)?;
            choices.dedup_by_key(|choice| &choice.entry.summary.id);
            ids.extend(choices.iter().map(|choice| choice.entry.id()));
            if let Some(selector) = &self.selector {
                let first = &choices[0].entry.summary;
                if choices.iter().any(|choice| !is_same_source(&choice.entry.summary, first)) {
                    return Err(self.scope.ambiguous(selector, &choices, &entries));
                }
                // An id means that one version.
                chosen = Some(first.clone())
                    .filter(|first| first.name == *selector || !first.id.starts_with(&selector.to_lowercase()));
            }
        }
        if !self.scope.all && (self.selector.is_none() || chosen.is_some()) {
            let is_wanted = |summary: Summary| {
                self.scope.admits(&summary) && chosen.as_ref().is_none_or(|chosen| is_same_source(&summary, chosen))
            };
            let history = history(&Workspace::find(context)?, store).into_iter();
            ids.extend(
                history.filter(|&id| {
                    !is_choosy || Unit::load(store, id).is_some_and(|unit| is_wanted(Summary::of(&unit)))
                }),
            );
        }
        Ok(Some(ids.into_iter().map(|id| Kind::Unit.link(id)).collect()))
    }
}

fn latest(context: &Context, store: &Store) -> Result<HashSet<Link>> {
    let builds = Workspace::read(context)?.latest_builds(store);
    if builds.is_empty() {
        bail!("this workspace has no build to keep, so nothing was removed. {BUILD_FIRST}");
    }
    let records: Vec<_> = builds.iter().map(|build| Kind::Build.link(build.id())).collect();
    Ok(latest_entries(builds, store).iter().map(|entry| Kind::Unit.link(entry.id())).chain(records).collect())
}

fn is_same_source(a: &Summary, b: &Summary) -> bool {
    (&a.package, &a.source, &a.name) == (&b.package, &b.source, &b.name)
}

/// Every unit that the workspace's packages and dependencies have built.
fn history(workspace: &Workspace, store: &Store) -> Vec<Hash> {
    let builds = workspace.builds(store);
    let indexes: HashSet<_> =
        workspace.roots().chain(builds.iter().map(|build| build.request.root.as_path())).map(units_of).collect();
    let indexed = indexes.into_iter().flat_map(|index| store.index(index).members(Kind::Unit)).map(|(id, _)| id);
    indexed.chain(builds.iter().flat_map(|build| &build.units).map(|listed| listed.id)).collect()
}
