//! Finding a build's sources.

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use glob::Pattern;

use super::{Caller, Key, Request, Setting};
use crate::arch::{is_cpu, words_of};
use crate::environment::Environment;
use crate::error::{At, bail, error, utf8};
use crate::language::{ENDINGS, Language};
use crate::tree::{MAX_NAMES, Tree};
use crate::{Result, Stage};

/// The largest source. Real ones are a hundred times smaller.
const MAX_SOURCE: u64 = 256 << 20;

/// A source file and the name of its unit.
#[derive(Clone, Debug)]
pub struct Source {
    pub name: String,
    /// As it was given, or found under a folder that was given.
    pub path: PathBuf,
    pub language: Language,
    pub size: u64,
}

impl Request {
    /// The sources, in the order given, with those of a folder sorted.
    pub fn sources(&self, environment: &Environment) -> Result<Vec<Source>> {
        let excluded = self.values(Key::Exclude).map(pattern).collect::<Result<Vec<_>>>()?;
        let is_wanted = |path: &PathBuf| !excluded.iter().any(|pattern| self.matches(pattern, path));
        let mut found: Vec<(PathBuf, Option<&str>)> = Vec::new();
        for setting in &self.settings {
            match (setting.key, setting.value.split_once('/')) {
                (Key::Dir, _) => {
                    found.extend(self.sources_in(&setting.value, environment)?.into_iter().map(|path| (path, None)))
                }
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
            let (language, size) = self.check_source(path)?;
            Ok(Source { name, language, size, path: path.clone() })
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

    fn sources_in(&self, given: &str, environment: &Environment) -> Result<Vec<PathBuf>> {
        let folder = self.root.join(given);
        let tree = Tree::read(&folder).at("read the source folder", &folder)?;
        if !tree.is_complete() {
            bail!("the source folder {} holds over {MAX_NAMES} files; name the one with the kernels", folder.display());
        }
        let written = [Some(self.delivery_folder()), self.trace_folder(environment)];
        let written: Vec<_> = written.into_iter().flatten().filter_map(|folder| folder.canonicalize().ok()).collect();
        let is_output = |name: &str| {
            let has_arch = Path::new(name).file_stem().is_some_and(|stem| Path::new(stem).extension().is_some());
            has_arch && folder.join(name).with_file_name("").canonicalize().is_ok_and(|own| written.contains(&own))
        };
        let of = |is_taken: &dyn Fn(Language) -> bool| -> Vec<_> {
            let names =
                tree.names.iter().filter(|name| !name.ends_with('/') && Language::of(name).is_some_and(is_taken));
            names.filter(|name| !is_output(name)).map(|name| Path::new(given).join(name)).collect()
        };
        // A Rust file may be a module of another, or of the crate. C beside GPU kernels is mostly their launchers.
        let mut paths = of(&|language| language != Language::Rust && (!language.is_host_only() || self.wants_host()));
        if paths.is_empty() {
            paths = of(&Language::is_host_only);
        }
        if paths.is_empty() {
            bail!(
                "the source folder {} holds no .cu files, nor any of .cl, .c, .cpp, .ll, .bc or .mlir; Rust files must be named one by one",
                folder.display()
            );
        }
        Ok(paths)
    }

    fn wants_host(&self) -> bool {
        let names_cpu = self.values(Key::Arch).flat_map(words_of).any(is_cpu);
        self.emit.iter().copied().any(Stage::is_for_host) || (names_cpu && self.caller != Caller::BuildScript)
    }

    fn check_source(&self, path: &Path) -> Result<(Language, u64)> {
        let full = self.root.join(path);
        let metadata = full.metadata().at("read the source", &full)?;
        if !metadata.is_file() {
            bail!("the source {} is not a file; give a folder with .dir()", full.display());
        }
        let Some(language) = Language::of(utf8(path)?) else {
            let endings = ENDINGS.map(|(ending, _)| ending).join(", .");
            bail!("cannot tell the language of {}: its name must end in .{endings}", path.display());
        };
        if metadata.len() > MAX_SOURCE {
            bail!("the source {} is larger than the limit of {} MiB", path.display(), MAX_SOURCE >> 20);
        }
        Ok((language, metadata.len()))
    }
}

fn pattern(text: &str) -> Result<Pattern> {
    Pattern::new(text.strip_prefix("./").unwrap_or(text))
        .map_err(|cause| error!("`{text}` is not a file pattern: {}", cause.msg))
}
