//! A library that the tests preload into kdump and Cargo. It changes no path that a build takes, and tools never get it.
//!
//! This file makes system calls on the files under `KDUMP_CACHE_DIR` fail as they do on troubled file systems.
//! `FAULT=no-locks` fails every lock. `FAULT=full:N` fails every write after the first N. `FAULT=no-tools` lets no
//! tool start.

mod clock;
mod runs;

use std::ffi::{CStr, c_int, c_void};
use std::path::PathBuf;
use std::sync::atomic::{AtomicUsize, Ordering};

/// A file through which the test and this library talk.
fn shared_file(name: &str) -> Option<PathBuf> {
    Some(PathBuf::from(std::env::var_os("TEST_HOME")?).join(name))
}

/// The C library's function that this library stands in front of.
///
/// # Safety
/// `Function` must be the type of a pointer to that function.
unsafe fn real<Function>(name: &CStr) -> Function {
    // SAFETY: the name ends in a NUL, and the caller vouches for the type.
    unsafe { std::mem::transmute_copy(&libc::dlsym(libc::RTLD_NEXT, name.as_ptr())) }
}

fn fault_on(descriptor: c_int) -> Option<String> {
    let fault = std::env::var("FAULT").ok()?;
    let file = std::fs::read_link(format!("/proc/self/fd/{descriptor}")).ok()?;
    file.starts_with(std::env::var_os("KDUMP_CACHE_DIR")?).then_some(fault)
}

fn fail(code: c_int) -> c_int {
    // SAFETY: the location is this thread's own `errno`.
    unsafe { *libc::__errno_location() = code };
    -1
}

/// # Safety
/// As for the C library's `write`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn write(descriptor: c_int, bytes: *const c_void, length: usize) -> isize {
    static WRITES: AtomicUsize = AtomicUsize::new(0);
    let room = fault_on(descriptor).and_then(|fault| fault.strip_prefix("full:")?.parse().ok());
    if room.is_some_and(|room: usize| WRITES.fetch_add(1, Ordering::Relaxed) >= room) {
        return fail(libc::ENOSPC) as isize;
    }
    // SAFETY: the caller's arguments are passed on as they are.
    unsafe { libc::syscall(libc::SYS_write, descriptor, bytes, length) as isize }
}

#[unsafe(no_mangle)]
pub extern "C" fn flock(descriptor: c_int, operation: c_int) -> c_int {
    if fault_on(descriptor).is_some_and(|fault| fault == "no-locks") {
        return fail(libc::ENOLCK);
    }
    // SAFETY: the call takes no pointers.
    unsafe { libc::syscall(libc::SYS_flock, descriptor, operation) as c_int }
}

/// Rust looks this up before it starts a program in another folder, which is how kdump starts every tool.
///
/// # Safety
/// As for the C library's function.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn posix_spawn_file_actions_addchdir_np(actions: *mut c_void, folder: *const c_void) -> c_int {
    if std::env::var("FAULT").is_ok_and(|fault| fault == "no-tools") {
        return libc::EAGAIN;
    }
    type AddChdir = unsafe extern "C" fn(*mut c_void, *const c_void) -> c_int;
    // SAFETY: the real function has this signature, and gets the caller's arguments.
    unsafe { real::<AddChdir>(c"posix_spawn_file_actions_addchdir_np")(actions, folder) }
}
