//! Answering one call of nvcc. Whatever kdump cannot do just as nvcc would, the real one does.

use std::collections::HashSet;
use std::ffi::OsString;
use std::fs::File;
use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::{Command, ExitCode};
use std::time::SystemTime;

use kdump_build::internal::building::{Built, Event, EventFile, Prepared, Request, build};
use kdump_build::internal::compilers::toolkit::STAND_IN_MARK;
use kdump_build::internal::flags::FLAG_VARIABLES;
use kdump_build::internal::os::platform::OBJECT_ENDING;
use kdump_build::internal::os::replace_this_process;
use kdump_build::internal::settings::{Environment, Mode};
use kdump_cache::Store;

use super::call::{Call, stem_of};
use super::passed_on::Reason;
use super::request::{self, Place};
use crate::packing;

/// A shell's status for a program that could not be run.
const CANNOT_RUN: u8 = 127;

pub fn serve(real: &Path, args: &[OsString]) -> ExitCode {
    let mut environment = Environment::capture();
    let mut nvcc = Command::new(real);
    // A wrapper that looks for nvcc on `PATH` must not find the stand-in again.
    if let Some(path) = path_without_stand_ins() {
        environment.set("PATH", &path);
        nvcc.env("PATH", path);
    }
    nvcc.args(args);

    let Err(reason) = compile(real, args, &mut environment, &mut nvcc) else { return ExitCode::SUCCESS };
    if let Ok(folder) = environment.cache_folder(None)
        && environment.cache_mode().is_ok_and(|mode| mode != Mode::ReadOnly)
    {
        reason.count(&Store::at(&folder));
    }
    let cause = replace_this_process(&mut nvcc);
    let _ = writeln!(std::io::stderr(), "kdump: cannot run {}: {cause}", real.display());
    ExitCode::from(CANNOT_RUN)
}

fn path_without_stand_ins() -> Option<OsString> {
    let path = std::env::var_os("PATH")?;
    std::env::join_paths(std::env::split_paths(&path).filter(|folder| !folder.join(STAND_IN_MARK).exists())).ok()
}

/// Prints nothing unless all of the call has succeeded.
fn compile(real: &Path, args: &[OsString], environment: &mut Environment, nvcc: &mut Command) -> Result<(), Reason> {
    let folder =
        std::env::current_dir().ok().filter(|folder| folder.to_str().is_some()).ok_or(Reason::UnusualArgument)?;
    let words = args.iter().map(|arg| arg.to_str().map(str::to_owned)).collect::<Option<Vec<_>>>();
    let call = Call::read(words.ok_or(Reason::UnusualArgument)?, &folder)?;
    check_flags_in_variables(environment, &folder)?;
    if environment.cache_mode().map_err(|_| Reason::Trouble)? == Mode::Off {
        return Err(Reason::CacheOff);
    }
    if !files_to_write(&call, &folder).iter().all(|file| can_be_replaced(file)) {
        return Err(Reason::UnusualArgument);
    }
    limit_jobs(&call, environment);

    let place = Place { real, folder: &folder, environment };
    let messages = match call.joining {
        None => call.inputs.iter().map(|source| carry_out(request::for_source(&call, source, place), place)).collect(),
        Some(_) if call.sources().is_empty() => carry_out(request::for_link(&call, place), place),
        Some(joining) => compile_and_join(&call, joining.flag(), place),
    }?;
    if call.is_verbose {
        // A dry run prints the lines that a verbose run does.
        let _ = nvcc.arg("--dryrun").status();
    }
    let _ = std::io::stderr().write_all(messages.as_bytes());
    Ok(())
}

/// Gives the compilers' messages.
fn carry_out(request: Request, Place { environment, .. }: Place<'_>) -> Result<String, Reason> {
    let event_file = EventFile::open(environment);
    let listener = |event| tell_cargo_kdump(event, event_file.as_ref());
    let report = Prepared::new(request, environment).and_then(|prepared| build(&prepared, environment, &listener));
    let report = report.map_err(|_| Reason::Trouble)?;
    packing::pack_after(&report.record, &report.results.units, environment);
    report.results.units.into_iter().map(|built| accept(&built).map(|()| built.messages)).collect()
}

