//! Reading an archive into a temporary store, which every command can then use like the cache.

use std::collections::HashMap;
use std::fs::File;
use std::io::{self, Read};
use std::path::Path;

use anyhow::{Context as _, Result, bail, ensure};
use kdump_build::internal::{Unit, label, millis_since_epoch, now};
use kdump_cache::{Hash, Kind, Store};
use serde::{Deserialize, Serialize};
use tar::EntryType;
use tempfile::TempDir;

use super::parcel::receive;
use super::{Digest, MAX_FILE, MAX_RECORD, MAX_TOTAL, Parcel, Watched, decompressing, read_json};
use crate::view::format::size;

/// The first file of every archive.
pub(super) const CONTENTS: &str = "kdump-archive.json";
/// The folder of the parcels.
pub(super) const UNITS: &str = "units/";
const MOST_MEMBERS: usize = 100_000;
/// The longest name, and the longest header that tar programs add.
const LONGEST_HEADER: u64 = 4096;
const DAMAGED: &str = "it is damaged or cut short";
const ZSTD_MAGIC: [u8; 4] = [0x28, 0xb5, 0x2f, 0xfd];

#[derive(Serialize, Deserialize)]
pub(super) struct Contents {
    pub files: Vec<Member>,
}

#[derive(Serialize, Deserialize)]
pub(super) struct Member {
    pub path: String,
    #[serde(flatten)]
    pub digest: Digest,
}

impl Contents {
    pub fn require_within_limits(&self) -> Result<()> {
        ensure!(self.files.len() <= MOST_MEMBERS, "it has more than {MOST_MEMBERS} files");
        for Member { path, digest } in &self.files {
            require_plain_path(path)?;
            require_size(path, digest.size, if path.starts_with(UNITS) { MAX_RECORD } else { MAX_FILE })?;
        }
        require_size("its content", self.files.iter().map(|file| file.digest.size).sum(), MAX_TOTAL)
    }
}

pub struct Archive {
    pub store: Store,
    pub units: Vec<Hash>,
    _folder: TempDir,
}

impl Archive {
    pub fn empty() -> Result<Self> {
        let folder = tempfile::Builder::new().prefix("kdump-").tempdir().context("cannot make a temporary folder")?;
        let store = Store::at(&std::path::absolute(folder.path())?);
        store.create()?;
        Ok(Self { store, units: Vec::new(), _folder: folder })
    }

    /// Whether a file starts as archives do.
    pub fn is_at(path: &Path) -> bool {
        let mut start = [0; 4];
        path.is_file()
            && File::open(path).and_then(|mut file| file.read_exact(&mut start)).is_ok()
            && start == ZSTD_MAGIC
    }

    /// Checks all of it.
    pub fn open(path: &Path) -> Result<Self> {
        Self::read(path).with_context(|| format!("cannot read the archive {}", path.display()))
    }

    fn read(path: &Path) -> Result<Self> {
        let made = path.metadata()?.modified().map_or_else(|_| now(), millis_since_epoch);
        ensure!(path.is_file(), "it is not a file");
        let file = File::open(path)?;
        ensure!(
            Self::is_at(path),
            "it is no .tar.zst file. If it came in a zip, as GitHub's artifacts do, unzip that first"
        );
        let mut archive = Self::empty()?;
        let contents = unpack(decompressing(file)?, &archive.store)?;
        for member in contents.files.iter().filter(|member| member.path.starts_with(UNITS)) {
            let bytes = archive.store.blob(member.digest.blake3).ok().context("its temporary copy is gone")?;
            archive.add(&Parcel::decode(&bytes)?, made)?;
        }
        ensure!(!archive.units.is_empty(), "it holds no unit");
        Ok(archive)
    }

    /// The parcel's blobs must be in the store.
    pub fn add(&mut self, parcel: &Parcel, created: u64) -> Result<()> {
        for file in parcel.unit.files() {
            let is_there = self.store.entry(Kind::Blob.link(file.blob)).is_some_and(|entry| entry.size == file.size);
            ensure!(is_there, "it lacks {} of `{}`", label(&file.name), parcel.unit.name);
        }
        self.units.extend(parcel.add_to(&self.store, created)?.then_some(parcel.unit.id));
        Ok(())
    }

