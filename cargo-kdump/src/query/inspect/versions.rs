//! Comparing two versions of a unit, part by part.

use std::collections::HashMap;

use anyhow::Result;
use kdump_build::internal::records::Stage;

use super::Inspector;
use super::comparable::{Comparable, ComparablePart};
use super::differences::{Comparison, Part, PartKind, Side, Status};
use crate::query::compare::{Change, changes};
use crate::query::names;
use crate::query::select::Entry;

/// One side of a comparison: a branch of a unit, or some of its kernels.
pub struct Version {
    pub entry: Entry,
    pub arch: String,
    /// The chosen kernels, or `None` if the whole unit is compared.
    pub kernels: Option<Vec<String>>,
}

impl Version {
    fn side(&self) -> Side {
        let summary = &self.entry.summary;
        Side {
            id: summary.id.clone(),
            unit: summary.name.clone(),
            arch: self.arch.clone(),
            compiler: summary.toolchain(),
        }
    }

    /// The chosen kernel, if exactly one is chosen.
    fn only_kernel(&self) -> Option<&str> {
        match self.kernels.as_deref() {
            Some([only]) => Some(only),
            _ => None,
        }
    }
}

/// See [`Inspector::compare`].
pub(super) fn compare(
    old: &Version,
    old_inspector: &Inspector<'_>,
    new: &Version,
    new_inspector: &Inspector<'_>,
    stage: Option<Stage>,
) -> Result<(Comparison, Option<String>)> {
    let default_stage = new_inspector.branch(&new.entry, &new.arch)?.final_stage();
    let stage = stage.unwrap_or(default_stage);
    let mut old_code = Comparable::read(old, stage, old_inspector)?;
    let mut new_code = Comparable::read(new, stage, new_inspector)?;
    // The figures of machine code cannot be compared with those of PTX.
    if old_code.figures_warning.is_some() != new_code.figures_warning.is_some() {
        old_code.forget_figures();
        new_code.forget_figures();
    }

    let mut comparison = Comparison {
        package: new.entry.summary.package.clone(),
        stage: stage.name(),
        old: old.side(),
        new: new.side(),
        unchanged: 0,
        parts: Vec::new(),
    };
    for part in compare_parts(old, &old_code.parts, new, &new_code.parts) {
        let is_unchanged = part.status == Status::Changed && part.changes.is_empty() && part.old == part.new;
        if !is_unchanged {
            comparison.parts.push(part);
        } else if part.kind == PartKind::Kernel {
            comparison.unchanged += 1;
        }
    }

    // Whoever compares two architectures or two compilers may not expect the source to differ as well.
    let is_built_differently = old.arch != new.arch || comparison.old.compiler != comparison.new.compiler;
    let warning = if is_built_differently && was_edited(old, old_inspector, new, new_inspector)? {
        Some(format!("the source of `{}` was edited between the two builds too", comparison.new.unit))
    } else {
        new_code.figures_warning.or(old_code.figures_warning)
    };
    Ok((comparison, warning))
}

/// Pairs the parts by name. A part that both sides have is `Changed` here, even if nothing in it differs.
fn compare_parts(
    old: &Version,
    old_parts: &[ComparablePart],
    new: &Version,
    new_parts: &[ComparablePart],
) -> Vec<Part> {
    let mut unpaired: HashMap<&str, _> = old_parts.iter().map(|part| (part.name.as_str(), part)).collect();
    let mut parts = Vec::new();
    for new_part in new_parts {
        let part = match unpaired.remove(old_name(&new_part.name, old, new)) {
            Some(old_part) => {
                let changes = changes(&old_part.lines, &new_part.lines);
                Part { old: old_part.figures, new: new_part.figures, ..describe(new_part, Status::Changed, changes) }
            }
            None => Part { new: new_part.figures, ..describe(new_part, Status::Added, Vec::new()) },
        };
        parts.push(part);
    }
    for old_part in old_parts {
        if unpaired.contains_key(old_part.name.as_str()) {
            parts.push(Part { old: old_part.figures, ..describe(old_part, Status::Removed, Vec::new()) });
        }
    }
    parts
}

/// If one kernel is chosen on each side, the two are compared with each other whatever their names are.
fn old_name<'a>(new_name: &'a str, old: &'a Version, new: &Version) -> &'a str {
    match old.only_kernel() {
        Some(old_kernel) if new.only_kernel() == Some(new_name) => old_kernel,
        _ => new_name,
    }
}

/// The result for a part, without its figures.
fn describe(part: &ComparablePart, status: Status, changes: Vec<Change>) -> Part {
    Part {
        name: part.name.clone(),
        demangled: names::short(&part.name),
        kind: part.kind,
        status,
        old: None,
        new: None,
        changes,
    }
}

/// Whether both versions are built from one source, and it or one of its headers has changed between them.
fn was_edited(
    old: &Version,
    old_inspector: &Inspector<'_>,
    new: &Version,
    new_inspector: &Inspector<'_>,
) -> Result<bool> {
    if old.entry.summary.source != new.entry.summary.source {
        return Ok(false);
    }
    let old_files = old_inspector.load(&old.entry)?.sources;
    let new_files = new_inspector.load(&new.entry)?.sources;
    Ok(old_files.iter().any(|old| new_files.iter().any(|new| new.name == old.name && new.blob != old.blob)))
}
