//! Naming extracted files so that no two units collide, even on a file system that ignores case.

use std::collections::{HashMap, HashSet};

use kdump_build::internal::text::file_safe;

use crate::query::select::{Choice, Entry};

const MOST_QUALIFIER_CHARACTERS: usize = 20;
const MOST_KERNEL_CHARACTERS: usize = 64;
const ID_DIGITS: usize = 16;

/// What is added to the names of units that would otherwise be the same.
#[derive(Clone, Copy)]
enum Qualifier {
    Nothing,
    Package,
    Compiler,
    BuildName,
    Id,
}

impl Qualifier {
    /// The first qualifier that is different for each of the units. The id is the last resort.
    fn telling_apart(entries: &[&Entry]) -> Self {
        for qualifier in [Self::Nothing, Self::Package, Self::Compiler, Self::BuildName] {
            let texts: HashSet<_> =
                entries.iter().map(|entry| file_safe(&qualifier.text(entry)).to_lowercase()).collect();
            if texts.len() == entries.len() {
                return qualifier;
            }
        }
        Self::Id
    }

    fn text(self, entry: &Entry) -> String {
        let summary = &entry.summary;
        match self {
            Self::Nothing => String::new(),
            Self::Package => truncated(&summary.package, MOST_QUALIFIER_CHARACTERS),
            Self::Compiler => truncated(&summary.compiler, MOST_QUALIFIER_CHARACTERS),
            Self::BuildName => match entry.build_record() {
                Some(build) => truncated(&build.request.name, MOST_QUALIFIER_CHARACTERS),
                None => String::new(),
            },
            Self::Id => truncated(&summary.id, ID_DIGITS),
        }
    }
}

/// The start of each choice's file names: `UNIT[.QUALIFIER][.KERNEL]`.
pub fn file_stems(choices: &[Choice<'_>]) -> Vec<String> {
    let mut by_name: HashMap<String, Vec<&Entry>> = HashMap::new();
    for choice in choices {
        by_name.entry(choice.entry.summary.name.to_lowercase()).or_default().push(choice.entry);
    }
    let qualifiers: HashMap<String, Qualifier> =
        by_name.into_iter().map(|(name, entries)| (name, Qualifier::telling_apart(&entries))).collect();
    choices.iter().map(|choice| stem(choice, qualifiers[&choice.entry.summary.name.to_lowercase()])).collect()
}

fn stem(choice: &Choice<'_>, qualifier: Qualifier) -> String {
    let unit = choice.entry.summary.name.clone();
    let kernel = truncated(choice.part().unwrap_or_default(), MOST_KERNEL_CHARACTERS);
    let parts = [unit, qualifier.text(choice.entry), kernel];
    let parts: Vec<_> = parts.iter().filter(|part| !part.is_empty()).map(|part| file_safe(part)).collect();
    parts.join(".")
}

fn truncated(text: &str, most_characters: usize) -> String {
    text.chars().take(most_characters).collect()
}
