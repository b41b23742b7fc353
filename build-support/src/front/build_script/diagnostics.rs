//! The paths in compilers' messages. Compilers run in the package, but people read the messages from anywhere.

use std::collections::HashMap;
use std::path::Path;

/// Compilers put a file's name at the start of a line, or after one of these.
const BEFORE_NAME: [&str; 4] = ["from ", " at ", " of ", "--> "];
/// One of these follows the name.
const AFTER_NAME: [char; 4] = [':', '(', ')', '\n'];
/// A name may hold those characters itself, but not many, so only the first few are tried as its end.
const ENDS_TO_TRY: usize = 4;

/// The messages with the package's files named by absolute paths.
///
/// Cargo shows a script's warnings again in later builds, from whichever folder those are run, so no relative path
/// would always open.
pub fn with_absolute_paths(messages: &str, package: &Path) -> String {
    // Most candidates come up many times, and the file system is asked about each only once.
    let mut is_file_by_name = HashMap::new();
    let mut result = String::new();
    for line in messages.split_inclusive('\n') {
        let mut copied = 0;
        for Candidate { start, name } in candidates(line) {
            if start < copied || !Path::new(name).is_relative() {
                continue;
            }
            let is_file = *is_file_by_name.entry(name).or_insert_with(|| package.join(name).is_file());
            if is_file {
                result += &line[copied..start];
                result += &package.join(name.trim_start_matches("./")).to_string_lossy();
                copied = start + name.len();
            }
        }
        result += &line[copied..];
    }
    result
}

/// A part of a line that stands where a file's name could.
struct Candidate<'a> {
    start: usize,
    name: &'a str,
}

/// The candidates in a line, ordered by their start and then by their length.
fn candidates(line: &str) -> Vec<Candidate<'_>> {
    if is_quoted_source(line) {
        return Vec::new();
    }
    let mut candidates = Vec::new();
    for start in possible_starts(line) {
        let rest = &line[start..];
        for (length, _) in rest.match_indices(AFTER_NAME).take(ENDS_TO_TRY) {
            candidates.push(Candidate { start, name: &rest[..length] });
        }
    }
    candidates
}

/// Whether a line has the form `   12 | int a;`.
fn is_quoted_source(line: &str) -> bool {
    line.trim_start_matches(|c: char| c == ' ' || c.is_ascii_digit()).starts_with("| ")
}

fn possible_starts(line: &str) -> Vec<usize> {
    let mut starts = vec![0];
    for words in BEFORE_NAME {
        for (at, _) in line.match_indices(words) {
            starts.push(at + words.len());
        }
    }
    starts.sort_unstable();
    starts
}

#[cfg(test)]
#[test]
fn only_the_package_s_files_become_absolute() {
    let package = tempfile::TempDir::new().unwrap();
    for name in ["a (1).cu", "b.h"] {
        std::fs::write(package.path().join(name), "").unwrap();
    }
    let messages = "In file included from @a (1).cu:1,\n     from /usr/b.h:2:\n@b.h:3:1: error: at most 1 of these\n\
                    \x20   3 | // from b.h: x\n@a (1).cu(4): warning (declared at line 3 of @b.h)\n  --> @b.h:5:6\nc.h:1:\n";
    let expected = messages.replace('@', &package.path().join("").to_string_lossy());
    assert_eq!(with_absolute_paths(&messages.replace('@', ""), package.path()), expected);
}
