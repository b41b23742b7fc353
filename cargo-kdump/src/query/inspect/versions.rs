//! Comparing two versions of a unit, part by part.

use std::collections::HashSet;

use anyhow::Result;
use kdump_build::internal::records::{Stage, Stored, Unit};

use super::comparable::{Comparable, ComparablePart, DataFrom};
use super::differences::{Cause, Comparison, Part, PartKind, Side, Status};
use super::{Branch, Inspector};
use crate::query::compare::changes;
use crate::query::predecessors;
use crate::query::select::Entry;

/// One side of a comparison: a branch of a unit, or some of its kernels.
pub struct Version {
    pub entry: Entry,
    pub arch: String,
    /// The chosen kernels, or `None` if the whole unit is compared.
    pub kernels: Option<Vec<String>>,
}

impl Version {
    fn side(&self, unit: &Unit) -> Side {
        let summary = &self.entry.summary;
        Side {
            id: summary.id.clone(),
            unit: summary.name.clone(),
            arch: self.arch.clone(),
            compiler: summary.toolchain(),
            toolkit: unit.built_with.toolkit.clone(),
            flags: unit.built_with.flags.clone(),
        }
    }

    fn all_kernels(&self) -> Vec<&str> {
        let kernels = self.entry.summary.kernels.iter().filter(|kernel| kernel.archs.contains(&self.arch));
        kernels.map(|kernel| kernel.name.as_str()).collect()
    }
}

/// The kernels to compare on each side. If both sides choose the same names, what those were or became is chosen too.
fn chosen_kernels<'v>(old: &'v Version, new: &'v Version) -> [Option<Vec<&'v str>>; 2] {
    let all = [old, new].map(Version::all_kernels);
    let mut chosen =
        [old, new].map(|version| Some(version.kernels.as_ref()?.iter().map(String::as_str).collect::<HashSet<_>>()));
    if let [Some(in_old), Some(in_new)] = &mut chosen
        && in_old == in_new
    {
        let named = in_old.clone();
        for (&kernel, predecessor) in all[1].iter().zip(predecessors::among_symbols(&all[0], &all[1])) {
            let Some(earlier) = predecessor.map(|index| all[0][index]) else { continue };
            if named.contains(kernel) || named.contains(earlier) {
                in_old.insert(earlier);
                in_new.insert(kernel);
            }
        }
    }
    [0, 1].map(|side| {
        let chosen = chosen[side].as_ref()?;
        Some(all[side].iter().copied().filter(|name| chosen.contains(name)).collect())
    })
}

/// See [`Inspector::compare`].
pub(super) fn compare(
    old: &Version,
    old_inspector: &Inspector<'_>,
    new: &Version,
    new_inspector: &Inspector<'_>,
    stage: Option<Stage>,
) -> Result<(Comparison, Option<String>)> {
    let mut old_branch = old_inspector.branch(&old.entry, &old.arch)?;
    let mut new_branch = new_inspector.branch(&new.entry, &new.arch)?;
    let have_ptx = old_branch.has(Stage::Ptx) && new_branch.has(Stage::Ptx);
    let stage =
        stage.unwrap_or(if new_branch.is_nvidia() && !have_ptx { Stage::Sass } else { new_branch.final_stage() });
    let sides = [old.side(&old_branch.unit), new.side(&new_branch.unit)];
    let differs_in = causes(&sides, &old_branch.unit, &new_branch.unit);
    let [old_side, new_side] = sides;
    let mut comparison = Comparison {
        package: new.entry.summary.package.clone(),
        stage: stage.name(),
        old: old_side,
        new: new_side,
        differs_in,
        unchanged: 0,
        parts: Vec::new(),
    };
    if old.kernels.is_none() && new_branch.has(stage) && have_same_images(&old_branch, &new_branch) {
        comparison.unchanged = new.all_kernels().len();
        return Ok((comparison, None));
    }

    let data_from = if have_ptx { DataFrom::Ptx } else { DataFrom::Cubin };
    let [old_chosen, new_chosen] = chosen_kernels(old, new);
    let mut old_code = Comparable::read(&mut old_branch, stage, old_chosen.as_deref(), data_from)?;
    let mut new_code = Comparable::read(&mut new_branch, stage, new_chosen.as_deref(), data_from)?;
    // The figures of machine code cannot be compared with those of PTX.
    if old_code.figures_warning.is_some() != new_code.figures_warning.is_some() {
        old_code.forget_figures();
        new_code.forget_figures();
    }
    // Two selectors that name one kernel each are compared, whatever the names are.
    let pairs_chosen_kernels =
        matches!((old.kernels.as_deref(), new.kernels.as_deref()), (Some([a]), Some([b])) if a != b);
    for part in compare_parts(&old_code.parts, &new_code.parts, pairs_chosen_kernels) {
        let is_unchanged = part.status == Status::Changed && part.changes.is_empty() && part.old == part.new;
        if !is_unchanged || (part.old_short.is_some() && part.kind == PartKind::Kernel && !pairs_chosen_kernels) {
            comparison.parts.push(part);
        } else if part.kind == PartKind::Kernel {
            comparison.unchanged += 1;
        }
    }

    // Whoever compares two architectures or two compilers may not expect the source to differ as well.
    let has = |cause| comparison.differs_in.contains(&cause);
    let warning = if has(Cause::Source) && (has(Cause::Architecture) || has(Cause::Compiler)) {
        Some(format!("the source of `{}` was edited between the two builds too", comparison.new.unit))
    } else {
        new_code.figures_warning.or(old_code.figures_warning)
    };
    Ok((comparison, warning))
}

