//! Finding toolchains, and `doctor`.

use std::fs;
use std::os::unix::fs::symlink;
use std::path::Path;

use kdump_tests::{Project, Route, kernel, toolkits, tools};

fn link(target: &Path, path: &Path) {
    fs::create_dir_all(path.parent().unwrap()).unwrap();
    symlink(target, path).unwrap();
}

/// The path and the reason that `doctor` gives for a tool.
fn found(project: &Project, name: &str) -> [String; 2] {
    // The routes fail at once on this architecture, which saves trying them.
    let report = project.with("KDUMP_ARCH", "none").kdump("doctor --json").json();
    let tool = report["tools"].as_array().unwrap().iter().find(|tool| tool["name"] == name).unwrap();
    ["path", "reason"].map(|field| tool[field].as_str().unwrap_or_default().to_owned())
}

#[test]
fn toolkits_are_found_where_people_have_them_and_settings_win() {
    let mut project = Project::new(Route::Nvcc);
    let real = tools::cuda();
    let other = toolkits::wrapped().join("cuda");
    project = project.with("PATH", project.outside("bin"));
    project.unset("CUDA_HOME");
    let expect = |project: &Project, root: &Path, reason: &str| {
        assert_eq!(found(project, "CUDA toolkit"), [root.to_str().unwrap(), reason])
    };

    // Debian's Python has a name of its own for the folder.
    link(&other, &project.outside("home/.local/lib/python3.11/dist-packages/nvidia/cu13"));
    expect(&project, &other, "NVIDIA's Python wheels");
    link(&real, &project.outside("venv/lib/python3.11/site-packages/nvidia/cu13"));
    expect(project.set("VIRTUAL_ENV", project.outside("venv")), &real, "NVIDIA's Python wheels");
    expect(project.set("CONDA_PREFIX", &other), &other, "the active conda environment");
    // Debian's nvcc is a script.
    tools::write_script(
        &project.outside("bin/nvcc"),
        &format!("PATH=/usr/bin exec '{}/bin/nvcc' \"$@\"", real.display()),
    );
    expect(&project, &real, "nvcc is on PATH");
    expect(project.set("CUDA_PATH", &other), &other, "named by CUDA_PATH");
    expect(project.set("CUDA_HOME", &real), &real, "named by CUDA_HOME");
    link(&other.join("bin/nvcc"), &project.outside("linked/nvcc"));
    expect(project.set("NVCC", project.outside("linked/nvcc")), &other, "named by NVCC");
}

#[test]
fn clang_is_paired_with_the_opt_of_its_own_llvm() {
    let mut project = Project::new(Route::Bare);
    let bin = project.outside("bin");
    project.unset("KDUMP_CLANG").set("PATH", &bin);
    let clang = tools::llvm_tool("clang");
    let old = format!("'{}' \"$@\" 2>&1 | /bin/sed 's/version 22[.0-9]*/version 14.0.6/' >&2", clang.display());
    tools::write_script(&bin.join("clang"), &old);
    tools::write_script(&bin.join("opt"), "echo 'LLVM version 14.0.6'");
    project
        .write("a.cu", kernel("a", "1"))
        .kdump("compile a.cu --out o")
        .exits(1)
        .reports("is clang 14.0.6, and kdump needs clang");

    tools::write_script(&bin.join("clang-22"), &format!("exec '{}' \"$@\"", clang.display()));
    assert_eq!(found(&project, "clang"), [bin.join("clang-22").to_str().unwrap(), "the newest on PATH"]);
    assert_eq!(found(&project, "opt")[0], tools::llvm_tool("opt").to_str().unwrap());
    project.kdump("compile a.cu --out o").succeeds();
}

#[test]
fn doctor_tries_each_route_and_gives_cures() {
    let mut project = Project::new(Route::Nvcc);
    project
        .unset("KDUMP_COMPILER")
        .kdump("doctor")
        .succeeds()
        .prints("Builds use: nvcc")
        .prints("CUDA, clang to object: works")
        .prints("C, cc to asm: works")
        .prints("OpenCL C, clang to ptx: works")
        .prints("MLIR, mlir to ptx: works")
        .prints("Rust, rustc to asm: works");
    project
        .set("CUDA_HOME", "none")
        .kdump("doctor")
        .succeeds()
        .prints("Builds use: clang")
        .prints("clang to ptx: works")
        .prints("nvcc to ptx: fails")
        .prints("pip install");
    project
        .set("KDUMP_CLANG", "/no/clang")
        .kdump("doctor")
        .exits(1)
        .prints("Builds use: no compiler")
        .prints("KDUMP_CLANG is `/no/clang`");
    assert!(!project.cache().exists());
}

#[test]
fn unsupported_pairs_name_both_versions_and_the_way_out() {
    let mut project = Project::new(Route::Nvcc);
    project.write("a.cu", kernel("a", "1"));
    let cuda = format!("CUDA {}", project.kdump("doctor --json").json()["tools"][0]["version"].as_str().unwrap());
    project
        .kdump("compile a.cu --out o --arch 35")
        .exits(1)
        .reports(&format!("{cuda} does not support the architecture sm_35"))
        .reports("sm_80")
        .reports("an older toolkit");
    project
        .kdump("compile a.cu --out o --arch 35 --compiler clang --emit cubin")
        .exits(1)
        .reports("sm_35")
        .reports("CUDA");

    let future = project.outside("bin/g++-99");
    tools::write_script(
        &future,
        "case \"$*\" in *-###*) g++ \"$@\" 2>&1 | sed 's/^gcc version [^ ]*/gcc version 99.1.0/' ;; *-MD*) exec g++ -U__GNUC__ -D__GNUC__=99 \"$@\" ;; *) exec g++ \"$@\" ;; esac",
    );
    project
        .with("NVCC_CCBIN", future)
        .kdump("compile a.cu --out o")
        .exits(1)
        .reports(&format!("{cuda} does not support gcc 99.1.0"))
        .reports("Set NVCC_CCBIN");

    // A toolkit that lacks a header which clang's own headers include is what a newer toolkit is to an older clang.
    let include = project.own_tools().join("cuda/include");
    fs::remove_file(&include).unwrap();
    for entry in tools::cuda_for_clang().join("include").read_dir().unwrap().flatten() {
        link(&entry.path(), &include.join(entry.file_name()));
    }
    fs::remove_file(include.join("curand_mtgp32_kernel.h")).unwrap();
    project.kdump("compile a.cu --out o --compiler clang").exits(1).reports("pip install nvidia-curand");
    fs::remove_file(include.join("driver_types.h")).unwrap();
    project
        .kdump("compile a.cu --out o --compiler clang")
        .exits(1)
        .reports("clang 22")
        .reports(&format!("too old for {cuda}"))
        .reports("KDUMP_CLANG");
}
