//! Finding a build's sources and naming its units.

use std::collections::{BTreeMap, HashSet};
use std::path::{Component, Path, PathBuf};

use glob::Pattern;

use super::{Key, Request, Setting};
use crate::Result;
use crate::error::{At, bail, error, utf8};
use crate::tree::{MAX_NAMES, Tree};

/// The longest unit name, in bytes. It leaves room in a file name for architectures and an ending.
const MAX_NAME: usize = 128;
/// The largest source. Real ones are a hundred times smaller.
const MAX_SOURCE: u64 = 256 << 20;

/// A source file and the name of its unit.
#[derive(Clone, Debug)]
pub struct Source {
    pub name: String,
    /// As it was given, or found under a folder that was given.
    pub path: PathBuf,
    pub size: u64,
}

impl Request {
    /// The sources, in the order given, with those of a folder sorted.
    pub fn sources(&self) -> Result<Vec<Source>> {
        let excluded = self.values(Key::Exclude).map(pattern).collect::<Result<Vec<_>>>()?;
        let is_wanted = |path: &PathBuf| !excluded.iter().any(|pattern| self.matches(pattern, path));
        let mut found: Vec<(PathBuf, Option<&str>)> = Vec::new();
        for setting in &self.settings {
            match (setting.key, setting.value.split_once('/')) {
                (Key::Dir, _) => found.extend(self.sources_in(&setting.value)?.into_iter().map(|path| (path, None))),
                (Key::File, _) => found.push((setting.value.clone().into(), None)),
                (Key::NamedFile, Some((name, path))) => found.push((path.into(), Some(name))),
                _ => {}
            }
        }
        if found.is_empty() {
            bail!("no sources were given; add some with .dir(\"kernels\") or .file(\"kernel.cu\")");
        }
        found.retain(|(path, _)| is_wanted(path));
        if found.is_empty() {
            bail!("every source is excluded by: {}", self.values(Key::Exclude).collect::<Vec<_>>().join(", "));
        }

        // A file counts once under each name that it was given, or else once.
        let place = |path: &PathBuf| self.root.join(path).components().collect::<PathBuf>();
        let named: HashSet<_> = found.iter().filter(|(_, name)| name.is_some()).map(|(path, _)| place(path)).collect();
        let mut seen = HashSet::new();
        found.retain(|(path, name)| {
            (name.is_some() || !named.contains(&place(path))) && seen.insert((place(path), *name))
        });

        let source = |((path, _), name): (&(PathBuf, _), String)| {
            Ok(Source { name, size: self.check_source(path)?, path: path.clone() })
        };
        let sources = found.iter().zip(self.unit_names(&found)?).map(source).collect::<Result<Vec<_>>>()?;
        for setting in self.settings.iter().filter(|setting| !setting.only.is_empty()) {
            let only = pattern(&setting.only)?;
            if !sources.iter().any(|source| self.matches(&only, &source.path)) {
                bail!("the pattern `{}` (for the {} `{}`) matches no source", setting.only, setting.key, setting.value);
            }
        }
        Ok(sources)
    }

    /// The settings that hold for one source.
    pub fn settings_for(&self, source: &Source) -> Vec<&Setting> {
        let holds = |only: &str| only.is_empty() || pattern(only).is_ok_and(|only| self.matches(&only, &source.path));
        self.settings.iter().filter(|setting| holds(&setting.only)).collect()
    }

    /// A pattern may match a path's end from any folder on: its file name, `sub/name`, and so on.
    fn matches(&self, pattern: &Pattern, path: &Path) -> bool {
        let parts: Vec<_> = path.strip_prefix(&self.root).unwrap_or(path).components().collect();
        let tail = |start: usize| parts[start..].iter().collect::<PathBuf>();
        pattern.matches_path(path) || (0..parts.len()).any(|start| pattern.matches_path(&tail(start)))
    }

