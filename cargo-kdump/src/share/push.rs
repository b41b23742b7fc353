//! Sending units: their blobs, then their parcels, then the offers, and last the index that leads to those.

use std::collections::{BTreeMap, HashSet};

use anyhow::{Context as _, Result, anyhow, ensure};
use kdump_build::internal::label;
use kdump_cache::Hash;

use super::offer::{FOLDERS, Index, Listed, Offer, Offered, index_name};
use super::transfer::{Moved, Transfer, object_name};
use super::{MAX_RECORD, Parcel, Remote};
use crate::context::Context;
use crate::inspect::Inspector;
use crate::select::Entry;
use crate::terminal::write_json;

/// Which objects are sent though the remote has them.
pub enum Resend {
    Nothing,
    Damaged(HashSet<Hash>),
    All,
}

/// Units that failed or cannot be cached are left out.
pub fn push(remote: &Remote, entries: &[&Entry], resend: &Resend, context: &Context) -> Result<Moved> {
    let inspector = Inspector::open(context)?;
    let mut entries = entries.to_vec();
    entries.retain(|entry| entry.summary.failure.is_none() && entry.summary.uncacheable.is_none());
    entries.sort_by_key(|entry| &entry.summary.id);
    entries.dedup_by_key(|entry| &entry.summary.id);
    let parcel = |entry: &&Entry| Ok(Parcel::for_remote(&inspector.load(entry)?, &inspector.store));
    let parcels = entries.iter().map(parcel).collect::<Result<Vec<_>>>()?;
    send(remote, &parcels, resend, &inspector, context).with_context(|| format!("cannot push to {remote}"))
}

fn send(
    remote: &Remote,
    parcels: &[Parcel],
    resend: &Resend,
    inspector: &Inspector<'_>,
    context: &Context,
) -> Result<Moved> {
    parcels.iter().try_for_each(Parcel::require_within_limits)?;
    let transfer = Transfer::begin(remote, "Pushing", context.terminal)?;
    let send_if_lacking = |blob: Hash, content: &dyn Fn() -> Result<Vec<u8>>| -> Result<bool> {
        let is_lacking = match resend {
            Resend::All => true,
            Resend::Damaged(blobs) if blobs.contains(&blob) => true,
            _ => !remote.has(&object_name(blob))?,
        };
        if is_lacking { transfer.send(blob, &content()?).map(|()| true) } else { Ok(false) }
    };
    let send_record = |bytes: Vec<u8>| {
        ensure!(bytes.len() as u64 <= MAX_RECORD, "a record is past the limit of {} MiB", MAX_RECORD >> 20);
        let blob = Hash::of(&bytes);
        Ok((blob, send_if_lacking(blob, &|| Ok(bytes.clone()))?))
    };

    let mut files: Vec<_> = parcels.iter().flat_map(|parcel| parcel.unit.files()).collect();
    files.sort_by_key(|file| (std::cmp::Reverse(file.size), file.blob));
    files.dedup_by_key(|file| file.blob);
    transfer.each(&files, |file| {
        let lost =
            |miss| anyhow!("{} is {miss} in the local cache; `cargo kdump build` makes it again", label(&file.name));
        send_if_lacking(file.blob, &|| inspector.store.blob(file.blob).map_err(lost))
    })?;
    let sent = transfer.each(parcels, |parcel| send_record(parcel.encode()))?;

    let mut packages: BTreeMap<&str, BTreeMap<String, Vec<Offered>>> = BTreeMap::new();
    for (Parcel { unit, .. }, (parcel, _)) in parcels.iter().zip(&sent) {
        let toolchains = packages.entry(if unit.version.is_empty() { FOLDERS } else { &unit.package }).or_default();
        toolchains.entry(index_name(&unit.toolchain())).or_default().push(Offered::new(unit, *parcel));
    }
    transfer.each(&Vec::from_iter(packages), |(package, toolchains)| {
        let send_offer = |(toolchain, units): (&String, &Vec<Offered>)| {
            let mut text = Vec::new();
            write_json(&mut text, &Offer { units: units.clone() })?;
            Ok(Listed { toolchain: toolchain.clone(), offer: send_record(text)?.0 })
        };
        Index::of(remote, package).add(&toolchains.iter().map(send_offer).collect::<Result<Vec<_>>>()?)
    })?;
    let new = sent.iter().filter(|(_, was_sent)| *was_sent).count();
    Ok(transfer.finish(new, parcels.len() - new))
}
