//! Sending units to a remote.
//!
//! Their files go first, then their records, then the manifests and last the index. So a push that is cut short leaves
//! nothing that refers to a missing object.

use std::cmp::Reverse;
use std::collections::{BTreeMap, HashSet};

use anyhow::{Context as _, Result, bail, ensure};
use kdump_build::internal::records::{Stored, label};
use kdump_cache::{Hash, Store};

use super::Remote;
use super::index::{Index, IndexEntry, NO_PACKAGE, index_name};
use super::manifest::{Manifest, ManifestEntry};
use super::transfer::{Moved, Transfer, object_name};
use crate::context::Context;
use crate::portable::PortableUnit;
use crate::portable::format::MAX_RECORD;
use crate::query::inspect::Inspector;
use crate::query::select::Entry;
use crate::text::terminal::{Terminal, write_json};

/// Which objects are sent even if the remote has them.
pub enum Resend {
    Nothing,
    Damaged(HashSet<Hash>),
    All,
}

impl Resend {
    fn includes(&self, blob: Hash) -> bool {
        match self {
            Self::Nothing => false,
            Self::Damaged(blobs) => blobs.contains(&blob),
            Self::All => true,
        }
    }
}

/// Sends these units, except those that failed or cannot be cached.
pub fn push(remote: &Remote, entries: &[&Entry], resend: &Resend, context: &Context) -> Result<Moved> {
    let inspector = Inspector::open(context)?;
    let mut entries = entries.to_vec();
    entries.retain(|entry| entry.summary.failure.is_none() && entry.summary.uncacheable.is_none());
    entries.sort_by_key(|entry| &entry.summary.id);
    entries.dedup_by_key(|entry| &entry.summary.id);

    let mut units = Vec::new();
    for entry in entries {
        let unit = inspector.load(entry)?;
        units.push(PortableUnit::for_remote(&unit, &inspector.store));
    }
    send_units(remote, &units, resend, &inspector.store, context.terminal)
        .with_context(|| format!("cannot push to {remote}"))
}

fn send_units(
    remote: &Remote,
    units: &[PortableUnit],
    resend: &Resend,
    store: &Store,
    terminal: Terminal,
) -> Result<Moved> {
    for unit in units {
        unit.require_within_limits()?;
    }
    let transfer = Transfer::begin(remote, "Pushing", terminal)?;
    let sender = Sender { transfer: &transfer, store, resend };

    transfer.in_parallel(&distinct_files(units), |file| sender.send_file(file))?;
    let records = transfer.in_parallel(units, |unit| sender.send_record(&unit.encode()))?;
    let packages = Vec::from_iter(manifests_by_package(units, &records));
    transfer.in_parallel(&packages, |(package, manifests)| sender.publish(package, manifests))?;

    let sent = records.iter().filter(|record| record.was_sent).count();
    Ok(transfer.finish(sent, units.len() - sent))
}

/// The units' files, each content once. The largest come first, so that no long upload starts when the rest are done.
fn distinct_files(units: &[PortableUnit]) -> Vec<&Stored> {
    let mut files: Vec<_> = units.iter().flat_map(|portable| portable.unit.files()).collect();
    files.sort_by_key(|file| (Reverse(file.size), file.blob));
    files.dedup_by_key(|file| file.blob);
    files
}

/// One package's manifests, by the names of their toolchains in the index.
type Manifests = BTreeMap<String, Manifest>;

/// Sorts the units into manifests. `records` has one element for each unit, in the same order.
fn manifests_by_package<'a>(units: &'a [PortableUnit], records: &[RemoteRecord]) -> BTreeMap<&'a str, Manifests> {
    let mut packages: BTreeMap<&str, Manifests> = BTreeMap::new();
    for (portable, record) in units.iter().zip(records) {
        let unit = &portable.unit;
        let package = if unit.version.is_empty() { NO_PACKAGE } else { &unit.package };
        let manifests = packages.entry(package).or_default();
        let manifest = manifests.entry(index_name(&unit.toolchain())).or_default();
        manifest.units.push(ManifestEntry::new(unit, record.blob));
    }
    packages
}

/// A portable unit or a manifest that is now on the remote.
struct RemoteRecord {
    blob: Hash,
    /// It is false if the remote had it already.
    was_sent: bool,
}

/// Sends the objects that the remote lacks.
struct Sender<'a> {
    transfer: &'a Transfer<'a>,
    store: &'a Store,
    resend: &'a Resend,
}

impl Sender<'_> {
    fn must_send(&self, blob: Hash) -> Result<bool> {
        Ok(self.resend.includes(blob) || !self.transfer.remote.has(&object_name(blob))?)
    }

    fn send_file(&self, file: &Stored) -> Result<()> {
        if !self.must_send(file.blob)? {
            return Ok(());
        }
        match self.store.blob(file.blob) {
            Ok(bytes) => self.transfer.send(file.blob, &bytes),
            Err(miss) => {
                bail!("{} is {miss} in the local cache; `cargo kdump build` makes it again", label(&file.name))
            }
        }
    }

    fn send_record(&self, bytes: &[u8]) -> Result<RemoteRecord> {
        ensure!(bytes.len() as u64 <= MAX_RECORD, "a record is past the limit of {} MiB", MAX_RECORD >> 20);
        let blob = Hash::of(bytes);
        let must_send = self.must_send(blob)?;
        if must_send {
            self.transfer.send(blob, bytes)?;
        }
        Ok(RemoteRecord { blob, was_sent: must_send })
    }

    /// Sends a package's manifests, and adds them to its index.
    fn publish(&self, package: &str, manifests: &Manifests) -> Result<()> {
        let mut entries = Vec::new();
        for (toolchain, manifest) in manifests {
            let mut json = Vec::new();
            write_json(&mut json, manifest)?;
            let record = self.send_record(&json)?;
            entries.push(IndexEntry { toolchain: toolchain.clone(), manifest: record.blob });
        }
        Index::of(self.transfer.remote, package).add(&entries)
    }
}
