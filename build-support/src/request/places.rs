//! The places that variables name for a build.

use std::path::{Path, PathBuf};

use super::{Caller, Request};
use crate::Result;
use crate::environment::Environment;
use crate::error::bail;

/// Where traced stages go.
pub enum Destination {
    Stdout,
    Stderr,
    Folder(PathBuf),
}

impl Request {
    /// Where a relative folder in a variable starts. Cargo moves a build script to its package, but leaves `PWD` alone.
    pub fn starting_folder<'a>(&'a self, environment: &'a Environment) -> Option<&'a Path> {
        let is_related = |start: &&Path| {
            let start: PathBuf = start.canonicalize().unwrap_or_default();
            start.is_absolute() && (self.root.starts_with(&start) || self.out_dir.starts_with(&start))
        };
        if self.caller == Caller::BuildScript { environment.path("PWD").filter(is_related) } else { Some(&self.root) }
    }

    pub fn trace_destination(&self, environment: &Environment) -> Result<Option<Destination>> {
        let Some(value) = environment.trace_setting() else { return Ok(None) };
        let is_word = |text: &str| text.len() > 1 && text.chars().all(|c| c.is_ascii_alphabetic());
        let path = match (value.to_lowercase().as_str(), value.split_once(':')) {
            ("1" | "stdout" | "on" | "true" | "yes", _) => return Ok(Some(Destination::Stdout)),
            ("stderr", _) => return Ok(Some(Destination::Stderr)),
            (_, Some(("directory", path))) if !path.is_empty() => path,
            (_, scheme)
                if scheme.is_some_and(|(word, _)| is_word(word))
                    || value.parse::<u32>().is_ok()
                    || value == "directory"
                    || value.starts_with("std") && value.contains(',') =>
            {
                bail!(
                    "KDUMP_TRACE is `{value}`, but must be one of: stdout (or 1), stderr, directory:PATH, or a plain path"
                )
            }
            _ => &value,
        };
        let at_home = path.strip_prefix("~/").and_then(|rest| Some(environment.path("HOME")?.join(rest)));
        Ok(Some(Destination::Folder(
            at_home.unwrap_or_else(|| self.starting_folder(environment).unwrap_or(&self.root).join(path)),
        )))
    }

    pub(super) fn trace_folder(&self, environment: &Environment) -> Option<PathBuf> {
        if let Ok(Some(Destination::Folder(folder))) = self.trace_destination(environment) {
            Some(folder)
        } else {
            None
        }
    }
}
