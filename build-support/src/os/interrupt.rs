//! Ctrl-C. The signal is held back until the compilers are stopped and the scratch folders are gone.

use std::sync::atomic::{AtomicBool, AtomicI32, Ordering};

use crate::Result;
use crate::error::bail;

/// No signal has this number.
const NO_SIGNAL: i32 = 0;

/// The signal that was held back. A signal handler can safely write to little but an atomic.
static RECEIVED: AtomicI32 = AtomicI32::new(NO_SIGNAL);

pub fn held_signal() -> Option<i32> {
    Some(RECEIVED.load(Ordering::Relaxed)).filter(|&signal| signal != NO_SIGNAL)
}

/// Fails once the process has been asked to end.
pub fn check() -> Result<()> {
    if held_signal().is_some() {
        bail!("interrupted");
    }
    Ok(())
}

/// Ends one piece of work from another thread, as Ctrl-C ends all.
#[derive(Default)]
pub struct Withdrawal(AtomicBool);

impl Withdrawal {
    pub fn withdraw(&self) {
        self.0.store(true, Ordering::Relaxed);
    }

    /// Fails once the work is withdrawn, or the process has been asked to end.
    pub fn check(&self) -> Result<()> {
        if self.0.load(Ordering::Relaxed) {
            bail!("withdrawn");
        }
        check()
    }
}

/// Holds signals back while it lives. Signals that the program handles or ignores itself are left alone.
pub struct Deferral {
    #[cfg(unix)]
    caught: Vec<libc::c_int>,
}

#[cfg(windows)]
mod console {
    use std::sync::atomic::{AtomicUsize, Ordering};

    use windows_sys::Win32::Foundation::{STATUS_CONTROL_C_EXIT, TRUE};
    use windows_sys::Win32::System::Console::SetConsoleCtrlHandler;
    use windows_sys::core::BOOL;

    use super::{Deferral, RECEIVED, held_signal};

    /// The number that Ctrl-C has on Unix.
    const INTERRUPT: i32 = 2;

    /// How many deferrals there are.
    static DEPTH: AtomicUsize = AtomicUsize::new(0);

    impl Deferral {
        pub fn begin() -> Self {
            if DEPTH.fetch_add(1, Ordering::Relaxed) == 0 {
                // SAFETY: the handler does nothing but store to an atomic.
                unsafe { SetConsoleCtrlHandler(Some(remember_event), TRUE) };
            }
            Self {}
        }
    }

    impl Drop for Deferral {
        fn drop(&mut self) {
            if DEPTH.fetch_sub(1, Ordering::Relaxed) > 1 {
                return;
            }
            // SAFETY: this removes the handler that the first deferral added.
            unsafe { SetConsoleCtrlHandler(Some(remember_event), 0) };
            if held_signal().is_some() {
                // The system's own handler would have ended the process in this way.
                std::process::exit(STATUS_CONTROL_C_EXIT);
            }
        }
    }

    extern "system" fn remember_event(_event: u32) -> BOOL {
        RECEIVED.store(INTERRUPT, Ordering::Relaxed);
        TRUE
    }
}

#[cfg(unix)]
impl Deferral {
    pub fn begin() -> Self {
        let mut caught = Vec::new();
        for signal in [libc::SIGINT, libc::SIGTERM, libc::SIGHUP] {
            if has_default_action(signal) && install_handler(signal) {
                caught.push(signal);
            }
        }
        Self { caught }
    }
}

#[cfg(unix)]
impl Drop for Deferral {
    fn drop(&mut self) {
        for &signal in &self.caught {
            // SAFETY: this restores the default action, which runs no code of ours.
            unsafe { libc::signal(signal, libc::SIG_DFL) };
            if RECEIVED.load(Ordering::Relaxed) == signal {
                // SAFETY: the call takes no pointer. It ends the process, as the signal would have.
                unsafe { libc::raise(signal) };
            }
        }
    }
}

#[cfg(unix)]
fn has_default_action(signal: libc::c_int) -> bool {
    // SAFETY: a zeroed `sigaction` is valid, and with no new action the call only writes to it.
    unsafe {
        let mut current: libc::sigaction = std::mem::zeroed();
        libc::sigaction(signal, std::ptr::null(), &mut current) == 0 && current.sa_sigaction == libc::SIG_DFL
    }
}

/// Returns whether the handler was installed.
#[cfg(unix)]
fn install_handler(signal: libc::c_int) -> bool {
    let handler = remember_signal as *const () as libc::sighandler_t;
    // SAFETY: the handler does nothing but store to an atomic.
    let previous = unsafe { libc::signal(signal, handler) };
    previous != libc::SIG_ERR
}

#[cfg(unix)]
extern "C" fn remember_signal(signal: libc::c_int) {
    RECEIVED.store(signal, Ordering::Relaxed);
}
