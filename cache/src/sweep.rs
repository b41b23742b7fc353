//! Purging and eviction, by reference counting: choose units, remove them, then remove what no unit links to.

use std::collections::HashSet;
use std::fs;
use std::time::{Duration, SystemTime};

use crate::layout::TEMPORARY_FOLDER;
use crate::{Entry, Hash, Kind, Link, Result, Store, files, index, lock};

/// An entry that is dated further ahead of the clock than this has a wrong date.
const MAX_CLOCK_SKEW: Duration = Duration::from_secs(60 * 60);
/// A writer without a lease, such as another sweep, needs its temporary file for an instant.
const TEMPORARY_GRACE_SECONDS: u64 = 10;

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

impl Policy {
    /// Whether to remove a unit, a build record or a note from a store that now has this size.
    fn chooses(&self, entry: &Entry, store_size: u64) -> bool {
        let is_candidate = self.among.as_ref().is_none_or(|among| among.contains(&entry.link));
        if !is_candidate || self.kept.contains(&entry.link) {
            return false;
        }
        let has_no_limit = self.unused_since.is_none() && self.max_size.is_none();
        let is_too_old = self.unused_since.is_some_and(|since| entry.used < since);
        let store_is_too_large = self.max_size.is_some_and(|max_size| store_size > max_size);
        has_no_limit || is_too_old || store_is_too_large
    }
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

pub(crate) fn sweep(store: &Store, policy: &Policy) -> Result<Removal> {
    let sweep = Sweep::begin(store, policy);
    let removal = sweep.remove_entries(Inventory::of(store))?;
    if !policy.dry_run {
        sweep.remove_abandoned_temporaries();
        index::prune(store);
        lock::prune(&store.layout);
        // The total is only advice, and the next sweep measures it again.
        let _ = store.update_usage(|usage| usage.bytes = removal.left);
    }
    Ok(removal)
}

/// A blob, a pack, a list or a step, which is kept for as long as a unit links to it.
struct Shared {
    entry: Entry,
    /// How many links from units lead to it.
    references: u32,
}

/// A unit, a build record or a note, which is kept until a policy chooses it.
struct Root {
    entry: Entry,
    /// What it links to, as positions in [`Inventory::shared`]. Those take far less memory than links would.
    links: Vec<u32>,
}

/// Every entry in a store.
struct Inventory {
    /// Sorted by name.
    shared: Vec<Shared>,
    /// The least recently used first.
    roots: Vec<Root>,
}

impl Inventory {
    fn of(store: &Store) -> Self {
        let mut inventory = Self { shared: Vec::new(), roots: Vec::new() };
        for kind in [Kind::Blob, Kind::Pack, Kind::List, Kind::Step] {
            for entry in store.entries(kind) {
                inventory.shared.push(Shared { entry, references: 0 });
            }
        }
        inventory.shared.sort_unstable_by_key(|shared| shared.entry.link);

        for unit in store.entries(Kind::Unit) {
            // A damaged unit keeps nothing alive.
            let record = store.record(unit.link).unwrap_or_default();
            inventory.add_unit(unit, record.links());
        }
        for kind in [Kind::Build, Kind::Note] {
            for entry in store.entries(kind) {
                inventory.roots.push(Root { entry, links: Vec::new() });
            }
        }
        inventory.roots.sort_by_key(|root| (root.entry.used, root.entry.link));
        inventory
    }

    fn add_unit(&mut self, entry: Entry, links: impl Iterator<Item = Link>) {
        let mut positions = Vec::new();
        for link in links {
            positions.extend(self.count_reference(link));
            if link.kind == Kind::Blob {
                positions.extend(self.count_reference(Kind::Pack.link(link.hash)));
            }
        }
        self.roots.push(Root { entry, links: positions });
    }

