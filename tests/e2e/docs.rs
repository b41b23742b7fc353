//! The manual says what the product does.

use kdump_build::internal::{Environment, Stage, Subject};
use kdump_tests::{Crate, Route, kernel, tools};

fn page(name: &str) -> String {
    std::fs::read_to_string(tools::repository().join(name)).unwrap()
}

#[test]
fn every_variable_fact_and_stage_is_documented() {
    let mentions = |page: &str, word: &str| assert!(page.contains(&format!("`{word}`")), "`{word}` is not documented");
    let (cache, commands) = (page("docs/cache.md"), page("docs/commands.md"));
    let both = page("docs/configuration.md") + &cache;
    Environment::default().watched(true).iter().for_each(|variable| mentions(&both, variable));
    Subject::ALL.iter().for_each(|subject| mentions(&cache, subject.name()));
    Stage::ALL.iter().for_each(|stage| mentions(&commands, stage.name()));
}

#[test]
fn the_readme_s_build_script_and_the_manual_s_commands_work() {
    let package = Crate::new(Route::Nvcc, "build.compile(\"kernels\")", "SAXPY");
    let readme = page("README.md");
    package.write("build.rs", readme.split("```rust\n").nth(1).unwrap().split("```").next().unwrap());
    package.write("kernels/saxpy.cu", kernel("saxpy", "TILE * 1000"));
    assert!(package.run().contains("16000"));

    let commands = page("docs/commands.md");
    let lines: Vec<_> =
        commands.lines().filter_map(|row| row.strip_prefix("| `cargo kdump ")?.split('`').next()).collect();
    assert!(lines.len() > 10);
    package.write("kernels/saxpy.cu", kernel("saxpy", "1"));
    for line in lines {
        package.kdump(line).succeeds();
    }
}
