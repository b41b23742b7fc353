//! Nothing false is stored or replayed.

use std::fs;

use kdump_tests::{Project, Ran, Route, files_in, kernel, on_both_routes};

on_both_routes!(a_full_temporary_folder_leaves_nothing_cut_off, a_stage_on_request_is_the_one_that_the_build_makes);

const LONG_KERNEL: &str = "extern \"C\" __global__ void a(volatile int *out) {\n#pragma unroll\n  \
                           for (int i = 0; i < 300; i++) out[i] += i;\n}\n";

/// Runs `cargo kdump` with a file system of this many bytes as its temporary folder.
fn with_room(project: &Project, bytes: usize, line: &str) -> Ran {
    let script = format!("mount -t tmpfs -o size={bytes} none $TMPDIR; cargo-kdump kdump {line}");
    project.shell(&format!("unshare --map-root-user --mount sh -ec '{script}'"))
}

/// The folder grows from one try to the next, so that each tool in turn runs out of room at several points.
fn a_full_temporary_folder_leaves_nothing_cut_off(route: Route) {
    let project = Project::new(route);
    project.write("a.cu", LONG_KERNEL);
    let all = "a.cu --emit ptx,cubin,fatbin,sass,object";
    let cold = project.compile_cold(all);
    let mut failures = 0;
    for (stage, least) in [("ptx", 4096), ("cubin", 4096), ("fatbin", 4096), ("sass", 4096), ("object", 40_000)] {
        let cold = project.compile_cold(&format!("a.cu --emit {stage}"));
        for bytes in std::iter::successors(Some(least), |bytes| Some(bytes * 2)) {
            let ran = with_room(&project, bytes, &format!("compile a.cu --out {stage} --emit {stage}"));
            if ran.code == Some(0) && !ran.stderr.contains("nearly full") {
                assert!(files_in(&project.root.join(stage)) == cold, "{stage} with {bytes} bytes");
                break;
            }
            assert!(["temporary folder", "No space left"].iter().any(|cause| ran.stderr.contains(cause)), "{ran:?}");
            failures += 1;
        }
    }
    assert!(failures > 10 && project.compile(all) == cold);
    project.kdump("verify").succeeds();
}

fn a_stage_on_request_is_the_one_that_the_build_makes(route: Route) {
    let project = Project::new(route);
    project.write("a.cu", kernel("a", "sinf(*out)"));
    for option in ["", "--no-line-tables", "--absolute-paths"] {
        let by_build = project.compile_cold(&format!("a.cu {option} --emit cubin,fatbin,sass"));
        project.compile(&format!("a.cu {option}"));
        // ptxas would note this time.
        project.shell("touch -d 2020-01-01 a.cu").succeeds();
        project.kdump("extract --out later --stage cubin,fatbin,sass").succeeds();
        let on_request = files_in(&project.root.join("later"));
        assert!(by_build.len() == 3 && by_build.iter().all(|(name, bytes)| on_request[name] == *bytes), "{option}");
        project.shell("rm -r later; touch a.cu").succeeds();
    }
}

#[test]
fn a_warning_is_that_of_today_s_comments() {
    let documented = format!("/// @param ~ the result\n{}", kernel("a", "1"));
    let falling = "int a(int x) {\n  switch (x) {\n  case 1: x *= 7;\n  /* ~ */\n  case 2: x++;\n  }\n  return x;\n}\n";
    let nested = format!("/* one ~ two */\n{}", kernel("a", "1"));
    for (file, text, options, [quiet, warned], warning) in [
        ("a.cu", documented.as_str(), "-- -Wdocumentation", ["out", "gone"], "'gone' not found"),
        ("a.c", falling, "--compiler cc -- -Wextra", ["fall through", "other words"], "may fall through"),
        ("b.cu", &nested, "-- -Wcomment", ["and", "/*"], "within block comment"),
        ("c.cu", &nested, "--compiler nvcc -- -Xcompiler -Wcomment", ["and", "/*"], "within comment"),
    ] {
        let project = Project::new(if options.contains("nvcc") { Route::Nvcc } else { Route::Bare });
        for (words, is_warned) in [(quiet, false), (warned, true), (quiet, false)] {
            let ran = project.write(file, text.replace('~', words)).kdump(&format!("compile {file} --out o {options}"));
            assert_eq!(ran.succeeds().stderr.contains(warning), is_warned, "{file} with {words}");
        }
    }
}

#[test]
fn a_warning_quotes_today_s_line() {
    for route in [Route::Nvcc, Route::Bare] {
        let project = Project::new(route);
        for comment in ["first words", "later words"] {
            project.write("a.cu", format!("__global__ void a(int *out) {{\n  *out = 1 << 40; // {comment}\n}}\n"));
            let messages = |project: &Project| {
                project.kdump("compile a.cu --out o --json").succeeds().json()["units"][0]["messages"].take()
            };
            let cold = messages(&project.with("KDUMP_CACHE", "off"));
            assert!(cold.to_string().contains("shift count") && messages(&project) == cold, "{cold}");
        }
    }
}

#[test]
fn a_limit_on_file_size_costs_the_cache_a_warning() {
    let project = Project::new(Route::Bare);
    project.write("a.c", "// A line of a long licence.\n".repeat(20_000) + "int a(void) { return 7001; }\n");
    project.shell("ulimit -f 200; cargo-kdump kdump compile a.c --out o").succeeds().reports_once("warning");
    assert!(fs::read_to_string(project.root.join("o/a.host.s")).unwrap().contains("7001"));
    project.kdump("verify").succeeds();
}
