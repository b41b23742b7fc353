//! Waiting for a child while this process holds signals back.

use std::io;
use std::process::{Child, ExitStatus};
use std::time::{Duration, Instant};

use kdump_build::internal::os::held_signal;

/// A terminal signals the child too, and some programs take a second Ctrl-C as an order to skip their clean-up.
const TIME_TO_END_BY_ITSELF: Duration = Duration::from_millis(500);
const POLL_INTERVAL: Duration = Duration::from_millis(10);

/// Passes a signal that was held back on to a child, once.
#[derive(Default)]
pub enum SignalRelay {
    #[default]
    Idle,
    Noticed(Instant),
    Passed,
}

impl SignalRelay {
    /// Call it often, and only while the child has not been waited for.
    pub fn serve(&mut self, child: &Child) {
        let Some(signal) = held_signal() else { return };
        match self {
            Self::Idle => *self = Self::Noticed(Instant::now()),
            Self::Noticed(since) if since.elapsed() >= TIME_TO_END_BY_ITSELF => {
                send(signal, child);
                *self = Self::Passed;
            }
            Self::Noticed(_) | Self::Passed => {}
        }
    }
}

pub fn wait_for(mut child: Child) -> io::Result<ExitStatus> {
    let mut relay = SignalRelay::default();
    loop {
        if let Some(status) = child.try_wait()? {
            return Ok(status);
        }
        relay.serve(&child);
        std::thread::sleep(POLL_INTERVAL);
    }
}

#[cfg(unix)]
fn send(signal: i32, child: &Child) {
    // SAFETY: sending a signal touches no memory.
    unsafe { libc::kill(child.id() as libc::pid_t, signal) };
}

/// The console has told the child already, and a signal has no other source here.
#[cfg(windows)]
fn send(_: i32, _: &Child) {}

/// A parent that ignores SIGCHLD passes that on, and the system would then throw every tool's exit status away.
pub fn keep_exit_statuses() {
    // SAFETY: the default action runs no code of ours, and the call takes no pointer.
    #[cfg(unix)]
    unsafe {
        libc::signal(libc::SIGCHLD, libc::SIG_DFL);
    }
}

/// Ends this process in the way that a child has ended.
pub fn exit_like(status: ExitStatus) -> ! {
    #[cfg(unix)]
    if let Some(signal) = std::os::unix::process::ExitStatusExt::signal(&status) {
        // SAFETY: the default action runs no code of ours, and the calls take no pointer.
        unsafe {
            libc::signal(signal, libc::SIG_DFL);
            libc::raise(signal);
        }
    }
    std::process::exit(status.code().unwrap_or(1))
}
