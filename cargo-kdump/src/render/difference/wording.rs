//! The titles and table cells that both formats of a comparison use.

use crate::query::inspect::differences::{Comparison, Differences, Part, PartKind, Status, Unpaired};
use crate::query::inspect::figures::Figure;
use crate::render::figures::number;
use crate::text::quantities::count;

/// How many digits of a unit's id a title shows.
const ID_DIGITS: usize = 10;

/// The words for a unit that only one side has.
pub struct UnpairedUnit {
    pub title: String,
    /// For example, `added, with 2 kernels`.
    pub summary: String,
}

impl UnpairedUnit {
    fn new(unit: &Unpaired, status: Status) -> Self {
        Self {
            title: format!("{} ({}, {})", unit.unit, unit.package, unit.archs.join("+")),
            summary: format!("{}, with {}", status.name(), count(unit.kernel_count, "kernel")),
        }
    }
}

/// The added units, followed by the removed ones.
pub fn unpaired_units(differences: &Differences) -> Vec<UnpairedUnit> {
    let added = differences.added.iter().map(|unit| UnpairedUnit::new(unit, Status::Added));
    let removed = differences.removed.iter().map(|unit| UnpairedUnit::new(unit, Status::Removed));
    added.chain(removed).collect()
}

/// Names both sides. What they have in common is named only once.
pub fn title(comparison: &Comparison) -> String {
    let Comparison { old, new, .. } = comparison;
    let unit = old_and_new(&old.unit, &new.unit);
    let arch = old_and_new(&old.arch, &new.arch);
    let compiler = old_and_new(&old.compiler, &new.compiler);
    let id = old_and_new(short_id(&old.id), short_id(&new.id));
    format!("{unit} ({arch}, {compiler}, {id})")
}

fn old_and_new(old: &str, new: &str) -> String {
    if old == new { new.to_owned() } else { format!("{old} -> {new}") }
}

fn short_id(id: &str) -> &str {
    id.get(..ID_DIGITS).unwrap_or_default()
}

/// Says how many of the kernels differ.
pub fn summary(comparison: &Comparison) -> String {
    if comparison.parts.is_empty() {
        return format!("no difference in the `{}` of {}", comparison.stage, count(comparison.unchanged, "kernel"));
    }
    let differing = comparison.parts.iter().filter(|part| part.kind == PartKind::Kernel).count();
    let verb = if differing == 1 { "differs" } else { "differ" };
    format!("{differing} of {} {verb}", count(differing + comparison.unchanged, "kernel"))
}

/// The figures that get a column, because some part has a value for them.
pub fn columns(comparison: &Comparison) -> Vec<Figure> {
    let mut figures = Figure::ALL.to_vec();
    figures.retain(|&figure| {
        comparison.parts.iter().any(|part| old_value(figure, part).is_some() || new_value(figure, part).is_some())
    });
    figures
}

/// A part's figure, as `32 -> 40` if it has changed.
pub fn figure_cell(figure: Figure, part: &Part) -> String {
    match (old_value(figure, part), new_value(figure, part)) {
        (Some(old), Some(new)) if old != new => format!("{old} -> {new}"),
        (old, new) => number(new.or(old)),
    }
}

fn old_value(figure: Figure, part: &Part) -> Option<u64> {
    figure.of(part.old.as_ref()?)
}

fn new_value(figure: Figure, part: &Part) -> Option<u64> {
    figure.of(part.new.as_ref()?)
}

pub fn part_name(part: &Part) -> String {
    if part.status == Status::Changed && part.changes.is_empty() {
        // The code of this stage is the same, and only the figures of the machine code differ.
        format!("{} (only after this stage)", part.demangled)
    } else if part.kind == PartKind::Function {
        format!("{} (called by kernels)", part.demangled)
    } else {
        part.demangled.clone()
    }
}
