//! The variables that set up the cache.

use std::path::{Path, PathBuf};

use super::Environment;
use crate::Result;
use crate::error::error;
use crate::named::named_enum;
use crate::parse::size;

const DEFAULT_MAX_SIZE: u64 = 5 << 30;

named_enum! {
    pub enum Mode {
        On = "on",
        Off = "off",
        ReadOnly = "read-only",
        Verify = "verify",
    }
}

impl Environment {
    pub fn cache_mode(&self) -> Result<Mode> {
        self.text("KDUMP_CACHE").map_or(Ok(Mode::On), |mode| Mode::choose("KDUMP_CACHE", &mode))
    }

    pub fn max_size(&self) -> Result<u64> {
        let parse = |text: String| size::parse(&text).map_err(|cause| error!("cannot use KDUMP_MAX_SIZE: {cause}"));
        self.text("KDUMP_MAX_SIZE").map_or(Ok(DEFAULT_MAX_SIZE), parse)
    }

    /// The cache's folder. A relative one starts at `start`.
    pub fn cache_folder(&self, start: Option<&Path>) -> Result<PathBuf> {
        let absolute = |name| self.path(name).filter(|path| path.is_absolute()).map(Path::to_owned);
        if let Some(given) = self.path("KDUMP_CACHE_DIR") {
            // CI configuration files do not expand a tilde.
            let at_home = given.strip_prefix("~").ok().and_then(|rest| Some(absolute("HOME")?.join(rest)));
            let folder = absolute("KDUMP_CACHE_DIR").or(at_home).or(start.map(|start| start.join(given)));
            return folder.ok_or_else(|| error!("KDUMP_CACHE_DIR is `{}`; make it an absolute path", given.display()));
        }
        let caches = match std::env::consts::OS {
            "windows" => absolute("LOCALAPPDATA"),
            "macos" => absolute("HOME").map(|home| home.join("Library/Caches")),
            _ => absolute("XDG_CACHE_HOME")
                .or(absolute("HOME").filter(|home| home.is_dir()).map(|home| home.join(".cache"))),
        };
        caches.map(|caches| caches.join("kdump")).ok_or_else(|| error!("there is no home folder; set KDUMP_CACHE_DIR"))
    }
}
