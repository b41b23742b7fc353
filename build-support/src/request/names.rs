//! Naming units.

use std::collections::BTreeMap;
use std::path::{Component, Path, PathBuf};

use kdump_cache::Hash;

use super::{LineTables, Options, Request};
use crate::Result;
use crate::error::bail;

/// The longest unit name, in bytes. It leaves room in a file name for a variant, architectures and an ending.
const MAX_NAME: usize = 128;
const MAX_VARIANT: usize = 40;

impl Request {
    /// Each file's stem, after as many of its folders as it takes to tell it from the others, or else with its ending.
    pub(super) fn unit_names(&self, found: &[(PathBuf, Option<&str>)]) -> Result<Vec<String>> {
        let mut depths = vec![0; found.len()];
        let mut stems: BTreeMap<PathBuf, usize> = BTreeMap::new();
        found.iter().for_each(|(path, _)| *stems.entry(path.with_extension("")).or_default() += 1);
        loop {
            let name = |((path, given), depth): (&(PathBuf, Option<&str>), &usize)| {
                let mut stem = long_stem(path.strip_prefix(&self.root).unwrap_or(path), *depth);
                if stems[&path.with_extension("")] > 1 && !self.has_bindings() {
                    stem = format!("{stem}-{}", path.extension().unwrap_or_default().display());
                }
                file_safe(given.unwrap_or(&stem))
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

/// What sets a compile for the host apart from the plain one, such as `gcc-O2-DN=4`. Empty for that.
///
/// People compile one file in several ways to compare the results, so each way has files of its own.
pub fn variant(other_compiler: Vec<String>, options: &Options) -> String {
    let mut words = other_compiler;
    words.extend(options.opt_level.map(|level| format!("O{level}")));
    words.extend(options.standard.clone());
    words.extend(options.flags.iter().map(|flag| flag.trim_start_matches('-').to_owned()));
    words.extend(options.defines.iter().map(|define| format!("D{define}")));
    words.extend(options.paths.iter().map(|(flag, path)| format!("{}{path}", &flag.name()[1..])));
    words.extend((options.line_tables == LineTables::Stripped).then(|| "no-lines".into()));
    words.extend(options.mlir_pipeline.iter().map(|pipeline| format!("pipeline-{pipeline}")));
    words.extend(options.mark_line.iter().map(|line| format!("line{line}")));
    let whole = words.join("-");
    let plain = |c: char| if c.is_ascii_alphanumeric() || "-_=+".contains(c) { c } else { '_' };
    let brief: String = whole.chars().map(plain).take(MAX_VARIANT).collect();
    if brief == whole { brief } else { format!("{brief}-{}", &Hash::of_parts(&words).to_string()[..6]) }
}
