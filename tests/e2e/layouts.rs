//! Toolkits as each installer lays them out. `scripts/toolchains.sh` adds conda's layout and Debian's.

use std::fs;
use std::os::unix::fs::symlink;
use std::path::Path;

use kdump_tests::{Crate, Route, kernel, on_both_routes, toolkits, tools};

on_both_routes!(nvidia_s_installer);

/// Makes a toolkit whose headers and libraries are under `targets`, out of the parts of the real one.
fn lay_out_as_installer(root: &Path) {
    toolkits::mirror(&tools::cuda().join("bin"), &root.join("bin"));
    fs::copy(tools::repository().join("tests/layouts/installer.profile"), root.join("bin/nvcc.profile")).unwrap();
    symlink(tools::cuda().join("nvvm"), root.join("nvvm")).unwrap();
    fs::create_dir_all(root.join("targets/x86_64-linux")).unwrap();
    for (part, link) in [("include", "include"), ("lib", "lib64")] {
        let place = Path::new("targets/x86_64-linux").join(part);
        symlink(tools::cuda_for_clang().join(part), root.join(&place)).unwrap();
        symlink(place, root.join(link)).unwrap();
    }
}

/// A package whose program calls a library that needs the toolkit's headers, its device link and its runtime.
fn package_with_library(route: Route) -> Crate {
    let script = r#"build.dir("k").relocatable(true).compile_lib("gpu")"#;
    let mut package = Crate::new(route, script, "{ unsafe extern \"C\" { safe fn name() -> u8; } name() as char }");
    let host_code = "extern \"C\" char name() { return cudaGetErrorName(cudaSuccess)[0]; }\n";
    package.write("k/a.cu", format!("#include <cuda/std/limits>\n{}{host_code}", kernel("a", "sinf(*out)")));
    package.unset("CUDA_HOME").let_files_settle();
    package
}

fn builds_hits_and_shows(package: &Crate) {
    assert_eq!(package.cargo("run").succeeds().omits("warning").stdout, "c");
    package.cargo("clean -p demo").succeeds();
    package.take_runs();
    assert_eq!((package.run(), package.take_runs()), ("c".to_owned(), Vec::new()));
    package.kdump("show a --stage sass").succeeds().prints("FFMA");
}

fn nvidia_s_installer(route: Route) {
    let mut package = package_with_library(route);
    lay_out_as_installer(&package.outside("cuda-99.9"));
    package.symlink("../cuda", "cuda-99.9");
    let path = format!("{}:{}", package.outside("cuda/bin").display(), package.shell("printf %s $PATH").stdout);
    package.set("PATH", path);
    builds_hits_and_shows(&package);
}

#[test]
#[ignore = "needs Debian's nvidia-cuda-toolkit at its own paths, where scripts/toolchains.sh puts it"]
fn debian_s_package() {
    for route in [Route::Nvcc, Route::Clang] {
        let mut package = package_with_library(route);
        builds_hits_and_shows(&package);

        // People name this folder, though it holds next to nothing.
        package.set("CUDA_HOME", "/usr/lib/cuda");
        builds_hits_and_shows(&package);
    }
}
