//! What differs between releases of CUDA. `scripts/toolchains.sh` runs these on each.

use std::fs;

use kdump_tests::{Crate, Project, Route, Story, kernel, on_both_routes, tools};

on_both_routes!(
    private_names_are_the_same_in_every_run,
    variants_of_one_source_link_together,
    a_crate_builds_candle_s_kernels_and_every_view_reads_them,
);

/// It has no public symbol, so nvcc would name its private ones after its own process id.
const PRIVATE: &str = "void enrol(void (*)(int *));\nstatic __device__ int count;\n\
                       namespace { __global__ void fill(int *out) { *out = WIDTH + count++; } }\n\
                       static void run(int *out) { fill<<<1, 1>>>(out); }\nstatic int enrolled = (enrol(run), 0);\n";

fn private_names_are_the_same_in_every_run(route: Route) {
    let project = Project::new(route);
    project.write("k/a.cu", PRIVATE);
    let other = project.checkout("other checkout");
    for options in ["--emit ptx,cubin,fatbin", "--emit object", "--emit object -- -rdc=true"] {
        let arguments = format!("k -D WIDTH=1 --arch 80,86 {options}");
        assert!(project.compile(&arguments) == other.compile_cold(&arguments), "{options}");
        other.compile(&arguments);
        assert_eq!(other.take_runs(), [""; 0], "{options}");
    }
}

fn variants_of_one_source_link_together(route: Route) {
    let project = Project::new(route);
    project.write("a.cu", PRIVATE);
    for (out, flags) in ["-DWIDTH=7001", "-DWIDTH=7002", "-DWIDTH=7002 --use_fast_math"].iter().enumerate() {
        project.kdump(&format!("compile a.cu --emit object --out {out} -- -rdc=true {flags}")).succeeds();
    }
    let nvcc = tools::cuda_tool("nvcc");
    project.shell(&format!("{nvcc:?} -arch=sm_80 -dlink ?/a.sm_80.o -o linked.o")).succeeds();
    project.shell("ld -r linked.o ?/a.sm_80.o -o all.o").succeeds();
    let code = tools::sass_of(&project.root.join("linked.o")).concat();
    assert_eq!([code.matches("0x1b59").count(), code.matches("0x1b5a").count()], [1, 2]);
}

/// nvcc gives the linker such a kernel as a weak symbol, so two with one name would silently become one.
#[test]
fn kernels_over_private_types_stay_apart_in_a_program() {
    let source = |name: &str| {
        format!(
            "namespace {{ struct Private {{}}; }}\ntemplate <class T> __global__ void apply(T) {{}}\n\
             void *{name}() {{ return (void *)apply<Private>; }}\n"
        )
    };
    let mut project = Project::new(Route::Nvcc);
    project.write("one/a.cu", source("NAME")).write("two/a.cu", source("third"));
    let main = "void *first(), *second(), *third(), *fourth();\n\
                int main() { return first() == second() || third() == fourth(); }\n";
    project.write("three/a.cu", source("fourth")).write("main.cpp", main);
    // Two variants of one source, and then two sources of one name.
    let builds = [("one", "-D NAME=first"), ("one", "-D NAME=second"), ("two", ""), ("three", "")];
    for (out, (folder, options)) in builds.into_iter().enumerate() {
        project.root.push(folder);
        project.kdump(&format!("compile a.cu --emit object --out ../{out} {options}")).succeeds();
        project.root.pop();
    }
    let nvcc = tools::cuda_tool("nvcc");
    let libraries = tools::cuda_for_clang().join("lib");
    project
        .shell(&format!("{nvcc:?} -arch=sm_80 -L {libraries:?} main.cpp ?/a.sm_80.o -o program; ./program"))
        .succeeds();
}

#[test]
fn a_device_link_takes_the_host_compiler_of_its_units_and_is_cached() {
    let mut project = Project::new(Route::Nvcc);
    project.set("NVCC_CCBIN", "/no/such/g++").write("k/a.cu", kernel("a", "1"));
    let host = tools::host_compiler();
    let story = Story::begin(project, &format!("k --emit object -- -rdc=true -ccbin {}", host.display()));
    story.repeats();
    assert_eq!(story.listed("", "outcome"), ["hit", "hit"]);
}

