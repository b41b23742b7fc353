//! Sets the time of day ahead by the seconds in the file `clock`. Files keep their real times, and so grow old at once.

use std::ffi::c_int;
use std::sync::OnceLock;

use crate::{real, shared_file};

fn seconds_ahead() -> libc::time_t {
    static SECONDS: OnceLock<libc::time_t> = OnceLock::new();
    let read = || std::fs::read_to_string(shared_file("clock")?).ok()?.parse().ok();
    *SECONDS.get_or_init(|| read().unwrap_or(0))
}

/// # Safety
/// As for the C library's function.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn clock_gettime(clock: libc::clockid_t, reading: *mut libc::timespec) -> c_int {
    // An allocator may ask another clock while it starts, when nothing may be allocated. So this takes no detour.
    // SAFETY: the caller's arguments are passed on, and the reading is written to only if the system has done so.
    unsafe {
        let status = libc::syscall(libc::SYS_clock_gettime, clock, reading) as c_int;
        if status == 0 && clock == libc::CLOCK_REALTIME {
            (*reading).tv_sec += seconds_ahead();
        }
        status
    }
}

/// This is where preprocessors get `__TIME__`.
///
/// # Safety
/// As for the C library's function.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn time(copy: *mut libc::time_t) -> libc::time_t {
    type Time = unsafe extern "C" fn(*mut libc::time_t) -> libc::time_t;
    // SAFETY: the real function has this signature, and the caller's pointer is null or may be written to.
    unsafe {
        let now = real::<Time>(c"time")(std::ptr::null_mut()) + seconds_ahead();
        if let Some(copy) = copy.as_mut() {
            *copy = now;
        }
        now
    }
}
