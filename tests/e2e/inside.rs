//! `show` on one kernel.

use kdump_tests::{Project, Route, kernel, on_both_routes, samples};

on_both_routes!(source_lines_stand_above_their_code);

const HEADER: &str = "\n__device__ inline float inner(float x) {\n  return __frcp_rn(x); // \x1b[31m\n}\n";
const SOURCE: &str = "#include <h.cuh>
__device__ inline float outer(float x) { return inner(x) + 7001; }
template <class T>
__global__ void scale(T *a) {
  for (int i = 0; i < 4; i++)
    a[i] = outer(a[i]);
}
template __global__ void scale(float *);
extern \"C\" __global__ void other(int *a) { *a = 7002; }
";

fn project(route: Route) -> Project {
    let project = Project::new(route);
    project.write("../elsewhere/h.cuh", HEADER).write("k/a.cu", SOURCE);
    project.kdump(&format!("compile k --out o -I {}", project.outside("elsewhere").display())).succeeds();
    project
}

fn source_lines_stand_above_their_code(route: Route) {
    let project = project(route);
    project.write("k/a.cu", "edited since");
    let stages: &[_] = if route == Route::Clang { &["opt-ir", "ptx", "sass"] } else { &["ptx", "sass"] };
    for stage in stages {
        let shown = project
            .kdump(&format!("show scale --stage {stage} --source"))
            .succeeds()
            .omits("7002")
            .omits("\x1b")
            .stdout;
        let lines: Vec<_> = shown.lines().map(|line| line.trim_start_matches([';', '/'])).collect();
        let call = lines
            .iter()
            .position(|line| *line == "     $DIR1/h.cuh:3  return __frcp_rn(x); //  [31m")
            .unwrap_or_else(|| panic!("{shown}"));
        let above = |depth: usize| {
            lines[..call].iter().rfind(|line| line.starts_with(&format!("{}k/a.cu", " ".repeat(depth)))).unwrap()
        };
        assert!(
            above(3).starts_with("   k/a.cu:2  __device__ inline float outer")
                && *above(1) == " k/a.cu:6  a[i] = outer(a[i]);",
            "{shown}"
        );
        assert!(lines[0].contains("void scale<float>(float*) of a"));
    }
    project
        .kdump("show --line h.cuh:3")
        .prints("scale<float>(float*) of a: 4 instructions from this line")
        .prints("rcp.rn")
        .omits("add.")
        .omits("other");
    project.kdump("show a --line 9 --stage sass").prints("0x1b5a").omits("scale");
    project.kdump("show a --line a.cu:8").exits(1).reports("no instruction in the `ptx` stage comes from line a.cu:8");
    project.kdump("show a --line x").exits(2);
    project.kdump("show a --source --stage log").exits(1).reports("has no line tables");

    assert_eq!(
        project.kdump("show scale --stage source").stdout,
        SOURCE.split_inclusive('\n').skip(2).take(5).collect::<String>()
    );
    project.kdump("show other --stage preprocessed").prints("7002").omits("7001");
    project
        .kdump("show scale")
        .prints("// void scale<float>(float*)\n.")
        .prints("_Z5scaleIfEvPT__param_0")
        .omits("\x1b");
    project
        .kdump("show scale --color always")
        .prints("\x1b[1m\x1b[34mret\x1b[0m")
        .prints("scale<float>_param_0")
        .omits("_Z5scale");

    project.write("../elsewhere/h.cuh", "edited too\n\n");
    project.kdump("show scale --source").prints("$DIR1/h.cuh:3  (source not available)").omits("edited");
    if route == Route::Nvcc {
        project.kdump("show scale --passes").exits(1).reports("KDUMP_COMPILER=clang");
    }
}

#[test]
fn passes_and_remarks_tell_what_the_optimizer_did() {
    let project = project(Route::Clang);
    let passes = project.kdump("show scale --passes --json").succeeds().json()["passes"].take();
    let passes = passes.as_array().unwrap();
    let pass = |name: &str| {
        passes.iter().find(|pass| pass["pass"] == name).unwrap_or_else(|| panic!("{passes:#?}"))["changes"].to_string()
    };
    assert!(pass("SROAPass").contains("{\"sign\":\"-\",\"text\":\"  %2 = alloca"));
    // LLVM 16 turns the inlined reciprocal into a division.
    assert!(pass("InlinerPass").contains("llvm.nvvm.rcp") || pass("InlinerPass").contains("fdiv float 1.0"));
    assert_eq!(
        pass("LoopFullUnrollPass").matches("\"+\",\"text\":\"  store").count(),
        3 + pass("LoopFullUnrollPass").matches("\"-\",\"text\":\"  store").count()
    );
    // Each begins where the one before ended, and the last ends in the optimized IR.
    assert!(passes.windows(2).all(|pair| pair[0]["instructions"][1] == pair[1]["instructions"][0]));
    let optimized = project.kdump("show scale --stage opt-ir").stdout;
    assert_eq!(
        passes.last().unwrap()["instructions"][1],
        optimized.lines().filter(|line| line.starts_with("  ")).count()
    );
    project.kdump("show scale --passes").prints("2   SROAPass").prints("\n2. SROAPass\n@@").omits("7002");
    project.kdump("show a --passes").exits(1).reports("a:other");

    let remarks = project.kdump("show scale --remarks").succeeds();
    remarks
        .prints("k/a.cu:5  for (int i = 0; i < 4; i++)\n")
        .prints("passed   loop-unroll: completely unrolled loop with 4 iterations")
        .prints("'inner' inlined into 'outer'");
    project.kdump("show other --remarks").succeeds().omits("unrolled");
    project.kdump("show scale --remarks --line 6").prints("'outer' inlined into 'scale<float>'").omits("unrolled");
}

#[test]
fn a_kernel_of_mlir_is_shown_alone() {
    let project = samples::MLIR.project();
    project.write(
        "k/a.mlir",
        samples::MLIR.text.replace("  }\n", "  }\n  gpu.func @idle() kernel {\n    gpu.return\n  }\n"),
    );
    project.compile("k");
    project.kdump("show scale --stage lowered").prints("llvm.func @scale").prints("llvm.return").omits("idle");
    project.kdump("show scale --stage source").prints("gpu.func @scale").omits("idle");
    project.kdump("show scale --source").prints("// k/a.mlir:7  %new = arith.muli");
}

#[test]
fn cargo_s_variable_for_colour_leaves_a_piped_stage_as_it_is() {
    let project = Project::new(Route::Bare);
    project.write("a.cu", kernel("a", "1")).kdump("compile a.cu --out o").succeeds();
    assert_eq!(project.with("CARGO_TERM_COLOR", "always").kdump("show a").stdout, project.read("o/a.sm_80.ptx"));
    project.kdump("show a --color always").prints("\x1b[");
}
