//! kdump standing in for nvcc.

mod crates;
mod fidelity;
mod hits;
mod table;
mod way_in;

use kdump_tests::{Project, Ran, Route, tools};

/// Puts nvcc on `PATH`, as it is for most people.
fn with_nvcc_on_path(project: &mut Project) {
    let path = project.shell("printf %s \"$PATH\"").stdout;
    project.set("PATH", format!("{}:{path}", tools::cuda().join("bin").display()));
}

fn project() -> Project {
    let mut project = Project::new(Route::Nvcc);
    with_nvcc_on_path(&mut project);
    project
}

/// Runs a shell script with the stand-in first on `PATH`.
fn standing_in(project: &Project, script: &str) -> Ran {
    project.kdump_command("exec -- bash -ec").arg(script).output().unwrap().into()
}

/// How many calls went to the real nvcc for each reason, as JSON.
fn passed_on(project: &Project) -> String {
    project.kdump("stats --cache --json").succeeds().json()["passed_on"].to_string()
}
