//! Running one tool to its end.

use std::io;
use std::path::Path;
use std::process::{Child, Command, ExitStatus};
use std::time::{Duration, Instant};

use super::interrupt;
use crate::Result;
use crate::error::At;

pub struct Ending {
    /// How it ended, if not well.
    pub failure: Option<String>,
    pub millis: u64,
    /// The most memory that it or any process under it held. Zero where the system does not say.
    pub peak_bytes: u64,
}

pub fn run(command: &mut Command) -> Result<Ending> {
    interrupt::check()?;
    let (program, since) = (Path::new(command.get_program()).to_owned(), Instant::now());
    let mut child = command.spawn().at("run", &program)?;
    let (status, peak_bytes) = loop {
        if let Some(ended) = try_wait(&mut child).at("wait for", &program)? {
            break ended;
        }
        if interrupt::check().is_err() {
            #[cfg(unix)]
            kill_tree(child.id());
        }
        // Polling costs a fiftieth of the tool's time at most, and needs no thread to watch for signals.
        std::thread::sleep((since.elapsed() / 50).clamp(Duration::from_micros(500), Duration::from_millis(20)));
    };
    interrupt::check()?;
    let failure = match status.code() {
        Some(0) => None,
        // A wrapper script passes a signal on in its own status.
        Some(137) => Some("was killed by signal 9 (SIGKILL)".to_owned()),
        Some(code) => Some(format!("exited with status {code}")),
        None => Some(format!("was killed by {}", status.to_string().replace("signal:", "signal"))),
    };
    Ok(Ending { failure, millis: since.elapsed().as_millis() as u64, peak_bytes })
}

#[cfg(unix)]
fn try_wait(child: &mut Child) -> io::Result<Option<(ExitStatus, u64)>> {
    use std::os::unix::process::ExitStatusExt;
    let mut status = 0;
    // SAFETY: a zeroed `rusage` is valid, both pointers outlive the call, and the child has not been waited for.
    let (ended, usage) = unsafe {
        let mut usage: libc::rusage = std::mem::zeroed();
        (libc::wait4(child.id() as libc::pid_t, &mut status, libc::WNOHANG, &mut usage), usage)
    };
    let unit = if cfg!(target_os = "macos") { 1 } else { 1024 };
    match ended {
        -1 => Err(io::Error::last_os_error()),
        0 => Ok(None),
        _ => Ok(Some((ExitStatus::from_raw(status), usage.ru_maxrss as u64 * unit))),
    }
}

#[cfg(not(unix))]
fn try_wait(child: &mut Child) -> io::Result<Option<(ExitStatus, u64)>> {
    Ok(child.try_wait()?.map(|status| (status, 0)))
}

/// Kills a process and those under it. A terminal signals them all, but `kill` and CI runners may signal only us.
#[cfg(unix)]
fn kill_tree(process: u32) {
    // SAFETY: sending a signal touches no memory. A stopped process starts and reaps no more children.
    unsafe { libc::kill(process as libc::pid_t, libc::SIGSTOP) };
    for entry in std::fs::read_dir("/proc").into_iter().flatten().flatten() {
        let status = std::fs::read_to_string(entry.path().join("stat")).unwrap_or_default();
        let parent = status.rsplit_once(") ").and_then(|(_, fields)| fields.split(' ').nth(1)?.parse().ok());
        if let Some(child) =
            entry.file_name().to_str().and_then(|name| name.parse().ok()).filter(|_| parent == Some(process))
        {
            kill_tree(child);
        }
    }
    // SAFETY: as above.
    unsafe { libc::kill(process as libc::pid_t, libc::SIGKILL) };
}
