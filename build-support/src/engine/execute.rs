//! Running a step, and bringing what it wrote into the form that is stored.

use std::time::Instant;

use super::executor::{Exit, Spawn, Wanted};
use super::job::{Job, StepResult};
use super::observer::{Timestamp, location_of};
use super::{Engine, proof};
use crate::Result;
use crate::error::At;
use crate::format::fact::{Fact, Subject};
use crate::format::frozen;
use crate::format::run::Run;
use crate::model::action::{Called, Findings, Finishing, Gathering, Transform, Uncacheable, Work};
use crate::model::blob::Blob;
use crate::model::roots::{self, Roots};
use crate::model::scan::{READ_LIST, ToolReport};
use crate::model::step::{Command, Output, Step};
use crate::os::interrupt::Withdrawal;
use crate::os::platform;
use crate::os::process::{Ending, Status};
use crate::text::without_byte_order_mark;

/// The most of a tool's messages that is kept, in bytes.
const MAX_MESSAGES: usize = 1 << 20;
/// The copy of the source that a tool gets if it does not accept a byte order mark.
const UNMARKED_SOURCE: &str = "source-without-mark";

/// A step's tool that has come to its end.
pub struct Ran<'a> {
    exit: Exit,
    /// It is not the step's own command if the one before that has failed.
    last_command: &'a Command,
    had_unmarked_source: bool,
    uncacheable: Option<Uncacheable>,
}

impl<'a> Ran<'a> {
    pub fn new(exit: Exit, last_command: &'a Command) -> Self {
        Self { exit, last_command, had_unmarked_source: false, uncacheable: None }
    }
}

/// Runs a step's tool on this machine.
pub fn run_here<'j>(engine: &Engine<'_>, job: &'j Job<'_>, withdrawal: &Withdrawal) -> Result<Ran<'j>> {
    let unmarked = source_without_mark(job);
    let ran = match job.step.action.work {
        Work::Library(call) => {
            let since = Instant::now();
            let mut called = call(job.step, job.unit.roots)?;
            let uncacheable = called.uncacheable.take();
            let exit = exit_of(called, since.elapsed().as_millis() as u64, job);
            Ran { uncacheable, ..Ran::new(exit, &job.step.command) }
        }
        Work::CopySource => Ran::new(copy_source(job)?, &job.step.command),
        _ => spawn(engine, job, unmarked.as_deref(), withdrawal)?,
    };
    Ok(Ran { had_unmarked_source: unmarked.is_some(), ..ran })
}

/// Completes `run`, whose facts are those known beforehand.
pub fn complete(engine: &Engine<'_>, job: &Job<'_>, run: Run, start: Timestamp, ran: Ran<'_>) -> StepResult {
    let Ran { mut exit, last_command, had_unmarked_source, uncacheable } = ran;
    let mut result = StepResult::new(Run { command: last_command.clone(), ..run });
    result.run.failure = frozen::failure_text(&exit.ending.status);
    result.run.millis = exit.ending.millis;
    result.run.peak_bytes = exit.ending.peak_bytes;

    let source = exit.roots.resolve(job.unit.source);
    let source_as_given =
        if had_unmarked_source { exit.roots.resolve(&roots::work_file(UNMARKED_SOURCE)) } else { source.clone() };
    let messages = take_messages(job.step, &mut exit).replace(&source_as_given, &source);
    result.run.messages = exit.roots.conceal(&messages);

    if job.step.action.may_be_refused && is_refusal(&exit.ending.status, &result.run.messages) {
        let first_error = result.run.messages.lines().find(|line| line.to_ascii_lowercase().contains("error"));
        result.run.remark = first_error.map(|line| format!("{} refused it: {line}", last_command.tool_name()));
        result.run.messages.clear();
        result.run.failure = None;
    } else if result.run.failure.is_none() {
        let mut findings = Findings::default();
        if let Some(gather) = job.step.action.gather {
            gather(Gathering { step: job.step, files: &mut exit.files, roots: &exit.roots }, &mut findings);
        }
        let written = take_outputs(job.step, &mut exit, &mut result.run);
        finish_outputs(job, written, &source_as_given, &exit.roots, findings, &mut result);
    }
    let report = ToolReport {
        step: job.step,
        files: &exit.files,
        source: job.unit.source,
        options_files: job.options_files,
        roots: job.unit.roots,
        roots_as_run: &exit.roots,
    };
    proof::account_for_sources(job, &report, start, &engine.observer, &mut result);

    if let Some(uncacheable) = uncacheable {
        result.set_uncacheable(uncacheable);
    }
    if exit.was_short_of_room {
        let reason = "the temporary folder was nearly full, so a tool may have written only a part of a file";
        result.set_uncacheable(Uncacheable::because(reason));
        if let Some(failure) = &mut result.run.failure {
            *failure += " while the temporary folder was nearly full";
        }
    }
    result
}

