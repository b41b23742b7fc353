//! Ctrl-C. The signal is held back until the compilers are stopped and the scratch folders are gone.

use std::sync::atomic::{AtomicI32, Ordering};

use crate::Result;
use crate::error::bail;

static SIGNAL: AtomicI32 = AtomicI32::new(0);

/// Fails once the process has been asked to end.
pub fn check() -> Result<()> {
    if SIGNAL.load(Ordering::Relaxed) != 0 {
        bail!("interrupted");
    }
    Ok(())
}

/// Holds signals back while it lives. Signals that the program handles or ignores itself are left alone.
pub struct Deferral {
    #[cfg(unix)]
    caught: Vec<libc::c_int>,
}

#[cfg(not(unix))]
impl Deferral {
    pub fn begin() -> Self {
        Self {}
    }
}

#[cfg(unix)]
impl Deferral {
    pub fn begin() -> Self {
        extern "C" fn remember(signal: libc::c_int) {
            SIGNAL.store(signal, Ordering::Relaxed);
        }
        let catch = |&signal: &libc::c_int| {
            // SAFETY: a zeroed `sigaction` is valid, and the handler does nothing but store to an atomic.
            unsafe {
                let mut current: libc::sigaction = std::mem::zeroed();
                let is_default = libc::sigaction(signal, std::ptr::null(), &mut current) == 0
                    && current.sa_sigaction == libc::SIG_DFL;
                is_default && libc::signal(signal, remember as *const () as libc::sighandler_t) != libc::SIG_ERR
            }
        };
        Self { caught: [libc::SIGINT, libc::SIGTERM, libc::SIGHUP].into_iter().filter(catch).collect() }
    }
}

#[cfg(unix)]
impl Drop for Deferral {
    fn drop(&mut self) {
        for &signal in &self.caught {
            // SAFETY: this restores the default action, and then takes it if the signal came.
            unsafe {
                libc::signal(signal, libc::SIG_DFL);
                if SIGNAL.load(Ordering::Relaxed) == signal {
                    libc::raise(signal);
                }
            }
        }
    }
}
