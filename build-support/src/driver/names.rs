//! Naming units and their variants.

use std::collections::BTreeMap;
use std::path::{Component, Path, PathBuf};

use kdump_cache::Hash;

use crate::Result;
use crate::error::bail;
use crate::model::file_name::file_safe;
use crate::model::options::{LineTables, Options};
use crate::model::request::Request;

/// The most characters of a variant that are spelled out.
const MAX_VARIANT: usize = 40;

pub struct FoundFile<'a> {
    pub path: PathBuf,
    pub given_name: Option<&'a str>,
}

/// Each file's stem, after as many of its folders as it takes to tell it from the others, or else with its ending.
pub fn unit_names(files: &[FoundFile<'_>], request: &Request) -> Result<Vec<String>> {
    let mut uses_of_stem: BTreeMap<PathBuf, usize> = BTreeMap::new();
    for file in files {
        *uses_of_stem.entry(file.path.with_extension("")).or_default() += 1;
    }
    let mut folder_counts = vec![0; files.len()];
    loop {
        let mut names = Vec::new();
        for (file, &folders) in files.iter().zip(&folder_counts) {
            let mut stem = long_stem(file.path.strip_prefix(&request.package_dir).unwrap_or(&file.path), folders);
            if uses_of_stem[&file.path.with_extension("")] > 1 && !request.has_bindings() {
                stem = format!("{stem}-{}", file.path.extension().unwrap_or_default().display());
            }
            names.push(file_safe(file.given_name.unwrap_or(&stem)));
        }
        let Some(clash) = first_clash(&names) else { return Ok(names) };

        let mut has_grown = false;
        for &position in &clash {
            let file = &files[position];
            if file.given_name.is_none() && folder_counts[position] < file.path.components().count() {
                folder_counts[position] += 1;
                has_grown = true;
            }
        }
        // A constant that changed its name whenever a namesake was added would break the crate's code.
        if !has_grown || request.has_bindings() {
            bail!(
                "{} and {} would both be the unit `{}`; rename one, or in build.rs name it with .file_as(name, path)",
                files[clash[0]].path.display(),
                files[clash[1]].path.display(),
                names[clash[0]],
            );
        }
    }
}

/// The positions of some names that are the same. Those that differ only in case collide on some file systems.
fn first_clash(names: &[String]) -> Option<Vec<usize>> {
    let mut holders: BTreeMap<String, Vec<usize>> = BTreeMap::new();
    for (position, name) in names.iter().enumerate() {
        holders.entry(name.to_lowercase()).or_default().push(position);
    }
    holders.into_values().find(|positions| positions.len() > 1)
}

fn long_stem(path: &Path, folders: usize) -> String {
    let stem = path.with_extension("");
    let parts: Vec<_> = stem.components().filter(|part| matches!(part, Component::Normal(_))).collect();
    let last_parts = &parts[parts.len().saturating_sub(folders + 1)..];
    last_parts.iter().map(|part| part.as_os_str().to_string_lossy()).collect::<Vec<_>>().join("-")
}

/// What sets a compile for the host apart from the plain one, such as `gcc-O2-DN=4`. It is empty for the plain one.
///
/// People compile one file in several ways to compare the results, so each way has files of its own.
pub fn variant(compiler_words: Vec<String>, options: &Options) -> String {
    let mut words = compiler_words;
    if let Some(level) = options.code.opt_level {
        words.push(format!("O{level}"));
    }
    if let Some(standard) = &options.code.standard {
        words.push(standard.clone());
    }
    words.extend(options.flags.iter().map(|flag| flag.trim_start_matches('-').to_owned()));
    words.extend(options.defines.iter().map(|define| format!("D{define}")));
    words.extend(options.paths.iter().map(|(flag, path)| format!("{}{path}", &flag.name()[1..])));
    if options.code.line_tables == LineTables::Stripped {
        words.push("no-lines".into());
    }
    if let Some(pipeline) = &options.pipeline {
        words.push(format!("pipeline-{pipeline}"));
    }
    if let Some(line) = &options.host.mark_line {
        words.push(format!("line{line}"));
    }
    let whole = words.join("-");
    let plain = |c: char| if c.is_ascii_alphanumeric() || "-_=+".contains(c) { c } else { '_' };
    let brief: String = whole.chars().map(plain).take(MAX_VARIANT).collect();
    if brief == whole { brief } else { format!("{brief}-{}", &Hash::of_parts(&words).to_string()[..6]) }
}
