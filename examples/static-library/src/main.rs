//! Calls host code in a static library, which launches a kernel, and checks the result against the CPU.

use std::ffi::{CStr, c_char, c_int};

unsafe extern "C" {
    safe fn gpu_count() -> c_int;
    fn histogram(bytes: *const u8, length: usize, counts: &mut [u32; 256]) -> *const c_char;
}

fn main() -> Result<(), String> {
    if gpu_count() == 0 {
        println!("The library is linked, but the CUDA runtime finds no GPU, so no kernel was run.");
        return Ok(());
    }
    let bytes: Vec<u8> = (0..1_000_000u32).map(|i| (i.wrapping_mul(i) % 251) as u8).collect();
    let mut counts = [0; 256];
    let mut expected = [0; 256];
    for &byte in bytes.iter() {
        expected[usize::from(byte)] += 1;
    }

    // SAFETY: the pointer and the length are those of one slice.
    let problem = unsafe { histogram(bytes.as_ptr(), bytes.len(), &mut counts) };
    if !problem.is_null() {
        // SAFETY: the runtime's messages are static C strings.
        return Err(unsafe { CStr::from_ptr(problem) }.to_string_lossy().into_owned());
    }
    if counts != expected {
        return Err("the GPU's counts differ from the CPU's".into());
    }
    println!("The GPU's histogram of {} bytes matches the CPU's.", bytes.len());
    Ok(())
}
