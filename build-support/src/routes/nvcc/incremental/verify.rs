//! Joining the parts' PTX, if together they surely mean what the whole file does.

use std::collections::HashSet;

use super::print::EMPTIED_MARK;
use crate::os::search::{find, lines_with};
use crate::routes::nvcc::stubs;
use crate::tools::split_notes::Notes;
use crate::vendors::nvidia::join::{Joined, RENAMING};
use crate::vendors::nvidia::ptx;

/// `stubs` and `statics` are what the front end made of the whole file. The error says why that must be compiled.
pub fn join(parts: &[(usize, &str)], notes: &str, stubs: &str, statics: &str) -> Result<String, String> {
    // Each part is optimized as if there were no other, and so could take such a variable for one that is never written.
    if let Some(variable) = statics.lines().next() {
        return Err(format!("its kernels could share the static variable {variable} of a device function"));
    }
    if parts.iter().any(|(_, code)| uses_address_of_function(code)) {
        return Err("it takes the address of a device function, or has virtual ones".into());
    }
    let unreadable = "kdump cannot join the PTX of its parts";
    let notes = Notes::decode(notes).ok_or(unreadable)?;
    let mut joined = Joined::leaving_out(EMPTIED_MARK);
    for &(number, code) in parts {
        joined.add_part(number, code, &notes).ok_or(unreadable)?;
    }

    let registered: HashSet<&str> = stubs::kernels(stubs).collect();
    let kernels: HashSet<&str> = joined.kernels().collect();
    if let Some(kernel) = registered.symmetric_difference(&kernels).min() {
        return Err(format!("its groups do not agree with the whole file on the kernel {kernel}"));
    }
    let variables: HashSet<&str> = joined.variables().collect();
    let renamed: HashSet<&str> = variables.iter().filter_map(|name| Some(name.split_once(RENAMING)?.0)).collect();
    if let Some(variable) = stubs::variables(stubs).find(|name| !variables.contains(name) || renamed.contains(name)) {
        return Err(format!("its groups do not agree with the whole file on the variable {variable}"));
    }
    Ok(joined.finish(&[]))
}

/// Kernels could pass such an address to one another, and each part has its own copy of the function.
fn uses_address_of_function(code: &str) -> bool {
    let bytes = code.as_bytes();
    if find(bytes, b".callprototype").is_some() || find(bytes, b".calltargets").is_some() {
        return true;
    }
    let signatures = lines_with(bytes, b".func").chain(lines_with(bytes, b".entry"));
    let names: HashSet<&str> =
        signatures.filter_map(|line| Some(ptx::signature(std::str::from_utf8(line).ok()?)?.name)).collect();
    // An address is taken as in `mov.u64 %rd1, f;` or in `.global .u64 pointer = f;`.
    let moves = lines_with(bytes, b"\tmov.u64").chain(lines_with(bytes, b"\tmov.b64"));
    let lines = moves.chain(lines_with(bytes, b" = ").filter(|line| line.starts_with(b".")));
    lines.filter_map(|line| std::str::from_utf8(line).ok()).any(|line| {
        let values = line.split_once(['=', ',']).map_or("", |(_, values)| values);
        let has_symbol = values.trim_ascii_start().starts_with(|first: char| first != '%' && !first.is_ascii_digit());
        has_symbol && values.split(|c| !ptx::is_name_character(c)).any(|word| names.contains(word))
    })
}

/// The names of the static variables in functions that are neither constant nor in shared memory, one to a line.
///
/// It takes the C that the front end makes of the device code, where each is declared with its mangled name, as in
/// `static  __device__  __var_used__ int _ZZ1fvE5count;`.
pub fn changeable_statics(device_code: &[u8]) -> Vec<u8> {
    let mut names = String::new();
    for line in lines_with(device_code, b"_ZZ").map(String::from_utf8_lossy) {
        let Some((before, rest)) = line.split_once("_ZZ") else { continue };
        let is_in_global_memory = before.contains(" __device__ ") || before.contains("__managed__");
        let is_constant = before.rsplit('*').next().is_some_and(|own| own.split(' ').any(|word| word == "const"));
        if is_in_global_memory && !is_constant {
            names.extend(["_ZZ", rest.split(|c| !ptx::is_name_character(c)).next().unwrap_or_default(), "\n"]);
        }
    }
    names.into_bytes()
}
