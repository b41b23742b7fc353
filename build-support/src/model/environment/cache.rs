//! The variables that set up the cache.

use std::path::{Path, PathBuf};

use super::Environment;
use crate::Result;
use crate::error::{bail, error};
use crate::model::named::named_enum;
use crate::os::platform::{CACHE_HOMES, CacheHome, HOME_VARIABLE};
use crate::text::size;

const DEFAULT_MAX_SIZE: u64 = 5 << 30;

named_enum! {
    pub enum Mode {
        On = "on",
        Off = "off",
        ReadOnly = "read-only",
        Verify = "verify",
    }
}

pub fn mode(environment: &Environment) -> Result<Mode> {
    match environment.text("KDUMP_CACHE") {
        Some(name) => Mode::choose("KDUMP_CACHE", &name),
        None => Ok(Mode::On),
    }
}

pub fn max_size(environment: &Environment) -> Result<u64> {
    match environment.text("KDUMP_MAX_SIZE") {
        Some(text) => size::parse(&text).map_err(|cause| error!("cannot use KDUMP_MAX_SIZE: {cause}")),
        None => Ok(DEFAULT_MAX_SIZE),
    }
}

pub fn folder(environment: &Environment, start: Option<&Path>) -> Result<PathBuf> {
    let Some(given) = environment.path("KDUMP_CACHE_DIR") else {
        let caches =
            folder_of_caches(environment).ok_or_else(|| error!("there is no home folder; set KDUMP_CACHE_DIR"))?;
        return Ok(caches.join("kdump"));
    };
    if given.is_absolute() {
        return Ok(given.to_owned());
    }
    // CI configuration files do not expand a tilde.
    if let Ok(rest) = given.strip_prefix("~")
        && let Some(home) = absolute_path(environment, HOME_VARIABLE)
    {
        return Ok(home.join(rest));
    }
    match start {
        Some(start) => Ok(start.join(given)),
        None => bail!("KDUMP_CACHE_DIR is `{}`; make it an absolute path", given.display()),
    }
}

fn folder_of_caches(environment: &Environment) -> Option<PathBuf> {
    CACHE_HOMES.iter().find_map(|place| match place {
        CacheHome::Named(variable) => absolute_path(environment, variable),
        CacheHome::InHome(folder) => {
            Some(absolute_path(environment, HOME_VARIABLE).filter(|home| home.is_dir())?.join(folder))
        }
    })
}

fn absolute_path(environment: &Environment, name: &str) -> Option<PathBuf> {
    environment.path(name).filter(|path| path.is_absolute()).map(Path::to_owned)
}
