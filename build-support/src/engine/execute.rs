//! Running a step's tool in a scratch folder, and taking what it wrote into portable form.

use std::collections::BTreeSet;

use super::cache::Blob;
use super::observer::Moment;
use super::perform::{Attempt, Done, Job};
use super::proof::{self, Trace};
use super::scratch::Scratch;
use super::slots::Slot;
use super::{Session, process};
use crate::arch::HOST;
use crate::error::{At, utf8};
use crate::parse::{depfile, ir, preprocessed, ptx, search_list};
use crate::record::{Run, Subject};
use crate::roots::{self, Roots};
use crate::step::{Action, DEPFILE, Output};
use crate::{Result, Stage};

const MESSAGES: &str = ".messages";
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
    command.args(step.command.args.iter().map(|arg| roots.resolve(arg)));
    command.envs(step.command.variables.iter().map(|(name, value)| (name, roots.resolve(value))));
    command.env("TMPDIR", &scratch.path).stdout(stdout).stderr(messages);
    let ending =
        process::run(command.current_dir(if step.command.in_package { &roots.package } else { &scratch.path }))?;
    drop(slot);
    (run.failure, run.millis, run.peak_bytes) = (ending.failure, ending.millis, ending.peak_bytes);

    let mut messages = scratch.read(MESSAGES).unwrap_or_default();
    if messages.len() > MAX_MESSAGES {
        messages.truncate(MAX_MESSAGES);
        messages.extend(b"\n(kdump keeps no more than 1 MiB of messages)\n");
    }
    let messages = String::from_utf8_lossy(&messages).replace('\0', "");
    let (searched, messages) =
        if step.action.is_preprocessor() { search_list::split(&messages) } else { (None, messages) };
    run.messages = roots.conceal(&messages);

    let mut done = Done { run, blobs: Vec::new(), ran: true, disturbed: false };
    if done.run.failure.is_none() {
        collect_outputs(job, &scratch, &roots, &mut done);
    }
    let listed = scratch.read(DEPFILE).and_then(|rule| depfile::prerequisites(&String::from_utf8_lossy(&rule)));
    let is_listed = listed.as_ref().is_some_and(|listed| !listed.is_empty());
    // Even after a failure, the source is worth storing and comparing.
    let read = [vec![roots.resolve(job.source)], listed.unwrap_or_default(), job.options_files.to_vec()].concat();
    let read = proof::portable(&read, &roots);
    let has_succeeded = done.run.failure.is_none();
    if step.action.is_preprocessor() {
        if has_succeeded && (!is_listed || searched.is_none()) {
            done.run.uncacheable = Some("the preprocessor did not list what it read".into());
        }
        let trace =
            Trace { read, searched: proof::portable(&searched.unwrap_or_default(), &roots), args: &step.command.args };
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

fn collect_outputs(job: &Job<'_>, scratch: &Scratch, roots: &Roots, done: &mut Done) {
    for output in &job.step.outputs {
        match scratch.read(&output.file) {
            Some(bytes) if !bytes.is_empty() || output.stage.is_none() => {
                let blob = Blob::new(tidy(job, output, bytes, roots, &mut done.run));
                done.run.outputs.push(blob.stored_as(&output.file));
                done.blobs.push(blob);
            }
            // nvcc names some helper files that its tools do not always write.
            _ if output.stage.is_none() && job.step.outputs.len() > 1 => {}
            _ => done.run.failure = Some(format!("reported success but did not write {}", output.file)),
        }
    }
}

/// Takes this machine's paths out of an output, and notes in the run what the output shows.
fn tidy(job: &Job<'_>, output: &Output, bytes: Vec<u8>, roots: &Roots, run: &mut Run) -> Vec<u8> {
    if job.step.action.is_preprocessor() {
        let date_is_fixed =
            job.step.command.variables.iter().any(|(name, value)| name == "SOURCE_DATE_EPOCH" && !value.is_empty());
        run.uncacheable = preprocessed::clock_macro(&bytes, date_is_fixed).map(|name| match date_is_fixed {
            true => format!("it uses {name}, or a string that looks like it"),
            false => format!("it uses {name}, or a string that looks like it; with SOURCE_DATE_EPOCH set, it can be"),
        });
        let has_host_code = job.step.arch == HOST || job.step.action == Action::PreprocessStubs;
        if has_host_code && preprocessed::has_assembler_include(&bytes) {
            run.uncacheable = Some("its host code reads a file with the assembler's .incbin or .include".into());
        }
        return preprocessed::rename_files(&bytes, |name| {
            Some(roots.portable(name)).filter(|name| name.starts_with('\0')).map(|name| roots::label(&name))
        });
    }
    match output.stage {
        Some(Stage::Ir) => ir::tidy(&String::from_utf8_lossy(&bytes), &roots::label(job.source)).into_bytes(),
        Some(Stage::Ptx) => {
            // cicc puts the folder that it runs in before every relative name.
            let here = if job.step.command.in_package {
                roots.package.display().to_string()
            } else {
                roots.resolve(&roots::root(roots::WORK))
            };
            let rename = |name: &str| {
                let name = name.strip_prefix(&here).and_then(|rest| rest.strip_prefix('/')).unwrap_or(name);
                roots::label(&roots.portable(roots::without_leading_dots(name)))
            };
            let text = ptx::tidy(&String::from_utf8_lossy(&bytes), rename);
            run.kernels = ptx::kernels(&text);
            text.into_bytes()
        }
        _ => bytes,
    }
}
