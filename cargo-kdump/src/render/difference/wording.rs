//! The titles and table cells that both formats of a comparison use.

use crate::query::inspect::differences::{Cause, Comparison, Differences, Part, PartKind, Status, Unpaired};
use crate::query::inspect::figures::Figure;
use crate::render::figures::{flag_list, number};
use crate::text::quantities::{count, percent};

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

pub fn old_and_new(old: &str, new: &str) -> String {
    if old == new { new.to_owned() } else { format!("{old} -> {new}") }
}

fn short_id(id: &str) -> &str {
    id.get(..ID_DIGITS).unwrap_or_default()
}

/// Whether to give what the two were built with. That other flags changed nothing is news too.
pub fn is_worth_explaining(comparison: &Comparison) -> bool {
    !comparison.parts.is_empty() || comparison.differs_in.iter().any(|&cause| cause != Cause::Source)
}

/// Gives the toolkit and the flags, and what else differs if those do. It is empty if neither is known.
pub fn built_with(comparison: &Comparison) -> String {
    let Comparison { old, new, differs_in, .. } = comparison;
    let mut clauses = Vec::new();
    if old.toolkit.is_some() || new.toolkit.is_some() {
        let [old, new] = [old, new].map(|side| side.toolkit.as_deref().unwrap_or("unknown"));
        clauses.push(format!("toolkit: {}", old_and_new(old, new)));
    }
    if old.flags.is_some() || new.flags.is_some() {
        clauses.push(format!("flags: {}", flags(old.flags.as_deref(), new.flags.as_deref())));
    }
    if differs_in.contains(&Cause::Flags) || differs_in.contains(&Cause::Toolkit) {
        let causes: Vec<&str> = differs_in.iter().map(|&cause| cause.into()).collect();
        clauses.push(format!("the builds differ in their {}", causes.join(" and ")));
    }
    clauses.join("; ")
}

/// If the two differ, only those that one side lacks are named.
fn flags(old: Option<&[String]>, new: Option<&[String]>) -> String {
    let (Some(old), Some(new)) = (old, new) else { return old_and_new(&flag_list(old), &flag_list(new)) };
    let only_in =
        |own: &[String], other: &[String]| own.iter().filter(|flag| !other.contains(flag)).cloned().collect::<Vec<_>>();
    let (removed, added) = (only_in(old, new), only_in(new, old));
    if removed == added {
        return old_and_new(&flag_list(Some(old)), &flag_list(Some(new)));
    }
    let alike = match new.len() - added.len() {
        0 => String::new(),
        alike => format!(" ({alike} more unchanged)"),
    };
    format!("{} -> {}{alike}", flag_list(Some(&removed)), flag_list(Some(&added)))
}

/// The occupancy of a part, as `50% -> 75%` if it has changed.
pub fn occupancy_cell(part: &Part) -> String {
    let [old, new] = [part.old, part.new].map(|figures| Some(figures?.occupancy.map_or("-".to_owned(), percent)));
    either_or_both(old, new)
}

pub fn has_occupancy(comparison: &Comparison) -> bool {
    comparison.parts.iter().flat_map(|part| [part.old, part.new]).flatten().any(|figures| figures.occupancy.is_some())
}

fn either_or_both(old: Option<String>, new: Option<String>) -> String {
    match (old, new) {
        (Some(old), Some(new)) => old_and_new(&old, &new),
        (old, new) => new.or(old).unwrap_or_else(|| number(None)),
    }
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
    let [old, new] = [part.old, part.new].map(|figures| Some(number(figure.of(&figures?))));
    either_or_both(old, new)
}

pub fn old_value(figure: Figure, part: &Part) -> Option<u64> {
    figure.of(part.old.as_ref()?)
}

pub fn new_value(figure: Figure, part: &Part) -> Option<u64> {
    figure.of(part.new.as_ref()?)
}

pub fn part_name(part: &Part) -> String {
    if let Some(old) = part.old_short.as_ref().filter(|&old| *old != part.short) {
        format!("{} (was {old})", part.short)
    } else if part.status == Status::Changed && part.changes.is_empty() {
        // The code of this stage is the same, and only the figures of the machine code differ.
        format!("{} (the same here, but its machine code differs)", part.short)
    } else if part.kind == PartKind::Function {
        format!("{} (called by kernels)", part.short)
    } else {
        part.short.clone()
    }
}