    pub(super) fn parcels(&self) -> impl Iterator<Item = Result<Parcel>> {
        let parcel = |&id| Some(Parcel::for_archive(&Unit::load(&self.store, id)?, &self.store));
        self.units.iter().map(move |id| parcel(id).context("the archive's temporary copy is gone"))
    }

    /// Gives the number of units that the cache did not have.
    pub fn import(&self, cache: &Store) -> Result<usize> {
        let mut added = 0;
        for parcel in self.parcels() {
            let parcel = parcel?;
            for file in parcel.unit.files().filter(|file| !cache.keep_blob(file.blob)) {
                let content = File::open(self.store.path(Kind::Blob.link(file.blob)))?;
                ensure!(receive(cache, file, content)?, "the archive's temporary copy is damaged");
            }
            added += usize::from(parcel.add_to(cache, now())?);
        }
        Ok(added)
    }
}

/// Stores every file as a blob. Since the table of contents comes first, no more is unpacked than it declares.
fn unpack(stream: impl Read, store: &Store) -> Result<Contents> {
    let (mut tar, mut long_name) = (tar::Archive::new(stream), None);
    let (mut contents, mut awaited) = (None, HashMap::new());
    // Raw, since the tar crate would read a long name of any length into memory.
    for (position, entry) in tar.entries()?.raw(true).enumerate() {
        let entry = entry.context(DAMAGED)?;
        let (kind, length) = (entry.header().entry_type(), entry.size());
        ensure!(position <= 3 * MOST_MEMBERS, "it has more than {MOST_MEMBERS} files");
        if matches!(kind, EntryType::GNULongName | EntryType::XHeader | EntryType::XGlobalHeader) {
            require_size("a file's header", length, LONGEST_HEADER)?;
            let bytes = read_whole(entry)?;
            long_name = kind.is_gnu_longname().then_some(bytes).or(long_name);
            continue;
        }
        let name = long_name.take().unwrap_or_else(|| entry.header().path_bytes().into_owned());
        let name = String::from_utf8_lossy(&name).trim_end_matches('\0').trim_start_matches("./").to_owned();
        require_plain_path(&name)?;
        match kind {
            EntryType::Regular => require_size(&name, length, if name == CONTENTS { MAX_RECORD } else { MAX_FILE })?,
            EntryType::Directory if length == 0 => continue,
            EntryType::Link | EntryType::Symlink | EntryType::GNULongLink => bail!("`{name}` is a link"),
            _ => bail!("`{name}` is not a plain file"),
        }
        if contents.is_none() {
            ensure!(name == CONTENTS, "it does not start with {CONTENTS}, as those of `cargo kdump export` do");
            let table: Contents = read_json(&read_whole(entry)?)?;
            table.require_within_limits()?;
            awaited = table.files.iter().map(|file| (file.path.clone(), file.digest)).collect();
            ensure!(awaited.len() == table.files.len(), "{CONTENTS} lists a file twice");
            contents = Some(table);
            continue;
        }
        let digest = awaited.remove(&name).with_context(|| format!("`{name}` is not in {CONTENTS}, or comes twice"))?;
        let mut content = Watched::new(entry);
        let is_sound = digest.size == length && store.put_blob_from(digest.blake3, &mut content)?;
        content.result().context(DAMAGED)?;
        ensure!(is_sound, "`{name}` does not have the size and hash that {CONTENTS} gives");
    }
    // zstd's checksum comes after tar's padding.
    io::copy(&mut tar.into_inner().take(1 << 20), &mut io::sink()).context(DAMAGED)?;
    if let Some(name) = awaited.keys().min() {
        bail!("it lacks `{name}`");
    }
    contents.context("it is empty")
}

fn read_whole(mut file: impl Read) -> Result<Vec<u8>> {
    let mut bytes = Vec::new();
    file.read_to_end(&mut bytes).context(DAMAGED).map(|_| bytes)
}

fn require_plain_path(path: &str) -> Result<()> {
    let escapes = path.starts_with('/') || path.contains(['\\', ':']) || path.split('/').any(|part| part == "..");
    ensure!(!escapes, "the path `{path}` could lead outside of it");
    Ok(())
}

fn require_size(what: &str, bytes: u64, limit: u64) -> Result<()> {
    ensure!(bytes <= limit, "{what} is {}, past the limit of {}", size(bytes), size(limit));
    Ok(())
}
