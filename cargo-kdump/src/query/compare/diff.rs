//! Finding the lines that differ between two versions of normalized code.

use std::collections::HashMap;
use std::time::{Duration, Instant};

use serde::Serialize;
use similar::{Algorithm, DiffOp, DiffTag};

use super::NormalizedLine;

/// How many unchanged lines are kept on each side of a change.
const CONTEXT_LINES: usize = 3;
/// After this long, the search settles for a list of differences that may not be the shortest.
const DIFF_TIMEOUT: Duration = Duration::from_secs(2);

/// One line of a diff.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Change {
    pub sign: Sign,
    pub text: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
pub enum Sign {
    #[serde(rename = "-")]
    Removed,
    #[serde(rename = "+")]
    Added,
    /// An unchanged line near a change.
    #[serde(rename = " ")]
    Context,
    /// The start of a hunk. Its text is the `FILE:LINE` that the changed code came from.
    #[serde(rename = "@")]
    Heading,
}

/// The diff of two functions. It is empty only if one is the other with registers and labels renamed.
pub fn changes(old: &[NormalizedLine], new: &[NormalizedLine]) -> Vec<Change> {
    let mut lines = align(old, new);
    // In each stretch of changed lines, the removed ones come before the added ones.
    for stretch in lines.chunk_by_mut(|a, b| a.is_changed() && b.is_changed()) {
        stretch.sort_by_key(|line| line.sign == Sign::Added);
    }
    hunks(&lines)
}

struct AlignedLine<'a> {
    sign: Sign,
    line: &'a NormalizedLine,
}

impl AlignedLine<'_> {
    fn is_changed(&self) -> bool {
        self.sign != Sign::Context
    }
}

/// Merges both versions into one list, in which each line is removed, added or unchanged.
fn align<'a>(old: &'a [NormalizedLine], new: &'a [NormalizedLine]) -> Vec<AlignedLine<'a>> {
    let mut renaming = Renaming::default();
    let mut aligned = Vec::new();
    for operation in diff_shapes(old, new) {
        let old_lines = &old[operation.old_range()];
        let new_lines = &new[operation.new_range()];
        if operation.tag() != DiffTag::Equal {
            aligned.extend(old_lines.iter().map(|line| AlignedLine { sign: Sign::Removed, line }));
            aligned.extend(new_lines.iter().map(|line| AlignedLine { sign: Sign::Added, line }));
            continue;
        }
        for (old_line, new_line) in old_lines.iter().zip(new_lines) {
            // Lines of the same shape still differ if they use other values.
            if renaming.match_names(old_line, new_line) {
                aligned.push(AlignedLine { sign: Sign::Context, line: new_line });
            } else {
                aligned.push(AlignedLine { sign: Sign::Removed, line: old_line });
                aligned.push(AlignedLine { sign: Sign::Added, line: new_line });
            }
        }
    }
    aligned
}

fn diff_shapes(old: &[NormalizedLine], new: &[NormalizedLine]) -> Vec<DiffOp> {
    let mut numbers = HashMap::new();
    let old_shapes = number_shapes(old, &mut numbers);
    let new_shapes = number_shapes(new, &mut numbers);
    let deadline = Instant::now() + DIFF_TIMEOUT;
    similar::capture_diff_slices_deadline(Algorithm::Myers, &old_shapes, &new_shapes, Some(deadline))
}

/// Gives equal shapes equal numbers, which are faster to compare than text.
fn number_shapes<'a>(lines: &'a [NormalizedLine], numbers: &mut HashMap<&'a str, usize>) -> Vec<usize> {
    let mut shapes = Vec::new();
    for line in lines {
        let next = numbers.len();
        shapes.push(*numbers.entry(&line.shape).or_insert(next));
    }
    shapes
}

/// Which old name corresponds to which new one, as far as the lines so far have shown.
#[derive(Default)]
struct Renaming<'a> {
    old_to_new: HashMap<&'a str, &'a str>,
    new_to_old: HashMap<&'a str, &'a str>,
}

impl<'a> Renaming<'a> {
    /// Pairs the names that are seen for the first time, and returns whether the others agree with their earlier pairs.
    fn match_names(&mut self, old: &'a NormalizedLine, new: &'a NormalizedLine) -> bool {
        let mut is_consistent = true;
        for (old_name, new_name) in old.names.iter().zip(&new.names) {
            let partner = self.old_to_new.get(old_name.as_str()).copied();
            if partner.is_none() && !self.new_to_old.contains_key(new_name.as_str()) {
                self.old_to_new.insert(old_name, new_name);
                self.new_to_old.insert(new_name, old_name);
            } else if partner != Some(new_name) {
                is_consistent = false;
            }
        }
        is_consistent
    }
}

