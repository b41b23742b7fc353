//! Purging and eviction: choose units, remove them, then remove what no unit links to.

use std::collections::HashSet;
use std::fs;
use std::time::SystemTime;

use crate::layout::modified;
use crate::{Entry, Hash, Kind, Link, Result, Store};

/// What a sweep removes. Whatever a running build has written or used stays in any case.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Policy {
    /// Choose only among these units and build records. `None` is the whole store, notes included.
    pub among: Option<HashSet<Link>>,
    /// Never choose these.
    pub kept: HashSet<Link>,
    /// Remove what was last used before this time.
    pub unused_since: Option<SystemTime>,
    /// Remove the least recently used until the store is no larger than this.
    /// With neither limit, all that can be chosen is removed.
    pub max_size: Option<u64>,
    /// Only report.
    pub dry_run: bool,
}

/// What a sweep removed, or would remove.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Removal {
    /// The units that went.
    pub units: Vec<Hash>,
    /// How many more would have gone, had a running build not been using them.
    pub in_use: usize,
    /// The bytes freed.
    pub freed: u64,
    /// The bytes left.
    pub left: u64,
}

/// A blob or a step, with the number of units that link to it.
struct Shared {
    entry: Entry,
    holders: u32,
}

/// Every entry. `shared` is sorted, and a root holds positions in it, which keeps large stores small in memory.
struct Census {
    shared: Vec<Shared>,
    roots: Vec<(Entry, Vec<u32>)>,
}

impl Store {
    /// Removes what the policy chooses, and every blob and step that no remaining unit links to.
    pub fn sweep(&self, policy: &Policy) -> Result<Removal> {
        // A lease reads the file system's clock. Without one (a full disk), ours has to do.
        let now = if policy.dry_run { None } else { self.lease().ok() };
        let now = now.map_or_else(SystemTime::now, |lease| lease.since);
        let oldest_lease = self.oldest_lease();
        let in_use = |used: SystemTime| used > now || oldest_lease.is_some_and(|since| used >= since);
        // A build may have come to use an entry since it was listed, so look again at the last moment.
        let take = |entry: &Entry| -> Result<bool> {
            let used = self.entry(entry.link).map_or(entry.used, |again| again.used);
            // An entry dated far ahead of the clock is not in use, and would otherwise stay until then.
            let misdated = used == entry.used && used > SystemTime::now() + std::time::Duration::from_secs(3600);
            if in_use(used) && !misdated {
                return Ok(false);
            }
            if !policy.dry_run {
                self.remove(entry.link)?;
            }
            Ok(true)
        };

        let Census { mut shared, roots } = self.census();
        let total: u64 = shared.iter().map(|s| s.entry.size).chain(roots.iter().map(|(entry, _)| entry.size)).sum();
        let mut removal = Removal::default();
        for orphan in shared.iter().filter(|shared| shared.holders == 0) {
            if take(&orphan.entry)? {
                removal.freed += orphan.entry.size;
            }
        }
        for (entry, links) in &roots {
            let too_old = policy.unused_since.map(|since| entry.used < since);
            let too_large = policy.max_size.map(|max| total - removal.freed > max);
            let chosen = too_old == Some(true) || too_large == Some(true) || too_old.or(too_large).is_none();
            let is_candidate = policy.among.as_ref().is_none_or(|among| among.contains(&entry.link));
            if !chosen || !is_candidate || policy.kept.contains(&entry.link) {
                continue;
            }
            let is_unit = entry.link.kind == Kind::Unit;
            if !take(entry)? {
                removal.in_use += usize::from(is_unit);
                continue;
            }
            removal.freed += entry.size;
            removal.units.extend(is_unit.then_some(entry.link.hash));
            for &position in links {
                let held = &mut shared[position as usize];
                held.holders -= 1;
                if held.holders == 0 && take(&held.entry)? {
                    removal.freed += held.entry.size;
                }
            }
        }
        removal.left = total - removal.freed;

        if !policy.dry_run {
            for file in self.layout.temporaries("tmp") {
                // A writer without a lease, such as another sweep, needs its file for an instant.
                let is_old = |time: SystemTime| !in_use(time) && time.elapsed().is_ok_and(|age| age.as_secs() > 10);
                if modified(&file).is_some_and(is_old) {
                    let _ = fs::remove_file(file);
                }
            }
            self.prune_indexes();
            self.prune_locks();
            // The total is advice, and the next sweep measures it again.
            let _ = self.update_usage(|usage| usage.bytes = removal.left);
        }
        Ok(removal)
    }

    fn census(&self) -> Census {
        let shared = [Kind::Blob, Kind::List, Kind::Step].into_iter().flat_map(|kind| self.entries(kind));
        let mut shared: Vec<_> = shared.map(|entry| Shared { entry, holders: 0 }).collect();
        shared.sort_unstable_by_key(|shared| shared.entry.link);

        let mut roots = Vec::new();
        for entry in self.entries(Kind::Unit) {
            let record = self.record(entry.link).unwrap_or_default();
            let position = |link| shared.binary_search_by_key(&link, |shared| shared.entry.link).ok();
            let links: Vec<u32> = record.links().filter_map(position).map(|position| position as u32).collect();
            links.iter().for_each(|&position| shared[position as usize].holders += 1);
            roots.push((entry, links));
        }
        roots.extend(
            [Kind::Build, Kind::Note].into_iter().flat_map(|kind| self.entries(kind)).map(|entry| (entry, Vec::new())),
        );
        roots.sort_by_key(|(entry, _)| (entry.used, entry.link));
        Census { shared, roots }
    }
}
