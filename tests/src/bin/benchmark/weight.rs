//! The CPU time that a clean build spends on kdump-build and its dependencies, against cudaforge.

use std::process::Command;

use kdump_tests::{Project, Route, tools};

use crate::measure::measure;
use crate::peers::CUDAFORGE;

pub fn run() {
    let ours = format!("kdump-build = {{ path = {:?} }}", tools::repository().join("build-support"));
    let [ours, theirs] = [&ours, CUDAFORGE].map(|dependency| {
        let project = Project::new(Route::Bare);
        let manifest = format!("[package]\nname = \"demo\"\nedition = \"2024\"\n[build-dependencies]\n{dependency}\n");
        project.write("Cargo.toml", manifest).write("build.rs", "fn main() {}").write("src/lib.rs", "");
        let cargo = |verb| {
            let mut command = Command::new(env!("CARGO"));
            // Cargo compiles a crate from a registry without its incremental cache.
            command.arg(verb).current_dir(&project.root).env_remove("CARGO_TARGET_DIR").env("CARGO_INCREMENTAL", "0");
            measure(command).own_seconds
        };
        cargo("fetch");
        cargo("build")
    });
    println!("kdump-build {ours:.1} s, cudaforge {theirs:.1} s: {:.2} times", ours / theirs);
}
