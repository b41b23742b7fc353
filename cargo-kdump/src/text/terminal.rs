//! Output. Reports go to standard output; progress, notes and errors go to standard error, in Cargo's style.

use std::io::{self, BufWriter, IsTerminal, Write};

use anstyle::Style;
use clap::ColorChoice;
use clap_cargo::style;
use kdump_build::internal::text::printable;
use serde::Serialize;

/// The version of every JSON report. Fields may be added without changing it.
const JSON_FORMAT: u32 = 1;

#[derive(Clone, Copy)]
pub struct Terminal {
    pub quiet: bool,
    pub json: bool,
    pub verbose: bool,
    /// Whether `--color always` was given. CI often sets Cargo's variable for that, and still wants plain files.
    pub has_colour_option: bool,
}

impl Terminal {
    /// Decides, for the whole process, whether output has colour.
    pub fn choose_colour(asked_for: Option<ColorChoice>) {
        match asked_for.or_else(cargo_colour_choice) {
            Some(ColorChoice::Always) => anstream::ColorChoice::Always.write_global(),
            Some(ColorChoice::Never) => anstream::ColorChoice::Never.write_global(),
            Some(ColorChoice::Auto) | None => {}
        }
    }

    pub fn shows_progress(&self) -> bool {
        !self.quiet && io::stderr().is_terminal() && std::env::var("TERM").as_deref() != Ok("dumb")
    }

    /// Whether standard output is a terminal, or colour was asked for. Either means that a person reads the report.
    pub fn is_for_people(&self) -> bool {
        io::stdout().is_terminal() || self.has_colour_option
    }

    /// Whether standard error has colour.
    pub fn has_colour(&self) -> bool {
        anstream::AutoStream::choice(&io::stderr()) != anstream::ColorChoice::Never
    }

    /// Prints a line like Cargo's `   Compiling …`.
    pub fn status(&self, verb: &str, text: &str) {
        if !self.quiet {
            print_message(style::HEADER, &format!("{verb:>12}"), " ", text);
        }
    }

    pub fn note(&self, text: &str) {
        if !self.quiet {
            print_message(style::NOTE, "note", ": ", text);
        }
    }

    pub fn warning(&self, text: &str) {
        print_message(style::WARN, "warning", ": ", text);
    }

    pub fn error(&self, text: &str) {
        print_message(style::ERROR, "error", ": ", text);
    }

    /// Prints a compiler's output to standard error, with no label before it.
    pub fn quote(&self, text: &str) {
        print_message(Style::new(), "", "", text);
    }

    /// Prints a traced stage to standard output. Under `--json` that is kept for the report, so standard error is used.
    pub fn trace(&self, text: &str) {
        if self.json {
            self.quote(text);
        } else {
            // A trace that cannot be printed must not fail the build.
            let _ = self.report(&printable(text));
        }
    }

    /// Prints a report for people. Names in it must have been made [printable].
    pub fn report(&self, text: &str) -> io::Result<()> {
        ignore_broken_pipe(anstream::stdout().lock().write_all(text.as_bytes()))
    }

    /// Prints bytes exactly as they are.
    pub fn raw(&self, bytes: &[u8]) -> io::Result<()> {
        ignore_broken_pipe(write_and_flush(io::stdout(), bytes))
    }

    pub fn json(&self, report: &impl Serialize) -> io::Result<()> {
        ignore_broken_pipe(write_json(BufWriter::new(io::stdout().lock()), report))
    }
}

fn cargo_colour_choice() -> Option<ColorChoice> {
    std::env::var("CARGO_TERM_COLOR").ok()?.parse().ok()
}

/// A reader that stops early, as `head` does, is not an error and must not change the exit status.
fn ignore_broken_pipe(result: io::Result<()>) -> io::Result<()> {
    match result {
        Err(error) if error.kind() == io::ErrorKind::BrokenPipe => Ok(()),
        other => other,
    }
}

#[derive(Serialize)]
struct Versioned<T> {
    format: u32,
    #[serde(flatten)]
    report: T,
}

/// Writes a report as one JSON object, whose first field is the version of the format.
pub fn write_json(mut writer: impl Write, report: &impl Serialize) -> io::Result<()> {
    serde_json::to_writer_pretty(&mut writer, &Versioned { format: JSON_FORMAT, report })?;
    write_and_flush(writer, b"\n")
}

fn write_and_flush(mut writer: impl Write, bytes: &[u8]) -> io::Result<()> {
    writer.write_all(bytes)?;
    writer.flush()
}

fn print_message(style: Style, label: &str, separator: &str, text: &str) {
    let line = format!("{style}{label}{style:#}{separator}{}\n", printable(text.trim_end()));
    // If standard error is closed, there is nowhere to report the failure.
    let _ = anstream::stderr().write_all(line.as_bytes());
}
