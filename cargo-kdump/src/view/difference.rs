//! What differs between two builds, for a terminal and for a pull request.

use kdump_build::internal::printable;

use super::code::{self, HEADING, paint};
use super::figures::number;
use super::format::count;
use super::table::Table;
use crate::inspect::differences::{Comparison, Differences, Part};
use crate::inspect::figures::Figure;

/// GitHub takes comments of up to 65,536 characters.
const MOST_MARKDOWN: usize = 60_000;
const MOST_ROWS: usize = 200;
const MOST_LINES: usize = 300;

impl Differences {
    /// A title and a tally for each unit that only one side has.
    fn lone_units(&self) -> impl Iterator<Item = (String, String)> {
        let all = [("added", &self.added), ("removed", &self.removed)].into_iter();
        all.flat_map(|(status, units)| {
            units.iter().map(move |lone| {
                (
                    format!("{} ({}, {})", lone.unit, lone.package, lone.archs.join("+")),
                    format!("{status}, with {}", count(lone.kernel_count, "kernel")),
                )
            })
        })
    }
}

impl Comparison {
    /// Names only what tells the sides apart.
    fn title(&self) -> String {
        let pair = |old: &str, new: &str| if old == new { new.to_owned() } else { format!("{old} -> {new}") };
        let (old, new) = (&self.old, &self.new);
        let id = pair(old.id.get(..10).unwrap_or_default(), new.id.get(..10).unwrap_or_default());
        format!(
            "{} ({}, {}, {id})",
            pair(&old.unit, &new.unit),
            pair(&old.arch, &new.arch),
            pair(&old.compiler, &new.compiler)
        )
    }

    fn tally(&self) -> String {
        let kernels = self.parts.iter().filter(|part| part.kind == "kernel").count();
        match self.parts.len() {
            0 => format!("no difference in the `{}` of {}", self.stage, count(self.unchanged, "kernel")),
            _ => format!(
                "{kernels} of {} differ{}",
                count(kernels + self.unchanged, "kernel"),
                if kernels == 1 { "s" } else { "" }
            ),
        }
    }

    fn figures(&self) -> Vec<Figure> {
        let all = || self.parts.iter().flat_map(|part| part.old.iter().chain(&part.new));
        Figure::ALL.into_iter().filter(|figure| all().any(|figures| figure.of(figures).is_some())).collect()
    }
}

fn movement(figure: Figure, part: &Part) -> String {
    match [&part.old, &part.new].map(|side| side.as_ref().and_then(|figures| figure.of(figures))) {
        [Some(old), Some(new)] if old != new => format!("{old} -> {new}"),
        [old, new] => number(new.or(old)),
    }
}

fn name(part: &Part) -> String {
    if part.status == "changed" && part.changes.is_empty() {
        format!("{} (only after this stage)", part.demangled)
    } else if part.kind == "function" {
        format!("{} (called by kernels)", part.demangled)
    } else {
        part.demangled.clone()
    }
}

pub fn text(differences: &Differences, with_code: bool) -> String {
    let lone_units = differences.lone_units().map(|(title, tally)| format!("{}: {tally}\n", paint(HEADING, &title)));
    let (mut tables, mut code) = (lone_units.collect::<Vec<_>>(), String::new());
    for comparison in &differences.units {
        let figures = comparison.figures();
        let mut table = Table::new(
            &["STATUS"]
                .into_iter()
                .chain(figures.iter().map(|figure| figure.heading()))
                .chain(["KERNEL"])
                .collect::<Vec<_>>(),
        );
        for part in &comparison.parts {
            table.row(
                [part.status.to_owned()]
                    .into_iter()
                    .chain(figures.iter().map(|&figure| movement(figure, part)))
                    .chain([name(part)]),
            );
            if with_code && !part.changes.is_empty() {
                let heading = format!(
                    "{} in {}, {} {}",
                    part.demangled, comparison.new.unit, comparison.new.arch, comparison.stage
                );
                code += &format!("\n{}\n{}", paint(HEADING, &heading), code::changes(&part.changes));
            }
        }
        let rows = if comparison.parts.is_empty() { String::new() } else { table.render() };
        tables.push(format!("{}: {}\n{rows}", paint(HEADING, &comparison.title()), comparison.tally()));
    }
    tables.join("\n") + &code
}

pub fn markdown(differences: &Differences, with_code: bool) -> String {
    let lone_units =
        differences.lone_units().map(|(title, tally)| format!("### {}\n\nThe unit is {tally}.\n\n", span(&title)));
    let (mut tables, mut code, mut left_out) = (lone_units.take(MOST_ROWS).collect::<String>(), String::new(), 0);
    let comparisons = &differences.units;
    for comparison in comparisons {
        tables += &format!("### {}\n\n{}.\n\n", span(&comparison.title()), comparison.tally());
        let (figures, room) = (comparison.figures(), MOST_MARKDOWN.saturating_sub(tables.len()) / 200);
        let shown = &comparison.parts[..comparison.parts.len().min(MOST_ROWS).min(room)];
        if !shown.is_empty() {
            let headings: String = figures.iter().map(|figure| format!(" {} |", figure.noun())).collect();
            tables += &format!("| kernel | status |{headings}\n|---|---|{}\n", "--:|".repeat(figures.len()));
        }
        for part in shown {
            let cells: String =
                figures.iter().map(|&figure| format!(" {} |", movement(figure, part).replace("->", "→"))).collect();
            tables += &format!("| {} | {} |{cells}\n", span(&name(part)).replace('|', "\\|"), part.status);
        }
        tables.extend(
            (shown.len() < comparison.parts.len())
                .then(|| format!("\nAnd {} more.\n", comparison.parts.len() - shown.len())),
        );
        tables.push('\n');
    }
    for (comparison, part) in
        comparisons.iter().flat_map(|comparison| comparison.parts.iter().map(move |part| (comparison, part)))
    {
        if !with_code || part.changes.is_empty() {
            continue;
        }
        let mut body: String =
            part.changes.iter().take(MOST_LINES).map(|change| code::plain_change(change) + "\n").collect();
        body.extend(
            (part.changes.len() > MOST_LINES)
                .then(|| format!("@@ and {} more lines\n", part.changes.len() - MOST_LINES)),
        );
        let (title, fence) = (html(&format!("{} in {}", part.demangled, comparison.new.unit)), fence(&body, 3));
        let details =
            format!("<details><summary><code>{title}</code></summary>\n\n{fence}diff\n{body}{fence}\n\n</details>\n\n");
        if tables.len() + code.len() + details.len() > MOST_MARKDOWN { left_out += 1 } else { code += &details }
    }
    code.extend(
        (left_out > 0).then(|| format!("The code of {left_out} more did not fit; `cargo kdump diff` shows it all.\n")),
    );
    tables + &code
}

/// More backticks than the text has in a row.
fn fence(text: &str, least: usize) -> String {
    "`".repeat(text.split(|c| c != '`').map(|run| run.len() + 1).fold(least, usize::max))
}

fn span(text: &str) -> String {
    let text: String = printable(text).replace('\n', " ").chars().take(120).collect();
    let (fence, gap) = (fence(&text, 1), if text.contains('`') { " " } else { "" });
    format!("{fence}{gap}{text}{gap}{fence}")
}

fn html(text: &str) -> String {
    printable(text).replace('\n', " ").replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;")
}
