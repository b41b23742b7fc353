//! Running `cargo build`, with its messages and its build scripts' events merged into one stream.

use std::ffi::OsString;
use std::fs::File;
use std::io::{self, BufRead, BufReader, Read, Write};
use std::path::Path;
use std::process::{Command, Stdio};
use std::sync::mpsc::{self, Receiver, RecvTimeoutError};
use std::time::Duration;

use anyhow::{Context as _, Result};
use kdump_build::internal::building::{EVENT_FILE_VARIABLE, Event, decode_event};

use crate::context::Context;
use crate::os::child::SignalRelay;
use crate::os::shared_file::SharedFile;
use crate::render::progress::Progress;

/// How often the event file is read while Cargo prints nothing.
const POLL_INTERVAL: Duration = Duration::from_millis(50);
/// The terminal's command to erase the rest of the line.
const ERASE_LINE: &str = "\x1b[K";

/// Returns whether Cargo succeeded.
pub fn run(
    options: &[OsString],
    variables: Vec<(&str, OsString)>,
    context: &Context,
    progress: &Progress,
) -> Result<bool> {
    let mut events = EventFile::new().context("cannot make a temporary file")?;
    let mut cargo = command(options, &events.file.path, context).envs(variables).spawn().context("cannot run cargo")?;
    let lines = read_lines_in_background(cargo.stderr.take().expect("standard error is piped"));
    let mut relay = Relay::default();
    let mut signals = SignalRelay::default();
    loop {
        signals.serve(&cargo);
        let received = lines.recv_timeout(POLL_INTERVAL);
        // Events are shown first, so that Cargo's copy of a diagnostic is recognized as a repeat.
        while let Some(event) = events.next_event() {
            progress.show(event);
        }
        match received {
            Ok(line) => relay.pass(&line, progress),
            Err(RecvTimeoutError::Timeout) => {}
            Err(RecvTimeoutError::Disconnected) => break,
        }
    }
    let status = cargo.wait().context("cannot wait for cargo")?;
    Ok(status.success())
}

fn command(options: &[OsString], event_file: &Path, context: &Context) -> Command {
    let mut cargo = Command::new(std::env::var_os("CARGO").unwrap_or("cargo".into()));
    cargo.arg("build").args(options);
    cargo.env(EVENT_FILE_VARIABLE, event_file);
    cargo.env("PWD", &context.folder);
    // Cargo writes to a pipe, so it has to be told what the terminal can show.
    cargo.stderr(Stdio::piped());
    cargo.env("CARGO_TERM_COLOR", if context.terminal.has_colour() { "always" } else { "never" });
    if context.terminal.shows_progress()
        && context.environment.text("CARGO_TERM_PROGRESS_WHEN").as_deref() != Some("never")
    {
        let (_, columns) = console::Term::stderr().size();
        cargo.env("CARGO_TERM_PROGRESS_WHEN", "always");
        cargo.env("CARGO_TERM_PROGRESS_WIDTH", columns.to_string());
    }
    cargo
}

/// The temporary file to which build scripts append their events, one on each line.
struct EventFile {
    file: SharedFile,
    reader: BufReader<File>,
    /// The start of a line that a script has not finished writing.
    partial_line: Vec<u8>,
}

impl EventFile {
    fn new() -> io::Result<Self> {
        let file = SharedFile::new()?;
        Ok(Self { reader: BufReader::new(File::open(&file.path)?), partial_line: Vec::new(), file })
    }

    /// The next event that has been written in full. Lines that hold no event are skipped.
    fn next_event(&mut self) -> Option<Event> {
        loop {
            self.reader.read_until(b'\n', &mut self.partial_line).ok()?;
            if !self.partial_line.ends_with(b"\n") {
                return None;
            }
            let line = std::mem::take(&mut self.partial_line);
            if let Some(event) = decode_event(&String::from_utf8_lossy(&line)) {
                return Some(event);
            }
        }
    }
}

/// The channel is closed when the stream ends.
fn read_lines_in_background(stream: impl Read + Send + 'static) -> Receiver<String> {
    let (sender, receiver) = mpsc::channel();
    std::thread::spawn(move || {
        let mut stream = BufReader::new(stream);
        while let Some(line) = read_line(&mut stream) {
            if sender.send(line).is_err() {
                break;
            }
        }
    });
    receiver
}

/// Reads a line with its end. A carriage return ends one too, since that is how a progress bar is redrawn.
fn read_line(stream: &mut impl BufRead) -> Option<String> {
    let mut line = Vec::new();
    for byte in stream.bytes() {
        let Ok(byte) = byte else { break };
        line.push(byte);
        if byte == b'\n' || byte == b'\r' {
            break;
        }
    }
    if line.is_empty() {
        return None;
    }
    Some(String::from_utf8_lossy(&line).into_owned())
}

/// Passes Cargo's messages on, except its copies of the diagnostics that were shown live.
#[derive(Default)]
struct Relay {
    /// Whether Cargo is quoting the error with which a build script failed to compile its kernels.
    in_failure_report: bool,
}

impl Relay {
    fn pass(&mut self, line: &str, progress: &Progress) {
        let plain = anstream::adapter::strip_str(line).to_string();
        let is_progress_bar = line.ends_with('\r') && (plain.trim().is_empty() || plain.contains(" ["));
        if is_progress_bar {
            progress.set_cargo_bar(line.trim_end().trim_start_matches(ERASE_LINE));
            return;
        }

        let starts_report = plain.contains("Error: the kernels in ");
        let continues_report = self.in_failure_report && plain.starts_with([' ', '\n']);
        self.in_failure_report = starts_report || continues_report;
        if !self.is_repeat(&plain, progress) {
            progress.interject(|| {
                // With standard error closed, there is nobody to tell.
                let _ = io::stderr().write_all(line.as_bytes());
            });
        }
    }

    fn is_repeat(&self, line: &str, progress: &Progress) -> bool {
        if let Some(text) = build_script_warning(line) {
            return progress.has_shown(text);
        }
        self.in_failure_report && (line.trim().is_empty() || progress.has_shown(line))
    }
}

/// The text of a build script's warning, which Cargo prints as `warning: PACKAGE@VERSION: TEXT`.
fn build_script_warning(line: &str) -> Option<&str> {
    let (package, text) = line.strip_prefix("warning: ")?.split_once(':')?;
    if package.contains('@') { Some(text) } else { None }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_carriage_return_ends_a_line() {
        let lines: Vec<_> = read_lines_in_background(&b"one\nbar\rlast"[..]).iter().collect();
        assert_eq!(lines, ["one\n", "bar\r", "last"]);
    }

    #[test]
    fn only_a_build_scripts_warning_names_a_package() {
        assert_eq!(build_script_warning("warning: demo@0.1.0: a.cu:3: unused"), Some(" a.cu:3: unused"));
        assert_eq!(build_script_warning("warning: unused variable: `x`"), None);
    }
}
