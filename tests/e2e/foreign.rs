//! Files that kdump did not build, against what cuobjdump says of them.

use std::collections::BTreeSet;
use std::fs;

use kdump_tests::{Project, Ran, Route, kernel, tools};

/// Runs the toolkit's programs without kdump.
fn toolkit(project: &Project, script: &str) -> Ran {
    project.shell(&format!("set -e; PATH={:?}:$PATH; {script}", tools::cuda().join("bin"))).succeeds()
}

/// Each kernel's architecture, symbol and registers.
fn measured(project: &Project, file: &str) -> BTreeSet<String> {
    let kernels = project.kdump(&format!("stats --json --from {file}")).succeeds().json()["kernels"].take();
    let row =
        |one: &serde_json::Value| format!("{} {} {}", one["arch"], one["kernel"], one["registers"]).replace('"', "");
    kernels.as_array().unwrap().iter().map(row).collect()
}

fn by_cuobjdump(project: &Project, file: &str) -> BTreeSet<String> {
    let rows = r#"/^arch = / { arch = $3 } /Function/ { name = $2 } /REG:/ { split($1, r, ":"); print arch, substr(name, 1, length(name) - 1), r[2] }"#;
    toolkit(project, &format!("cuobjdump -res-usage {file} | awk '{rows}'")).stdout.lines().map(Into::into).collect()
}

#[test]
fn every_kind_of_file_is_known_by_its_content() {
    let project = Project::new(Route::Nvcc);
    project.write("a.cu", include_str!("../kernels/spill.cu")).write("b.cu", kernel("other", "out[1] * 3"));
    project.write("main.c", "int main() { return 0; }\n");
    toolkit(
        &project,
        "mkdir f; ARCHS='-gencode arch=compute_80,code=sm_80 -gencode arch=compute_90,code=[sm_90,compute_90]'
         nvcc $ARCHS -lineinfo -Xcompiler -fPIC -c a.cu -o f/object
         nvcc $ARCHS -Xfatbin -compress-all -Xcompiler -fPIC -c b.cu -o b.o
         nvcc $ARCHS -fatbin b.cu -o f/fatbin
         nvcc -arch=sm_80 -ptx b.cu -o f/ptx
         ptxas -arch=sm_80 f/ptx -o f/cubin
         ar rc f/static f/object b.o
         g++ -shared f/object b.o -o f/shared
         gcc main.c f/object -Wl,--unresolved-symbols=ignore-all -o f/program",
    );
    for file in ["f/object", "f/fatbin", "f/static", "f/shared", "f/program"] {
        let expected = by_cuobjdump(&project, file);
        assert!(expected.len() >= 2);
        assert_eq!(measured(&project, file), expected, "{file}");
    }
    let other = by_cuobjdump(&project, "f/fatbin").pop_first().unwrap();
    for file in ["f/ptx", "f/cubin"] {
        assert_eq!(measured(&project, file), [other.clone()].into(), "{file}");
    }
    project.write("f/notes.txt", "no code");
    assert_eq!(measured(&project, "f"), by_cuobjdump(&project, "f/static"));

    project
        .kdump("show heavy --from f/shared --arch 80 --stage sass --source")
        .prints("a[0] = sum;")
        .prints("STG")
        .omits("DMUL");
    project.kdump("show other --from f/static --stage ptx").prints("mul.lo.s32");
    project.kdump("advise --from f/program").prints("a.cu:8").prints("[local-array]");
    project.kdump("report --from f/shared --out r.html").succeeds().reports("3 kernels");

    project.write("b.cu", kernel("other", "out[1] / out[2]"));
    toolkit(&project, "nvcc -arch=sm_80 -cubin b.cu -o newer");
    project.kdump("diff --baseline f/cubin --from newer --stage sass --exit-code").exits(1).prints("MUFU.RCP");
    project.kdump("check --baseline f/cubin --from newer").exits(1).prints("instructions");
    project.compile("b.cu");
    project.kdump("check --baseline f/fatbin").exits(1).prints("instructions");
}

