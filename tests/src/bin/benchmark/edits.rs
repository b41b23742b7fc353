//! One kernel of candle's largest file edited, with a line added, and built incrementally through clang.

use kdump_tests::Route;

use crate::measure::median;
use crate::peers::{by_command, by_compiler};

const FILE: &str = "src/quantized.cu";
const EDITS: usize = 10;

pub fn run() {
    let mut alone = by_compiler("clang", Route::Clang, "");
    let mut ours = by_command(Route::Clang);
    alone.words[2] = format!("echo quantized |{}", alone.words[2].split_once('|').unwrap().1);
    ours.words.retain(|word| !word.starts_with("src/") || word == FILE);
    ours.project.set("KDUMP_INCREMENTAL", "1");
    let whole = alone.run().seconds;
    let cold = ours.run();

    let edit = |number: usize| {
        let mut text = ours.project.read(FILE);
        let is_outside_macro = |at: &usize| !text[..*at].trim_end().ends_with('\\');
        let kernels = text.match_indices("\nextern \"C\" __global__").map(|(at, _)| at);
        let kernels: Vec<_> = kernels.filter(is_outside_macro).collect();
        let start = kernels[number * kernels.len() / EDITS];
        text.insert_str(start + text[start..].find('{').unwrap() + 1, "\n    if (threadIdx.z == 63) return;");
        ours.project.write(FILE, text);
        ours.run().seconds
    };
    let edited = median((0..EDITS).map(edit).collect());
    println!(
        "clang alone {whole:.1} s; cold {:.1} s ({:.2} times, {:.0} MB)",
        cold.seconds,
        cold.seconds / whole,
        cold.own_megabytes
    );
    println!("after an edit {edited:.2} s ({:.1} times faster)", whole / edited);
}
