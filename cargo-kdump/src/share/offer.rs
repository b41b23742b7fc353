//! Offers, which say what one push had for one package and toolchain, and the index of the recent ones.
//!
//! An offer is a blob. The index has an empty object for each, so pushes at the same time cannot lose one. A server
//! that cannot list is read through a second form: one file for each package, which every push rewrites.

use std::collections::{BTreeMap, HashMap};
use std::io::Read;
use std::time::{Duration, Instant};

use anyhow::{Context as _, Result, bail};
use kdump_build::internal::{Unit, label};
use kdump_cache::Hash;
use serde::{Deserialize, Serialize};

use super::{Digest, Remote, read_hash, read_json, write_hash};
use crate::terminal::write_json;

/// How many offers of a package and toolchain count as recent.
const MOST_RECENT: usize = 64;
const LONGEST_LIST: u64 = 4 << 20;
/// The index of all folders that are no package. Their names differ between checkouts.
pub const FOLDERS: &str = "-";

#[derive(Serialize, Deserialize)]
pub struct Offer {
    pub units: Vec<Offered>,
}

/// Enough of a unit to tell whether a checkout may need it.
#[derive(Clone, Serialize, Deserialize)]
pub struct Offered {
    #[serde(serialize_with = "write_hash", deserialize_with = "read_hash")]
    pub id: Hash,
    pub version: String,
    pub name: String,
    pub source: String,
    pub archs: Vec<String>,
    /// The package's own files, by their paths from its root.
    pub(super) sources: BTreeMap<String, Digest>,
    #[serde(serialize_with = "write_hash", deserialize_with = "read_hash")]
    pub parcel: Hash,
}

impl Offered {
    pub fn new(unit: &Unit, parcel: Hash) -> Self {
        let own = unit.sources.iter().filter(|text| !text.name.starts_with(['/', '\0']));
        Self {
            id: unit.id,
            version: unit.version.clone(),
            name: unit.name.clone(),
            source: label(&unit.source),
            archs: unit.archs.clone(),
            sources: own.map(|text| (text.name.clone(), text.into())).collect(),
            parcel,
        }
    }
}

/// An offer as the index has it.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct Listed {
    pub toolchain: String,
    #[serde(serialize_with = "write_hash", deserialize_with = "read_hash")]
    pub offer: Hash,
}

#[derive(Serialize, Deserialize)]
struct List {
    offers: Vec<Listed>,
}

/// A package's or a toolchain's name as the index has it, such as `nvcc-13.2.86`.
pub fn index_name(name: &str) -> String {
    let plain =
        |(at, c): (usize, char)| if c.is_ascii_alphanumeric() || c == '_' || (c == '.' && at > 0) { c } else { '-' };
    name.char_indices().take(100).map(plain).collect()
}

pub struct Index<'a> {
    remote: &'a Remote,
    folder: String,
    list: String,
}

impl<'a> Index<'a> {
    pub fn of(remote: &'a Remote, package: &str) -> Self {
        let name = index_name(package);
        Self { remote, folder: format!("index/{name}"), list: format!("recent/{name}.json") }
    }

    /// The newest first. The outer error is the connection's, and the inner the content's.
    pub fn recent(&self) -> Result<Result<Vec<Listed>>> {
        if !self.remote.can_list() {
            return Ok(self
                .read_list()?
                .with_context(|| format!("{} is unreadable; check the URL, or push to replace it", self.list)));
        }
        let mut objects = self.remote.list(&self.folder)?;
        objects.sort_by_key(|object| std::cmp::Reverse(object.last_modified));
        let listed = objects.iter().filter_map(|object| {
            let mut names = object.location.as_ref().rsplit('/');
            Some(Listed { offer: Hash::parse(names.next()?)?, toolchain: names.next()?.to_owned() })
        });
        Ok(Ok(only_recent(listed)))
    }

    fn read_list(&self) -> Result<Result<Vec<Listed>>> {
        let (Some(mut list), mut bytes) = (self.remote.get(&self.list, LONGEST_LIST)?, Vec::new()) else {
            return Ok(Ok(Vec::new()));
        };
        list.read_to_end(&mut bytes)?;
        Ok(read_json(&bytes).map(|List { offers }| only_recent(offers)))
    }

    /// Makes offers that are stored the newest.
    pub fn add(&self, offers: &[Listed]) -> Result<()> {
        for Listed { toolchain, offer } in offers {
            self.remote.put(&format!("{}/{toolchain}/{offer}", self.folder), Vec::new())?;
        }
        // Another push may write over ours what it read before. So look again once that would have happened.
        for attempt in 0..8 {
            let since = Instant::now();
            let known = self.read_list()?.unwrap_or_default();
            if if attempt == 0 { known.starts_with(offers) } else { offers.iter().all(|offer| known.contains(offer)) } {
                return Ok(());
            }
            let older = known.into_iter().filter(|listed| !offers.contains(listed));
            let mut text = Vec::new();
            write_json(&mut text, &List { offers: only_recent(offers.iter().cloned().chain(older)) })?;
            self.remote.put(&self.list, text)?;
            if self.remote.can_list() {
                return Ok(());
            }
            let own_share =
                Duration::from_millis(offers.iter().map(|listed| u64::from(listed.offer.shard())).max().unwrap_or(0));
            std::thread::sleep(
                (since.elapsed() * 3).clamp(Duration::from_millis(250), Duration::from_secs(1)) + own_share,
            );
        }
        bail!("it does not keep what is written to {}; check the URL", self.list)
    }
}

fn only_recent(newest_first: impl IntoIterator<Item = Listed>) -> Vec<Listed> {
    let mut counts = HashMap::new();
    let is_recent = |listed: &Listed| {
        *counts.entry(listed.toolchain.clone()).and_modify(|count| *count += 1).or_insert(1) <= MOST_RECENT
    };
    newest_first.into_iter().filter(is_recent).collect()
}
