//! clang's groups, which are made from IR.

use std::collections::BTreeSet;

use kdump_tests::{Project, Route, Story, kernel, tools};

const ARGUMENTS: &str = "k --incremental";

/// Sixty-four kernels that store `body`, in which `@` is their number, after `shared`.
fn source(shared: &str, body: &str) -> String {
    (0..64).fold(shared.to_owned(), |text, index| {
        text + &kernel(&format!("k{index}"), &body.replace('@', &index.to_string()))
    })
}

fn project(text: &str) -> Project {
    let project = Project::new(Route::Bare);
    project.write("k/a.cu", text);
    project
}

/// Each kernel's machine code, and the number of modules that it was compiled in.
fn machine_code(project: &Project, arguments: &str) -> (BTreeSet<Vec<String>>, usize) {
    project.kdump(&format!("compile --out o {arguments}")).succeeds();
    (tools::assemble_kernels(&project.root.join("o/a.sm_80.ptx")), project.take_compiles())
}

#[test]
fn an_edit_compiles_one_group_and_gives_what_cold_does() {
    let shared = "__device__ inline int scale(int x) {\n  return x / 7;\n}\n";
    let mut text = source(shared, "scale(out[@]) + printf(\"@\") + 7000");
    let mut story = Story::begin(project(&text), ARGUMENTS);
    let mut random = fastrand::Rng::with_seed(1);
    for round in 0..4 {
        let old = format!("  out[threadIdx.x] = scale(out[{}])", random.u32(..16));
        text = text.replace(&old, &format!("  out[99] += printf(\"new {round}\");\n{old}"));
        story.write("k/a.cu", &text);
        assert_eq!(story.rebuild(), (1, true));
        text.insert_str(
            random.choice(text.match_indices("extern").map(|(at, _)| at).collect::<Vec<_>>()).unwrap(),
            "\n// Words.\n",
        );
        story.write("k/a.cu", &text);
        assert_eq!(story.rebuild(), (0, true));
    }
    // Its line tables are those of the whole file.
    let lines = |arguments: &str| {
        story.compile(arguments);
        let shown = story.kdump("show k7 --source").succeeds().stdout;
        shown
            .lines()
            .filter(|line| line.starts_with("// ") && line.contains("k/a.cu"))
            .map(str::to_owned)
            .collect::<Vec<_>>()
    };
    assert!(lines(ARGUMENTS).len() > 3 && lines(ARGUMENTS) == lines("k"));
    story.compile(ARGUMENTS);
    story.kdump("show k7 --stage opt-ir").prints("@k7(");
    story.kdump("show k7 --source").prints("return x / 7;");
    story.kdump("stats k7 --lines").prints("scale(out[7])");
    story.shell("mkdir w; cargo kdump show a --stage log | WORK=$PWD/w sh -e; cargo kdump verify").succeeds();
}

#[test]
fn what_kernels_share_keeps_its_meaning() {
    for (shared, body, is_split) in [
        (
            "__device__ int count; __constant__ int table[4] = {1, 2, 3, 4}, more[2];\n",
            "count++ + table[*out] + more[@ % 2]",
            true,
        ),
        ("__device__ __noinline__ int far(int x) { return x * x; }\n", "far(out[@])", true),
        (
            "__device__ inline int swap(int x) { __shared__ int s[32]; s[threadIdx.x] = x; __syncthreads(); return s[1]; }\n",
            "swap(out[@])",
            true,
        ),
        (
            "__device__ char pad, text[64];\n",
            "@ == 7 ? ({ long x; __builtin_memcpy(&x, text, 8); x >> pad; }) : text[pad]",
            true,
        ),
        (
            "static __shared__ int s;\n__device__ __noinline__ void put(int x) { s = x; }\n",
            "(put(*out), @ == 7 ? s : 0)",
            false,
        ),
        (
            "__device__ __noinline__ int *fill(int x) { __shared__ int s[32]; s[x] = x; return s; }\n",
            "fill(*out)[out[@]]",
            false,
        ),
        (
            "struct N { N *n; }; extern __device__ N y;\n__global__ void z(N **p) { *p = &y; }\n__device__ N x, y = {&x};\n",
            "@",
            false,
        ),
        ("static __device__ int note;\n", "@ == 0 ? note = *out : note", false),
        ("__device__ int f(int x) { return -x; }\n__device__ int (*pointer)(int) = f;\n", "pointer(@)", false),
    ] {
        let project = project(&source(shared, body));
        let ((whole, _), (joined, modules)) = (machine_code(&project, "k"), machine_code(&project, ARGUMENTS));
        assert!(!shared.contains("text[64]") || project.read("o/a.sm_80.ptx").contains(".align 8 .b8 text["));
        assert!(
            (joined == whole || shared.contains("text[64]")) && (modules > 1) == is_split,
            "{shared} in {modules} modules"
        );
    }

    // Each group specializes a private function for its own calls, and so keeps its own.
    let project = project(
        &source(
            "static __device__ __noinline__ int pick(int *a, int n) { return a[n] * n; }\n",
            "pick(out, 7000 + @ / 64)",
        )
        .replace("7000 + 3 / 64", "7777"),
    );
    assert!(machine_code(&project, ARGUMENTS).1 > 1);
    let ptx = project.read("o/a.sm_80.ptx");
    for (kernel, value) in [("k3", "7777"), ("k4", "7000")] {
        let body = project.kdump(&format!("show {kernel}")).stdout;
        let callee = body.split("call.uni").nth(1).unwrap().split(", ").nth(1).unwrap().trim();
        let definition = ptx.rsplit(&format!(") {callee}(")).next().unwrap().split("\n}").next().unwrap();
        assert!(body.contains(value) || definition.contains(value), "{body}{definition}");
    }
}

#[test]
fn small_files_stay_whole() {
    let project = project(&kernel("a", "1"));
    project.write(
        "k/a.cu",
        format!("__device__ inline int f(int x) {{\n  return x / 7;\n}}\n{}", kernel("a", "f(*out) + threadIdx.y")),
    );
    assert!(project.compile(ARGUMENTS) == project.compile("k"));
    project.write("k/a.cu", format!("// Words.\n\n{}", project.read("k/a.cu"))).take_runs();
    let moved = project.compile(ARGUMENTS);
    assert!(project.take_compiles() == 0 && moved == project.compile_cold("k"));
    project.compile(ARGUMENTS);
    project.kdump("why").prints("compiled whole, because it has too few kernels");
}
