//! Objects and static libraries.

use std::fs;

use kdump_tests::{Crate, Project, Route, Story, on_both_routes, tools};

on_both_routes!(
    a_program_links_and_calls_a_library,
    objects_are_the_same_from_any_checkout,
    two_libraries_from_one_source_link_together,
    a_file_that_the_assembler_reads_is_never_stale,
    relocatable_device_code_is_linked
);

/// Host code that needs the C++ library and the CUDA runtime, beside a kernel whose name is private.
fn source(name: &str) -> String {
    format!(
        "#include <string>\n#ifndef __CUDA_ARCH__\n#include \"{name}_host.h\"\n#else\nint host_value();\n#endif\n\
         namespace {{ __global__ void work(int *out) {{ *out = 7001; }} }}\n\
         extern \"C\" int {name}(int *out) {{\n  if (out) work<<<1, 1>>>(out);\n  \
         return std::stoi(std::to_string(host_value())) + (cudaGetErrorName(cudaSuccess)[0] != 'c');\n}}\n"
    )
}

fn write_host_value(project: &Project, name: &str, value: u32) {
    project.write(format!("k/{name}_host.h"), format!("static int host_value() {{ return {value}; }}\n"));
}

fn calling(functions: &[&str]) -> String {
    let declarations: String = functions.iter().map(|name| format!("safe fn {name}(out: usize) -> i32;")).collect();
    format!(
        "{{ unsafe extern \"C\" {{ {declarations} }} {} }}",
        functions.iter().map(|name| format!("{name}(0)")).collect::<Vec<_>>().join(" + ")
    )
}

fn a_program_links_and_calls_a_library(route: Route) {
    let script =
        r#"build.dir("k").arch("80").arch_for("b.cu", "80,90").flag_for("b.cu", "-DFOR_B").compile_lib("gpu")"#;
    let package = Crate::new(route, script, &calling(&["a", "b"]));
    package.write("k/a.cu", format!("#ifdef FOR_B\n#error\n#endif\n{}", source("a")));
    package.write("k/b.cu", format!("#ifndef FOR_B\n#error\n#endif\n{}", source("b")));
    write_host_value(&package, "a", 1);
    write_host_value(&package, "b", 20);
    assert_eq!(package.cargo("run").succeeds().omits("warning").stdout, "21");
    assert_eq!(package.take_compiles(), 3);
    package.is_fresh();

    let archive = package.output("libgpu.a");
    assert_eq!(tools::sass_of(&archive).iter().filter(|line| line.starts_with("Function")).count(), 3);
    assert_eq!(package.shell(&format!("ar t {}", archive.display())).stdout, "a.sm_80.o\nb.sm_80+sm_90.o\n");
    package.kdump("show a --stage preprocessed --arch host").prints("return 1;");
    // Only from sm_90 on is the stack pointer loaded by this instruction.
    package.kdump("show b --stage sass --arch 90").prints("LDC R1, ");
    package
        .shell("cargo kdump show b --stage object > ../b.o; readelf --debug-dump=decodedline ../b.o")
        .succeeds()
        .prints("b.cu");

    write_host_value(&package, "a", 2);
    assert_eq!(package.run(), "22");
    assert_eq!(package.listed("", "outcome"), ["compiled", "hit"]);

    let bytes = fs::read(&archive).unwrap();
    package.take_runs();
    package.cargo("clean -p demo").succeeds();
    package.run();
    assert_eq!(package.take_runs(), [""; 0]);
    assert!(fs::read(&archive).unwrap() == bytes);
    Crate(package.with("KDUMP_CACHE", "verify")).run();
    assert!(fs::read(&archive).unwrap() == bytes);

    let loads = || package.shell("readelf --dynamic target/debug/demo").succeeds();
    loads().omits("libcudart");
    package.set_script(".", &script.replace("build", "build.cudart(\"shared\")"));
    assert_eq!(package.run(), "22");
    loads().prints("libcudart.so");
}

fn objects_are_the_same_from_any_checkout(route: Route) {
    let project = Project::new(route);
    project.write("k/a.cu", source("a"));
    write_host_value(&project, "a", 1);
    let mut story = Story::begin(project, "k --emit object");
    story.root = story.checkout("another checkout").root;
    story.hits();
    write_host_value(&story, "a", 2);
    assert!(story.rebuild().1);

    story.kdump("compile k --emit object --out o --no-line-tables").succeeds();
    story.shell("readelf --sections o/a.sm_80.o").succeeds().prints(".nv_fatbin").omits(".debug");
    story.shell("g++ -shared o/a.sm_80.o -o o/position-independent.so").succeeds();
    story.shell("mkdir work; cargo kdump show a --stage log | WORK=$PWD/work sh -e; test -s work/unit.o").succeeds();
}

fn a_file_that_the_assembler_reads_is_never_stale(route: Route) {
    let project = Project::new(route);
    let embedding =
        format!("#ifndef __CUDA_ARCH__\nasm(\".incbin \\\"{}/data\\\"\");\n#endif\n", project.root.display());
    project.write("a.cu", embedding + &kdump_tests::kernel("a", "1"));
    for data in ["the first text", "the second text"] {
        project.write("data", data).kdump("compile a.cu --out o --emit object").succeeds().reports("is not cached");
        assert!(project.read("o/a.sm_80.o").contains(data));
    }
}

fn relocatable_device_code_is_linked(route: Route) {
    let script = r#"build.dir("k").arch("80,90").relocatable(true).compile_lib("gpu")"#;
    let package = Crate::new(route, script, &calling(&["a"]));
    let caller = "__device__ int far(int);\n__global__ void work(int *out) { *out = far(*out); }\n\
                  extern \"C\" int a(int *out) { if (out) work<<<1, 1>>>(out); return 5; }\n";
    package.write("k/one/same.cu", caller).write("k/two/same.cu", "__device__ int far(int x) { return x + 7001; }\n");
    assert_eq!(package.run(), "5");
    assert_eq!(package.listed("", "name"), ["device-link", "one-same", "two-same"]);
    package.kdump("show device-link --arch 90").succeeds().prints("0x1b59").prints("_Z4workPi");
    package.kdump("status").succeeds();

    let bytes = fs::read(package.output("libgpu.a")).unwrap();
    Crate(package.with("KDUMP_CACHE", "off")).run();
    assert!(fs::read(package.output("libgpu.a")).unwrap() == bytes);
    package.run();
    assert_eq!(package.listed("", "outcome"), ["hit"; 3]);

    package.write("k/two/same.cu", "__device__ int near(int x) { return x; }\n");
    package.cargo("build").exits(101).reports("Undefined reference to '_Z3fari'");
}

fn two_libraries_from_one_source_link_together(route: Route) {
    let script = r#"
        for (name, value) in [("a", "1"), ("b", "20")] {
            build.clone().file("k/same.cu").relocatable(true).define("NAME", name).define("VALUE", value).compile_lib(name)?;
        }
        Ok(())"#;
    let package = Crate::new(route, script, &calling(&["a", "b"]));
    let source = "static __global__ void work(int *out) { *out = VALUE; }\n\
                  extern \"C\" int NAME(int *out) { if (out) work<<<1, 1>>>(out); return VALUE; }\n";
    package.write("k/same.cu", source);
    assert_eq!(package.cargo("run").succeeds().omits("warning").stdout, "21");
    let id = package.listed("same", "id").remove(0);
    package
        .shell(&format!(
            "mkdir ../work; cargo kdump show {id} --stage log | WORK=$PWD/../work sh -e; test -s ../work/unit.o"
        ))
        .succeeds();
}
