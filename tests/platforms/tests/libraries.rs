//! Build scripts.

use kdump_build::internal::os::platform;
use kdump_platform_tests::{KERNEL, Project, program, succeed};

const TARGET: &str = if cfg!(windows) {
    "x86_64-pc-windows-msvc"
} else if cfg!(target_arch = "aarch64") {
    "aarch64-unknown-linux-gnu"
} else {
    "x86_64-unknown-linux-gnu"
};

/// Gives what the script tells Cargo.
pub fn run_script(project: &Project, what: &str) -> String {
    let out_dir = project.root.join("target/debug/build/demo-1/out");
    std::fs::create_dir_all(&out_dir).unwrap();
    project.write("target/CACHEDIR.TAG", "");
    let mut script = project.command(program("build-script"));
    script.arg(what).env("OUT_DIR", out_dir).env("CARGO_MANIFEST_DIR", &project.root);
    script.envs([("TARGET", TARGET), ("HOST", TARGET), ("OPT_LEVEL", "0"), ("DEBUG", "false")]);
    let told = succeed(script.envs([("CARGO_PKG_NAME", "demo"), ("CARGO_PKG_VERSION", "0.1.0")]));
    assert!(!told.contains("cargo:warning"), "{told}");
    told
}

pub fn library(project: &Project) -> String {
    let name = if platform::USES_MSVC { "kernels.lib" } else { "libkernels.a" };
    project.read(format!("target/debug/build/demo-1/out/{name}"))
}

#[test]
#[ignore]
fn bindings_are_written_and_the_headers_are_watched() {
    let project = Project::default();
    project.write("kernels/k.cu", KERNEL).define_value("kernels/value.h", 7001);
    let told = run_script(&project, "bindings");
    assert!(told.contains(&format!("rerun-if-changed={}\n", project.root.join("kernels").display())), "{told}");
    assert!(project.read("target/debug/build/demo-1/out/kdump/kernels/k.sm_80.ptx").contains("7001"));
    assert!(project.read("target/debug/build/demo-1/out/kernels.rs").contains("pub const K"));
}

#[test]
#[ignore]
fn relocatable_code_is_linked_into_a_library_and_then_hits() {
    let project = Project::default();
    project.write("kernels/a.cu", "__device__ int twice(int x) { return 2 * x; }\n");
    project.write("kernels/b.cu", "__device__ int twice(int);\n__global__ void k(int *x) { *x = twice(*x); }\n");
    let told = run_script(&project, "relocatable");
    for name in ["static=kernels", "cudadevrt", "cudart_static"] {
        assert!(told.contains(&format!("rustc-link-lib={name}\n")), "{told}");
    }
    let first = library(&project);
    assert!(first.contains("__cudaRegisterLinkedBinary"));

    std::fs::remove_dir_all(project.root.join("target")).unwrap();
    run_script(&project, "relocatable");
    assert!(library(&project) == first);
    let status = project.kdump("stats --cache --json");
    assert!(status.contains("\"hits\": 3") && status.contains("\"misses\": 3"), "{status}");
}
