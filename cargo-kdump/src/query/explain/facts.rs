//! Comparing the facts of two runs of a step.

use std::collections::HashMap;
use std::time::Duration;

use kdump_build::internal::records::{Fact, Run, Subject, label};
use kdump_build::internal::text::shell;
use kdump_cache::{Hash, Store};
use similar::{Algorithm, ChangeTag, TextDiff};

use super::Difference;

/// Larger files are not compared line by line.
const MAX_COMPARED_BYTES: usize = 1 << 20;
/// After this long, the comparison of a file's lines settles for an approximate result.
const DIFF_TIMEOUT: Duration = Duration::from_secs(1);
/// How many changed lines of a file are quoted.
const MOST_LINES: usize = 6;
/// How many characters of such a line are quoted.
const MOST_CHARACTERS: usize = 160;

/// The facts that differ between two runs, without those that only follow from another difference.
pub fn differences(old: &Run, new: &Run, store: &Store) -> Vec<Difference> {
    let old_values = Values::of(old);
    let new_values = Values::of(new);
    let dropped_facts = old.facts.iter().filter(|fact| new_values.get(fact).is_none());

    let mut found = Vec::new();
    for fact in new.facts.iter().chain(dropped_facts) {
        let old_value = old_values.get(fact);
        let new_value = new_values.get(fact);
        if old_value != new_value && !old_values.may_have_missed(fact) && !new_values.may_have_missed(fact) {
            found.push(describe(fact, old_value, new_value, store));
        }
    }
    without_consequences(found)
}

/// The values of one run's facts, by subject and name.
struct Values<'a> {
    by_key: HashMap<(Subject, &'a str), &'a str>,
    has_failed: bool,
}

impl<'a> Values<'a> {
    fn of(run: &'a Run) -> Self {
        let by_key = run.facts.iter().map(|fact| ((fact.subject, fact.name.as_str()), fact.value.as_str())).collect();
        Self { by_key, has_failed: run.failure.is_some() }
    }

