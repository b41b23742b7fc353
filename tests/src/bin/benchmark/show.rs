//! Showing one kernel of candle's largest PTX file, against finding it with grep.

use kdump_tests::{Project, Route, tools};

use crate::measure::{measure, median};

const KERNEL: &str = "mul_mat_q4_0";
const RUNS: usize = 41;

pub fn run() {
    let project = Project::new(Route::Nvcc).unobserved();
    tools::copy(&tools::candle().join("src"), &project.root.join("src"));
    project.write("Cargo.toml", "[package]\nname = \"demo\"\nedition = \"2024\"\n");
    project.kdump("compile src/quantized.cu --out o -- -O3 -std=c++17 --expt-relaxed-constexpr").succeeds();
    let with = |program: &str, args: &[&str]| {
        let mut command = project.command(program);
        command.args(args);
        command
    };
    let round = |_| {
        let grep = with("grep", &["-c", KERNEL, "o/quantized.sm_80.ptx"]);
        let metadata = with(env!("CARGO"), &["metadata", "--no-deps", "--format-version=1"]);
        [project.kdump_command(&format!("show {KERNEL}")), grep, metadata].map(|command| measure(command).seconds * 1e3)
    };
    let rounds: Vec<_> = (0..RUNS).map(round).collect();
    let [show, grep, metadata] = [0, 1, 2].map(|column| median(rounds.iter().map(|round| round[column]).collect()));
    let megabytes = project.read("o/quantized.sm_80.ptx").len() as f64 / 1e6;
    println!("{megabytes:.1} MB: show {show:.1} ms, grep {grep:.1} ms, cargo metadata {metadata:.1} ms");
    println!("show takes {:.2} times as long as the two together", show / (grep + metadata));
}
