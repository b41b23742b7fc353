//! An archive's units in a temporary store, which every command can use like the cache.

use std::fs::File;
use std::io::Read;
use std::path::Path;

use anyhow::{Context as _, Result, ensure};
use kdump_build::internal::records::{Unit, label, millis_since_epoch, now};
use kdump_cache::{Hash, Kind, Store};
use tempfile::TempDir;

use super::format::decompressing;
use super::portable_unit::{PortableUnit, store_file};
use super::unpack::unpack;

const ZSTD_MAGIC: [u8; 4] = [0x28, 0xb5, 0x2f, 0xfd];

pub struct Archive {
    pub store: Store,
    pub units: Vec<Hash>,
    /// The store's folder, which is removed when the archive is dropped.
    _folder: TempDir,
}

impl Archive {
    pub fn empty() -> Result<Self> {
        let folder = tempfile::Builder::new().prefix("kdump-").tempdir().context("cannot make a temporary folder")?;
        let store = Store::at(&std::path::absolute(folder.path())?);
        store.create()?;
        Ok(Self { store, units: Vec::new(), _folder: folder })
    }

    /// Whether the file at `path` starts with zstd's magic number, as every archive does.
    pub fn is_at(path: &Path) -> bool {
        if !path.is_file() {
            return false;
        }
        let Ok(mut file) = File::open(path) else { return false };
        let mut start = [0; 4];
        file.read_exact(&mut start).is_ok() && start == ZSTD_MAGIC
    }

    /// Unpacks an archive, and checks every file and unit in it.
    pub fn open(path: &Path) -> Result<Self> {
        Self::read(path).with_context(|| format!("cannot read the archive {}", path.display()))
    }

    fn read(path: &Path) -> Result<Self> {
        // An archive holds no times, so its units are given the time of the file.
        let created = match path.metadata()?.modified() {
            Ok(time) => millis_since_epoch(time),
            Err(_) => now(),
        };
        ensure!(path.is_file(), "it is not a file");
        let file = File::open(path)?;
        ensure!(
            Self::is_at(path),
            "it is no .tar.zst file. If it came in a zip, as GitHub's artifacts do, unzip that first"
        );

        let mut archive = Self::empty()?;
        let contents = unpack(decompressing(file)?, &archive.store)?;
        for member in contents.files.iter().filter(|member| member.is_unit()) {
            let bytes = archive.store.blob(member.digest.blake3).ok().context("its temporary copy is gone")?;
            archive.add(&PortableUnit::decode(&bytes)?, created)?;
        }
        ensure!(!archive.units.is_empty(), "it holds no unit");
        Ok(archive)
    }

    /// Adds a unit whose blobs are in the archive's store already.
    pub fn add(&mut self, portable: &PortableUnit, created: u64) -> Result<()> {
        let unit = &portable.unit;
        for file in unit.files() {
            let entry = self.store.entry(Kind::Blob.link(file.blob));
            let is_present = entry.is_some_and(|entry| entry.size == file.size);
            ensure!(is_present, "it lacks {} of `{}`", label(&file.name), unit.name);
        }
        let is_new = portable.add_to(&self.store, created)?;
        if is_new {
            self.units.push(unit.id);
        }
        Ok(())
    }

    pub(super) fn portable_unit(&self, id: Hash) -> Result<PortableUnit> {
        let unit = Unit::load(&self.store, id).context("the archive's temporary copy is gone")?;
        Ok(PortableUnit::for_archive(&unit, &self.store))
    }

    /// Copies every unit to the cache, and returns the number of those that the cache did not have.
    pub fn import(&self, cache: &Store) -> Result<usize> {
        let mut added = 0;
        for &id in &self.units {
            let portable = self.portable_unit(id)?;
            self.copy_files(&portable.unit, cache)?;
            let is_new = portable.add_to(cache, now())?;
            if is_new {
                added += 1;
            }
        }
        Ok(added)
    }

    fn copy_files(&self, unit: &Unit, cache: &Store) -> Result<()> {
        for file in unit.files() {
            if cache.keep_blob(file.blob) {
                continue;
            }
            let content = File::open(self.store.path(Kind::Blob.link(file.blob)))?;
            let is_intact = store_file(cache, file, content)?;
            ensure!(is_intact, "the archive's temporary copy is damaged");
        }
        Ok(())
    }
}
