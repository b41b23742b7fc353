//! Running `cargo build`, with its messages and its build scripts' events merged into one stream.

use std::ffi::OsString;
use std::fs::File;
use std::io::{self, BufRead, BufReader, Read, Write};
use std::path::PathBuf;
use std::process::{Command, Stdio};
use std::sync::mpsc::{self, RecvTimeoutError};
use std::time::Duration;

use anyhow::{Context as _, Result};
use kdump_build::internal::{EVENT_FILE_VARIABLE, Event};

use crate::context::Context;
use crate::progress::Progress;

/// Says whether Cargo succeeded.
pub fn run(options: &[OsString], context: &Context, progress: &Progress) -> Result<bool> {
    let (event_file, events) = EventFile::new().context("cannot make a temporary file")?;
    let mut cargo = Command::new(std::env::var_os("CARGO").unwrap_or("cargo".into()));
    cargo.arg("build").args(options).env(EVENT_FILE_VARIABLE, &event_file.path).env("PWD", &context.folder);
    cargo.env("CARGO_TERM_COLOR", if context.terminal.has_colour() { "always" } else { "never" });
    if context.terminal.shows_progress() {
        let width = console::Term::stderr().size().1;
        cargo.env("CARGO_TERM_PROGRESS_WHEN", "always").env("CARGO_TERM_PROGRESS_WIDTH", width.to_string());
    }
    let mut child = cargo.stderr(Stdio::piped()).spawn().context("cannot run cargo")?;

    let (sender, lines) = mpsc::channel();
    let stderr = child.stderr.take();
    std::thread::spawn(move || stderr.into_iter().flat_map(segments).try_for_each(|line| sender.send(line)));
    let (mut events, mut event, mut relay) = (BufReader::new(events), Vec::new(), Relay::default());
    loop {
        let line = lines.recv_timeout(Duration::from_millis(50));
        // Events come first, so that Cargo's copy of a diagnostic is known to be one.
        while events.read_until(b'\n', &mut event).is_ok() && event.ends_with(b"\n") {
            Event::decode(&String::from_utf8_lossy(&std::mem::take(&mut event)))
                .into_iter()
                .for_each(|event| progress.show(event));
        }
        match line {
            Ok(line) => relay.pass(&line, progress),
            Err(RecvTimeoutError::Timeout) => {}
            Err(RecvTimeoutError::Disconnected) => {
                return Ok(child.wait().context("cannot wait for cargo")?.success());
            }
        }
    }
}

/// The file to which build scripts append their events.
struct EventFile {
    path: PathBuf,
    _file: Box<dyn Write>,
}

impl EventFile {
    /// Gives a handle for reading too.
    fn new() -> io::Result<(Self, File)> {
        // Where a file with no name can be reached through /proc, not even Ctrl-C leaves one behind.
        #[cfg(target_os = "linux")]
        {
            let file = tempfile::tempfile()?;
            let path =
                PathBuf::from(format!("/proc/{}/fd/{}", std::process::id(), std::os::fd::AsRawFd::as_raw_fd(&file)));
            if let Ok(reader) = File::open(&path) {
                return Ok((Self { path, _file: Box::new(file) }, reader));
            }
        }
        let file = tempfile::NamedTempFile::new()?;
        let (path, reader) = (file.path().to_owned(), file.reopen()?);
        Ok((Self { path, _file: Box::new(file) }, reader))
    }
}

/// Lines, and the redrawings of a progress bar, which end in a carriage return.
fn segments(stream: impl Read) -> impl Iterator<Item = String> {
    let mut bytes = BufReader::new(stream).bytes().map_while(Result::ok);
    std::iter::from_fn(move || {
        let mut segment = Vec::new();
        while !matches!(segment.last(), Some(b'\n' | b'\r')) {
            let Some(byte) = bytes.next() else { break };
            segment.push(byte);
        }
        (!segment.is_empty()).then(|| String::from_utf8_lossy(&segment).into_owned())
    })
}

/// Passes Cargo's messages on, less its copies of the diagnostics that were shown live.
#[derive(Default)]
struct Relay {
    in_failure_report: bool,
}

impl Relay {
    fn pass(&mut self, line: &str, progress: &Progress) {
        let plain = anstream::adapter::strip_str(line).to_string();
        if line.ends_with('\r') && (plain.trim().is_empty() || plain.contains(" [")) {
            return progress.set_cargo_bar(line.trim_end().trim_start_matches("\x1b[K"));
        }
        self.in_failure_report =
            plain.contains("Error: the kernels in ") || (self.in_failure_report && plain.starts_with([' ', '\n']));
        let warning = plain
            .strip_prefix("warning: ")
            .and_then(|rest| rest.split_once(':'))
            .filter(|(package, _)| package.contains('@'));
        let copy = warning.map(|(_, text)| text).or(self.in_failure_report.then_some(plain.as_str()));
        let is_gap = self.in_failure_report && plain.trim().is_empty();
        if !is_gap && !copy.is_some_and(|text| progress.has_shown(text)) {
            progress.interject(|| drop(io::stderr().write_all(line.as_bytes())));
        }
    }
}
