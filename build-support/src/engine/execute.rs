//! Running a step's tool in a scratch folder, and taking what it wrote into portable form.

use std::collections::BTreeSet;
use std::time::Instant;

use super::cache::Blob;
use super::observer::Moment;
use super::perform::{Attempt, Done, Job};
use super::proof::{self, Trace};
use super::scratch::Scratch;
use super::slots::Slot;
use super::tidy::tidy;
use super::{Session, process};
use crate::environment::Environment;
use crate::error::{At, utf8};
use crate::parse::search::as_text;
use crate::parse::{depfile, search_list};
use crate::record::{Run, Subject};
use crate::roots::{self, Roots};
use crate::step::{Action, DEPFILE, Output, REPORT_FLAG, Step, resources_file};
use crate::{Result, rewrite};

const MESSAGES: &str = ".messages";
/// The file that gets all that opt says when it is observed.
pub const OBSERVED: &str = "observed.txt";
/// The most of a tool's messages that is kept, in bytes.
const MAX_MESSAGES: usize = 1 << 20;

/// Completes `run`, whose facts are those known beforehand.
pub fn execute(session: &Session<'_>, job: &Job<'_>, mut run: Run, start: Moment, slot: Slot<'_>) -> Result<Done> {
    let (step, scratch) = (job.step, Scratch::new()?);
    let mut roots = job.roots.clone();
    let _links = link_awkward_roots(&mut roots)?;
    roots.named.push((roots::WORK.to_owned(), utf8(&scratch.path)?.to_owned()));
    job.inputs.iter().try_for_each(|(file, blob)| scratch.write(file, &blob.bytes))?;

    // Files, unlike pipes, need no reader, and a process that a wrapper leaves behind cannot hold us up.
    let messages = scratch.create(MESSAGES)?;
    let stdout = step
        .command
        .stdout
        .as_ref()
        .map_or_else(|| messages.try_clone().at("write in", &scratch.path), |file| scratch.create(file))?;
    let mut command = session.environment.command(roots.resolve(&step.command.program));
    let source = readable_source(job, &roots, &scratch)?;
    let is_source = |arg: &String| step.command.in_package && arg == job.source;
    command.args(step.command.args.iter().map(|arg| if is_source(arg) { source.clone() } else { roots.resolve(arg) }));
    for (name, value) in &step.command.variables {
        command.env(name, roots.resolve(session.environment.reveal(name, value)?));
    }
    command.env("TMPDIR", &scratch.path).stdout(stdout).stderr(messages);
    let ending =
        process::run(command.current_dir(if step.command.in_package { &roots.package } else { &scratch.path }))?;
    drop(slot);
    (run.failure, run.millis, run.peak_bytes) = (ending.failure, ending.millis, ending.peak_bytes);

    let mut messages = scratch.read(MESSAGES).unwrap_or_default();
    if step.action == Action::Observe && run.failure.is_none() {
        // It has a line for every pass on every other function.
        let is_news = |line: &&[u8]| !line.ends_with(b" filtered out ***\n") && !line.ends_with(b" ignored ***\n");
        let said = std::mem::take(&mut messages);
        scratch.write(
            OBSERVED,
            &said.split_inclusive(|&byte| byte == b'\n').filter(is_news).collect::<Vec<_>>().concat(),
        )?;
    }
    if messages.len() > MAX_MESSAGES && step.action != Action::Assemble {
        messages.truncate(MAX_MESSAGES);
        messages.extend(b"\n(kdump keeps no more than 1 MiB of messages)\n");
    }
    let messages = String::from_utf8_lossy(&messages).replace('\0', "").replace(&source, &roots.resolve(job.source));
    // LLVM meets some bad input with a dump of its own stack, which would bury the message.
    let messages = messages.split("PLEASE submit a bug report").next().unwrap_or_default().to_owned();
    let (searched, messages) =
        if step.action.is_preprocessor() { search_list::split(&messages) } else { (None, messages) };
    let messages = if step.action == Action::Assemble { keep_report(step, &messages, &scratch)? } else { messages };
    run.messages = roots.conceal(&messages);

    let mut done = Done { run, blobs: Vec::new(), ran: true, disturbed: false };
    if done.run.failure.is_none() {
        collect_outputs(job, &scratch, &roots, &source, &mut done);
    }
    let rule = String::from_utf8_lossy(&scratch.read(DEPFILE).unwrap_or_default()).into_owned();
    let listed = if step.action == Action::Translate {
        depfile::rustc_prerequisites(&rule)
    } else {
        depfile::prerequisites(&rule)
    };
    let is_listed = listed.as_ref().is_some_and(|listed| !listed.is_empty());
    // Even after a failure, the source is worth storing and comparing.
    let read = [vec![roots.resolve(job.source)], listed.unwrap_or_default(), job.options_files.to_vec()].concat();
    let read = proof::portable(&read, &roots);
    let has_succeeded = done.run.failure.is_none();
    if step.action.discovers_sources() {
        let searches = !matches!(step.action, Action::Import | Action::Lower);
        if has_succeeded && searches && (!is_listed || (step.action.is_preprocessor() && searched.is_none())) {
            done.run.uncacheable = Some(format!("{} did not list what it read", step.command.tool_name()));
        }
        if let Some(name) = unkeyed_variable(&rule) {
            done.run.uncacheable = Some(format!("it reads the variable {name}, which is no part of a key"));
        }
        let searched = searches.then(|| proof::portable(&searched.unwrap_or_default(), &roots));
        let trace = Trace { read, searched, args: &step.command.args };
        let proof = session.prove(&trace, job.roots, start);
        // A folder may never come to rest. That costs a run of the preprocessor next time, and nothing more.
        let mut unsteady =
            proof.unsteady.iter().filter(|fact| job.attempt == Attempt::First || !fact.subject.is_about_names());
        if let Some(fact) = unsteady.next().filter(|_| has_succeeded || job.attempt != Attempt::Last) {
            done.disturb(&roots::label(&fact.name));
        }
        done.run.facts.extend(proof.facts);
        done.run.sought = proof.sought;
    } else if has_succeeded && !job.discovered.is_empty() {
        // clang lists the files that `__has_include` found too, so the same list means the same lookups.
        let expected: BTreeSet<_> =
            job.discovered.iter().filter(|fact| fact.subject == Subject::File).map(|fact| fact.name.clone()).collect();
        let read = read.into_iter().collect();
        if let Some(name) = expected.symmetric_difference(&read).next() {
            done.disturb(&roots::label(name));
        }
    }
    Ok(done)
}

