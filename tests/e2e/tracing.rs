//! `KDUMP_TRACE`.

use kdump_tests::samples::MLIR;
use kdump_tests::{Crate, Project, Route, files_in, kernel};

fn project() -> Project {
    let project = Project::new(Route::Clang);
    project.write("k/a.cu", kernel("a", "7001")).write("k/b.cu", kernel("b", "7002"));
    project
}

#[test]
fn stages_go_to_a_folder_on_misses_and_hits() {
    let mut project = project();
    project.set("KDUMP_TRACE_STAGES", "all");
    let mut traced = Vec::new();
    for (value, folder, cache) in
        [("directory:k/deep/miss", "k/deep/miss", "on"), ("hit", "hit", "on"), ("cold", "cold", "off")]
    {
        project
            .with("KDUMP_TRACE", value)
            .with("KDUMP_CACHE", cache)
            .kdump("compile k/a.cu k/b.cu --out o")
            .succeeds()
            .omits("warning");
        let mut files = files_in(&project.root.join(folder));
        assert!(files.remove("a.sm_80.log").zip(files.remove("b.sm_80.log")).is_some());
        traced.push(files);
    }
    assert!(traced[0] == traced[1] && traced[0] == traced[2]);
    for ending in ["cu", "ii", "ll", "opt.ll", "ptx", "cubin", "sass", "fatbin"] {
        assert!(traced[0].contains_key(&format!("b.sm_80.{ending}")), "{ending}");
    }
    project.kdump("status").succeeds();
    project.with("KDUMP_TRACE", "k/deep/miss").kdump("compile k --out o").reports("2 units");
}

#[test]
fn any_stage_goes_to_either_stream_in_one_block() {
    let project = project();
    let ran = project.with("KDUMP_TRACE", "1").kdump("compile k --out o").succeeds();
    for (name, value) in [("a", "7001"), ("b", "7002")] {
        let title = format!("source of {name} (project, sm_80) ===\n");
        assert!(
            ran.stdout.contains(&format!("=== kdump: {title}{}=== kdump: end of {title}", kernel(name, value))),
            "{}",
            ran.stdout
        );
    }
    project.with("KDUMP_TRACE", "stdout").kdump("compile k --out o --json").reports("7001").json();

    let mut project = MLIR.project();
    project.set("KDUMP_TRACE", "stderr").set("KDUMP_TRACE_STAGES", "Lowered, cubin");
    let ran = project
        .kdump("compile k --out o")
        .succeeds()
        .reports("llvm.func @scale")
        .reports("bytes that are not text")
        .omits("gpu.thread_id");
    assert_eq!(ran.stdout, "");
    project
        .write(MLIR.file, "nonsense")
        .with("KDUMP_TRACE_STAGES", "source")
        .kdump("compile k --out o")
        .exits(1)
        .reports("===\nnonsense\n===");
}

#[test]
fn bad_values_are_errors_and_an_unwritable_folder_a_warning() {
    let project = project();
    for value in ["directory:", "directory", "stdout,stderr", "file:trace", "2"] {
        project
            .with("KDUMP_TRACE", value)
            .kdump("compile k --out o")
            .exits(1)
            .reports("stdout (or 1), stderr, directory:PATH");
    }
    let tracing = project.with("KDUMP_TRACE", "k/a.cu/trace");
    tracing
        .with("KDUMP_TRACE_STAGES", "ptx,obj")
        .kdump("compile k --out o")
        .exits(1)
        .reports("`obj`, but must be one of: source,")
        .reports("all");
    tracing.kdump("compile k --out o").succeeds().reports_once("warning: KDUMP_TRACE: cannot");
}

#[test]
fn a_build_script_s_trace_is_no_directive() {
    let mut package =
        Crate::new(Route::Clang, "build.dir(\"k\").compile(\"kernels\")", "option_env!(\"LEAK\").is_some()");
    package.write("k/a.cu", format!("/*\ncargo:rustc-env=LEAK=1\n  cargo::error=stop\n*/\n{}", kernel("a", "7001")));
    assert_eq!(package.run(), "false");
    package.set("KDUMP_TRACE", "stdout");
    package.cargo("build -vv").succeeds().prints("// cargo:rustc-env=LEAK=1");
    assert_eq!(package.run(), "false");
    let ran = package.kdump("build").succeeds();
    assert!(ran.stdout.contains("\ncargo:rustc-env=LEAK=1\n") && ran.stdout.contains("7001"), "{ran:?}");

    package.set("KDUMP_TRACE", "trace").set("KDUMP_TRACE_STAGES", "ptx");
    package.cargo("build").succeeds();
    assert!(package.read("trace/a.demo-kernels.sm_80.ptx").contains("7001"));
    package.is_fresh();
}
