//! A unit's log: a shell script that runs its steps again, with what each printed in comments.

use kdump_cache::Hash;

use crate::format::run::{Making, Run};
use crate::format::unit::Unit;
use crate::model::environment::is_hidden;
use crate::model::roots::label;
use crate::model::shell;
use crate::model::step::Command;
use crate::text::for_people::{duration, printable};
use crate::tools::llvm::ir;

/// `runs` has `None` for a step whose record is lost. `ran` names those that the latest build ran, if that is known.
pub fn render(unit: &Unit, runs: &[Option<Run>], ran: Option<&[Hash]>) -> String {
    let source = if unit.is_device_link() { "device link".into() } else { label(&unit.source) };
    let mut script =
        comment(&format!("{} ({source}) for {}, by {}", unit.name, unit.archs.join("+"), unit.toolchain()));
    if let Some(toolkit) = &unit.built_with.toolkit {
        script += &comment(&format!("Toolkit: {toolkit}"));
    }
    if let Some(flags) = unit.built_with.flags.as_ref().filter(|flags| !flags.is_empty()) {
        script += &comment(&format!("Flags: {}", flags.join(" ")));
    }
    if !unit.is_imported {
        script += &prelude(unit);
    }
    for run in runs {
        script.push('\n');
        match run {
            Some(run) => script += &step(unit, run, ran),
            None => script += &comment("The record of this step is damaged or was purged."),
        }
    }
    if let Some(failure) = &unit.failure {
        script += &format!("\n{}", comment(&format!("Failed: {failure}")));
    }
    if let Some(reason) = &unit.uncacheable {
        script += &format!("\n{}", comment(&format!("Not cached: {reason}")));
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

    let supplied = unit.artifacts.iter().filter(|artifact| artifact.arch.is_empty());
    let supplied: Vec<_> = supplied.map(|artifact| &artifact.file.name).collect();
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
    let origin = match run.making {
        _ if run.is_imported => "ran elsewhere".to_owned(),
        Making::Moved => "derived from an earlier run by moving its lines".to_owned(),
        Making::Copied => "derived from an earlier run whose sources had other comments".to_owned(),
        _ if run.is_measured() => duration(run.millis),
        _ => "ran elsewhere".to_owned(),
    };
    let ending = match &run.failure {
        Some(failure) => format!(", {failure}"),
        None if ran.is_some_and(|ran| !ran.contains(&run.key())) => ", cached".to_owned(),
        None => String::new(),
    };
    let mut script = comment(&format!("{} {}: {origin}{ending}", run.action, run.arch));
    let commands = if run.command.is_built_in() { fetching_commands(unit, run) } else { tool_commands(run) };
    // What came from elsewhere must not run when the log is piped to a shell.
    script += &if run.is_imported { comment(&commands) } else { commands };
    script += &comment(run.remark.as_deref().unwrap_or_default());
    script + &comment(&unit.roots.reveal(run.messages.trim_end()))
}

fn fetching_commands(unit: &Unit, run: &Run) -> String {
    let mut commands = comment("kdump does this itself.");
    for output in &run.outputs {
        let file = shell::quote(&output.name);
        commands += &format!("cargo kdump show {} --file {file} > \"$WORK\"/{file}\n", unit.id.short());
    }
    commands
}

fn tool_commands(run: &Run) -> String {
    let mut commands = run.command.before.as_deref().map(command_line).unwrap_or_default();
    commands += &command_line(&run.command);
    // LLVM writes some lines about the order of uses that it cannot read again.
    if run.command.args.iter().any(|arg| arg.contains("uselist")) {
        for output in &run.outputs {
            commands += &format!("sed -i '/^ *{}/d' \"$WORK\"/{}\n", ir::UNREADABLE, shell::quote(&output.name));
        }
    }
    commands
}

fn command_line(command: &Command) -> String {
    let mut line = format!("(cd \"${}\" && ", if command.in_package { "PACKAGE" } else { "WORK" });
    for (name, value) in command.variables.iter().filter(|(_, value)| !is_hidden(value)) {
        line += &format!("{}={} ", shell::quote(name), shell::quote(value));
    }
    line += &format!("{} {}", shell::quote(&command.program), shell::join(&command.args));
    if let Some(file) = &command.stdout {
        line += &format!(" > {}", shell::quote(file));
    }
    if command.args.iter().any(|arg| arg == "-") {
        line += " < /dev/null";
    }
    line + ")\n"
}

fn comment(text: &str) -> String {
    printable(text).lines().map(|line| format!("# {line}").trim_end().to_owned() + "\n").collect()
}