/// Moves ptxas's report into a file. Gives the other messages, and the report too if the user asked for it.
fn keep_report(step: &Step, messages: &str, scratch: &Scratch) -> Result<String> {
    let is_report = |line: &&str| line.starts_with("ptxas info") || line.contains(" bytes stack frame");
    let (report, others): (Vec<_>, Vec<_>) = messages.split_inclusive('\n').partition(is_report);
    let steady: String = report.into_iter().filter(|line| !line.contains("Compile time")).collect();
    scratch.write(&resources_file(&step.arch), steady.as_bytes())?;
    let requests = step.command.args.iter().filter(|arg| ["-v", "-verbose", REPORT_FLAG].contains(&arg.as_str()));
    Ok(if requests.count() > 1 { messages.to_owned() } else { others.concat() })
}

/// A prefix map cannot express a path with `=` in it, so tools reach such a root through a symlink.
fn link_awkward_roots(roots: &mut Roots) -> Result<Option<Scratch>> {
    if cfg!(not(unix)) || roots.named.iter().all(|(_, folder)| !folder.contains('=')) {
        return Ok(None);
    }
    let links = Scratch::new()?;
    for (name, folder) in roots.named.iter_mut().filter(|(_, folder)| folder.contains('=')) {
        let link = links.path.join(name);
        #[cfg(unix)]
        std::os::unix::fs::symlink(&folder, &link).at("create", &link)?;
        *folder = utf8(&link)?.to_owned();
    }
    Ok(Some(links))
}

fn collect_outputs(job: &Job<'_>, scratch: &Scratch, roots: &Roots, source: &str, done: &mut Done) {
    for output in &job.step.outputs {
        match scratch.read(&output.file) {
            Some(bytes) if !bytes.is_empty() || output.stage.is_none() => {
                let bytes = tidy(job, output, bytes, roots, source, &mut done.run);
                done.add_output(output, bytes);
            }
            // nvcc names some helper files that its tools do not always write.
            _ if output.stage.is_none() && job.step.outputs.len() > 1 => {}
            _ => done.run.failure = Some(format!("reported success but did not write {}", output.file)),
        }
    }
}

/// Performs a step of kdump's own.
pub fn built_in(job: &Job<'_>, run: Run) -> Done {
    let (since, mut done) = (Instant::now(), Done { run, blobs: Vec::new(), ran: true, disturbed: false });
    let inputs: Vec<_> = job.inputs.iter().map(|(_, blob)| as_text(&blob.bytes)).collect();
    match rewrite::perform(
        job.step.action,
        &job.step.command.args,
        &inputs.iter().map(AsRef::as_ref).collect::<Vec<_>>(),
    ) {
        Ok(made) => {
            done.run.messages = made.messages;
            for (output, text) in job.step.outputs.iter().zip(made.outputs) {
                let bytes = tidy(job, output, text.into_bytes(), job.roots, "", &mut done.run);
                done.add_output(output, bytes);
            }
        }
        Err(failure) => done.run.failure = Some(failure),
    }
    done.run.uncacheable = job.uncacheable.clone().or(done.run.uncacheable);
    done.run.millis = since.elapsed().as_millis() as u64;
    done
}

impl Done {
    fn add_output(&mut self, output: &Output, bytes: Vec<u8>) {
        let blob = Blob::new(bytes);
        self.run.outputs.push(blob.stored_as(&output.file));
        self.blobs.push(blob);
    }
}

/// Where a tool is to read the source. opt and mlir-opt know no byte order mark, so they get a copy without it.
fn readable_source(job: &Job<'_>, roots: &Roots, scratch: &Scratch) -> Result<String> {
    const COPY: &str = "source-without-mark";
    let path = roots.resolve(job.source);
    let text = matches!(job.step.action, Action::Import | Action::Lower)
        .then(|| std::fs::read(roots.package.join(&path)).ok());
    let text = text.flatten().unwrap_or_default();
    let Some(plain) = text.strip_prefix("\u{feff}".as_bytes()) else { return Ok(path) };
    scratch.write(COPY, plain)?;
    Ok(roots.resolve(&roots::work_file(COPY)))
}

/// The variable that rustc's list shows the code to read, and that is in no key.
fn unkeyed_variable(rule: &str) -> Option<&str> {
    let mut names = rule.lines().filter_map(|line| line.strip_prefix("# env-dep:")?.split('=').next());
    names.find(|name| Environment::is_unkeyed(name))
}
