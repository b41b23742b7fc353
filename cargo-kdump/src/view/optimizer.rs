//! The optimizer's passes and remarks, for people.

use anstyle::AnsiColor;
use kdump_build::internal::Position;
use kdump_build::internal::sources::Sources;

use super::code::{self, HEADING, paint};
use super::table::Table;
use crate::inspect::passes::Pass;
use crate::inspect::remarks::Remark;

/// First all of them in a table, and then what each did.
pub fn passes(passes: &[Pass]) -> String {
    let (mut table, mut details) = (Table::new(&["", "PASS", "INSTRUCTIONS", "LINES"]), String::new());
    for (number, Pass { pass, instructions: [before, after], changes }) in (1..).zip(passes) {
        let count = |sign| changes.iter().filter(|change| change.sign == sign).count();
        table.row([
            format!("{number}"),
            pass.clone(),
            format!("{before} -> {after}"),
            format!("-{} +{}", count('-'), count('+')),
        ]);
        details += &format!("\n{}\n{}", paint(HEADING, &format!("{number}. {pass}")), code::changes(changes));
    }
    table.render() + &details
}

pub fn remarks(remarks: &[Remark], sources: &Sources<'_>) -> String {
    let mut text = String::new();
    for group in remarks.chunk_by(|a, b| (&a.file, a.line) == (&b.file, b.line)) {
        let position = Position { file: group[0].file.as_str().into(), line: group[0].line };
        text += &match position.line {
            0 => paint(HEADING, format!("{} (no line)", position.file).trim_start()) + "\n",
            _ => format!("{}  {}\n", paint(HEADING, &position.to_string()), sources.quote(&position)),
        };
        for Remark { kind, pass, message, count, .. } in group {
            let colour = match kind.as_str() {
                "passed" => AnsiColor::Green,
                "analysis" => AnsiColor::Blue,
                _ => AnsiColor::Yellow,
            };
            let times = if *count > 1 { format!(" ({count} times)") } else { String::new() };
            let said = format!("{pass}: {}{times}", message.replace('\n', " "));
            text += &format!(
                "  {} {}\n",
                paint(colour.on_default(), &format!("{kind:8}")),
                paint(Default::default(), &said)
            );
        }
    }
    text
}
