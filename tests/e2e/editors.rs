//! `compile-commands`, judged by the real clangd.

use std::path::Path;

use kdump_tests::{Project, Route, amd, tools};

/// It compiles only with the build's folder, macro and standard, and has an error that only a GPU's pass can see.
const SOURCE: &str = r#"#include <value.h>
template <class T> concept Small = sizeof(T) <= SIZE;
template <Small T> __global__ void fill(T *out) { out[threadIdx.x] = VALUE; }
template __global__ void fill(int *);
#if defined(__CUDA_ARCH__) || defined(__HIP_DEVICE_COMPILE__)
__device__ int only_for_the_gpu() { return 1; }
#endif
"#;

/// The errors that clangd would show in a file.
fn errors_in(project: &Project, file: &Path) -> Vec<String> {
    let mut clangd = project.command(tools::llvm_tool("clangd"));
    clangd
        .arg(format!("--check={}", project.root.join(file).display()))
        .args(["--check-locations=false", "--enable-config=false"]);
    let said = String::from_utf8_lossy(&clangd.output().unwrap().stderr).into_owned();
    assert!(said.contains("Compile command from CDB") && said.contains("All checks completed"), "{said}");
    said.lines().filter(|line| line.starts_with("E[")).map(str::to_owned).collect()
}

#[track_caller]
fn is_understood(project: &Project, build: &str) {
    project.write("k/a.cu", SOURCE).write("include/value.h", "#define VALUE 7\n");
    project.kdump(build).succeeds();
    project.kdump("compile-commands").succeeds().reports("1 command");
    assert_eq!(errors_in(project, "k/a.cu".as_ref()), [""; 0], "{}", project.read("compile_commands.json"));

    project.write("k/a.cu", SOURCE.replace("return 1;", "return misspelt;"));
    let errors = errors_in(project, "k/a.cu".as_ref());
    assert!(errors.len() == 1 && errors[0].contains("misspelt"), "{errors:?}");
}

#[test]
fn clangd_reads_a_source_as_each_compiler_did() {
    let compile = "compile k --out o -I include -D SIZE=4";
    is_understood(&Project::new(Route::Nvcc), &format!("{compile} --emit object -- -std=c++20"));
    is_understood(&Project::new(Route::Nvcc), "exec -- nvcc -Iinclude -DSIZE=4 --std=c++20 -arch=sm_80 -ptx k/a.cu");
    is_understood(&Project::new(Route::Bare), &format!("{compile} -- -std=c++20"));
    is_understood(&amd::project(), &format!("{compile} -- -std=c++20"));
}

#[test]
fn clangd_reads_c_as_gcc_and_clang_did() {
    for compiler in ["cc", "clang"] {
        let project = Project::new(Route::Bare);
        project.write("k/a.c", "#include <value.h>\nint value(void) { return VALUE * SIZE; }\n");
        project.write("include/value.h", "#define VALUE 7\n");
        project.kdump(&format!("compile k --out o -I include -D SIZE=4 --compiler {compiler}")).succeeds();
        project.kdump("compile-commands").succeeds();
        assert_eq!(errors_in(&project, "k/a.c".as_ref()), [""; 0], "{}", project.read("compile_commands.json"));
    }
}

#[test]
fn clangd_finds_no_error_in_candle_s_kernels() {
    let project = Project::new(Route::Nvcc);
    project.shell(&format!("cp -r '{}/src' .", tools::candle().display())).succeeds();
    let names = tools::candle_samples(Route::Nvcc).map(|name| format!("src/{name}.cu"));
    project.kdump(&format!("compile {} --out o", names.join(" "))).succeeds();
    project.kdump("compile-commands").succeeds();
    for name in names {
        assert_eq!(errors_in(&project, name.as_ref()), [""; 0], "{name}");
    }
}