/// The sources become temporary objects, as they do in nvcc, and the real one joins those.
fn compile_and_join(call: &Call, mode_flag: &str, place: Place<'_>) -> Result<String, Reason> {
    let scratch = tempfile::tempdir().map_err(|_| Reason::Trouble)?;
    let mut nvcc = Command::new(place.real);
    nvcc.envs(place.environment.path("PATH").map(|path| ("PATH", path)));
    nvcc.args(&call.flags).args([mode_flag, "-o"]).args(&call.output);
    let mut messages = String::new();
    let sources: HashSet<_> = call.sources().into_iter().collect();
    for (number, input) in call.inputs.iter().enumerate() {
        if sources.contains(input) {
            // An archive replaces a member of the same name, and nvcc's own names are never the same twice.
            let unique = scratch.path().file_name().unwrap_or_default().display();
            let object = scratch.path().join(format!("{}{unique}-{number}.{OBJECT_ENDING}", stem_of(input)));
            messages += &carry_out(request::for_member(call, input, &object, place), place)?;
            nvcc.arg(object);
        } else {
            nvcc.arg(input);
        }
    }
    let joined = nvcc.output().map_err(|_| Reason::Trouble)?;
    if !joined.status.success() {
        return Err(Reason::CompileError);
    }
    // nvcc has warned of the call's own flags with each source already.
    let said = String::from_utf8_lossy(&joined.stderr);
    let news: String = said.split_inclusive('\n').filter(|line| !messages.contains(line)).collect();
    Ok(messages + &news)
}

/// Those flags must be known too, and may only bear on the code.
fn check_flags_in_variables(environment: &Environment, folder: &Path) -> Result<(), Reason> {
    for text in FLAG_VARIABLES.iter().filter_map(|name| environment.text(name)) {
        let flags: Vec<_> = text.split_whitespace().map(str::to_owned).collect();
        let with_source = [flags.as_slice(), &["-c".into(), "a.cu".into()]].concat();
        if Call::read(with_source, folder)?.flags != flags {
            return Err(Reason::Flag);
        }
    }
    Ok(())
}

/// Several inputs may have one output.
fn files_to_write(call: &Call, folder: &Path) -> HashSet<PathBuf> {
    let mut files = HashSet::new();
    for source in &call.inputs {
        files.insert(folder.join(call.output_for(source)));
        if call.dependencies.are_wanted() {
            files.insert(folder.join(call.dependency_file_for(source)));
        }
    }
    files
}

/// nvcc writes into a device or through a link, and makes no folder.
fn can_be_replaced(file: &Path) -> bool {
    match file.symlink_metadata() {
        Ok(found) => found.is_file(),
        Err(_) => file.parent().is_some_and(Path::is_dir) && !file.ends_with("-"),
    }
}

/// The caller counts each call as one job. More run at once only for job tokens, or if the call asks for threads.
fn limit_jobs(call: &Call, environment: &mut Environment) {
    let has_tokens = |name| environment.text(name).is_some_and(|flags| flags.contains("--jobserver"));
    if !has_tokens("CARGO_MAKEFLAGS") && environment.text("KDUMP_JOBS").is_none() && call.threads != Some(0) {
        environment.overrides.jobs = Some(call.threads.unwrap_or(1));
    }
}

fn accept(built: &Built) -> Result<(), Reason> {
    if built.unit.failure.is_some() {
        return Err(Reason::CompileError);
    }
    // make goes by times, and a file that had the right content was left as it was.
    for file in &built.deliveries {
        let renewed =
            File::options().write(true).open(&file.path).and_then(|file| file.set_modified(SystemTime::now()));
        renewed.map_err(|_| Reason::Trouble)?;
    }
    Ok(())
}

/// `cargo kdump build` shows the progress. The compilers' messages are the caller's to show.
fn tell_cargo_kdump(mut event: Event, event_file: Option<&EventFile>) {
    if let Event::Finished { messages, .. } = &mut event {
        messages.clear();
    }
    if let Some(file) = event_file {
        file.tell(&event);
    }
}