    fn sources_in(&self, given: &str) -> Result<Vec<PathBuf>> {
        let folder = self.root.join(given);
        let tree = Tree::read(&folder).at("read the source folder", &folder)?;
        if !tree.is_complete() {
            bail!("the source folder {} holds over {MAX_NAMES} files; name the one with the kernels", folder.display());
        }
        let paths: Vec<_> =
            tree.names.iter().filter(|name| is_cuda(name)).map(|name| Path::new(given).join(name)).collect();
        if paths.is_empty() {
            bail!("the source folder {} holds no .cu files", folder.display());
        }
        Ok(paths)
    }

    fn check_source(&self, path: &Path) -> Result<u64> {
        let full = self.root.join(path);
        let metadata = full.metadata().at("read the source", &full)?;
        if !metadata.is_file() {
            bail!("the source {} is not a file; give a folder with .dir()", full.display());
        }
        if !is_cuda(utf8(path)?) {
            bail!("cannot tell the language of {}: kdump compiles CUDA files, which end in .cu", path.display());
        }
        if metadata.len() > MAX_SOURCE {
            bail!("the source {} is larger than the limit of {} MiB", path.display(), MAX_SOURCE >> 20);
        }
        Ok(metadata.len())
    }

    /// Each file's stem, after as many of its folders as it takes to tell it from the others.
    fn unit_names(&self, found: &[(PathBuf, Option<&str>)]) -> Result<Vec<String>> {
        let mut depths = vec![0; found.len()];
        loop {
            let name =
                |((path, given), depth): (&(PathBuf, Option<&str>), &usize)| {
                    file_safe(&given.map_or_else(
                        || long_stem(path.strip_prefix(&self.root).unwrap_or(path), *depth),
                        str::to_owned,
                    ))
                };
            let names: Vec<_> = found.iter().zip(&depths).map(name).collect();
            // Names that differ only in case collide on some file systems.
            let mut holders: BTreeMap<String, Vec<usize>> = BTreeMap::new();
            names
                .iter()
                .enumerate()
                .for_each(|(index, name)| holders.entry(name.to_lowercase()).or_default().push(index));
            let Some(clash) = holders.into_values().find(|holders| holders.len() > 1) else { return Ok(names) };

            let can_grow =
                |&&index: &&usize| found[index].1.is_none() && depths[index] < found[index].0.components().count();
            let growing: Vec<usize> = clash.iter().filter(can_grow).copied().collect();
            // A constant that changed its name whenever a namesake was added would break the crate's code.
            if growing.is_empty() || self.has_bindings() {
                bail!(
                    "{} and {} would both be the unit `{}`; rename one, or in build.rs name it with .file_as(name, path)",
                    found[clash[0]].0.display(),
                    found[clash[1]].0.display(),
                    names[clash[0]],
                );
            }
            growing.into_iter().for_each(|index| depths[index] += 1);
        }
    }
}

fn pattern(text: &str) -> Result<Pattern> {
    Pattern::new(text.strip_prefix("./").unwrap_or(text))
        .map_err(|cause| error!("`{text}` is not a file pattern: {}", cause.msg))
}

fn is_cuda(name: &str) -> bool {
    name.rsplit_once('.').is_some_and(|(_, ending)| ending.eq_ignore_ascii_case("cu"))
}

fn long_stem(path: &Path, folders: usize) -> String {
    let stem = path.with_extension("");
    let parts: Vec<_> = stem.components().filter(|part| matches!(part, Component::Normal(_))).collect();
    let parts = parts[parts.len().saturating_sub(folders + 1)..].iter().map(|part| part.as_os_str().to_string_lossy());
    parts.collect::<Vec<_>>().join("-")
}

/// A name that every file system and every CI service's artifact uploader accepts.
pub fn file_safe(name: &str) -> String {
    let safe = |(position, c): (usize, char)| match c {
        '.' | '-' if position == 0 => '_',
        _ if c.is_control() || "\"*/:<>?\\|".contains(c) => '_',
        _ => c,
    };
    let fitting = name.char_indices().take_while(|(position, c)| position + c.len_utf8() <= MAX_NAME);
    if name.is_empty() { "_".to_owned() } else { fitting.map(safe).collect() }
}
