//! What line tables cost a stencil that arrives as LLVM IR with full debug data.

use kdump_tests::{Project, Route, tools};

pub fn run() {
    let project = Project::new(Route::Clang).unobserved();
    project.write("stencil.cu", include_str!("../../../kernels/stencil.cu"));
    let flags = "--cuda-device-only --cuda-gpu-arch=sm_80 --cuda-feature=+ptx70 -nocudainc -nocudalib -g --cuda-noopt-device-debug";
    project
        .shell(&format!("clang-22 {flags} -O3 -S -emit-llvm -Xclang -disable-llvm-passes stencil.cu -o full.ll"))
        .succeeds();

    let by_hand = |strip: &str| {
        let target = "-O3 -mcpu=sm_80 -mattr=+ptx88";
        format!(
            "opt-22 -passes={strip} full.ll | opt-22 {target} | llc-22 {target} -dwarf-directory=0 -o full.sm_80.ptx"
        )
    };
    for (way, script) in [
        ("no line tables", by_hand("strip")),
        ("kdump", "cargo-kdump compile full.ll --out .".to_owned()),
        ("strip-nonlinetable-debuginfo", by_hand("strip-nonlinetable-debuginfo")),
    ] {
        project.shell(&script).succeeds();
        let ptxas = |level: &str| {
            project.shell(&format!("{:?} {level} -arch=sm_80 full.sm_80.ptx -o a.cubin", tools::cuda_tool("ptxas")))
        };
        let optimized = if ptxas("-O3").code == Some(0) { "accepts" } else { "refuses" };
        ptxas("").succeeds();
        let instructions =
            tools::sass_of(&project.root.join("a.cubin")).iter().filter(|line| line.contains(';')).count();
        let lines = project.read("full.sm_80.ptx").matches(".loc\t").count();
        println!("{way:30}{lines:4} .loc lines, {instructions:4} instructions; ptxas {optimized} -O3");
    }
}
