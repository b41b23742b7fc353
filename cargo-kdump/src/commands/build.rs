use std::ffi::OsString;
use std::fs::File;
use std::io::{self, BufRead, BufReader, Read, Write};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::sync::mpsc::{self, RecvTimeoutError};
use std::time::{Duration, SystemTime};

use anyhow::{Context as _, Result};
use clap::Args;
use kdump_build::internal::{BuildRecord, EVENT_FILE_VARIABLE, Event, STAMP_FILE, STAMP_TIME};
use kdump_cache::Record;
use serde_json::json;

use super::Verdict;
use crate::cli::Global;
use crate::context::Context;
use crate::progress::Progress;
use crate::staleness::{State, examine};
use crate::view::format::count;
use crate::workspace::Workspace;

/// Run `cargo build`, with the kernels' progress and diagnostics shown live
///
/// It also rebuilds what Cargo cannot see to be stale: a backdated file, a compiler swapped in place, a purged unit.
#[derive(Args)]
#[command(after_help = "Examples:\n  cargo kdump build\n  cargo kdump build --release -p my-kernels")]
pub struct Build {
    /// Any options of `cargo build`
    #[arg(trailing_var_arg = true, allow_hyphen_values = true, value_name = "CARGO OPTIONS")]
    options: Vec<OsString>,
}

impl Build {
    /// Makes Cargo and kdump both see the options that they share, wherever on the line those stand.
    pub fn share_options(&mut self, global: &mut Global) {
        let mut ours: Vec<OsString> = vec!["--verbose".into(); global.verbose.into()];
        ours.extend(global.quiet.then(|| "--quiet".into()));
        ours.extend(global.color.map(|when| format!("--color={when}").into()));
        ours.extend(global.manifest_path.iter().flat_map(|path| ["--manifest-path".into(), path.into()]));
        self.options.extend(ours);

        global.json |= self.has(&["--json"]);
        self.options.retain(|word| word != "--json");
        global.quiet = self.has(&["-q", "--quiet"]);
        global.verbose = self.has(&["-v", "-vv", "--verbose"]).into();
        global.color = self.value_of("--color").and_then(|when| when.to_str()?.parse().ok());
        global.manifest_path = self.value_of("--manifest-path");
    }

    fn has(&self, flags: &[&str]) -> bool {
        self.options.iter().any(|word| flags.iter().any(|flag| word == flag))
    }

    fn value_of(&self, flag: &str) -> Option<PathBuf> {
        let joined = self.options.iter().find_map(|word| word.to_str()?.strip_prefix(flag)?.strip_prefix('='));
        joined
            .map(PathBuf::from)
            .or_else(|| self.options.windows(2).find(|pair| pair[0] == flag).map(|pair| (&pair[1]).into()))
    }

    pub fn run(self, context: &Context) -> Result<Verdict> {
        // If the manifest is bad, Cargo will say so in a moment.
        let workspace = Workspace::read(context).unwrap_or_default();
        let build_folder = self.value_of("--target-dir").or(workspace.build_folder.clone());
        let known_units = build_folder.map_or(0, |folder| self.mark_stale_builds(&folder, &workspace, context));

        let progress = Progress::new(context.terminal);
        let success = self.run_cargo(context, &progress)?;
        let units = progress.finish();
        if units.is_empty() && success {
            context.terminal.status(
                "Kernels",
                &match known_units {
                    0 => "none were built: no build script that ran uses kdump-build".to_owned(),
                    _ => format!("{}, all fresh", count(known_units, "unit")),
                },
            );
        }
        if context.global.json {
            context.terminal.json(&json!({ "success": success, "units": units }))?;
        }
        Ok(Verdict::good_if(success))
    }

    /// Touches the stamp of each build that would not deliver the same today. Gives the number of units in the others.
    fn mark_stale_builds(&self, build_folder: &Path, workspace: &Workspace, context: &Context) -> usize {
        let profile = match self.value_of("--profile") {
            Some(profile) if profile == Path::new("bench") => "release".into(),
            Some(profile) if profile != Path::new("dev") && profile != Path::new("test") => profile,
            _ => if self.has(&["-r", "--release"]) { "release" } else { "debug" }.into(),
        };
        let (is_ours, store, mut fresh) = (workspace.owner(), context.store(), std::collections::HashSet::new());
        for stamp in stamps(build_folder, &profile) {
            let is_untouched = stamp
                .metadata()
                .and_then(|stamp| stamp.modified())
                .is_ok_and(|time| time == SystemTime::UNIX_EPOCH + STAMP_TIME);
            let build = std::fs::read(&stamp).ok().and_then(|bytes| BuildRecord::from_record(&Record::decode(&bytes)?));
            if !is_untouched || build.as_ref().is_some_and(|build| !is_ours(build)) {
                continue;
            }
            let findings = build.as_ref().zip(store.as_ref().ok()).map(|(build, store)| examine(build, context, store));
            match findings.filter(|findings| findings.iter().all(|finding| finding.state == State::Fresh)) {
                Some(findings) => fresh.extend(findings.into_iter().map(|finding| (finding.package, finding.name))),
                // Written, and not merely dated, so that its time comes from the same clock as Cargo's files.
                None => {
                    if let Err(cause) =
                        File::options().append(true).open(&stamp).and_then(|mut file| file.write_all(b"stale\n"))
                    {
                        context.terminal.warning(&format!("cannot mark {} as stale: {cause}", stamp.display()));
                    }
                }
            }
        }
        fresh.len()
    }

    fn run_cargo(&self, context: &Context, progress: &Progress) -> Result<bool> {
        let (event_file, events) = EventFile::new().context("cannot make a temporary file")?;
        let mut cargo = Command::new(std::env::var_os("CARGO").unwrap_or("cargo".into()));
        cargo.arg("build").args(&self.options).env(EVENT_FILE_VARIABLE, &event_file.path).env("PWD", &context.folder);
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
}

/// The stamps in one profile's folders, for any target.
fn stamps(build_folder: &Path, profile: &Path) -> Vec<PathBuf> {
    let children = |folder: PathBuf| folder.read_dir().into_iter().flatten().flatten().map(|entry| entry.path());
    let targets = children(build_folder.to_owned()).chain([build_folder.to_owned()]);
    let packages: Vec<_> = targets.flat_map(|target| children(target.join(profile).join("build"))).collect();
    // Cargo's newer layout has one more level.
    let runs = packages.iter().cloned().flat_map(children).chain(packages.iter().cloned());
    runs.flat_map(|run| children(run.join("out/kdump"))).map(|build| build.join(STAMP_FILE)).collect()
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
