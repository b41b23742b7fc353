//! Adds a line to the file `runs` for each program that is started, with its arguments.

use std::ffi::{CStr, c_char, c_int, c_void};
use std::io::Write;

use crate::{real, shared_file};

type Words = *const *const c_char;

/// Rust starts programs through this.
///
/// # Safety
/// As for the C library's function.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn posix_spawnp(
    process: *mut libc::pid_t,
    program: *const c_char,
    actions: *const c_void,
    attributes: *const c_void,
    words: Words,
    variables: Words,
) -> c_int {
    type Spawn =
        unsafe extern "C" fn(*mut libc::pid_t, *const c_char, *const c_void, *const c_void, Words, Words) -> c_int;
    // SAFETY: the words are strings up to a null pointer. The real function has this signature.
    unsafe {
        let pointers = (0..).map(|position| *words.add(position)).take_while(|word| !word.is_null());
        note(pointers.map(|word| CStr::from_ptr(word).to_string_lossy().into_owned()).collect());
        real::<Spawn>(c"posix_spawnp")(process, program, actions, attributes, words, variables)
    }
}

fn note(words: Vec<String>) {
    let Some(path) = shared_file("runs") else { return };
    let line = words.join("\0").replace('\n', " ") + "\n";
    // One write keeps the lines of several processes apart.
    let _ =
        std::fs::File::options().append(true).create(true).open(path).and_then(|mut log| log.write(line.as_bytes()));
}
