//! A unit's log: a shell script that runs its steps again, with what each printed in comments.

use kdump_cache::Hash;

use super::duration;
use crate::environment::is_hidden;
use crate::parse::{ir, shell};
use crate::record::{Run, Unit};
use crate::roots::label;
use crate::view::printable;

/// `runs` has `None` for a step whose record is lost. `ran` names those that the latest build ran, if that is known.
pub fn render(unit: &Unit, runs: &[Option<Run>], ran: Option<&[Hash]>) -> String {
    let source = if unit.source.is_empty() { "device link".into() } else { label(&unit.source) };
    let mut script =
        comment(&format!("{} ({source}) for {}, by {}", unit.name, unit.archs.join("+"), unit.toolchain()));
    if !unit.is_imported {
        script += &prelude(unit);
    }
    for run in runs {
        script.push('\n');
        script += &run
            .as_ref()
            .map_or_else(|| comment("The record of this step is damaged or was purged."), |run| step(unit, run, ran));
    }
    for (lead, text) in [("Failed", &unit.failure), ("Not cached", &unit.uncacheable)] {
        script.extend(text.iter().map(|text| format!("\n{}", comment(&format!("{lead}: {text}")))));
    }
    script
}

fn prelude(unit: &Unit) -> String {
    let mut script = comment("This is a shell script. It runs the steps again, and leaves their files in $WORK.");
    script += &format!("PACKAGE={}\n", shell::quote(&unit.roots.package.to_string_lossy()));
    for (name, folder) in &unit.roots.named {
        script += &format!("{}={}\n", shell::quote(name), shell::quote(folder));
    }
    script += "WORK=${WORK:-$(mktemp -d)}\n";

    let supplied: Vec<_> =
        unit.artifacts.iter().filter(|artifact| artifact.arch.is_empty()).map(|artifact| &artifact.file.name).collect();
    if !supplied.is_empty() {
        script += &format!(
            "\n# The inputs that kdump supplied\nfor file in {}; do\n  mkdir -p \"$(dirname \"$WORK/$file\")\"\n  \
             cargo kdump show {} --file \"$file\" > \"$WORK/$file\"\ndone\n",
            shell::join(&supplied),
            unit.id.short(),
        );
    }
    script
}

fn step(unit: &Unit, run: &Run, ran: Option<&[Hash]>) -> String {
    let ending = match &run.failure {
        Some(failure) => format!(", {failure}"),
        None if ran.is_some_and(|ran| !ran.contains(&run.key())) => ", cached".to_owned(),
        None => String::new(),
    };
    let (place, commands) = match commands(unit, run) {
        // What came from elsewhere must not run when the log is piped to a shell.
        commands if run.is_imported => ("ran elsewhere".to_owned(), comment(&commands)),
        commands if run.is_measured() => (duration(run.millis), commands),
        commands => ("ran elsewhere".to_owned(), commands),
    };
    let heading = comment(&format!("{} {}: {place}{ending}", run.action, run.arch));
    format!("{heading}{commands}{}", comment(&unit.roots.reveal(run.messages.trim_end())))
}

fn commands(unit: &Unit, run: &Run) -> String {
    let command = &run.command;
    if run.action.is_built_in() {
        let fetch = |file: String| format!("cargo kdump show {} --file {file} > \"$WORK\"/{file}\n", unit.id.short());
        let fetches: String = run.outputs.iter().map(|output| fetch(shell::quote(&output.name))).collect();
        return format!("# kdump does this itself.\n{fetches}");
    }
    let mend = |file: &str| format!("sed -i '/^ *{}/d' \"$WORK\"/{}\n", ir::UNREADABLE, shell::quote(file));
    let orders_uses = command.args.iter().any(|arg| arg.contains("uselist"));
    let mending: String = run.outputs.iter().filter(|_| orders_uses).map(|output| mend(&output.name)).collect();
    let variables: String = command
        .variables
        .iter()
        .filter(|(_, value)| !is_hidden(value))
        .map(|(name, value)| format!("{}={} ", shell::quote(name), shell::quote(value)))
        .collect();
    let redirection = command.stdout.as_ref().map(|file| format!(" > {}", shell::quote(file))).unwrap_or_default();
    let redirection = redirection + if command.args.iter().any(|arg| arg == "-") { " < /dev/null" } else { "" };
    format!(
        "(cd \"${}\" && {variables}{} {}{redirection})\n{mending}",
        if command.in_package { "PACKAGE" } else { "WORK" },
        shell::quote(&command.program),
        shell::join(&command.args),
    )
}

fn comment(text: &str) -> String {
    printable(text).lines().map(|line| format!("# {line}").trim_end().to_owned() + "\n").collect()
}
