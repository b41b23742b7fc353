//! Finding what a command's flags make it read or do behind kdump's back.

use std::path::Path;

use crate::Result;
use crate::parse::shell;
use crate::toolchain::Prober;

/// Starts of flags whose effect depends on more than the command line and the files that a compiler lists.
const UNACCOUNTABLE: &[&str] = &[
    "--source-in-ptx",
    "-add-plugin",
    "-fauto-profile",
    "-fbranch-probabilities",
    "-fimplicit-module",
    "-fmodule-",
    "-fmodules",
    "-fpass-plugin",
    "-fpch-preprocess",
    "-fplugin",
    "-fprebuilt-module",
    "-fprofile-",
    "-include-pch",
    "-ivfsoverlay",
    "-load",
    "-show-src",
];

/// Flags whose operand is no file to read, or is one that is accounted for.
const ACCOUNTED: &[&str] = &[
    "--orig_src_file_name",
    "--orig_src_path_name",
    "-D",
    "-MT",
    "-U",
    "-dumpbase",
    "-imacros",
    "-include",
    "-mlink-bitcode-file",
    "-mlink-builtin-bitcode",
    "-o",
    "-x",
];

/// The most options files that one unit may name, those within others included.
const MAX_OPTIONS_FILES: usize = 64;

/// Why a command with these final arguments cannot be cached, if it cannot. Relative paths start in `folder`.
pub fn objection(words: &[String], folder: &Path) -> Option<String> {
    words.iter().enumerate().find_map(|(position, word)| {
        let flag = position.checked_sub(1).map_or("", |before| words[before].as_str());
        if ACCOUNTED.contains(&flag) || word.starts_with("-D") {
            return None;
        }
        if UNACCOUNTABLE.iter().any(|start| word.starts_with(start)) {
            return Some(format!("kdump cannot account for the flag `{word}`"));
        }
        let (shown, operand) = match word.rsplit_once('=') {
            Some((_, operand)) => (word.clone(), operand),
            None if word.starts_with('-') => return None,
            None => (format!("{flag} {word}"), word.trim_start_matches('@')),
        };
        folder.join(operand).is_file().then(|| format!("kdump cannot account for the file in `{}`", shown.trim()))
    })
}

/// The files from which compilers take more options. Drivers expand them, so they are in the key already; Cargo
/// must be told to watch them too.
pub fn options_files(flags: &[String], prober: &Prober<'_>) -> Result<Vec<String>> {
    let variables = prober.environment.keyed()?;
    let from_variables =
        variables.iter().filter(|(name, _)| name.ends_with("FLAGS")).filter_map(|(_, value)| shell::split(value));
    let mut lists: Vec<_> = from_variables.chain([flags.to_vec()]).collect();
    let mut files: Vec<String> = Vec::new();
    while let Some(words) = lists.pop().filter(|_| files.len() < MAX_OPTIONS_FILES) {
        let mut expects_file = false;
        for word in &words {
            let (flag, joined) = word.split_once('=').unwrap_or((word, ""));
            let takes_file = matches!(flag, "--options-file" | "-optf" | "--config");
            let named =
                [(expects_file, word.as_str()), (takes_file, joined)].into_iter().filter(|(is_file, _)| *is_file);
            let after_at = word.split([',', '=']).filter_map(|part| part.strip_prefix('@'));
            for file in named.flat_map(|(_, list)| list.split(',')).chain(after_at) {
                let path = prober.folder.join(file);
                if path.is_file() && !files.iter().any(|known| known == file) {
                    files.push(file.to_owned());
                    lists.extend(words_in(&path));
                }
            }
            expects_file = takes_file && joined.is_empty();
        }
    }
    Ok(files)
}

/// Replaces each `@FILE` with the words in it, for a command that will not run in `folder`.
pub fn expand_options_files(mut words: Vec<String>, folder: &Path) -> Vec<String> {
    for _ in 0..MAX_OPTIONS_FILES {
        let content =
            |(position, word): (usize, &String)| Some((position, words_in(&folder.join(word.strip_prefix('@')?))?));
        let Some((position, content)) = words.iter().enumerate().find_map(content) else { break };
        words.splice(position..=position, content);
    }
    words
}

fn words_in(file: &Path) -> Option<Vec<String>> {
    shell::split(&String::from_utf8_lossy(&std::fs::read(file).ok()?).replace('\0', ""))
}
