//! The stubs that cicc writes for the host pass. They launch the kernels, and register them and the variables.

use crate::model::moves::Moves;
use crate::model::step::Output;
use crate::tools::gnu::preprocessed::{LineMarker, stretches};

pub const ENDING: &str = ".stub.c";

pub fn output(file: &str) -> Output {
    Output::new(file).movable(move_lines)
}

/// Gives each line that comes from a source a marker of its own. cicc writes blank lines in place of some markers, by
/// the distance between two lines, which a comment changes.
pub fn with_every_marker(stubs: Vec<u8>) -> Vec<u8> {
    renumbered(&stubs, |_, line| Some(line)).unwrap_or(stubs)
}

fn move_lines(moves: &Moves, stubs: &[u8]) -> Option<Vec<u8>> {
    renumbered(stubs, |file, line| moves.line(file, line))
}

fn renumbered(stubs: &[u8], new_number: impl Fn(&str, u32) -> Option<u32>) -> Option<Vec<u8>> {
    let mut result = Vec::with_capacity(stubs.len());
    for stretch in stretches(stubs) {
        let marker = LineMarker::parse(stretch.marker).filter(|marker| !marker.file.ends_with(ENDING.as_bytes()));
        let Some(marker) = marker else {
            result.extend_from_slice(stretch.marker);
            result.extend_from_slice(stretch.body);
            continue;
        };
        let file = String::from_utf8_lossy(&marker.file);
        let after_number = &stretch.marker[stretch.marker.iter().position(|&byte| byte == b'"')?..];
        for (distance, line) in (0..).zip(stretch.body.split_inclusive(|&byte| byte == b'\n')) {
            if !line.trim_ascii().is_empty() {
                let number = new_number(&file, marker.line.checked_add(distance)?)?;
                result.extend_from_slice(&[format!("# {number} ").as_bytes(), after_number, line].concat());
            }
        }
    }
    Some(result)
}

/// The kernels' names in PTX.
pub fn kernels(stubs: &str) -> impl Iterator<Item = &str> {
    // Each call is like `__cudaRegisterEntry(__T0, (void (*)(int, int))f<1, 2>, NAME, (-1));`.
    let calls = stubs.split("__cudaRegisterEntry(").skip(1);
    calls.filter_map(|call| call.split(");").next()?.rsplit(", ").nth(1))
}

/// The names in PTX of the variables that the host can get at.
pub fn variables(stubs: &str) -> impl Iterator<Item = &str> {
    stubs.split("__shadow_var(").skip(1).filter_map(|rest| rest.split(',').next())
}
