//! A new compiler is one module and one line in the list of routes. All else comes with that.

use std::fs;
use std::path::{Path, PathBuf};

use kdump_tests::{Project, Ran, Route, tools};

fn replace_in(file: &Path, old: &str, new: &str) {
    let text = fs::read_to_string(file).unwrap();
    assert!(text.contains(old), "no `{old}` in {}", file.display());
    fs::write(file, text.replace(old, new)).unwrap();
}

/// Builds the command from a copy of the workspace that has the toy route.
fn command_with_toy_route() -> PathBuf {
    let copy = tools::built().join("toy-workspace");
    let _ = fs::remove_dir_all(&copy);
    fs::create_dir(&copy).unwrap();
    for part in ["Cargo.toml", "Cargo.lock", "README.md", "cache", "build-support", "cargo-kdump", "tests"] {
        tools::copy(&tools::repository().join(part), &copy.join(part));
    }

    let source = copy.join("build-support/src");
    fs::copy(copy.join("tests/toy/toy.rs"), source.join("routes/toy.rs")).unwrap();
    replace_in(&source.join("routes/mod.rs"), "pub mod rust;", "pub mod rust;\npub mod toy;");
    replace_in(
        &source.join("driver/registry.rs"),
        "&routes::mlir::ROUTE,",
        "&routes::mlir::ROUTE,\n&routes::toy::ROUTE,",
    );

    // The copy shares the compiled dependencies. Its own version and name keep its results apart from the real ones.
    replace_in(&copy.join("Cargo.toml"), &format!("{}\"", env!("CARGO_PKG_VERSION")), "999.0.0\"");
    let binary = "[[bin]]\nname = \"toy-kdump\"\npath = \"src/main.rs\"\n\n[dependencies]";
    replace_in(&copy.join("cargo-kdump/Cargo.toml"), "[dependencies]", binary);
    // With `--examples`, the dependencies have the features that `cargo test` gave them.
    tools::build_beside_tests(&copy, &["--offline", "--bin", "toy-kdump", "--examples"]);
    tools::built().join("toy-kdump")
}

#[test]
fn a_toy_compiler_gets_caching_why_and_show() {
    let program = command_with_toy_route();
    let project = Project::new(Route::Bare);
    let toy_kdump = |line: &str| Ran::from(project.command(&program).args(line.split(' ')).output().unwrap());
    let outcome = || toy_kdump("compile a.toy --out o --json").succeeds().json()["units"][0]["outcome"].take();

    project.write("a.toy", "answer = 7001\nother = 1\n").let_files_settle();
    assert_eq!(outcome(), "compiled");
    assert!(project.read("o/a.host.s").contains("movl\t$7001, %eax"));
    project.take_processes();
    assert_eq!(outcome(), "hit");
    assert_eq!(project.take_processes(), [""; 0]);

    project.write("a.toy", "# A comment.\nanswer = 7001\nother = 1\n");
    assert_eq!(outcome(), "hit");
    project.write("a.toy", "answer = 7002\nother = 1\n");
    assert_eq!(outcome(), "compiled");
    toy_kdump("why a").succeeds().prints("a.toy changed");
    toy_kdump("show answer").succeeds().prints("$7002").omits("other");

    // The real command has never heard of this compiler.
    project.kdump("list").succeeds().prints("toy");
    project.kdump("show answer").succeeds().prints("$7002");
    project.kdump("verify").succeeds();
}