#[test]
fn ptx_that_a_rust_program_includes_is_found() {
    let project = Project::new(Route::Nvcc);
    project
        .write("a.cu", kernel("first", "1"))
        .write("b.cu", kernel("second", "2"))
        .kdump("compile a.cu b.cu --out .")
        .succeeds();
    let main = r#"fn main() { println!("before{}{}after", std::hint::black_box(include_str!("a.sm_80.ptx")), std::hint::black_box(include_str!("b.sm_80.ptx"))); }"#;
    project.write("main.rs", main).shell(&format!("{:?} -O main.rs", tools::rustc())).succeeds();
    project.kdump("stats --from main").succeeds().prints("first").prints("second");
}

#[test]
fn a_large_library_is_listed_whole_and_one_kernel_is_disassembled_alone() {
    let project = Project::new(Route::Nvcc);
    let library = tools::cuda_for_clang().join("lib/libcurand.so.10");
    let listed =
        toolkit(&project, &format!("cuobjdump -symbols {library:?} | awk '/STO_ENTRY/ {{ print $NF }}'")).stdout;
    project.take_processes();
    let units = project.kdump(&format!("list --json --from {library:?}")).succeeds().json()["units"].take();
    let kernels = units.as_array().unwrap().iter().flat_map(|unit| unit["kernels"].as_array().unwrap());
    let names: BTreeSet<_> = kernels.map(|kernel| kernel["name"].as_str().unwrap()).collect();
    assert!(names.len() > 20 && names == listed.lines().collect());

    let name = names.last().unwrap();
    project.kdump(&format!("show {name} --from {library:?} --arch 80 --stage sass")).succeeds().prints("EXIT");
    let runs: Vec<_> = project.take_processes().into_iter().filter(|run| run.contains("nvdisasm")).collect();
    assert!(runs.len() == 1 && runs[0].contains("-fun"), "{runs:?}");
}

#[test]
fn files_without_code_or_damaged_get_clear_errors() {
    let project = Project::new(Route::Nvcc);
    project.write("a.cu", kernel("k", "1")).write("text", "hello\n").write("nothing/empty", "");
    for file in ["text", "nothing/empty", "nothing", "/bin/sh"] {
        project.kdump(&format!("list --from {file}")).exits(1).reports(file).reports("GPU code");
    }
    toolkit(
        &project,
        "nvcc -arch=sm_80 -cubin a.cu; nvcc -arch=sm_80 -Xfatbin -compress-all -fatbin a.cu; nvcc -arch=sm_80 -c a.cu",
    );
    for file in ["a.cubin", "a.fatbin", "a.o"] {
        let whole = fs::read(project.root.join(file)).unwrap();
        project.write("cut", &whole[..whole.len() / 2]).kdump("list --from cut").exits(1).reports("cannot read cut: ");
        // Wherever a file is spoiled, it is read or refused.
        for place in (0..whole.len() - 8).step_by(whole.len() / 40) {
            let mut spoiled = whole.clone();
            spoiled[place..place + 8].fill(0xff);
            let ran = project.write("spoiled", spoiled).kdump("list --kernels --from spoiled").omits("panicked");
            assert!(ran.code == Some(0) || ran.stderr.contains("spoiled"), "{file} at {place}: {}", ran.stderr);
        }
    }
}

#[test]
fn relocatable_code_is_not_hidden_by_another_architecture_s() {
    let project = Project::new(Route::Nvcc);
    project.write("a.cu", kernel("a", "1"));
    toolkit(
        &project,
        "mkdir o; nvcc -cubin -arch=sm_80 a.cu -o o/a.cubin; nvcc -cubin -rdc=true -arch=sm_90 a.cu -o o/b.cubin",
    );
    project.kdump("list --from o").succeeds().prints("sm_80").prints("sm_90");
}
