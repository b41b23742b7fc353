//! Sending and fetching blobs: compressed, under their hashes, and counted.

use std::fmt;
use std::io::Read;
use std::sync::Mutex;
use std::time::Instant;

use anyhow::Result;
use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};
use kdump_build::internal::{in_parallel, locked};
use kdump_cache::Hash;
use serde::Serialize;

use super::remote::Interrupted;
use super::{MAX_RECORD, Remote, Watched, decompressing};
use crate::terminal::Terminal;
use crate::view::format::{count, duration, size};

/// How many requests are under way at once.
const REQUESTS: usize = 8;
const LEVEL: i32 = 6;

/// What a push or a pull moved.
#[derive(Clone, Copy, Default, Serialize)]
pub struct Moved {
    pub units: usize,
    /// How many more the other side had already.
    pub present: usize,
    pub objects: usize,
    /// Compressed.
    pub size: u64,
    pub millis: u64,
}

impl fmt::Display for Moved {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let present = if self.present > 0 { format!("; {} there already", self.present) } else { String::new() };
        write!(f, "{} ({} in {}{present})", count(self.units, "unit"), size(self.size), duration(self.millis))
    }
}

/// What came of asking for a blob, where the connection held.
#[derive(Clone, Copy, PartialEq)]
pub enum Fetched {
    Sound,
    Missing,
    Damaged,
}

pub struct Transfer<'a> {
    pub remote: &'a Remote,
    moved: Mutex<Moved>,
    bar: ProgressBar,
    since: Instant,
}

pub fn object_name(blob: Hash) -> String {
    format!("blobs/{:02x}/{blob}", blob.shard())
}

impl<'a> Transfer<'a> {
    pub fn begin(remote: &'a Remote, verb: &'static str, terminal: Terminal) -> Result<Self> {
        remote.require_reachable()?;
        let bar = if terminal.shows_progress() { ProgressBar::new(0) } else { ProgressBar::hidden() };
        let style = ProgressStyle::with_template("{prefix:>12} [{bar:25}] {pos}/{len} {msg}")?.progress_chars("=> ");
        let bar = bar.with_style(style).with_prefix(verb).with_finish(ProgressFinish::AndClear);
        Ok(Self { remote, moved: Mutex::default(), bar, since: Instant::now() })
    }

    pub fn each<T: Sync, R: Send>(&self, items: &[T], work: impl Fn(&T) -> Result<R> + Sync) -> Result<Vec<R>> {
        self.bar.inc_length(items.len() as u64);
        in_parallel(items, REQUESTS, |item| work(item).inspect(|_| self.bar.inc(1)))
    }

    pub fn send(&self, blob: Hash, bytes: &[u8]) -> Result<()> {
        let packed = zstd::bulk::compress(bytes, LEVEL)?;
        let length = packed.len() as u64;
        self.remote.put(&object_name(blob), packed).map(|()| self.count(length))
    }

    /// `take` reads the content, which is `size` bytes at most, and says whether it has the hash.
    pub fn fetch(&self, blob: Hash, size: u64, take: impl FnOnce(&mut dyn Read) -> Result<bool>) -> Result<Fetched> {
        // Compression adds a little to what it cannot shrink.
        let limit = size + size / 64 + 1024;
        let Some(object) = self.remote.get(&object_name(blob), limit)? else { return Ok(Fetched::Missing) };
        let mut object = object.take(u64::MAX);
        let mut content = Watched::new(decompressing(&mut object)?.take(size + 1));
        let is_sound = take(&mut content)?;
        let ending = content.result();
        self.count(u64::MAX - object.limit());
        match ending {
            Err(cause) if cause.get_ref().is_some_and(|inner| inner.is::<Interrupted>()) => Err(cause.into()),
            _ => Ok(if is_sound { Fetched::Sound } else { Fetched::Damaged }),
        }
    }

    /// Fetches a parcel or an offer into memory.
    pub fn fetch_record(&self, blob: Hash) -> Result<(Fetched, Vec<u8>)> {
        let mut bytes = Vec::new();
        let fetched = self.fetch(blob, MAX_RECORD, |content| {
            Ok(content.read_to_end(&mut bytes).is_ok() && Hash::of(&bytes) == blob)
        })?;
        Ok((fetched, bytes))
    }

    fn count(&self, bytes: u64) {
        let mut moved = locked(&self.moved);
        (moved.objects, moved.size) = (moved.objects + 1, moved.size + bytes);
        self.bar.set_message(size(moved.size));
    }

    pub fn finish(self, units: usize, present: usize) -> Moved {
        Moved { units, present, millis: self.since.elapsed().as_millis() as u64, ..*locked(&self.moved) }
    }
}
