//! The optimizer's passes and remarks, as text for a terminal.

use anstyle::AnsiColor;
use kdump_build::internal::code::{Position, Sources};
use kdump_build::internal::text::printable;

use super::code::{self, HEADING, paint};
use crate::query::compare::Sign;
use crate::query::inspect::passes::Pass;
use crate::query::inspect::remarks::Remark;
use crate::text::table::Table;

/// A table of all passes, followed by the diff that each one made.
pub fn passes(passes: &[Pass]) -> String {
    let mut table = Table::new(&["", "PASS", "INSTRUCTIONS", "LINES"]);
    let mut diffs = String::new();
    for (index, pass) in passes.iter().enumerate() {
        let number = index + 1;
        table.row([
            number.to_string(),
            pass.pass.clone(),
            format!("{} -> {}", pass.instructions.before, pass.instructions.after),
            format!("-{} +{}", count_lines(pass, Sign::Removed), count_lines(pass, Sign::Added)),
        ]);
        let heading = paint(HEADING, &format!("{number}. {}", pass.pass));
        diffs += &format!("\n{heading}\n{}", code::changes(&pass.changes));
    }
    table.render() + &diffs
}

fn count_lines(pass: &Pass, sign: Sign) -> usize {
    pass.changes.iter().filter(|change| change.sign == sign).count()
}

/// Each source line, followed by the remarks on it. The remarks must be sorted by line.
pub fn remarks(remarks: &[Remark], sources: &Sources<'_>) -> String {
    let mut text = String::new();
    for on_one_line in remarks.chunk_by(|a, b| a.file == b.file && a.line == b.line) {
        let first = &on_one_line[0];
        text += &source_heading(&Position { file: first.file.as_str().into(), line: first.line }, sources);
        for remark in on_one_line {
            text += &remark_line(remark);
        }
    }
    text
}

fn source_heading(position: &Position, sources: &Sources<'_>) -> String {
    if position.line == 0 {
        let heading = format!("{} (no line)", position.file);
        return paint(HEADING, heading.trim_start()) + "\n";
    }
    format!("{}  {}\n", paint(HEADING, &position.to_string()), sources.quote(position))
}

fn remark_line(remark: &Remark) -> String {
    let colour = match remark.kind.as_str() {
        "passed" => AnsiColor::Green,
        "analysis" => AnsiColor::Blue,
        _ => AnsiColor::Yellow,
    };
    let kind = paint(colour.on_default(), &format!("{:8}", remark.kind));
    let mut message = format!("{}: {}", remark.pass, remark.message.replace('\n', " "));
    if remark.count > 1 {
        message += &format!(" ({} times)", remark.count);
    }
    format!("  {kind} {}\n", printable(&message))
}
