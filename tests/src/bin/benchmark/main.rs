//! The benchmarks of docs/benchmarks.md. The first argument names one.

mod measure;
mod peers;
mod scale;
mod show;
mod stencil;

use std::process::ExitCode;

fn main() -> ExitCode {
    let words: Vec<String> = std::env::args().skip(1).collect();
    match words.first().map(String::as_str) {
        Some("peers") => peers::run(&words[1..]),
        Some("scale") => scale::run(&words[1..]),
        Some("show") => show::run(),
        Some("stencil") => stencil::run(),
        _ => {
            eprintln!("name a benchmark: peers, scale, show or stencil");
            return ExitCode::from(2);
        }
    }
    ExitCode::SUCCESS
}
