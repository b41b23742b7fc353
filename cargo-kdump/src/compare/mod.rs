//! Comparing code. Nothing here does I/O.

mod normal;

use std::collections::HashMap;
use std::time::{Duration, Instant};

use serde::Serialize;
use similar::{Algorithm, DiffTag};

pub use self::normal::{Normal, Normalizer};

/// The lines that are kept around a change.
const CONTEXT: usize = 3;
/// After this long, the search settles for a longer list of differences than need be.
const PATIENCE: Duration = Duration::from_secs(2);

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Change {
    /// `-`, `+`, a space for context, or `@` for the heading of a run, whose text is its source line.
    pub sign: char,
    pub text: String,
}

/// Empty only if one is the other with registers and labels renamed.
pub fn changes(old: &[Normal], new: &[Normal]) -> Vec<Change> {
    let mut numbers = HashMap::new();
    let [old_shapes, new_shapes] = [old, new].map(|lines| {
        let number = |line| {
            let next = numbers.len();
            *numbers.entry(line).or_insert(next)
        };
        lines.iter().map(|line| line.shape.as_str()).map(number).collect::<Vec<_>>()
    });
    let steps = similar::capture_diff_slices_deadline(
        Algorithm::Myers,
        &old_shapes,
        &new_shapes,
        Some(Instant::now() + PATIENCE),
    );

    let (mut renaming, mut all) = (Renaming::default(), Vec::new());
    for (tag, olds, news) in steps.iter().map(similar::DiffOp::as_tag_tuple) {
        if tag != DiffTag::Equal {
            all.extend(old[olds].iter().map(|line| ('-', line)).chain(new[news].iter().map(|line| ('+', line))));
            continue;
        }
        for (before, after) in old[olds].iter().zip(&new[news]) {
            // Lines of one shape still differ if they use other values.
            if renaming.admits(before, after) {
                all.push((' ', after))
            } else {
                all.extend([('-', before), ('+', after)])
            }
        }
    }
    all.chunk_by_mut(|a, b| a.0 != ' ' && b.0 != ' ').for_each(|run| run.sort_by_key(|&(sign, _)| sign == '+'));
    in_runs(&all)
}

/// Which old name is which new one, as far as the lines so far have shown.
#[derive(Default)]
struct Renaming<'a> {
    forward: HashMap<&'a str, &'a str>,
    backward: HashMap<&'a str, &'a str>,
}

impl<'a> Renaming<'a> {
    fn admits(&mut self, old: &'a Normal, new: &'a Normal) -> bool {
        let mut is_consistent = true;
        for (old, new) in old.names.iter().zip(&new.names) {
            match (self.forward.get(old.as_str()), self.backward.get(new.as_str())) {
                (None, None) => {
                    self.forward.insert(old, new);
                    self.backward.insert(new, old);
                }
                (known, _) => is_consistent &= known == Some(&new.as_str()),
            }
        }
        is_consistent
    }
}

fn in_runs(all: &[(char, &Normal)]) -> Vec<Change> {
    let (mut changes, mut last) = (Vec::new(), None);
    for (position, &(sign, line)) in all.iter().enumerate() {
        let near = &all[position.saturating_sub(CONTEXT)..all.len().min(position + CONTEXT + 1)];
        if near.iter().all(|&(sign, _)| sign == ' ') {
            continue;
        }
        if last.replace(position).is_none_or(|last| last + 1 < position) {
            let run =
                || all[position..].iter().skip_while(|(sign, _)| *sign == ' ').take_while(|(sign, _)| *sign != ' ');
            let source = run().filter(|(sign, _)| *sign == '+').chain(run()).find_map(|(_, line)| line.source.clone());
            changes.push(Change { sign: '@', text: source.unwrap_or_default() });
        }
        changes.push(Change { sign, text: line.text.clone() });
    }
    changes
}

#[cfg(test)]
mod tests {
    use kdump_build::internal::{Listing, Stage};
    use proptest::prelude::*;

    use super::*;

    fn compare(old: &str, new: &str) -> anyhow::Result<String> {
        let normal = |body: &str| {
            let text = format!(".entry k()\n{{\n{body}\n}}\n");
            Normalizer::new(&text, Stage::Ptx)
                .function(&Listing::read(&text, Stage::Ptx).unwrap().kernel_lines("k"), "k")
        };
        let changed = changes(&normal(old)?, &normal(new)?).into_iter().filter(|change| "+-".contains(change.sign));
        Ok(changed.map(|change| format!("{}{}\n", change.sign, change.text.trim())).collect())
    }

    #[test]
    fn swapped_operands_and_targets_show() {
        let head = "mov.u32 %r1, %tid.x;\nmov.u32 %r2, %tid.y;\n";
        let swapped = compare(&format!("{head}sub.s32 %r3, %r1, %r2;"), &format!("{head}sub.s32 %r3, %r2, %r1;"));
        assert_eq!(swapped.unwrap(), "-sub.s32 %r3, %r1, %r2;\n+sub.s32 %r3, %r2, %r1;\n");
        let jumps = |first: u32, second: u32| {
            format!("$L__BB0_1:\nret;\n$L__BB0_2:\nbra $L__BB0_{first};\nbra $L__BB0_{second};")
        };
        assert!(!compare(&jumps(1, 2), &jumps(2, 1)).unwrap().is_empty());
        assert!(compare("ret;", "<html>").unwrap_err().to_string().contains("does not recognize this line"));
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: proptest::test_runner::RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() })]
        #[test]
        fn only_renumbering_is_no_difference(
            code in prop::collection::vec((0..9u32, 0..9u32, 0..99u32), 1..20),
            shift in 1..500u32,
            edited: prop::sample::Index,
        ) {
            let write = |code: &[(u32, u32, u32)], shift: u32| -> String {
                let line = |&(to, from, number): &(u32, u32, u32)| {
                    format!(".loc 1 {} 1\n$L__tmp{shift}:\nadd.s32 \t%r{}, %r{}, {number}; // {shift}\n", to + shift, to + shift, from + shift)
                };
                format!("$L__BB{shift}_1:\n{}@%p{shift} bra $L__BB{shift}_1;", code.iter().map(line).collect::<String>())
            };
            prop_assert_eq!(compare(&write(&code, 0), &write(&code, shift)).unwrap(), "");
            let mut other = code.clone();
            edited.get_mut(&mut other).2 = 7001;
            prop_assert!(compare(&write(&code, 0), &write(&other, shift)).unwrap().contains("7001"));
        }
    }
}
