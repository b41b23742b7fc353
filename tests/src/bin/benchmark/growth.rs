//! How kdump's own time and memory grow with ten times the file.

use kdump_tests::{Project, Route};

use crate::measure::{measure, median};

const RUNS: usize = 3;

fn source(kernels: usize) -> String {
    let kernel = |index| {
        format!(
            "extern \"C\" __global__ void k{index}(float *x) {{\n#pragma unroll\n  \
             for (int i = 0; i < 16; i++) x[i * {index}] = x[i] * x[i + 1] + {index};\n}}\n"
        )
    };
    (0..kernels).map(kernel).collect()
}

pub fn run() {
    println!(
        "{:>8}{:>10}{:>22}{:>22}{:>22}{:>10}",
        "kernels", "PTX", "cold", "incremental edit", "moved lines", "show"
    );
    for kernels in [400, 4000] {
        let project = Project::new(Route::Bare).unobserved();
        let mut text = source(kernels);
        let build = |text: &str, option: &str| {
            measure(project.write("a.cu", text).kdump_command(&format!("compile a.cu --out o {option}")))
        };
        let cold = build(&text, "");
        let mut after = |option: &str, edit: fn(&str) -> String| {
            build(&text, option);
            let rebuild = |_| {
                text = edit(&text);
                build(&text, option)
            };
            let costs: Vec<_> = (0..RUNS).map(rebuild).collect();
            (median(costs.iter().map(|cost| cost.seconds).collect()), costs[0].own_megabytes)
        };
        let edited = after("--incremental", |text| text.replacen("k7(float *x) {", "k7(float *x) {\n  x[99]++;", 1));
        let moved = after("", |text| format!("// One more line.\n{text}"));
        print!("{kernels:8}{:7.1} MB", project.read("o/a.sm_80.ptx").len() as f64 / 1e6);
        for (seconds, megabytes) in [(cold.seconds, cold.own_megabytes), edited, moved] {
            print!("{seconds:12.2} s{megabytes:5.0} MB");
        }
        println!(
            "{:7.0} ms",
            median((0..RUNS).map(|_| measure(project.kdump_command("show k7")).seconds).collect()) * 1e3
        );
    }
}
