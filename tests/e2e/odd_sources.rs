//! The views, on sources and paths that are not of the plainest kind.

use kdump_tests::samples::OPENCL;
use kdump_tests::{Crate, Project, Route, kernel, on_both_routes};

on_both_routes!(comments_in_inline_ptx_are_no_code, a_line_is_found_by_any_path_in_any_script);

fn comments_in_inline_ptx_are_no_code(route: Route) {
    let project = Project::new(route);
    let source = |comment: &str, value: u32| {
        format!(r#"extern "C" __global__ void k(int *a) {{ asm("{comment} mov.u32 %0, {value};" : "=r"(*a)); }}"#)
    };
    project.write("a.cu", source("/* first\\n ret; }\\n */", 11)).compile("a.cu");
    project.write("a.cu", source("/* see http://x */ // /* \\n", 11)).compile("a.cu");
    project.kdump("diff --exit-code").succeeds();
    project.write("a.cu", source("/* ; // */", 22)).compile("a.cu");
    project.kdump("diff k --exit-code").exits(1).prints(", 11;").prints(", 22;");
}

fn a_line_is_found_by_any_path_in_any_script(route: Route) {
    let project = Project::new(route);
    project.write("Cargo.toml", "[package]\nname = \"demo\"\nedition = \"2024\"\n").write("src/lib.rs", "");
    project.write("ядра/été 1.cu", kernel("k", "0x7777")).compile("ядра");
    for stage in ["ptx", "sass"] {
        project.kdump(&format!("show k --stage {stage} --source")).prints("ядра/été 1.cu:2  out[");
    }
    for path in ["ядра", "../ядра", "$PWD/../ядра", "./../src/../ядра"] {
        project.shell(&format!("cd src; cargo-kdump show --line \"{path}/été 1.cu:2\"")).succeeds().prints("30583");
    }
}

#[test]
fn a_constant_counts_for_the_kernel_that_uses_it() {
    let changed = |project: &Project| -> Vec<String> {
        let parts = project.kdump("diff --stage sass --json").succeeds().json()["units"][0]["parts"].take();
        let kernels = parts.as_array().unwrap().iter().filter(|part| part["kind"] == "kernel");
        kernels.map(|part| part["name"].as_str().unwrap().to_owned()).collect()
    };
    let cuda = Project::new(Route::Nvcc);
    let opencl = OPENCL.project();
    for value in ["0.3", "0.7"] {
        let scale =
            |name: &str, value: &str| format!("extern \"C\" __global__ void {name}(double *a) {{ *a *= {value}; }}\n");
        cuda.write("a.cu", scale("edited", value) + &scale("left", "0.9")).compile("a.cu");
        let text =
            format!("kernel void left(global int *a) {{ *a = 2; }}\nkernel void edited() {{ printf(\"{value}\"); }}\n");
        opencl.write("k/a.cl", text).compile("k");
    }
    assert_eq!(changed(&cuda), ["edited"]);
    assert!(!changed(&opencl).contains(&"left".to_owned()));
    opencl.kdump("diff left --stage sass --exit-code").succeeds();
}

#[test]
fn one_build_does_not_hide_another() {
    let project = Project::new(Route::Nvcc);
    project.write("k/a.cu", kernel("a", "1")).write("k/b.cu", kernel("b", "2"));
    project.compile("k --exclude a.cu");
    project.compile("k --exclude b.cu");
    assert_eq!(project.listed("", "name"), ["a", "b"]);

    let package = Crate::new(Route::Nvcc, "build.dir(\"kernels\").compile(\"kernels\")", "A");
    package.write("kernels/a.cu", kernel("a", "1"));
    package.cargo("build").succeeds();
    package.with("KDUMP_SKIP", "1").shell(&format!("{:?} check", env!("CARGO"))).succeeds();
    assert_eq!(package.listed("", "name"), ["a"]);
}

#[test]
fn a_dot_in_a_name_does_not_make_it_an_earlier_output() {
    let project = Project::new(Route::Bare);
    project.write("a.c", "int a(void) { return 1; }\n").write("gemm.fp16.c", "int gemm(void) { return 2; }\n");
    for cpu in ["znver3", "skylake"] {
        project.kdump(&format!("compile . --out . --arch {cpu} --emit ir,opt-ir,asm")).succeeds().reports("2 units");
    }
}

#[test]
fn a_parent_that_ignores_the_ends_of_children_does_no_harm() {
    let project = Project::new(Route::Bare);
    project.write("a.c", "int a(void) { return 1; }\n");
    project.shell("env --ignore-signal=CHLD cargo-kdump compile a.c --out o").succeeds();
}
