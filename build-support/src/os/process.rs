//! Running one tool to its end.

use std::io;
use std::path::Path;
use std::process::Command;
use std::time::{Duration, Instant};

use super::interrupt::Withdrawal;
use super::process_tree::ProcessTree;
use crate::Result;
use crate::error::At;

/// How a process ended.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Status {
    Exited(i32),
    /// It holds the system's words for the signal, such as `signal 9 (SIGKILL)`.
    Killed(String),
}

pub struct Ending {
    pub status: Status,
    pub millis: u64,
    /// The most memory that it or any process under it held. Zero where the system does not say.
    pub peak_bytes: u64,
}

/// `meanwhile` is called every few milliseconds, and once more at the end.
pub fn run(command: &mut Command, withdrawal: &Withdrawal, meanwhile: impl Fn()) -> Result<Ending> {
    withdrawal.check()?;
    let program = Path::new(command.get_program()).to_owned();
    let since = Instant::now();
    let mut processes = ProcessTree::of(command.spawn().at("run", &program)?);
    let (status, peak_bytes) = loop {
        let ended = processes.try_wait().at("wait for", &program)?;
        meanwhile();
        if let Some(ended) = ended {
            break ended;
        }
        if withdrawal.check().is_err() {
            processes.kill();
        }
        // Polling costs a fiftieth of the tool's time at most, and needs no thread to watch for signals.
        std::thread::sleep((since.elapsed() / 50).clamp(Duration::from_micros(500), Duration::from_millis(20)));
    };
    withdrawal.check()?;
    let status = match status.code() {
        Some(code) => Status::Exited(code),
        None => Status::Killed(status.to_string().replace("signal:", "signal")),
    };
    Ok(Ending { status, millis: since.elapsed().as_millis() as u64, peak_bytes })
}

/// Runs a command in this process's place, with its streams and signals. It returns only if that cannot be started.
#[cfg(unix)]
pub fn replace_this_process(command: &mut Command) -> io::Error {
    std::os::unix::process::CommandExt::exec(command)
}

/// Windows cannot replace a process. So this one outlasts Ctrl-C, which the command gets too, and ends as that does.
#[cfg(windows)]
pub fn replace_this_process(command: &mut Command) -> io::Error {
    let _deferral = super::interrupt::Deferral::begin();
    let mut processes = match command.spawn() {
        Ok(child) => ProcessTree::of(child),
        Err(cause) => return cause,
    };
    loop {
        match processes.try_wait() {
            Ok(Some((status, _))) => std::process::exit(status.code().unwrap_or(1)),
            Ok(None) => std::thread::sleep(Duration::from_millis(5)),
            Err(cause) => return cause,
        }
    }
}
