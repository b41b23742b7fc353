use std::collections::HashSet;

use crate::{Hash, Kind, Link, Miss, Result, Store};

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

impl Store {
    /// Reads every entry and follows every unit's links.
    pub fn verify(&self) -> Findings {
        let mut findings = Findings::default();
        let mut damaged = HashSet::new();
        // `Kind::ALL` has blobs and steps before the units that link to them.
        for entry in Kind::ALL.into_iter().flat_map(|kind| self.entries(kind)) {
            findings.entries += 1;
            findings.bytes += entry.size;
            let link = entry.link;
            match self.links_if_sound(link) {
                Err(Miss::Absent) => {}
                Err(Miss::Damaged) => {
                    damaged.insert(link);
                    findings.faults.push(Fault::Damaged(link));
                }
                Ok(links) => {
                    let lacking =
                        links.into_iter().find(|&needs| damaged.contains(&needs) || self.entry(needs).is_none());
                    // A unit that was purged while we looked is no fault.
                    if let Some(needs) = lacking.filter(|_| self.entry(link).is_some()) {
                        findings.faults.push(Fault::Incomplete { unit: link, needs });
                    }
                }
            }
        }
        findings
    }

    /// Removes what is damaged or incomplete. Builds make it again, reusing the sound steps.
    pub fn repair(&self, faults: &[Fault]) -> Result<()> {
        for Fault::Damaged(link) | Fault::Incomplete { unit: link, .. } in faults {
            self.remove(*link)?;
        }
        self.prune_indexes();
        let bytes = self.measure();
        self.update_usage(|usage| usage.bytes = bytes).map(drop)
    }

    pub(crate) fn links_if_sound(&self, link: Link) -> std::result::Result<Vec<Link>, Miss> {
        if link.kind != Kind::Blob {
            return Ok(self.record(link)?.links().collect());
        }
        let path = self.path(link);
        if path.is_file() && Hash::of_file(&path).is_ok_and(|hash| hash == link.hash) {
            return Ok(Vec::new());
        }
        Err(if self.entry(link).is_some() { Miss::Damaged } else { Miss::Absent })
    }
}