/// Keeps the changed lines and their context, and puts a heading above each hunk.
fn hunks(lines: &[AlignedLine<'_>]) -> Vec<Change> {
    let mut changes = Vec::new();
    let mut is_in_hunk = false;
    for (index, aligned) in lines.iter().enumerate() {
        let start = index.saturating_sub(CONTEXT_LINES);
        let end = lines.len().min(index + CONTEXT_LINES + 1);
        if !lines[start..end].iter().any(AlignedLine::is_changed) {
            is_in_hunk = false;
            continue;
        }
        if !is_in_hunk {
            let source = source_of_first_change(&lines[index..]).unwrap_or_default();
            changes.push(Change { sign: Sign::Heading, text: source });
            is_in_hunk = true;
        }
        changes.push(Change { sign: aligned.sign, text: aligned.line.text.clone() });
    }
    changes
}

/// The source line of the first stretch of changed lines. That of an added line is preferred, since it is current.
fn source_of_first_change(lines: &[AlignedLine<'_>]) -> Option<String> {
    let stretch = lines.iter().skip_while(|line| !line.is_changed()).take_while(|line| line.is_changed());
    let added = stretch.clone().filter(|line| line.sign == Sign::Added);
    added.chain(stretch).find_map(|aligned| aligned.line.source.clone())
}

#[cfg(test)]
mod tests {
    use anyhow::Result;
    use kdump_build::internal::code::read_listing;
    use kdump_build::internal::records::Stage;
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;
    use crate::query::compare::Normalizer;

    fn normalize(body: &str) -> Result<Vec<NormalizedLine>> {
        let text = format!(".entry k()\n{{\n{body}\n}}\n");
        let lines = read_listing(&text, Stage::Ptx).unwrap().kernel_lines("k");
        Normalizer::new(&text, Stage::Ptx).function(&lines, "k")
    }

    /// The removed and added lines between two bodies of a PTX kernel.
    fn compare(old: &str, new: &str) -> Result<String> {
        let mut text = String::new();
        for change in changes(&normalize(old)?, &normalize(new)?) {
            match change.sign {
                Sign::Removed => text += &format!("-{}\n", change.text.trim()),
                Sign::Added => text += &format!("+{}\n", change.text.trim()),
                Sign::Context | Sign::Heading => {}
            }
        }
        Ok(text)
    }

    #[test]
    fn swapped_operands_show() {
        let head = "mov.u32 %r1, %tid.x;\nmov.u32 %r2, %tid.y;\n";
        let swapped = compare(&format!("{head}sub.s32 %r3, %r1, %r2;"), &format!("{head}sub.s32 %r3, %r2, %r1;"));
        assert_eq!(swapped.unwrap(), "-sub.s32 %r3, %r1, %r2;\n+sub.s32 %r3, %r2, %r1;\n");
    }

    #[test]
    fn swapped_targets_show() {
        let old = "$L__BB0_1:\nret;\n$L__BB0_2:\nbra $L__BB0_1;\nbra $L__BB0_2;";
        let new = "$L__BB0_1:\nret;\n$L__BB0_2:\nbra $L__BB0_2;\nbra $L__BB0_1;";
        assert!(!compare(old, new).unwrap().is_empty());
    }

    #[test]
    fn an_unknown_line_is_an_error() {
        assert!(compare("ret;", "<html>").unwrap_err().to_string().contains("does not recognize this line"));
    }

    #[derive(Clone, Debug)]
    struct Addition {
        to: u32,
        from: u32,
        constant: u32,
    }

    fn addition() -> impl Strategy<Value = Addition> {
        (0..9u32, 0..9u32, 0..99u32).prop_map(|(to, from, constant)| Addition { to, from, constant })
    }

    /// A loop of additions. `shift` changes the number of every register, label and source line.
    fn write_loop(additions: &[Addition], shift: u32) -> String {
        let mut text = format!("$L__BB{shift}_1:\n");
        for addition in additions {
            let to = addition.to + shift;
            let from = addition.from + shift;
            text += &format!(".loc 1 {to} 1\n$L__tmp{shift}:\n");
            text += &format!("add.s32 \t%r{to}, %r{from}, {}; // {shift}\n", addition.constant);
        }
        text + &format!("@%p{shift} bra $L__BB{shift}_1;")
    }

    fn repeatable() -> ProptestConfig {
        ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() }
    }

    proptest! {
        #![proptest_config(repeatable())]
        #[test]
        fn only_renumbering_is_no_difference(
            code in prop::collection::vec(addition(), 1..20),
            shift in 1..500u32,
            edited: prop::sample::Index,
        ) {
            prop_assert_eq!(compare(&write_loop(&code, 0), &write_loop(&code, shift)).unwrap(), "");
            let mut other = code.clone();
            edited.get_mut(&mut other).constant = 7001;
            prop_assert!(compare(&write_loop(&code, 0), &write_loop(&other, shift)).unwrap().contains("7001"));
        }
    }
}