    /// Gives the entry's position, if the store has it.
    fn count_reference(&mut self, link: Link) -> Option<u32> {
        let position = self.shared.binary_search_by_key(&link, |shared| shared.entry.link).ok()?;
        self.shared[position].references += 1;
        Some(position as u32)
    }

    fn size(&self) -> u64 {
        let shared: u64 = self.shared.iter().map(|shared| shared.entry.size).sum();
        let roots: u64 = self.roots.iter().map(|root| root.entry.size).sum();
        shared + roots
    }
}

/// One sweep in progress.
struct Sweep<'a> {
    store: &'a Store,
    policy: &'a Policy,
    started: SystemTime,
    /// When the oldest build that is still running began.
    oldest_lease: Option<SystemTime>,
}

impl<'a> Sweep<'a> {
    fn begin(store: &'a Store, policy: &'a Policy) -> Self {
        let started = if policy.dry_run { SystemTime::now() } else { file_system_time(store) };
        Self { store, policy, started, oldest_lease: lock::oldest_lease(&store.layout) }
    }

    fn remove_entries(&self, mut inventory: Inventory) -> Result<Removal> {
        let size_before = inventory.size();
        let mut removal = Removal::default();
        for shared in &inventory.shared {
            removal.freed += self.remove_if_unreferenced(shared)?;
        }
        for root in &inventory.roots {
            if !self.policy.chooses(&root.entry, size_before - removal.freed) {
                continue;
            }
            let is_unit = root.entry.link.kind == Kind::Unit;
            if self.is_in_use(&root.entry) {
                if is_unit {
                    removal.in_use += 1;
                }
                continue;
            }
            removal.freed += self.remove(&root.entry)?;
            if is_unit {
                removal.units.push(root.entry.link.hash);
            }
            for &position in &root.links {
                let shared = &mut inventory.shared[position as usize];
                shared.references -= 1;
                removal.freed += self.remove_if_unreferenced(shared)?;
            }
        }
        removal.left = size_before - removal.freed;
        Ok(removal)
    }

    /// Returns the number of bytes freed.
    fn remove_if_unreferenced(&self, shared: &Shared) -> Result<u64> {
        if shared.references > 0 || self.is_in_use(&shared.entry) {
            return Ok(0);
        }
        self.remove(&shared.entry)
    }

    /// Returns the number of bytes freed, or that would be freed in a dry run.
    fn remove(&self, entry: &Entry) -> Result<u64> {
        if !self.policy.dry_run {
            self.store.remove(entry.link)?;
        }
        Ok(entry.size)
    }

    fn is_in_use(&self, entry: &Entry) -> bool {
        // A build may have used the entry since it was listed, so its time is read again at the last moment.
        let used = self.store.entry(entry.link).map_or(entry.used, |current| current.used);
        // An entry that is dated far ahead of the clock is not in use, and would otherwise stay until that date.
        let has_wrong_date = used == entry.used && used > SystemTime::now() + MAX_CLOCK_SKEW;
        self.is_during_a_running_build(used) && !has_wrong_date
    }

    /// Whether a file with this time may have been written or used by a build that has not ended.
    fn is_during_a_running_build(&self, time: SystemTime) -> bool {
        time > self.started || self.oldest_lease.is_some_and(|since| time >= since)
    }

    fn remove_abandoned_temporaries(&self) {
        for file in self.store.layout.temporaries(TEMPORARY_FOLDER) {
            let Some(modified) = files::modified(&file) else { continue };
            let is_old = modified.elapsed().is_ok_and(|age| age.as_secs() > TEMPORARY_GRACE_SECONDS);
            if is_old && !self.is_during_a_running_build(modified) {
                let _ = fs::remove_file(file);
            }
        }
    }
}

/// The present time by the file system's clock, which a new lease reads.
/// Where no lease can be made, as on a full disk, this machine's clock has to do.
fn file_system_time(store: &Store) -> SystemTime {
    match store.lease() {
        Ok(lease) => lease.since,
        Err(_) => SystemTime::now(),
    }
}
