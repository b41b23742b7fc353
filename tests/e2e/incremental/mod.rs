//! Compiling by groups of kernels.

mod clang;
mod nvcc;

use std::collections::BTreeSet;

use fastrand::Rng;
use kdump_tests::{Project, Route, Story, kernel, on_both_routes, tools};

on_both_routes!(bare: random_edits_compile_one_group_each);

const ARGUMENTS: &str = "k --incremental";

/// A function that weighs enough for 24 of its callers to be split by nvcc, and yet compiles to nothing.
fn heavy_function() -> String {
    let unrolled = format!("#pragma unroll\n  for (int i = 0; i < 0; i++) {{ {} }}\n", "x += x * x;".repeat(12));
    format!("static __device__ int heavy(int x) {{\n{}  return x;\n}}\n", unrolled.repeat(8))
}

/// Whether the toolkit's front end can run alone, without which nvcc's files stay whole.
fn can_split(route: Route) -> bool {
    let help = tools::output_of(std::process::Command::new(tools::cuda_tool("nvcc")).arg("--help"));
    route != Route::Nvcc || help.contains("-fdevice-syntax-only")
}

/// How often PTX was generated since the last call. cicc's front end alone makes none.
fn take_generations(project: &Project) -> usize {
    let runs = project.take_runs();
    runs.iter().filter(|run| run.starts_with(project.code_generator()) && !run.contains("syntax-only")).count()
}

fn machine_code(project: &Project, ptx: &str) -> BTreeSet<Vec<String>> {
    tools::without_places_of_addresses(tools::assemble_kernels(&project.root.join(ptx)))
}

/// Each is a declaration for the top of the file, and a statement for a kernel. `@` is a number of its own.
const EDITS: [(&str, &str); 8] = [
    ("", "__syncthreads();"),
    ("", "out[1] = __nvvm_read_ptx_sreg_ctaid_y();"),
    ("", "printf(\"new @ %d %f\", *out, 1.0 * @);"),
    ("", "__shared__ int tile@[32]; tile@[*out] = 1; __syncthreads(); out[2] = tile@[@];"),
    ("static __device__ int callee@(int x) { return x / (@ + 3); }\n", "out[3] = callee@(*out);"),
    ("", "out[4] = [&] { return out[5] + late(@); }();"),
    ("// Words.\n\n", "\n\nout[6] = @;"),
    ("extern \"C\" __global__ void added@(int *out) { *out = late(@); }\n", ""),
];

/// `KDUMP_TEST_SEED` and `KDUMP_TEST_STEPS` take it elsewhere and further.
fn random_edits_compile_one_group_each(route: Route) {
    let setting = |name, default| std::env::var(name).map_or(default, |text| text.parse().unwrap());
    let mut random = Rng::with_seed(setting("KDUMP_TEST_SEED", 1));
    let count = if route == Route::Nvcc { 24 } else { 64 };
    // The last kernels already use what the edits bring into earlier ones.
    let late_use = "[&] { __syncthreads(); return late(*out); }() + printf(\"%d\", __nvvm_read_ptx_sreg_ctaid_y())";
    let intrinsic = if route == Route::Nvcc { "blockIdx.y" } else { "__nvvm_read_ptx_sreg_ctaid_y()" };
    let mut text = heavy_function() + "__device__ inline int late(int x) { return x % 9; }\n/* top */\n";
    if route == Route::Nvcc {
        text.insert_str(0, "#include <cstdio>\n");
    }
    for number in 0..count {
        let value = format!("heavy(out[{number}]) + {}", if number < count / 2 { "1" } else { late_use });
        text += &kernel(&format!("k{number}"), &value).replace("{\n", &format!("{{ /* {number} */\n"));
    }
    let spelled = |text: &str| text.replace("__nvvm_read_ptx_sreg_ctaid_y()", intrinsic);
    let project = Project::new(route);
    project.write("k/a.cu", spelled(&text));
    let story = Story::begin(project, ARGUMENTS);

    let mut edits = EDITS;
    random.shuffle(&mut edits);
    for (round, (declaration, statement)) in (0..setting("KDUMP_TEST_STEPS", 8)).zip(edits.iter().cycle()) {
        let [declaration, statement] = [declaration, statement].map(|code| code.replace('@', &round.to_string()));
        let place = format!("/* {} */", random.usize(..count / 2));
        text = text.replace("/* top */", &format!("{declaration}/* top */"));
        text = text.replace(&place, &format!("{place} {statement}"));
        story.write("k/a.cu", spelled(&text)).compile(ARGUMENTS);
        assert_eq!(take_generations(&story), 1, "after `{declaration}{statement}`");
    }
    assert!(story.compile(ARGUMENTS) == story.compile_cold(ARGUMENTS));
    let [joined, whole] = [ARGUMENTS, "k"].map(|arguments| {
        story.kdump(&format!("compile --out o {arguments}")).succeeds();
        machine_code(&story, "o/a.sm_80.ptx")
    });
    assert!(joined == whole);
}