    /// This run's value for the subject and name of `fact`, which may be another run's.
    fn get(&self, fact: &'a Fact) -> Option<&'a str> {
        self.by_key.get(&(fact.subject, fact.name.as_str())).copied()
    }

    /// A preprocessor that failed did not get to list all that it would have read, so a missing fact proves nothing.
    fn may_have_missed(&self, fact: &'a Fact) -> bool {
        self.has_failed && fact.subject.is_discovered() && self.get(fact).is_none()
    }
}

fn describe(fact: &Fact, old: Option<&str>, new: Option<&str>, store: &Store) -> Difference {
    let mut difference = Difference {
        subject: fact.subject,
        name: label(&fact.name),
        old: old.map(str::to_owned),
        new: new.map(str::to_owned),
        lines: Vec::new(),
    };
    match fact.subject {
        Subject::File => {
            if let Some(old_text) = stored_text(old, store)
                && let Some(new_text) = stored_text(new, store)
            {
                difference.lines = changed_lines(&old_text, &new_text);
            }
        }
        Subject::Arguments | Subject::Expansion => {
            let flags = ChangedFlags::between(old.unwrap_or_default(), new.unwrap_or_default());
            difference.old = join_flags(&flags.removed);
            difference.new = join_flags(&flags.added);
        }
        _ => {}
    }
    difference
}

/// Leaves out the differences that only follow from another one.
fn without_consequences(mut found: Vec<Difference>) -> Vec<Difference> {
    let has_arguments = found.iter().any(|difference| difference.subject == Subject::Arguments);
    let has_files = found.iter().any(|difference| difference.subject == Subject::File);
    let are_all_circumstantial = found.iter().all(|difference| difference.subject.is_circumstantial());
    found.retain(|difference| match difference.subject {
        Subject::Expansion => !has_arguments,
        Subject::Input => !has_files,
        subject if subject.is_circumstantial() => are_all_circumstantial,
        _ => true,
    });
    // A header that was saved a moment ago counts as a twin just in case, so twins come and go by themselves.
    let has_come_or_gone = |difference: &Difference| {
        difference.subject == Subject::Twin && (difference.old.is_none() || difference.new.is_none())
    };
    if !found.iter().all(has_come_or_gone) {
        found.retain(|difference| !has_come_or_gone(difference));
    }
    found
}

/// The flags that only one of two command lines has.
#[derive(Default)]
struct ChangedFlags {
    removed: Vec<String>,
    added: Vec<String>,
}

impl ChangedFlags {
    fn between(old: &str, new: &str) -> Self {
        let old = split_flags(old);
        let new = split_flags(new);
        let mut changed = Self::default();
        for (tag, flags) in similar::utils::diff_slices(Algorithm::Myers, &old, &new) {
            match tag {
                ChangeTag::Delete => changed.removed.extend_from_slice(flags),
                ChangeTag::Insert => changed.added.extend_from_slice(flags),
                ChangeTag::Equal => {}
            }
        }
        changed
    }
}

/// Splits a command line into words, but keeps a flag together with its operand, as in `-I include`.
fn split_flags(command_line: &str) -> Vec<String> {
    let mut flags: Vec<String> = Vec::new();
    for word in shell::split(command_line).unwrap_or_default() {
        match flags.last_mut() {
            Some(flag) if may_take_operand(flag) && !word.starts_with('-') => {
                flag.push(' ');
                flag.push_str(&word);
            }
            _ => flags.push(word),
        }
    }
    flags
}

fn may_take_operand(flag: &str) -> bool {
    flag.starts_with('-') && !flag.contains([' ', '='])
}

fn join_flags(flags: &[String]) -> Option<String> {
    let text = flags.join(" ");
    if text.is_empty() { None } else { Some(text) }
}

/// The content that a file's fact names by its hash, if the cache has it and it is small enough to compare.
fn stored_text(hash: Option<&str>, store: &Store) -> Option<String> {
    let bytes = store.blob(Hash::parse(hash?)?).ok()?;
    if bytes.len() > MAX_COMPARED_BYTES {
        return None;
    }
    Some(String::from_utf8_lossy(&bytes).into_owned())
}

/// The first lines that differ, each with its sign and number, as in `+12: x = 1;`.
fn changed_lines(old: &str, new: &str) -> Vec<String> {
    let diff = TextDiff::configure().timeout(DIFF_TIMEOUT).diff_lines(old, new);
    let changes = diff.iter_all_changes().filter(|change| change.tag() != ChangeTag::Equal);
    let mut lines = Vec::new();
    for change in changes.take(MOST_LINES) {
        let number = change.new_index().or(change.old_index()).unwrap_or_default() + 1;
        let text: String = change.value().trim_end().chars().take(MOST_CHARACTERS).collect();
        lines.push(format!("{}{number}: {text}", change.tag()));
    }
    lines
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_changed_operand_is_shown_with_its_flag() {
        let changed = ChangedFlags::between("-O3 -I old -DN=1 k.cu", "-O3 -I new -DN=1 k.cu");
        assert_eq!(changed.removed, ["-I old"]);
        assert_eq!(changed.added, ["-I new"]);
    }

    #[test]
    fn a_twin_that_is_gone_is_named_only_if_nothing_else_differs() {
        let difference = |subject, new: Option<&str>| Difference {
            subject,
            name: "a".into(),
            old: Some("1".into()),
            new: new.map(str::to_owned),
            lines: Vec::new(),
        };
        let subjects = |found| without_consequences(found).iter().map(|kept| kept.subject).collect::<Vec<_>>();
        assert_eq!(subjects(vec![difference(Subject::Twin, None)]), [Subject::Twin]);
        assert_eq!(
            subjects(vec![difference(Subject::Twin, None), difference(Subject::Folder, Some("2"))]),
            [Subject::Folder]
        );
    }

    #[test]
    fn changed_lines_have_their_signs_and_numbers() {
        assert_eq!(changed_lines("a\nb\n", "new\na\nc\n"), ["+1: new", "-2: b", "+3: c"]);
    }
}
