//! nvcc's groups, which are made from the preprocessed text.

use kdump_tests::{Project, Route, Story, kernel, tools};

use super::{ARGUMENTS, can_split, heavy_function, machine_code, take_generations};

/// 24 kernels that store `value`, in which `@` is their number, after `shared`.
fn source(shared: &str, value: &str) -> String {
    let kernels = (0..24).map(|at| kernel(&format!("k{at}"), &format!("heavy({value})").replace('@', &at.to_string())));
    format!("#include <cstdio>\n{}{shared}{}", heavy_function(), kernels.collect::<String>())
}

fn project(text: &str) -> Project {
    let project = Project::new(Route::Nvcc);
    project.write("k/a.cu", text);
    project
}

/// The source lines that stand above the code of all kernels.
fn lines_shown(project: &Project) -> Vec<String> {
    let shown = project.kdump("show a --source").succeeds().stdout;
    let mut lines: Vec<_> = shown.lines().filter(|line| line.contains("k/a.cu:")).map(str::to_owned).collect();
    lines.sort();
    lines
}

#[test]
fn lines_warnings_and_errors_are_those_of_the_whole_file() {
    let text = source("__device__ inline int scale(int x) {\n  int unused;\n  return x / 7;\n}\n", "scale(out[@])");
    let mut story = Story::begin(project(&text), ARGUMENTS);
    let text = text.replace("extern \"C\" __global__ void k7(", "\n// Words.\nextern \"C\" __global__ void k7(");
    story.write("k/a.cu", &text);
    assert_eq!(story.rebuild(), (0, true));

    let [joined, whole] = [ARGUMENTS, "k"].map(|arguments| {
        let unit = story.kdump(&format!("compile --out o --json {arguments}")).succeeds().json()["units"][0].take();
        (unit["messages"].to_string(), lines_shown(&story))
    });
    assert!(joined == whole && whole.0.contains("unused") && whole.1.len() > 24, "{joined:#?}");

    story.write("k/a.cu", text.replace("scale(out[9])", "missing"));
    let line = 1 + text.lines().position(|line| line.contains("scale(out[9])")).unwrap();
    story.kdump("compile k --incremental --out o").exits(1).reports_once(&format!("a.cu({line}): error"));

    story.write("k/a.cu", &text).compile(ARGUMENTS);
    story.shell("mkdir w; cargo kdump show a --stage log | WORK=$PWD/w sh -e; cargo kdump verify").succeeds();
    story.kdump("stats k7 --lines").prints("scale(out[7])");
}

#[test]
fn what_kernels_share_keeps_its_meaning() {
    let sharing = "static __device__ int note; namespace { __constant__ int table[4]; }\n\
                   template <class T> __device__ T count;\n\
                   __device__ __noinline__ int *fill(int x) { __shared__ int s[32]; s[x] = x; return s; }\n\
                   struct Range { int *at; }; __device__ int *begin(Range r) { return r.at; }\n\
                   __device__ int *end(Range r) { return r.at + 2; }\n\
                   __device__ int sum(Range r) { int s = 0; for (int x : r) s += x; return s; }\n";
    // Only a header of the toolkit's names this overload, and would do without it.
    let customized = "#include <cuda/std/utility>\nstruct A { int x; };\n\
                      __device__ void swap(A &a, A &b) { a.x = b.x = 7001; }\n\
                      __device__ int mix(int x) { cuda::std::pair<A, A> p{{x}, {1}}, q{}; p.swap(q); return p.first.x; }\n";
    // A pragma that stayed behind would fall to the next function, or to none.
    let attached = "namespace n {\n#pragma nv_exec_check_disable\ntemplate <class T> __device__ int unused(T) {}\n}\n\
                    __device__ __noinline__ int far(int x) { return x * x; }\n";
    for (shared, value, reason) in [
        (sharing, "(@ == 0 ? note = *out : note) + table[@ % 4] + count<int>++ + fill(@)[*out] + sum({out})", ""),
        (customized, "mix(@) + printf(\"@\") + sin(1.0 * *out) + __builtin_LINE()", ""),
        (attached, "far(*out)", ""),
        (
            "enum Nonconst {}; __device__ int &kept() { static Nonconst x; return (int &)x; }\n",
            "@ == 0 ? kept() = *out : kept()",
            "static variable",
        ),
        ("__device__ int f(int x) { return -x; }\n__device__ int (*pointer)(int) = f;\n", "pointer(@)", "address"),
    ] {
        let project = project(&source(shared, value));
        let [whole, joined] = ["k", ARGUMENTS].map(|arguments| {
            project.kdump(&format!("compile --out o {arguments}")).succeeds();
            machine_code(&project, "o/a.sm_80.ptx")
        });
        assert!(joined == whole, "{shared}");
        match reason {
            _ if !can_split(Route::Nvcc) => project.kdump("why").prints("this nvcc lacks"),
            "" => project.kdump("why").omits("compiled whole").prints("compile-part"),
            _ => project.kdump("why").prints("it is compiled whole, because").prints(reason),
        };
    }
}