/// The text of the source after its byte order mark, if it has one that the tool would stumble on.
fn source_without_mark(job: &Job<'_>) -> Option<Vec<u8>> {
    if job.step.action.scanner()?.accepts_byte_order_mark {
        return None;
    }
    let text = std::fs::read(job.unit.roots.locate(job.unit.source)).ok()?;
    let unmarked = without_byte_order_mark(&text);
    if unmarked.len() < text.len() { Some(unmarked.to_vec()) } else { None }
}

/// What a tool would leave that only copied the source.
fn copy_source(job: &Job<'_>) -> Result<Exit> {
    let path = job.unit.roots.locate(job.unit.source);
    let text = std::fs::read(&path).at("read", &path)?;
    let copies = job.step.outputs.iter().map(|output| (output.file.clone(), without_byte_order_mark(&text).to_vec()));
    Ok(exit_of(Called { has_succeeded: true, files: copies.collect(), ..Called::default() }, 0, job))
}

/// Work within this process, as if a tool had done it.
fn exit_of(called: Called, millis: u64, job: &Job<'_>) -> Exit {
    Exit {
        ending: Ending { status: Status::Exited((!called.has_succeeded).into()), millis, peak_bytes: 0 },
        stdout: Vec::new(),
        stderr: called.printed.into_bytes(),
        files: called.files.into_iter().collect(),
        roots: job.unit.roots.clone(),
        was_short_of_room: false,
    }
}

/// Whether a tool failed by its input, and so would again. One that was killed or lacked memory might not.
fn is_refusal(status: &Status, messages: &str) -> bool {
    if !matches!(status, Status::Exited(1..=127)) {
        return false;
    }
    let messages = messages.to_ascii_lowercase();
    messages.contains("error") && !messages.contains("out of memory")
}

fn spawn<'j>(
    engine: &Engine<'_>,
    job: &'j Job<'_>,
    unmarked_source: Option<&[u8]>,
    withdrawal: &Withdrawal,
) -> Result<Ran<'j>> {
    let mut command = job.step.command.clone();
    let mut inputs: Vec<_> = job.inputs.iter().map(|input| (input.file.as_str(), input.blob.bytes())).collect();
    if let Some(text) = unmarked_source {
        inputs.push((UNMARKED_SOURCE, text));
        for arg in command.args.iter_mut().filter(|arg| *arg == job.unit.source) {
            *arg = roots::work_file(UNMARKED_SOURCE);
        }
    }
    let names = job.step.outputs.iter().map(|output| output.file.as_str()).chain([READ_LIST]);
    let wanted = if job.step.action.gather.is_some() { Wanted::All } else { Wanted::Named(names.collect()) };
    let roots = job.unit.roots;
    let Some(before) = job.step.command.before.as_deref() else {
        let exit = engine.executor.run(Spawn { command: &command, roots, inputs, wanted, withdrawal })?;
        return Ok(Ran::new(exit, &job.step.command));
    };

    let nothing = Wanted::Named(Vec::new());
    let mut first = engine.executor.run(Spawn { command: before, roots, inputs, wanted: nothing, withdrawal })?;
    let passed_on = std::mem::take(&mut first.stdout);
    if first.ending.status != Status::Exited(0) {
        return Ok(Ran::new(first, before));
    }
    let inputs = before.stdout.iter().map(|file| (file.as_str(), passed_on.as_slice())).collect();
    let second = engine.executor.run(Spawn { command: &command, roots, inputs, wanted, withdrawal })?;
    Ok(Ran::new(second.after(first), &job.step.command))
}

