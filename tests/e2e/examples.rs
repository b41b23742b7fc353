//! The examples build and run on either route. Where there is a GPU, they check their own results.

use kdump_tests::{Crate, Project, Route, tools};

#[test]
fn the_examples_run() {
    for route in [Route::Nvcc, Route::Clang] {
        let mut project = Project::new(route).with_plain_tools();
        project.root = tools::repository().join("examples");
        project.set("CARGO_TARGET_DIR", tools::built().join("examples-target")).unset("CUDA_COMPUTE_CAP");
        let examples = Crate(project);
        examples.cargo("run --locked -p ptx-example").succeeds().omits("warning").says("matmul").says("blur");
        examples.cargo("run --locked -p static-library-example").succeeds().omits("warning").says("GPU");
        assert_eq!(examples.listed("", "name"), ["matmul", "reduce", "saxpy", "stencil", "histogram"]);
    }
}
