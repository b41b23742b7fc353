//! The examples build and run on either route. Where there is a GPU, they check their own results.

use kdump_tests::{Crate, Project, Route, tools};

#[test]
fn the_examples_run() {
    for route in [Route::Nvcc, Route::Clang] {
        let mut examples = examples(route);
        examples.unset("CUDA_COMPUTE_CAP");
        examples.cargo("run --locked -p ptx-example").succeeds().omits("warning").says("matmul").says("blur");
        examples.cargo("run --locked -p static-library-example").succeeds().omits("warning").says("GPU");
        assert_eq!(examples.listed("", "name"), ["matmul", "reduce", "saxpy", "stencil", "histogram"]);
    }
    the_host_example_checks_its_results();
    the_fusion_example_compiles_at_run_time();
}

/// The examples share a build folder, and so take turns.
fn examples(route: Route) -> Crate {
    let mut project = Project::new(route).with_plain_tools();
    project.root = tools::repository().join("examples");
    project.set("CARGO_TARGET_DIR", tools::built().with_file_name("examples"));
    Crate(project)
}

fn the_host_example_checks_its_results() {
    for compiler in ["cc", "clang"] {
        let examples = Crate(examples(Route::Clang).with("KDUMP_COMPILER", compiler));
        examples.cargo("run --locked -p host-example").succeeds().omits("warning").says("clamp_all: 1003 results");
        examples.kdump("show reciprocal").says("is inlined into the kernel normalize").says("divs");
        examples.kdump("show dot --stage analysis").says("Block RThroughput");
    }
}

fn the_fusion_example_compiles_at_run_time() {
    let mut examples = examples(Route::Clang);
    examples.unset("KDUMP_COMPILER");
    for features in ["", " --features llvm22"] {
        let run =
            |numbers: &str| examples.cargo(&format!("run --quiet --locked -p fusion-example{features} -- {numbers}"));
        run("3 0.5").succeeds().says("(3.0f * x + 0.5f): compiled");
        run("3 0.5").succeeds().says("from the cache");
        run("4 0.5").succeeds().says("compiled");
    }
    assert_eq!(examples.listed("--all -p fusion-example --toolchain llvm", "name"), ["fused", "fused"]);
}