fn a_crate_builds_candle_s_kernels_and_every_view_reads_them(route: Route) {
    let files = tools::candle_samples(route).map(|name| format!("k/{name}.cu"));
    let script = format!(r#"build.files({files:?}).flag("--expt-relaxed-constexpr").compile("kernels")"#);
    let package = Crate::new(route, &script, "SORT_KERNELS.join(\" \")");
    tools::copy(&tools::candle().join("src"), &package.root.join("k"));
    assert!(package.run().contains("asort_asc_f32"));
    package.cargo("clean -p demo").succeeds();
    package.take_runs();
    package.run();
    assert_eq!((package.take_runs(), package.listed("", "outcome")), (Vec::new(), vec!["hit".to_owned(); 3]));

    package.kdump("show asort_asc_f32 --stage sass --source").succeeds().prints("BAR.SYNC").prints("__syncthreads");
    package.kdump("show asort_asc_f32 --source").succeeds().prints("bar.sync").prints("__syncthreads");
    package.kdump("graph asort_asc_f32 --stage sass").succeeds().prints("digraph");
    package.kdump("report sort --out ../report.html").succeeds().omits("warning");
    package.kdump("extract sort --out ../files --stage cubin").succeeds();
    let usage = package.shell(&format!("{:?} -res-usage ../files/*.cubin", tools::cuda_tool("cuobjdump"))).stdout;
    let registers = usage.split("Function asort_asc_f32:").nth(1).unwrap().split("REG:").nth(1).unwrap();
    let figures = package.kdump("stats asort_asc_f32 --json").succeeds().json();
    assert_eq!(figures["kernels"][0]["registers"].to_string(), registers.split(' ').next().unwrap());

    package.write("k/sort.cu", package.read("k/sort.cu").replacen("__syncthreads();", "", 1));
    package.run();
    package.kdump("diff asort_asc_f32 --stage sass").succeeds().prints("BAR.SYNC");
    package.kdump("why sort").succeeds().prints("k/sort.cu changed");
}

/// Releases before 12.6 ignore the variable.
#[test]
fn the_host_compiler_is_the_one_that_the_variable_names() {
    let mut project = Project::new(Route::Nvcc);
    let host = project.outside("host/g++");
    let choose = |number: u32| {
        tools::write_script(&host, &format!("exec {:?} -DVALUE={number} \"$@\"", tools::host_compiler()));
    };
    choose(7001);
    project.set("NVCC_CCBIN", &host).write("k/a.cu", kernel("a", "VALUE"));
    let mut story = Story::begin(project, "k");
    choose(7002);
    story.changes_to("7002");
}

#[test]
fn a_release_that_kdump_has_not_met_runs_by_steps_if_it_can_and_otherwise_whole() {
    let mut project = Project::new(Route::Nvcc);
    project.write("k/a.cu", kernel("a", "7001"));
    let expected = project.compile_cold("k");
    let real = project.own_wrapped_tools().join("cuda/bin/nvcc");
    let future = project.outside("future/nvcc");
    let banner = "Cuda compilation tools, release 99.0, V99.0.1";
    tools::write_script(&future, &format!("[ \"$1\" = --version ] && echo '{banner}' && exit; exec {real:?} \"$@\""));
    project.set("NVCC", future);
    let mut story = Story::begin(project, "k");
    story.hits();
    assert!(story.delivered == expected);

    // Running nvcc as a whole must not hide that a step has made other bytes.
    let append = "for word; do case $word in *.ptx) echo '// Otherwise.' >> $word ;; esac; done";
    story.hook(&format!("[ $tool$probing = cicc ] && {{ \"$real\" \"$@\"; {append}; exit; }}"));
    story.with("KDUMP_CACHE", "verify").kdump("compile k --out o").exits(1).reports("made other bytes");

    // Now its cicc works only for nvcc itself.
    fs::remove_dir_all(story.cache()).unwrap();
    story.hook("[ $tool$probing = cicc ] && [ -z \"$_HERE_\" ] && exit 1");
    story.kdump("compile k --out o --emit ptx,object").succeeds().omits("warning");
    assert_eq!(tools::instructions(&story.read("o/a.sm_80.ptx")), tools::instructions(&story.text()));
    assert!(tools::sass_of(&story.root.join("o/a.sm_80.o")).concat().contains("0x1b59"));
    story.kdump("show a --stage sass").succeeds().prints("0x1b59");
    story.write("k/a.cu", kernel("a", "misspelt")).kdump("compile k --out o").exits(1).reports("misspelt");
}
