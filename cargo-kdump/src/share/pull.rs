//! Fetching the units that a workspace is likely to need. The keys of its next build decide whether they are used.

use std::collections::{BTreeMap, BTreeSet, HashSet};
use std::sync::Mutex;

use anyhow::{Context as _, Result, bail};
use kdump_build::internal::{Prober, locked, now};
use kdump_cache::{Hash, Kind, Store};

use super::offer::{Index, Listed, Offer, Offered};
use super::parcel::receive;
use super::transfer::{Fetched, Moved, Transfer, object_name};
use super::{Needs, Parcel, Remote, read_json};
use crate::context::Context;

pub struct Pulled {
    pub moved: Moved,
    /// Why there was nothing to fetch.
    pub advice: Option<String>,
    /// The objects that were of no use, and what is wrong with each. All other units were fetched.
    pub faults: BTreeMap<Hash, String>,
    /// What is wrong with an index.
    index_fault: Option<String>,
}

impl Pulled {
    pub fn require_sound(&self, remote: &Remote) -> Result<()> {
        let more = if self.faults.len() > 1 {
            format!(", and so on for {} more", self.faults.len() - 1)
        } else {
            String::new()
        };
        match (self.faults.first_key_value(), &self.index_fault) {
            (Some((&blob, fault)), _) => bail!(
                "cannot pull everything from {remote}: {} {fault}{more}. `cargo kdump push --force` replaces what it can",
                object_name(blob)
            ),
            (_, Some(fault)) => bail!("cannot pull everything from {remote}: {fault}"),
            _ => Ok(()),
        }
    }
}

pub fn pull(remote: &Remote, needs: &Needs, context: &Context) -> Result<Pulled> {
    let pulled = context.fill_cache(|store| {
        let transfer = Transfer::begin(remote, "Pulling", context.terminal)?;
        Pull { transfer, store, faults: Mutex::default() }.run(needs, context)
    });
    pulled.with_context(|| format!("cannot pull from {remote}"))
}

struct Pull<'a> {
    transfer: Transfer<'a>,
    store: &'a Store,
    faults: Mutex<BTreeMap<Hash, String>>,
}

impl Pull<'_> {
    fn run(self, needs: &Needs, context: &Context) -> Result<Pulled> {
        let packages = Vec::from_iter(&needs.packages);
        let indexes = self.transfer.each(&packages, |(name, _)| Index::of(self.transfer.remote, name).recent())?;
        let mut prober = Prober::new(&context.environment, &context.folder);
        let (mut chosen, mut toolchains, mut index_fault) = (Vec::new(), BTreeSet::new(), None);
        for ((_, package), recent) in packages.into_iter().zip(indexes) {
            let recent = recent.inspect_err(|fault| index_fault = Some(format!("{fault:#}"))).unwrap_or_default();
            toolchains.extend(recent.iter().map(|listed| listed.toolchain.clone()));
            let wanted: Vec<_> =
                recent.into_iter().filter(|listed| needs.wants_toolchain(&listed.toolchain, &mut prober)).collect();
            let offers = self.transfer.each(&wanted, |listed| self.offer(listed, &wanted))?;
            let offers: Vec<_> =
                wanted.iter().map(|listed| listed.toolchain.as_str()).zip(offers.iter().map(Vec::as_slice)).collect();
            chosen.extend(needs.choose(package, &offers, &context.environment).into_iter().cloned());
        }

        let (present, lacking): (Vec<_>, Vec<_>) = chosen.iter().partition(|unit| self.is_whole(unit.id));
        let fetched =
            self.transfer.each(&lacking, |unit| self.unit(unit))?.into_iter().filter(|&is_new| is_new).count();
        let advice = chosen.is_empty().then(|| match Vec::from_iter(toolchains).join(", ") {
            others if others.is_empty() => {
                "it has nothing for this workspace; `cargo kdump push` sends a build".to_owned()
            }
            others => format!("none of its builds, which are by {others}, suits these sources and compilers"),
        });
        let faults = std::mem::take(&mut *locked(&self.faults));
        Ok(Pulled { moved: self.transfer.finish(fetched, present.len()), advice, faults, index_fault })
    }

    fn is_whole(&self, unit: Hash) -> bool {
        let record = self.store.record(Kind::Unit.link(unit));
        record.is_ok_and(|record| record.links().all(|link| self.store.entry(link).is_some()))
    }

    fn offer(&self, listed: &Listed, newest_first: &[Listed]) -> Result<Vec<Offered>> {
        let (fetched, bytes) = self.transfer.fetch_record(listed.offer)?;
        let is_newest = newest_first.iter().find(|other| other.toolchain == listed.toolchain) == Some(listed);
        // Nobody could send an older one again, and a rule that expires objects takes it before the index forgets it.
        if fetched == Fetched::Missing || (fetched == Fetched::Damaged && !is_newest) {
            return Ok(Vec::new());
        }
        Ok(self.read(listed.offer, fetched, || read_json(&bytes)).map_or_else(Vec::new, |Offer { units }| units))
    }

    /// A unit is stored as soon as it is whole, so a pull that is cut short keeps what it got.
    fn unit(&self, offered: &Offered) -> Result<bool> {
        let (fetched, bytes) = self.transfer.fetch_record(offered.parcel)?;
        let Some(parcel) = self.read(offered.parcel, fetched, || Parcel::decode(&bytes)) else { return Ok(false) };
        let (mut seen, mut is_whole) = (HashSet::new(), true);
        for file in parcel.unit.files().filter(|file| seen.insert(file.blob) && !self.store.keep_blob(file.blob)) {
            let fetched = self.transfer.fetch(file.blob, file.size, |content| receive(self.store, file, content))?;
            is_whole &= self.read(file.blob, fetched, || Ok(())).is_some();
        }
        if is_whole { parcel.add_to(self.store, now()).map(|_| true) } else { Ok(false) }
    }

    /// Notes a fault if the object is of no use.
    fn read<T>(&self, blob: Hash, fetched: Fetched, read: impl FnOnce() -> Result<T>) -> Option<T> {
        let content = match fetched {
            Fetched::Sound => read().map_err(|cause| format!("is of no use: {cause:#}")),
            Fetched::Missing => Err("is missing".to_owned()),
            Fetched::Damaged => Err("is damaged: it does not have the hash that it is named after".to_owned()),
        };
        content.map_err(|fault| locked(&self.faults).insert(blob, fault)).ok()
    }
}
