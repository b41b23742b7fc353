//! What every command starts from.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Context as _, Result, bail};
use kdump_build::internal::{Environment, Mode, Reader};
use kdump_cache::Store;

use crate::options::Global;
use crate::share::Archive;
use crate::terminal::Terminal;

#[derive(Clone)]
pub struct Context {
    pub global: Global,
    pub terminal: Terminal,
    pub environment: Environment,
    /// The current folder.
    pub folder: PathBuf,
    /// If there is one, it stands for both the cache and the workspace.
    pub archive: Option<Arc<Archive>>,
}

impl Context {
    pub fn new(global: Global, terminal: Terminal) -> Result<Self> {
        let folder = std::env::current_dir().context("cannot read the current folder")?;
        Ok(Self { global, terminal, environment: Environment::capture(), folder, archive: None })
    }

    /// The same, reading an archive.
    pub fn reading(&self, archive: Arc<Archive>) -> Self {
        let mut environment = self.environment.clone();
        environment.set("KDUMP_CACHE_DIR", archive.store.root());
        environment.set("KDUMP_CACHE", Mode::ReadOnly.name());
        Self { environment, archive: Some(archive), ..self.clone() }
    }

    pub fn reading_file(&self, archive: &Path) -> Result<Self> {
        Ok(self.reading(Archive::open(archive)?.into()))
    }

    pub fn may_write_cache(&self) -> Result<bool> {
        Ok(matches!(self.environment.cache_mode()?, Mode::On | Mode::Verify))
    }

    /// Lets `fill` add to the cache, safe from purges, and then holds the cache to its cap.
    pub fn fill_cache<T>(&self, fill: impl FnOnce(&Store) -> Result<T>) -> Result<T> {
        if !self.may_write_cache()? {
            bail!("KDUMP_CACHE is `{}`, so nothing may be added to the cache", self.environment.cache_mode()?);
        }
        self.store()?.create()?;
        let (store, reader) = (self.store()?, Reader::open(&self.environment, &self.folder, &|_| {})?);
        let result = fill(&store);
        // The total is advice, and the next sweep measures it again.
        let _ = store.update_usage(|_| {});
        drop(reader);
        result
    }

    /// The cache, for reading. It need not exist.
    pub fn store(&self) -> Result<Store> {
        Ok(Store::at(&self.environment.cache_folder(Some(&self.folder))?))
    }

    /// The cache, for a command that deletes. `None` if nothing has been stored yet.
    pub fn store_to_change(&self) -> Result<Option<Store>> {
        let store = self.store()?;
        if store.is_cache() {
            return Ok(Some(store));
        }
        if store.root().is_file() || store.root().read_dir().is_ok_and(|mut entries| entries.next().is_some()) {
            bail!(
                "{} is not a kdump cache, so nothing in it was touched; check KDUMP_CACHE_DIR",
                store.root().display()
            );
        }
        Ok(None)
    }
}
