//! One kernel of candle's largest file edited, in each of several ways, and built incrementally.

use crate::measure::median;
use crate::peers::{by_command, by_compiler, route_in};

const FILE: &str = "src/quantized.cu";
const KERNEL: &str = "extern \"C\" __global__";
/// Each kind of edit is made to this many kernels, which are spread over the file.
const EDITS: usize = 7;

/// Each has its name, what goes before the kernel, and what goes into it. `@` is a number of its own.
const KINDS: [(&str, &str, &str); 6] = [
    ("a statement", "", "if (threadIdx.z == 63) return;"),
    ("an intrinsic", "", "__threadfence_system(); __syncthreads();"),
    ("a callee", "static __device__ bool skips@() { return threadIdx.z == @; }", "if (skips@()) return;"),
    ("a string", "", "if (threadIdx.z == 63) printf(\"edit @: %d\", threadIdx.x);"),
    ("a shared array", "", "__shared__ volatile int marks@[32]; marks@[threadIdx.z] = 1;"),
    ("a kernel", "extern \"C\" __global__ void added@(int *x) { *x = @; }", ""),
];

fn edited(mut text: String, number: usize, before: &str, inside: &str) -> String {
    let is_candle_s_own = |&at: &usize| !text[..at].trim_end().ends_with('\\') && text[..at].ends_with('\n');
    let kernels: Vec<_> = text.match_indices(KERNEL).map(|(at, _)| at).filter(is_candle_s_own).collect();
    let start = kernels[(number % EDITS) * kernels.len() / EDITS + number / EDITS];
    let [before, inside] = [before, inside].map(|code| code.replace('@', &number.to_string()));
    text.insert_str(start + text[start..].find('{').unwrap() + 1, &format!("\n    {inside}"));
    text.insert_str(start, &format!(" {before}\n"));
    text
}

/// The argument is the route.
pub fn run(arguments: &[String]) {
    let route = route_in(arguments);
    let mut alone = by_compiler("the compiler", route, "");
    let mut ours = by_command(route);
    alone.words[2] = format!("echo quantized |{}", alone.words[2].split_once('|').unwrap().1);
    ours.words.retain(|word| !word.starts_with("src/") || word == FILE);
    ours.project.set("KDUMP_INCREMENTAL", "1");
    ours.project.write(FILE, format!("#include <stdio.h>\n{}", ours.project.read(FILE)));
    let whole = alone.run().seconds;
    let cold = ours.run();
    println!("the compiler alone {whole:.1} s; cold {:.1} s, {:.0} MB", cold.seconds, cold.own_megabytes);

    let mut all = Vec::new();
    for (position, (name, before, inside)) in KINDS.into_iter().enumerate() {
        let edit = |number| {
            ours.project.write(FILE, edited(ours.project.read(FILE), position * EDITS + number, before, inside));
            ours.run().seconds
        };
        let times: Vec<_> = (0..EDITS).map(edit).collect();
        all.extend(&times);
        print_times(name, times, whole);
    }
    print_times("all", all, whole);
}

fn print_times(name: &str, times: Vec<f64>, whole: f64) {
    let longest = times.iter().copied().fold(0.0, f64::max);
    let typical = median(times);
    println!("{name:16}{typical:5.2} s ({:.1} times faster); at most {longest:.2} s", whole / typical);
}