/// Gives the messages for people. Whatever else the tool printed becomes one of its files.
fn take_messages(step: &Step, exit: &mut Exit) -> String {
    let mut printed = with_plain_line_ends(std::mem::take(&mut exit.stdout));
    if let Some(file) = &step.command.stdout {
        exit.files.insert(file.clone(), std::mem::take(&mut printed));
    }
    printed.extend(with_plain_line_ends(std::mem::take(&mut exit.stderr)));
    // In portable text a NUL marks a root.
    let printed = String::from_utf8_lossy(&printed).replace('\0', "");

    let sorted = (step.action.sort_messages)(step, printed, &exit.ending.status);
    if let Some(report) = sorted.report {
        exit.files.insert(report.file, report.text.into_bytes());
    }
    let mut messages = sorted.for_people;
    if messages.len() > MAX_MESSAGES {
        let end = (0..=MAX_MESSAGES).rfind(|&end| messages.is_char_boundary(end));
        messages.truncate(end.unwrap_or(0));
        messages += "\n(kdump keeps no more than 1 MiB of messages)\n";
    }
    messages
}

/// What is stored is the same on every system.
fn with_plain_line_ends(text: Vec<u8>) -> Vec<u8> {
    if !platform::WRITES_CRLF {
        return text;
    }
    let mut plain = Vec::with_capacity(text.len());
    for line in text.split_inclusive(|&byte| byte == b'\n') {
        match line.strip_suffix(b"\r\n") {
            Some(content) => plain.extend([content, b"\n"].concat()),
            None => plain.extend_from_slice(line),
        }
    }
    plain
}

/// Fails the run if an output is missing.
fn take_outputs(step: &Step, exit: &mut Exit, run: &mut Run) -> Vec<(Output, Vec<u8>)> {
    let mut written = Vec::new();
    for output in &step.outputs {
        match exit.files.remove(&output.file) {
            Some(bytes) if !bytes.is_empty() || output.stage.is_none() => written.push((output.clone(), bytes)),
            // A driver may name helper files that its tools do not always write.
            None if output.stage.is_none() && step.outputs.len() > 1 => {}
            _ => run.failure = Some(format!("reported success but did not write {}", output.file)),
        }
    }
    written
}

fn finish_outputs(
    job: &Job<'_>,
    written: Vec<(Output, Vec<u8>)>,
    source_as_given: &str,
    roots_as_run: &Roots,
    mut findings: Findings,
    result: &mut StepResult,
) {
    let finishing = Finishing {
        step: job.step,
        inputs: &job.inputs,
        tagging: &job.tagging,
        source: job.unit.source,
        source_as_given,
        roots: job.unit.roots,
        roots_as_run,
    };
    for (output, bytes) in written {
        let finished = (job.step.action.finish)(&finishing, &output, bytes, &mut findings);
        result.add_output(&output.file, Blob::new(finished));
    }
    result.run.kernels = findings.kernels;
    result.run.tags = findings.tags;
    for root in findings.spelled_roots {
        result.run.facts.push(Fact::new(Subject::Location, &root, location_of(&job.unit.roots.locate(&root))));
    }
    result.run.messages += &findings.warnings;
    if let Some(uncacheable) = findings.uncacheable {
        result.set_uncacheable(uncacheable);
    }
}

/// Performs a step of kdump's own.
pub fn in_process(transform: Transform, job: &Job<'_>, run: Run) -> StepResult {
    let since = Instant::now();
    let mut result = StepResult::new(run);
    let texts: Vec<_> = job.inputs.iter().map(|input| String::from_utf8_lossy(input.blob.bytes())).collect();
    let texts: Vec<&str> = texts.iter().map(AsRef::as_ref).collect();
    match transform(&job.step.command.args, &texts) {
        Ok(made) => {
            result.run.messages = made.messages;
            result.run.remark = made.remark;
            let planned = job.step.outputs.iter().cloned().zip(made.outputs);
            let further = made.further_files.into_iter().map(|(file, text)| (Output::new(&file), text));
            let written = planned.chain(further).map(|(output, text)| (output, text.into_bytes())).collect();
            finish_outputs(job, written, job.unit.source, job.unit.roots, Findings::default(), &mut result);
        }
        Err(failure) => result.run.failure = Some(failure),
    }
    result.run.millis = since.elapsed().as_millis() as u64;
    result
}
