//! What every command starts from.

use std::path::PathBuf;

use anyhow::{Context as _, Result, bail};
use kdump_build::internal::Environment;
use kdump_cache::Store;

use crate::cli::Global;
use crate::select::Choice;
use crate::terminal::Terminal;

pub struct Context {
    pub global: Global,
    pub terminal: Terminal,
    pub environment: Environment,
    /// The current folder.
    pub folder: PathBuf,
}

impl Context {
    pub fn new(global: Global, terminal: Terminal) -> Result<Self> {
        let folder = std::env::current_dir().context("cannot read the current folder")?;
        Ok(Self { global, terminal, environment: Environment::capture(), folder })
    }

    /// The cache, for reading. It need not exist.
    pub fn store(&self) -> Result<Store> {
        Ok(Store::at(&self.environment.cache_folder(Some(&self.folder))?))
    }

    /// Leaves out the units that did not compile, with a warning, unless there are no others.
    pub fn without_failed<'a>(&self, choices: Vec<Choice<'a>>) -> Vec<Choice<'a>> {
        let (failed, sound): (Vec<_>, Vec<_>) =
            choices.into_iter().partition(|choice| choice.entry.summary.failure.is_some());
        if sound.is_empty() {
            return failed;
        }
        failed.iter().for_each(|choice| {
            self.terminal.warning(&format!("`{}` is left out: it did not compile", choice.entry.summary.name))
        });
        sound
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
