//! Finding what a command's flags make it read or do that no key would cover.

use super::Property;
use super::scan::{Dialect, borrowed};
use crate::tools::probe::Prober;

/// Why a command with these final arguments cannot be cached, if it cannot.
pub fn why_uncacheable(words: &[String], dialect: Dialect, prober: &Prober<'_>) -> Option<String> {
    let words = borrowed(words);
    let mut skips_operand = false;
    for (position, &word) in words.iter().enumerate() {
        if skips_operand {
            skips_operand = false;
            continue;
        }
        // Any other operand is examined as a flag too, since it may be one that is forwarded to another tool.
        let argument = dialect.first_argument(&words[position..]);
        skips_operand = argument.has(Property::AccountedOperand) && argument.words.len() == 2;
        if argument.has(Property::Unaccountable) {
            return Some(unaccountable(word));
        }
        if !argument.has(Property::Macro) {
            let before = words[..position].last().copied().unwrap_or_default();
            if let Some(reason) = why_word_is_uncacheable(word, before, prober) {
                return Some(reason);
            }
        }
    }
    None
}

pub fn unaccountable(flag: &str) -> String {
    format!("kdump cannot account for the flag `{flag}`")
}

/// The objection to a flag that means whichever CPU its tool runs on.
pub fn asks_the_cpu(word: &str) -> Option<String> {
    let is_native = ["arch=native", "cpu=native", "tune=native"].iter().any(|ending| word.ends_with(ending));
    is_native.then(|| format!("the flag `{word}` depends on this machine's CPU; name the CPU instead"))
}

/// A word that names an existing file may make the tool read it, and no fact would cover that.
fn why_word_is_uncacheable(word: &str, before: &str, prober: &Prober<'_>) -> Option<String> {
    // gcc's and clang's drivers have replaced such a word by now. Other tools ask the CPU while they run.
    if let Some(reason) = asks_the_cpu(word) {
        return Some(reason);
    }
    let (shown, operand) = match word.rsplit_once('=') {
        Some((_, operand)) => (word.to_owned(), operand),
        None if word.starts_with('-') => return None,
        None if word.starts_with('@') => (word.to_owned(), &word[1..]),
        None => (format!("{before} {word}"), word),
    };
    let names_file = prober.trail.is_file(&prober.folder.join(operand));
    names_file.then(|| format!("kdump cannot account for the file in `{}`", shown.trim()))
}
