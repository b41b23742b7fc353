//! Options files: `@FILE` for gcc and clang, `--options-file` for NVIDIA's tools, and clang's `--config`.

use std::path::Path;

use super::Prober;
use crate::model::shell;
use crate::tools::flags::{Property, names_with, shared};

/// The most options files that one command may name, those within others included.
const MAX_FILES: usize = 64;

/// The flags whose operand is a list of options files, or a file of settings.
fn naming_flags() -> impl Iterator<Item = &'static str> {
    names_with(shared::FLAGS, Property::OptionsFiles).chain(names_with(shared::FLAGS, Property::ConfigFile))
}

fn is_naming_flag(word: &str) -> bool {
    naming_flags().any(|flag| flag == word)
}

/// Some options, and those in the files that they name.
#[derive(Default)]
pub struct AllOptions {
    /// As they were named.
    pub files: Vec<String>,
    pub words: Vec<String>,
}

/// Follows the options files that these words name. Drivers expand them, so they are in every key already, but
/// Cargo and a repeated build must look at the files themselves.
///
/// Each tool has its own rules for quoting. Where kdump cannot follow a name, every build asks the tools again.
pub fn follow(prober: &Prober<'_>, words: Vec<String>) -> AllOptions {
    let mut all = AllOptions::default();
    let mut lists = vec![words];
    while let Some(words) = lists.pop() {
        for name in files_named(&words) {
            if all.files.contains(&name) {
                continue;
            }
            let path = prober.folder.join(&name);
            if all.files.len() == MAX_FILES || !prober.trail.is_file(&path) {
                prober.trail.mark_gap();
                continue;
            }
            match words_in(&path) {
                Some(words) => lists.push(words),
                None => prober.trail.mark_gap(),
            }
            all.files.push(name);
        }
        all.words.extend(words);
    }
    all
}

/// The options files that some words name. One that seems to name a file in another way is given whole.
fn files_named(words: &[String]) -> Vec<String> {
    let mut names = Vec::new();
    let mut expects_files = false;
    for (position, word) in words.iter().enumerate() {
        let follows_define = position > 0 && words[position - 1] == "-D";
        if word.starts_with("-D") || (follows_define && !word.starts_with('@')) {
            continue;
        }
        // nvcc takes quotes off its operands, and hands lists on to other tools.
        let word = word.replace('"', "");
        let known = names.len();
        if expects_files {
            names.extend(word.split(',').map(str::to_owned));
        } else if let Some((_, list)) = word.split_once('=').filter(|(flag, _)| is_naming_flag(flag)) {
            names.extend(list.split(',').map(str::to_owned));
        } else if let Some(name) = word.strip_prefix('@') {
            names.push(name.to_owned());
        } else {
            names.extend(word.split([',', '=']).filter_map(|part| part.strip_prefix('@')).map(str::to_owned));
        }
        expects_files = is_naming_flag(&word);
        let seems_to_name_one = word.contains('@') || naming_flags().any(|flag| word.contains(flag));
        if seems_to_name_one && !expects_files && names.len() == known {
            names.push(word);
        }
    }
    names
}

/// Replaces each options file with the words in it, for a command that will not run in `folder`.
pub fn inline(mut words: Vec<String>, folder: &Path) -> Vec<String> {
    let mut position = 0;
    let mut files_left = MAX_FILES;
    while position < words.len() && files_left > 0 {
        match inlined_at_start(&words[position..], folder) {
            Some((length, contents)) => {
                words.splice(position..position + length, contents);
                files_left -= 1;
            }
            None => position += 1,
        }
    }
    words
}

/// If these words start by naming options files that can be read, this gives how many words do so, and the files' words.
fn inlined_at_start(words: &[String], folder: &Path) -> Option<(usize, Vec<String>)> {
    let flag = names_with(shared::FLAGS, Property::OptionsFiles).find(|flag| words[0].starts_with(flag));
    let length = match flag {
        Some(flag) if words[0] == flag => words.len().min(2),
        Some(_) => 1,
        None if words[0].starts_with('@') => 1,
        None => return None,
    };
    let names = files_named(&words[..length]);
    let contents: Vec<_> = names.iter().map(|name| words_in(&folder.join(name))).collect::<Option<_>>()?;
    if contents.is_empty() { None } else { Some((length, contents.concat())) }
}

pub fn words_in(file: &Path) -> Option<Vec<String>> {
    shell::split(&String::from_utf8_lossy(&std::fs::read(file).ok()?).replace('\0', ""))
}

#[cfg(test)]
#[test]
fn options_files_are_named_in_every_spelling() {
    for (words, names) in [
        ("@a,b -Xcompiler=-O2,@c -Wp,@d", &["a,b", "c", "d"][..]),
        ("--options-file \"a\",b -optf=c --config d.cfg", &["a", "b", "c", "d.cfg"]),
        ("-DMAIL=a@b -D TO=c@d -Iconfig -O3", &[]),
        ("-Xptxas=-optf,a \\@b", &["-Xptxas=-optf,a", "\\@b"]),
    ] {
        assert_eq!(files_named(&words.split(' ').map(String::from).collect::<Vec<_>>()), names, "{words}");
    }
}