/// Most of a library stays the same between releases, and need not be disassembled twice to show that.
fn have_same_images(old: &Branch<'_>, new: &Branch<'_>) -> bool {
    let images = |branch: &Branch<'_>| {
        let of_arch =
            branch.entry.foreign.as_ref()?.unit.artifacts.iter().filter(|artifact| artifact.arch == branch.arch);
        Some(of_arch.map(|artifact| artifact.file.clone()).collect::<Vec<_>>())
    };
    images(old).is_some() && images(old) == images(new)
}

/// A part that both sides have is `Changed` here, even if nothing in it differs.
///
/// With `pairs_chosen_kernels`, each side's first part is a chosen kernel, and they are paired whatever their names are.
fn compare_parts(old_parts: &[ComparablePart], new_parts: &[ComparablePart], pairs_chosen_kernels: bool) -> Vec<Part> {
    let [old_names, new_names] =
        [old_parts, new_parts].map(|parts| parts.iter().map(|part| part.name.as_str()).collect::<Vec<_>>());
    let mut predecessors = predecessors::among_symbols(&old_names, &new_names);
    if pairs_chosen_kernels {
        predecessors[0] = Some(0);
    }
    let mut parts = Vec::new();
    for (new_part, predecessor) in new_parts.iter().zip(&predecessors) {
        let added = Part { new: new_part.figures, ..new_part.describe(Status::Added) };
        parts.push(match predecessor.map(|index| &old_parts[index]) {
            Some(old_part) => Part {
                status: Status::Changed,
                old: old_part.figures,
                old_short: new_part.is_renamed_from(old_part).then(|| old_part.title.clone()),
                changes: changes(&old_part.lines, &new_part.lines),
                ..added
            },
            None => added,
        });
    }
    let paired: HashSet<_> = predecessors.into_iter().flatten().collect();
    for (_, old_part) in old_parts.iter().enumerate().filter(|(index, _)| !paired.contains(index)) {
        parts.push(Part { old: old_part.figures, ..old_part.describe(Status::Removed) });
    }
    parts
}

/// What is known to differ in how two units were made.
fn causes([old, new]: &[Side; 2], old_unit: &Unit, new_unit: &Unit) -> Vec<Cause> {
    let is_edited = |new: &_| old_unit.sources.iter().any(|old| is_other_version(old, new));
    let tests = [
        (Cause::Source, old_unit.source == new_unit.source && new_unit.sources.iter().any(is_edited)),
        (Cause::Flags, old.flags.is_some() && new.flags.is_some() && old.flags != new.flags),
        (Cause::Compiler, old.compiler != new.compiler),
        (Cause::Toolkit, old.toolkit.is_some() && new.toolkit.is_some() && old.toolkit != new.toolkit),
        (Cause::Architecture, old.arch != new.arch),
    ];
    tests.into_iter().filter(|&(_, differs)| differs).map(|(cause, _)| cause).collect()
}

fn is_other_version(old: &Stored, new: &Stored) -> bool {
    old.name == new.name && old.blob != new.blob
}
