//! Comparing the facts of two runs of a step.

use std::collections::HashMap;

use kdump_build::internal::{Fact, Run, Subject, label, shell};
use kdump_cache::{Hash, Store};
use serde::Serialize;
use similar::{Algorithm, ChangeTag, TextDiff};

/// Larger files are not compared line by line.
const MAX_COMPARED: usize = 1 << 20;
/// How many changed lines of a file are quoted.
const MOST_LINES: usize = 6;

/// One fact that differs. A side is absent where the fact did not exist.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Difference {
    pub subject: &'static str,
    pub name: String,
    pub old: Option<String>,
    pub new: Option<String>,
    /// The first changed lines of a stored source.
    pub lines: Vec<String>,
}

/// The run among `runs` that does the same job, for another architecture if need be.
pub fn counterpart<'a>(run: &Run, runs: &'a [Run]) -> Option<&'a Run> {
    let alike = || runs.iter().filter(|other| other.action == run.action);
    let has_same_output =
        |other: &&Run| other.outputs.first().map(|file| &file.name) == run.outputs.first().map(|file| &file.name);
    alike().find(has_same_output).or_else(|| alike().find(|other| other.arch == run.arch)).or_else(|| alike().next())
}

pub fn differences(old: &Run, new: &Run, store: &Store) -> Vec<Difference> {
    let values = |run: &'_ Run| -> HashMap<_, _> {
        run.facts.iter().map(|fact| ((fact.subject, fact.name.clone()), fact.value.clone())).collect()
    };
    let (before, after) = (values(old), values(new));
    let mut found: Vec<(Subject, Difference)> = Vec::new();
    let gone = old.facts.iter().filter(|fact| !after.contains_key(&(fact.subject, fact.name.clone())));
    for Fact { subject, name, .. } in new.facts.iter().chain(gone) {
        let key = (*subject, name.clone());
        let (mut old_value, mut new_value) = (before.get(&key).cloned(), after.get(&key).cloned());
        // A preprocessor that failed did not get to list all that it would read.
        let is_cut_short = subject.is_discovered()
            && ((old_value.is_none() && old.failure.is_some()) || (new_value.is_none() && new.failure.is_some()));
        if old_value == new_value || is_cut_short {
            continue;
        }
        let lines = if *subject == Subject::File { changed_lines(&old_value, &new_value, store) } else { Vec::new() };
        if matches!(subject, Subject::Arguments | Subject::Expansion) {
            (old_value, new_value) = changed_words(&old_value.unwrap_or_default(), &new_value.unwrap_or_default());
        }
        found.push((
            *subject,
            Difference { subject: subject.name(), name: label(name), old: old_value, new: new_value, lines },
        ));
    }

    // Leave out what only follows from another difference.
    let has = |subjects: &[Subject]| found.iter().any(|(subject, _)| subjects.contains(subject));
    let (has_arguments, has_files) = (has(&[Subject::Arguments]), has(&[Subject::File]));
    let has_other = found.iter().any(|(subject, _)| !subject.is_circumstantial());
    found.retain(|(subject, _)| match subject {
        Subject::Expansion => !has_arguments,
        Subject::Input => !has_files,
        _ => !subject.is_circumstantial() || !has_other,
    });
    found.into_iter().map(|(_, difference)| difference).collect()
}

/// The words that went and those that came, each with the flag before it if it is an operand.
fn changed_words(old: &str, new: &str) -> (Option<String>, Option<String>) {
    let grouped = |line: &str| {
        let mut groups: Vec<String> = Vec::new();
        for word in shell::split(line).unwrap_or_default() {
            match groups
                .last_mut()
                .filter(|flag| flag.starts_with('-') && !flag.contains([' ', '=']) && !word.starts_with('-'))
            {
                Some(flag) => *flag += &format!(" {word}"),
                None => groups.push(word),
            }
        }
        groups
    };
    let (old, new) = (grouped(old), grouped(new));
    let changes = similar::utils::diff_slices(Algorithm::Myers, &old, &new);
    let side = |wanted| {
        Some(
            changes
                .iter()
                .filter(|(tag, _)| *tag == wanted)
                .flat_map(|(_, words)| words.to_vec())
                .collect::<Vec<_>>()
                .join(" "),
        )
    };
    (
        side(ChangeTag::Delete).filter(|words| !words.is_empty()),
        side(ChangeTag::Insert).filter(|words| !words.is_empty()),
    )
}

fn changed_lines(old: &Option<String>, new: &Option<String>, store: &Store) -> Vec<String> {
    let text = |hash: &Option<String>| {
        let bytes = store.blob(Hash::parse(hash.as_ref()?)?).ok().filter(|bytes| bytes.len() <= MAX_COMPARED)?;
        Some(String::from_utf8_lossy(&bytes).into_owned())
    };
    let Some((old, new)) = text(old).zip(text(new)) else { return Vec::new() };
    let diff = TextDiff::configure().timeout(std::time::Duration::from_secs(1)).diff_lines(&old, &new);
    let line = |change: similar::Change<&str>| {
        let text: String = change.value().trim_end().chars().take(160).collect();
        format!("{}{}: {text}", change.tag(), change.new_index().or(change.old_index()).unwrap_or_default() + 1)
    };
    diff.iter_all_changes().filter(|change| change.tag() != ChangeTag::Equal).take(MOST_LINES).map(line).collect()
}

impl Difference {
    pub fn sentence(&self) -> String {
        let brief = |value: &str| Hash::parse(value).map_or_else(|| value.to_owned(), |hash| hash.short());
        let (name, old, new) = (&self.name, self.old.as_deref().map(brief), self.new.as_deref().map(brief));
        let quoted = |value: &Option<String>, otherwise: &str| {
            value.as_ref().map_or(otherwise.to_owned(), |value| format!("`{value}`"))
        };
        match (Subject::from_name(self.subject), &old, &new) {
            (Some(Subject::Arguments), ..) => {
                format!("flags changed: {} -> {}", quoted(&old, "nothing"), quoted(&new, "nothing"))
            }
            (Some(Subject::Expansion), ..) => {
                format!(
                    "flags from a wrapper, options file or variable changed: {} -> {}",
                    quoted(&old, "nothing"),
                    quoted(&new, "nothing")
                )
            }
            (Some(Subject::Variable), ..) => {
                format!("variable {name} changed: {} -> {}", quoted(&old, "unset"), quoted(&new, "unset"))
            }
            (Some(Subject::Folder), Some(old), Some(new)) => {
                format!("the names in folder {name} changed: {old} -> {new}")
            }
            (Some(Subject::Tool | Subject::Input), Some(old), Some(new)) => {
                format!("{} {name} changed: {old} -> {new}", self.subject)
            }
            (_, Some(old), Some(new)) => format!("file {name} changed: {old} -> {new}"),
            (_, None, _) => format!("now uses {name}"),
            (_, _, None) => format!("no longer uses {name}"),
        }
    }
}
