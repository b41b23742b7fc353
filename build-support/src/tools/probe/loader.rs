//! What glibc's dynamic loader reports under `LD_DEBUG=libs`, and which programs it loads at all.

/// How a 64-bit, little-endian ELF file starts.
const ELF_64_LITTLE_ENDIAN: &[u8] = b"\x7fELF\x02\x01";
/// Where the file's header gives the offset and the number of its program headers: `e_phoff` and `e_phnum`.
const PROGRAM_HEADERS_OFFSET_AT: usize = 32;
const PROGRAM_HEADER_COUNT_AT: usize = 56;
const PROGRAM_HEADER_SIZE: usize = 56;
/// The type with which the program header that names a loader starts.
const PT_INTERP: [u8; 4] = 3u32.to_le_bytes();

/// The loader's lines in a program's output. They cover every process that the program started, too.
#[derive(Debug, Default, PartialEq)]
pub struct Report<'a> {
    /// The name that each program was started by, the first one first.
    pub programs: Vec<&'a str>,
    pub libraries: Vec<&'a str>,
    /// Every path at which a library was looked for, whether it was there or not.
    pub searched: Vec<&'a str>,
    /// The lines that are not the loader's.
    pub own_output: Vec<&'a str>,
}

pub fn read(output: &str) -> Report<'_> {
    let mut report = Report::default();
    for line in output.lines() {
        let Some(message) = loader_message(line) else {
            report.own_output.push(line);
            continue;
        };
        if let Some(program) = message.strip_prefix("initialize program: ") {
            report.programs.push(program);
        } else if let Some(library) = message.strip_prefix("calling init: ") {
            report.libraries.push(library);
        } else if let Some(path) = message.strip_prefix("trying file=") {
            report.searched.push(path);
        } else if let Some(path) = message.strip_prefix("search cache=") {
            report.searched.push(path);
        }
    }
    report
}

/// The message in a line of the loader's, which starts with a process id. Any other line gives `None`.
fn loader_message(line: &str) -> Option<&str> {
    let (process_id, message) = line.split_once(":\t")?;
    if process_id.trim().parse::<u32>().is_err() {
        return None;
    }
    Some(message.trim_start())
}

/// Whether a file that starts with these bytes is a 64-bit, little-endian ELF program that names a loader.
pub fn is_dynamically_linked(start: &[u8]) -> bool {
    if !start.starts_with(ELF_64_LITTLE_ENDIAN) {
        return false;
    }
    let Some(mut headers) = program_headers(start) else { return false };
    headers.any(|header| header.starts_with(&PT_INTERP))
}

/// The program headers of an ELF file, as far as they lie within its first bytes.
fn program_headers(start: &[u8]) -> Option<impl Iterator<Item = &[u8]>> {
    let offset = u64::from_le_bytes(field(start, PROGRAM_HEADERS_OFFSET_AT)?);
    let count = u16::from_le_bytes(field(start, PROGRAM_HEADER_COUNT_AT)?);
    let table = start.get(usize::try_from(offset).ok()?..)?;
    Some(table.chunks(PROGRAM_HEADER_SIZE).take(count.into()))
}

fn field<const SIZE: usize>(bytes: &[u8], at: usize) -> Option<[u8; SIZE]> {
    bytes.get(at..)?.first_chunk().copied()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_loader_s_lines_are_told_from_the_program_s() {
        let output = "gcc 12\n   71:\t search cache=/etc/ld.so.cache\n   71:\t  trying file=/a b/libc.so.6\n   71:\t\n\
                      \x20  71:\tcalling init: /lib/libc.so.6\n   71:\tinitialize program: gcc\nnote:\tend\n";
        let expected = Report {
            programs: vec!["gcc"],
            libraries: vec!["/lib/libc.so.6"],
            searched: vec!["/etc/ld.so.cache", "/a b/libc.so.6"],
            own_output: vec!["gcc 12", "note:\tend"],
        };
        assert_eq!(read(output), expected);
    }

    #[test]
    fn only_a_program_with_an_interpreter_is_dynamically_linked() {
        let mut program = [b"\x7fELF\x02\x01".as_slice(), &[0; 170]].concat();
        (program[32], program[56]) = (64, 2);
        assert!(!is_dynamically_linked(&program));
        program[64 + 56] = 3;
        assert!(is_dynamically_linked(&program));
        assert!(!is_dynamically_linked(&program[..40]) && !is_dynamically_linked(b"#!/bin/sh"));
    }
}
