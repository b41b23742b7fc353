//! Replacing a part's line numbers with their ranks, so that it stays the same when code above it grows or shrinks.

use std::collections::{BTreeMap, BTreeSet};
use std::rc::Rc;

use crate::tools::llvm::metadata::{Metadata, node, number_field};
use crate::tools::split_notes::Notes;

const LINE_FIELDS: [&str; 2] = ["line", "scopeLine"];

/// The lines that a part has from each file, in ascending order. A line's rank is its index.
type UsedLines = BTreeMap<Rc<str>, Vec<u32>>;

/// Replaces each line number with its rank among those that the part has from its file, and notes the true numbers.
pub fn with_ranked_lines(ir: &str, part: usize, notes: &mut Notes) -> String {
    let metadata = Metadata::read(ir);
    let used = used_lines(&metadata);
    for (file, lines) in &used {
        notes.add_ranked_lines(part, file, lines);
    }

    let mut result = String::with_capacity(ir.len());
    for line in ir.split_inclusive('\n') {
        match ranked_node(line, &metadata, &used) {
            Some(ranked) => result += &ranked,
            None => result += line,
        }
    }
    result
}

fn used_lines(metadata: &Metadata<'_>) -> UsedLines {
    let mut used: BTreeMap<Rc<str>, BTreeSet<u32>> = BTreeMap::new();
    for (number, text) in metadata.all("!DI") {
        let Some(file) = metadata.file_of_node(number, text) else { continue };
        // Line 0 means "no line", and so must always have rank 0.
        let lines = used.entry(file).or_insert_with(|| BTreeSet::from([0]));
        lines.extend(LINE_FIELDS.iter().filter_map(|field| number_field(text, field)));
    }
    used.into_iter().map(|(file, lines)| (file, Vec::from_iter(lines))).collect()
}

/// The line with ranks in its fields. `None` if it defines no node that belongs to a file.
fn ranked_node(line: &str, metadata: &Metadata<'_>, used: &UsedLines) -> Option<String> {
    let (number, text) = node(line)?;
    let lines = used.get(&metadata.file_of_node(number, text)?)?;
    let mut ranked = line.to_owned();
    for field in LINE_FIELDS {
        let Some(old) = number_field(text, field) else { continue };
        let rank = lines.binary_search(&old).ok()?;
        // The search is from the right, because the node's name comes first and may hold any text.
        let old_field = format!("{field}: {old}");
        let start = ranked.rfind(&old_field)?;
        ranked.replace_range(start..start + old_field.len(), &format!("{field}: {rank}"));
    }
    Some(ranked)
}
