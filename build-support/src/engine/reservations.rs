//! The memory that the tools of several processes are expected to need, for when many stand in for a compiler at once.
//!
//! Each running tool has a locked file in one folder. The system releases the lock if its process dies.

use std::fs::{self, File};
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicU64, Ordering};

use crate::os::memory;

/// Whoever holds this file's lock may count the others and add one.
const GATE: &str = "gate";

pub struct Reservation {
    path: PathBuf,
    _lock: File,
}

/// What one process may go by.
#[derive(Clone, Copy)]
pub struct Limits {
    /// The memory that was free when it began.
    pub free_at_start: u64,
    pub allowed: u64,
}

/// `None` if the tool must wait. One tool always may run.
pub fn try_to_reserve(folder: &Path, bytes: u64, limits: Limits) -> io::Result<Option<Reservation>> {
    static COUNT: AtomicU64 = AtomicU64::new(0);

    fs::create_dir_all(folder)?;
    let gate = File::options().write(true).create(true).truncate(false).open(folder.join(GATE))?;
    gate.lock()?;
    let others = live_reservations(folder)?;
    // A process that began later saw less free memory only because of these very tools.
    let budget = others.iter().map(|other| other.budget).fold(limits.free_at_start, u64::max);
    let needed = others.iter().map(|other| other.bytes).fold(bytes, u64::saturating_add);
    let fits = needed <= budget.min(limits.allowed) && memory::available().is_none_or(|free| bytes <= free);
    if !others.is_empty() && !fits {
        return Ok(None);
    }
    let path = folder.join(format!("{}-{}", std::process::id(), COUNT.fetch_add(1, Ordering::Relaxed)));
    let mut file = File::create_new(&path)?;
    write!(file, "{bytes} {budget}")?;
    // On Windows, an exclusive lock would keep others from reading it.
    file.lock_shared()?;
    Ok(Some(Reservation { path, _lock: file }))
}

impl Drop for Reservation {
    fn drop(&mut self) {
        let _ = fs::remove_file(&self.path);
    }
}

struct Entry {
    bytes: u64,
    budget: u64,
}

/// Removes those of processes that have died.
fn live_reservations(folder: &Path) -> io::Result<Vec<Entry>> {
    let mut entries = Vec::new();
    for path in fs::read_dir(folder)?.flatten().map(|entry| entry.path()).filter(|path| !path.ends_with(GATE)) {
        if File::open(&path).is_ok_and(|file| file.try_lock().is_ok()) {
            let _ = fs::remove_file(&path);
        } else {
            entries.extend(read_entry(&path));
        }
    }
    Ok(entries)
}

fn read_entry(path: &Path) -> Option<Entry> {
    let text = fs::read_to_string(path).ok()?;
    let (bytes, budget) = text.split_once(' ')?;
    Some(Entry { bytes: bytes.parse().ok()?, budget: budget.parse().ok()? })
}

#[cfg(test)]
#[test]
fn a_tool_waits_for_room_unless_it_is_alone() {
    let folder = tempfile::TempDir::new().unwrap();
    fs::write(folder.path().join("of-a-dead-process"), "100 100").unwrap();
    let reserve =
        |bytes, free_at_start| try_to_reserve(folder.path(), bytes, Limits { free_at_start, allowed: 1000 }).unwrap();
    assert!(reserve(500, 100).is_some());

    let first = reserve(60, 100);
    assert!(first.is_some() && reserve(50, 100).is_none());
    assert!(reserve(40, 40).is_some(), "it goes by the first one's budget");
    drop(first);
    assert!(reserve(50, 100).is_some());
}
