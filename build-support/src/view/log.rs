//! A unit's log: a shell script that runs its steps again, with what each printed in comments.

use kdump_cache::Hash;

use super::duration;
use crate::cargo::printable;
use crate::parse::{ir, shell};
use crate::record::{Run, Unit};
use crate::roots::label;

/// `runs` has `None` for a step whose record is lost. `ran` names those that the latest build ran, if that is known.
pub fn render(unit: &Unit, runs: &[Option<Run>], ran: Option<&[Hash]>) -> String {
    let mut script = comment(&format!(
        "{} ({}) for {}, by {}\nThis is a shell script. It runs the steps again, and leaves their files in $WORK.",
        unit.name,
        if unit.source.is_empty() { "device link".into() } else { label(&unit.source) },
        unit.archs.join("+"),
        unit.toolchain(),
    ));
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

fn step(unit: &Unit, run: &Run, ran: Option<&[Hash]>) -> String {
    let command = &run.command;
    let ending = match &run.failure {
        Some(failure) => format!(", {failure}"),
        None if ran.is_some_and(|ran| !ran.contains(&run.key())) => ", cached".to_owned(),
        None => String::new(),
    };
    let heading = comment(&format!("{} {}: {}{ending}", run.action, run.arch, duration(run.millis)));
    let messages = comment(&unit.roots.reveal(run.messages.trim_end()));
    if run.action.is_built_in() {
        let fetch = |file: String| format!("cargo kdump show {} --file {file} > \"$WORK\"/{file}\n", unit.id.short());
        let fetches: String = run.outputs.iter().map(|output| fetch(shell::quote(&output.name))).collect();
        return format!("{heading}# kdump does this itself.\n{fetches}{messages}");
    }
    let mend = |file: &str| format!("sed -i '/^ *{}/d' \"$WORK\"/{}\n", ir::UNREADABLE, shell::quote(file));
    let orders_uses = command.args.iter().any(|arg| arg.contains("uselist"));
    let mending: String = run.outputs.iter().filter(|_| orders_uses).map(|output| mend(&output.name)).collect();
    let variables: String = command
        .variables
        .iter()
        .map(|(name, value)| format!("{}={} ", shell::quote(name), shell::quote(value)))
        .collect();
    let redirection = command.stdout.as_ref().map(|file| format!(" > {}", shell::quote(file))).unwrap_or_default();
    let redirection = redirection + if command.args.iter().any(|arg| arg == "-") { " < /dev/null" } else { "" };
    format!(
        "{heading}(cd \"${}\" && {variables}{} {}{redirection})\n{mending}{messages}",
        if command.in_package { "PACKAGE" } else { "WORK" },
        shell::quote(&command.program),
        shell::join(&command.args),
    )
}

fn comment(text: &str) -> String {
    printable(text).lines().map(|line| format!("# {line}").trim_end().to_owned() + "\n").collect()
}
