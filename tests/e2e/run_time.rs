//! Kernels that a running program generates.

use kdump_tests::samples::{IR, MLIR};
use kdump_tests::{Project, Ran, Route, files_in, kernel, on_both_routes, tools};

on_both_routes!(threads_and_runs_share_one_compile);

fn generate(project: &Project, arguments: &[&str]) -> Ran {
    project.command(tools::built().join("generate")).args(arguments).output().unwrap().into()
}

fn threads_and_runs_share_one_compile(route: Route) {
    let project = Project::new(route);
    let one = kernel("one", "7001");
    let two = format!("#warning \"careful\"\n{}", kernel("two", "7002"));
    let first = generate(&project, &["ptx", "a", &one, "a.cu", &two])
        .succeeds()
        .prints("a [\"one\"]")
        .prints("7002")
        .prints("a.cu:1:2");
    assert_eq!((first.stderr.as_str(), project.take_compiles()), ("", 2));
    assert!(!first.stdout.contains("kdump-scratch"), "{}", first.stdout);

    let again = generate(&project.checkout("elsewhere"), &["ptx", "a", &one]).succeeds().prints("4 hits");
    assert!(project.take_runs().is_empty());
    let cold = generate(&project.with("KDUMP_CACHE", "off"), &["ptx", "a", &one]).succeeds();
    assert_eq!(cold.stdout, again.stdout.replace("4 hits", "0 hits"));
    assert!(files_in(&project.root).is_empty() && files_in(&project.outside("tmp")).is_empty());

    assert_eq!(project.listed("--all", "package"), ["generate", "generate"]);
    project.kdump("show two --all --stage sass").prints("0x1b5a");
    project.kdump("show two --all --stage source").prints("out[threadIdx.x] = 7002;");
    generate(&project.with("KDUMP_CACHE", "off"), &["sass", "a", &one]).prints("0x1b59");
}

#[test]
fn other_languages_and_mistakes() {
    let project = IR.project();
    generate(&project, &["opt-ir", "a.ll", IR.text, "b.mlir", MLIR.text, "c.c", "int f(void) { return 1; }"])
        .succeeds()
        .prints("c [\"f\"]");
    generate(&project, &["ptx", "bad.ll", "define nonsense"])
        .exits(1)
        .reports("bad.ll:1:8: error")
        .omits("kdump-scratch");
    generate(&project, &["code", "a.ll", IR.text]).exits(1).reports("must be one of: source, preprocessed");
    let unwritable = project.write("file", "").with("KDUMP_CACHE_DIR", project.root.join("file/cache"));
    let ran = generate(&unwritable, &["ptx", "a.ll", IR.text]).succeeds().prints("7001");
    assert_eq!(ran.stderr, "");
}
