//! Finding a unit's earlier builds.

use std::cmp::Reverse;

use anyhow::Result;
use kdump_build::internal::records::{Unit, lineage, units_of};
use kdump_cache::{Hash, Kind};

use super::Inspector;
use crate::query::select::Entry;

/// How many earlier builds are loaded at most.
const MOST_BUILDS: usize = 100;

/// The earlier builds of a unit's source that compiled. This checkout's come before others', and the latest first.
pub fn earlier_builds(entry: &Entry, inspector: &Inspector<'_>) -> Result<Vec<Entry>> {
    let store = &inspector.store;
    let unit = inspector.load(entry)?;
    let of_this_checkout = store.index(units_of(&unit.roots.package));
    let last_used_here = |id: Hash| of_this_checkout.added(Kind::Unit.link(id));

    let versions = store.index(lineage(&unit.package, &unit.source)).members(Kind::Unit);
    let mut ids: Vec<Hash> = versions.into_iter().map(|(id, _)| id).filter(|&id| id != unit.id).collect();
    // A unit that is not one of the latest builds may have successors, which do not count as earlier.
    if entry.build.is_none() {
        ids.retain(|&id| last_used_here(id) <= last_used_here(unit.id));
    }
    ids.sort_by_cached_key(|&id| Reverse(last_used_here(id)));
    ids.truncate(MOST_BUILDS);

    let units = ids.into_iter().filter_map(|id| Unit::load(store, id));
    Ok(units.filter(|old| old.failure.is_none()).map(|old| Entry::of(&old)).collect())
}
