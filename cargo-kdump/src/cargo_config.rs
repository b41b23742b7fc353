//! The `[env]` table of Cargo's configuration. Cargo gives its variables to build scripts, but not to subcommands.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::path::{Path, PathBuf};

use anyhow::{Context as _, Result, bail};
use kdump_build::internal::settings::Environment;
use serde::Deserialize;

/// Includes that are nested more deeply than this are taken to be a cycle.
const MAX_DEPTH: usize = 32;

#[derive(Deserialize)]
struct ConfigFile {
    #[serde(default)]
    env: BTreeMap<String, Entry>,
    #[serde(default)]
    include: Vec<Include>,
}

#[derive(Deserialize)]
#[serde(untagged)]
enum Entry {
    Plain(String),
    Table { value: Option<String>, force: Option<bool>, relative: Option<bool> },
}

#[derive(Deserialize)]
#[serde(untagged)]
enum Include {
    Plain(PathBuf),
    Table {
        path: PathBuf,
        #[serde(default)]
        optional: bool,
    },
}

/// One variable. Cargo merges each field by itself, so they may come from different files.
#[derive(Default)]
struct Variable {
    value: Option<String>,
    /// The folder that a relative value starts from.
    base: PathBuf,
    force: bool,
    relative: bool,
}

impl Variable {
    /// Overrides the fields that `entry` sets.
    fn merge(&mut self, entry: Entry, base: &Path) {
        match entry {
            Entry::Plain(value) => self.set_value(value, base),
            Entry::Table { value, force, relative } => {
                if let Some(value) = value {
                    self.set_value(value, base);
                }
                self.force = force.unwrap_or(self.force);
                self.relative = relative.unwrap_or(self.relative);
            }
        }
    }

    fn set_value(&mut self, value: String, base: &Path) {
        self.value = Some(value);
        self.base = base.to_owned();
    }
}

/// The variables that Cargo would add to `environment` if it ran in `folder` with these `--config` options.
pub fn variables(folder: &Path, options: &[String], environment: &Environment) -> Result<Vec<(String, OsString)>> {
    let mut table = EnvTable::default();
    for file in config_files(folder, environment) {
        table.add_file(&file, 0)?;
    }
    for option in options {
        table.add_option(option, folder)?;
    }

    let mut variables = Vec::new();
    for (name, variable) in table.variables {
        let Some(value) = variable.value else { continue };
        if !variable.force && environment.value(&name).is_some() {
            continue;
        }
        let value = if variable.relative { variable.base.join(value).into() } else { value.into() };
        variables.push((name, value));
    }
    Ok(variables)
}

/// The files that Cargo reads when it runs in `folder`. Each one overrides those before it.
fn config_files(folder: &Path, environment: &Environment) -> Vec<PathBuf> {
    let mut config_folders: Vec<_> = folder.ancestors().map(|ancestor| ancestor.join(".cargo")).collect();
    if let Some(home) = cargo_home(folder, environment)
        && !config_folders.contains(&home)
    {
        config_folders.push(home);
    }
    config_folders.iter().rev().filter_map(|folder| config_file_in(folder)).collect()
}

fn cargo_home(folder: &Path, environment: &Environment) -> Option<PathBuf> {
    if let Some(home) = environment.path("CARGO_HOME") {
        return Some(folder.join(home));
    }
    Some(environment.path("HOME")?.join(".cargo"))
}

/// Where a folder has a file of both names, Cargo reads the one without an extension.
fn config_file_in(folder: &Path) -> Option<PathBuf> {
    [folder.join("config"), folder.join("config.toml")].into_iter().find(|file| file.is_file())
}

fn read_config_file(file: &Path) -> Result<ConfigFile> {
    let text = std::fs::read_to_string(file)?;
    Ok(toml::from_str(&text)?)
}

/// The `[env]` tables of several files, merged. What is added later wins.
#[derive(Default)]
struct EnvTable {
    variables: BTreeMap<String, Variable>,
}

impl EnvTable {
    /// Adds a `--config` option, which is either the path of a file or a line of TOML.
    fn add_option(&mut self, option: &str, folder: &Path) -> Result<()> {
        let file = folder.join(option);
        if file.is_file() {
            return self.add_file(&file, 0);
        }
        let config: ConfigFile = toml::from_str(option).context("cannot read a --config option")?;
        self.add_includes(config.include, folder, 0)?;
        self.add_entries(config.env, folder);
        Ok(())
    }

    /// `depth` is the number of includes that led to this file.
    fn add_file(&mut self, file: &Path, depth: usize) -> Result<()> {
        if depth > MAX_DEPTH {
            bail!("{} includes itself", file.display());
        }
        let config = read_config_file(file).with_context(|| format!("cannot read {}", file.display()))?;
        let folder = file.parent().unwrap_or(file);
        self.add_includes(config.include, folder, depth)?;
        // Relative values start from the folder that holds `.cargo`.
        self.add_entries(config.env, folder.parent().unwrap_or(folder));
        Ok(())
    }

    fn add_includes(&mut self, includes: Vec<Include>, folder: &Path, depth: usize) -> Result<()> {
        for include in includes {
            match include {
                Include::Table { path, optional: true } if !folder.join(&path).exists() => {}
                Include::Plain(path) | Include::Table { path, .. } => self.add_file(&folder.join(path), depth + 1)?,
            }
        }
        Ok(())
    }

    fn add_entries(&mut self, entries: BTreeMap<String, Entry>, base: &Path) {
        for (name, entry) in entries {
            self.variables.entry(name).or_default().merge(entry, base);
        }
    }
}
