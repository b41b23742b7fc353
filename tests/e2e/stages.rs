//! Every stage can be seen, and says where its lines came from.

use kdump_tests::{Project, Route, kernel, on_both_routes, toolkits, tools};

on_both_routes!(
    later_stages_are_made_once_on_request,
    the_log_runs_again_by_hand,
    line_tables_can_be_stripped_or_made_absolute,
    a_debug_mark_is_an_error_unless_asked_for,
    a_stage_needs_the_tool_that_the_build_had,
);

fn project(route: Route) -> Project {
    let project = Project::new(route);
    project.write("inc/h.cuh", "__device__ inline int helper(int x) { return x * 7001; }\n");
    project.write(
        "k/a.cu",
        format!("#include <h.cuh>\n{}{}", kernel("first", "helper(out[0])"), kernel("second", "7002")),
    );
    project
}

fn later_stages_are_made_once_on_request(route: Route) {
    let project = project(route);
    project.kdump("compile k -I inc --out o").succeeds();
    assert!(project.take_runs().iter().all(|run| !run.starts_with("ptxas")));
    project.kdump("compile k -I inc --out o").succeeds().reports("1 from the cache");

    assert_eq!(project.kdump("show a").stdout, project.read("o/a.sm_80.ptx"));
    project.kdump("show a --stage source").prints("helper(out[0])");
    project.kdump("show a --stage preprocessed").prints("x * 7001");
    project.kdump("show a --stage sass").prints("File \"k/a.cu\", line 3").prints("EXIT");
    project.kdump("show a --stage cubin").prints("ELF");
    project.kdump("compile k -I inc --out o").succeeds();
    project.kdump("show second --stage sass").prints("0x1b5a").omits("first");
    assert_eq!(project.take_runs().iter().filter(|run| run.starts_with("ptxas")).count(), 1);

    project.kdump("show first").prints("7001").omits("7002");
    project.write("inc/h.cuh", "edited since");
    project.kdump("show a --file h.cuh").prints("x * 7001");
    if route == Route::Nvcc {
        project.kdump("show a --stage opt-ir").exits(1).reports("KDUMP_COMPILER=clang");
        project.kdump("compile k --out o --emit ir").exits(1).reports("--compiler clang");
    } else {
        project.kdump("show first --stage ir").prints("call noundef i32 @_Z6helperi").omits("7002");
        project.kdump("show first --stage opt-ir").prints("7001").omits("helper");
        project
            .kdump("show a --stage opt-ir")
            .prints("DebugDirectivesOnly")
            .omits("DILocalVariable")
            .omits("DIBasicType");
    }
    project.kdump("show a --stage object").exits(1).reports("compile_lib()");
    project.kdump("verify").succeeds();
}

fn the_log_runs_again_by_hand(route: Route) {
    let project = project(route).checkout("a $trange 'place'");
    project.kdump("compile k -I inc --out o -D 'UNUSED=\"a, $b\"'").succeeds();
    project.kdump("show a --stage sass").succeeds();
    project.shell("mkdir by-hand; cargo kdump show a --stage log | WORK=$PWD/by-hand sh -e").succeeds();
    let by_hand = project.root.join("by-hand/sm_80.ptx");
    let delivered = project.root.join("o/a.sm_80.ptx");
    assert!(project.read("by-hand/sm_80.sass").contains("EXIT"));
    assert_eq!(tools::sass_of(&by_hand.with_extension("cubin")), tools::assemble(&delivered, &[]));
}

fn line_tables_can_be_stripped_or_made_absolute(route: Route) {
    let project = project(route);
    project.kdump("compile k -I inc --out with").succeeds();
    project.take_runs();

    project.kdump("compile k -I inc --out without --no-line-tables --emit ptx,sass").succeeds();
    let stripped = project.read("without/a.sm_80.ptx");
    assert!([".loc\t", ".file", ".debug"].iter().all(|directive| !stripped.contains(directive)));
    assert!(!project.read("without/a.sm_80.sass").contains("a.cu"));
    assert_eq!(project.kdump("show a").stdout, project.read("with/a.sm_80.ptx"));
    let [with, without] = ["with", "without"]
        .map(|folder| tools::assemble(&project.root.join(folder).join("a.sm_80.ptx"), &["-lineinfo"]));
    assert_eq!(with, without);

    project.kdump("compile k -I inc --out absolute --absolute-paths").succeeds();
    let files: Vec<_> = project
        .read("absolute/a.sm_80.ptx")
        .lines()
        .filter_map(kdump_build::internal::code::ptx::file)
        .map(|(_, name)| name)
        .collect();
    assert!(
        files.len() >= 2 && files.iter().all(|file| file.starts_with('/') && std::path::Path::new(file).is_file()),
        "{files:?}"
    );
    assert_eq!(project.take_compiles(), 0);
}

fn a_debug_mark_is_an_error_unless_asked_for(route: Route) {
    let mut project = project(route);
    project.kdump("compile k -I inc --out debug --emit ptx,cubin -- -G").succeeds();
    assert!(project.read("debug/a.sm_80.ptx").contains(".target sm_80, debug"));
    project.kdump("compile k -I inc --out plain -- -g").succeeds();
    assert!(project.read("plain/a.sm_80.ptx").contains(".target sm_80\n"));

    match route {
        Route::Nvcc => project.set("NVCC_APPEND_FLAGS", "-G"),
        _ => project.set("CCC_OVERRIDE_OPTIONS", "#+-g +--cuda-noopt-device-debug"),
    };
    for _ in 0..2 {
        project.kdump("compile k -I inc --out o").exits(1).reports("its PTX is marked `debug`");
        assert!(!project.root.join("o").exists());
    }
}

fn a_stage_needs_the_tool_that_the_build_had(route: Route) {
    let mut project = project(route);
    let ptxas = project.own_wrapped_tools().join("cuda/bin/ptxas");
    project.compile("k -I inc");
    tools::write_script(&ptxas, &format!("# Another version.\n{}", project.read(&ptxas)));
    project.kdump("show a --stage sass").exits(1).reports("the ptxas that `a` was built with is gone or has changed");
    project.kdump("extract --out files").succeeds().reports("warning: the ptxas");
    project.with("CUDA_HOME", toolkits::wrapped().join("cuda")).kdump("show a --stage cubin").succeeds();
}
