//! Output. Reports go to standard output; progress, notes and errors go to standard error, in Cargo's style.

use std::io::{self, BufWriter, IsTerminal, Write};

use anstyle::Style;
use clap::ColorChoice;
use clap_cargo::style;
use kdump_build::internal::printable;
use serde::Serialize;

use crate::options::Global;

/// The version of every JSON report. Fields may be added without changing it.
const JSON_FORMAT: u32 = 1;

#[derive(Clone, Copy)]
pub struct Terminal {
    quiet: bool,
    json: bool,
    pub verbose: bool,
}

impl Terminal {
    pub fn new(global: &Global) -> Self {
        let from_cargo = || std::env::var("CARGO_TERM_COLOR").ok()?.parse().ok();
        match global.color.or_else(from_cargo) {
            Some(ColorChoice::Always) => anstream::ColorChoice::Always.write_global(),
            Some(ColorChoice::Never) => anstream::ColorChoice::Never.write_global(),
            _ => {}
        }
        Self { quiet: global.quiet, json: global.json, verbose: global.verbose > 0 }
    }

    pub fn shows_progress(&self) -> bool {
        !self.quiet && io::stderr().is_terminal() && std::env::var("TERM").as_deref() != Ok("dumb")
    }

    /// Whether a person reads the report, or colour was asked for.
    pub fn is_for_people(&self) -> bool {
        io::stdout().is_terminal() || anstream::AutoStream::choice(&io::stdout()) != anstream::ColorChoice::Never
    }

    pub fn has_colour(&self) -> bool {
        anstream::AutoStream::choice(&io::stderr()) != anstream::ColorChoice::Never
    }

    /// A line like Cargo's `   Compiling …`.
    pub fn status(&self, verb: &str, text: &str) {
        if !self.quiet {
            say(style::HEADER, &format!("{verb:>12}"), " ", text);
        }
    }

    pub fn note(&self, text: &str) {
        if !self.quiet {
            say(style::NOTE, "note", ": ", text);
        }
    }

    pub fn warning(&self, text: &str) {
        say(style::WARN, "warning", ": ", text);
    }

    pub fn error(&self, text: &str) {
        say(style::ERROR, "error", ": ", text);
    }

    /// A compiler's own words.
    pub fn quote(&self, text: &str) {
        say(Style::new(), "", "", text);
    }

    /// A traced stage. Under `--json`, standard output is the report's alone.
    pub fn trace(&self, text: &str, to_stderr: bool) {
        if to_stderr || self.json { self.quote(text) } else { drop(self.report(&printable(text))) }
    }

    /// Prints a report for people. Names in it must have been made [printable].
    pub fn report(&self, text: &str) -> io::Result<()> {
        unless_unread(anstream::stdout().lock().write_all(text.as_bytes()))
    }

    /// Prints a stage untouched.
    pub fn raw(&self, bytes: &[u8]) -> io::Result<()> {
        unless_unread(io::stdout().write_all(bytes).and_then(|()| io::stdout().flush()))
    }

    pub fn json(&self, report: &impl Serialize) -> io::Result<()> {
        unless_unread(write_json(BufWriter::new(io::stdout().lock()), report))
    }
}

/// A reader that has seen enough, as with `| head`, is no error and must not change the exit status.
fn unless_unread(written: io::Result<()>) -> io::Result<()> {
    written.or_else(|error| if error.kind() == io::ErrorKind::BrokenPipe { Ok(()) } else { Err(error) })
}

pub fn write_json(mut writer: impl Write, report: &impl Serialize) -> io::Result<()> {
    #[derive(Serialize)]
    struct Versioned<T> {
        format: u32,
        #[serde(flatten)]
        report: T,
    }
    serde_json::to_writer_pretty(&mut writer, &Versioned { format: JSON_FORMAT, report })?;
    writer.write_all(b"\n").and_then(|()| writer.flush())
}

fn say(style: Style, lead: &str, gap: &str, text: &str) {
    let line = format!("{style}{lead}{style:#}{gap}{}\n", printable(text.trim_end()));
    // With standard error closed, there is nobody to tell.
    let _ = anstream::stderr().write_all(line.as_bytes());
}