#[test]
fn a_file_that_must_stay_whole_says_why() {
    let project = project(&kernel("a", "1"));
    let whole = project.compile("k");
    project.take_runs();
    assert!(project.compile(ARGUMENTS) == whole && project.take_compiles() == 0);
    project.kdump("why").prints("it is compiled whole, because it has too few kernels");

    project.write("k/a.cu", source("", "@")).compile("k --incremental -- -rdc=true");
    project.kdump("why").prints("its device code is relocatable");

    // Only a kernel names this instance.
    let hidden = "template <class T> __global__ void taken(T *) {}\n";
    project.write("k/a.cu", source(hidden, "@ == 3 ? (long)taken<int> : 0")).compile(ARGUMENTS);
    project.kdump("why").prints("it is compiled whole, because");

    project.write("k/a.cu", [b"const char *latin = \"\xe9\";\n", source("", "@").as_bytes()].concat());
    project.kdump("compile k --incremental --out o").exits(1).reports("invalid multibyte character");
}

/// Twelve templates with two instances each, some of them private, and a kernel of CUB's kind from a system header.
fn library() -> String {
    let mut text = format!("#include <outside.h>\n{}__device__ int calls;\n", heavy_function());
    for number in 0..12 {
        let linkage = ["", "static"][number % 2];
        text += &format!(
            "template <class T> {linkage} __global__ void t{number}(T *x) {{\n  *x = heavy(calls++) + 70{number:02};\n}}\n\
             template <class T> void run{number}(T *x) {{ t{number}<<<1, 1>>>(x); }}\n\
             void launch{number}(int *i, float *f) {{ run{number}(i); run{number}(f); }}\n"
        );
    }
    text + "namespace { __global__ void hidden(int *x) { *x = 1; } }\n\
            int main(int count, char **) { if (count > 9) { hidden<<<1, 1>>>(0); launch_outside<int>(); } }\n"
}

#[test]
fn a_library_of_templates_links_and_has_the_same_code() {
    let mut project = project(&library());
    let outside = "template <class T> __global__ void outside() {}\n\
                   template <class T> void launch_outside() { outside<T><<<1, 1>>>(); }\n";
    project.write("system/outside.h", outside);
    project.set("NVCC", tools::cuda_tool("nvcc"));
    let call = "$NVCC -arch=sm_80 -isystem system -c k/a.cu";
    let standing_in = project.with("KDUMP_INCREMENTAL", "1");
    let incrementally = || standing_in.kdump(&format!("exec -- sh -c '{call} -o joined.o'")).succeeds();
    incrementally();
    assert_eq!(take_generations(&project) > 3, can_split(Route::Nvcc), "{}", project.kdump("why").stdout);

    project.write("k/a.cu", library().replace("+ 7005;", "+\n 7777;"));
    incrementally();
    assert_eq!(take_generations(&project), 1);
    project.kdump("stats --cache").omits("passed on");

    project.shell(&format!("{call} -o whole.o")).succeeds();
    let [joined, whole] = ["joined.o", "whole.o"].map(|object| {
        let symbols = project.shell(&format!("nm {object} | cut -c18-")).succeeds().stdout;
        (symbols, tools::by_kernel(&tools::sass_of(&project.root.join(object))))
    });
    assert!(joined == whole && whole.1.len() == 26);
    let runtime = format!("-L{0}/lib -L{0}/lib64", tools::cuda_for_clang().display());
    project.shell(&format!("g++ joined.o {runtime} -lcudart_static -ldl -lrt -lpthread; ./a.out")).succeeds();

    let mut story = Story::begin(project, "k --incremental --arch 80,90 --emit object,fatbin -- -isystem system");
    story.write("k/a.cu", library().replace("+ 7002;", "+\n 7778;"));
    assert!(story.rebuild().1);
}
