//! Finding and removing damage.

use std::collections::HashSet;

use crate::{Link, Miss, Result, Store, index};

/// Something wrong in the store.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Fault {
    /// The entry is not what was stored.
    Damaged(Link),
    /// A unit needs an entry that is missing or damaged.
    Incomplete {
        /// The unit.
        unit: Link,
        /// The first such entry.
        needs: Link,
    },
}

/// What reading the whole store found.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Findings {
    /// How many entries were read.
    pub entries: u64,
    /// Their length.
    pub bytes: u64,
    /// What is wrong.
    pub faults: Vec<Fault>,
}

pub(crate) fn verify(store: &Store) -> Findings {
    let mut findings = Findings::default();
    // Blobs and steps come first, so their damage is known by the time that the units are checked.
    let mut damaged = HashSet::new();
    for entry in store.all_entries() {
        findings.entries += 1;
        findings.bytes += entry.size;
        let Some(fault) = find_fault(store, entry.link, &damaged) else { continue };
        if let Fault::Damaged(link) = fault {
            damaged.insert(link);
        }
        findings.faults.push(fault);
    }
    findings
}

fn find_fault(store: &Store, link: Link, damaged: &HashSet<Link>) -> Option<Fault> {
    let links = match store.check(link) {
        Ok(links) => links,
        Err(Miss::Absent) => return None,
        Err(Miss::Damaged) => return Some(Fault::Damaged(link)),
    };
    let needs = links.into_iter().find(|&needed| damaged.contains(&store.holder(needed)) || !store.has(needed))?;
    let was_purged_meanwhile = store.entry(link).is_none();
    if was_purged_meanwhile {
        return None;
    }
    Some(Fault::Incomplete { unit: link, needs })
}

pub(crate) fn repair(store: &Store, faults: &[Fault]) -> Result<()> {
    for fault in faults {
        match *fault {
            Fault::Damaged(link) => store.remove(link)?,
            Fault::Incomplete { unit, .. } => store.remove(unit)?,
        }
    }
    index::prune(store);
    let bytes = store.measure();
    store.update_usage(|usage| usage.bytes = bytes)?;
    Ok(())
}
