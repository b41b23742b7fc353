//! A build script, for where no Cargo runs. The tests give it Cargo's variables, and say what to build of `kernels/`.

use kdump_build::Build;

fn main() -> Result<(), kdump_build::Error> {
    let mut build = Build::new();
    build.dir("kernels");
    match std::env::args().nth(1).as_deref() {
        Some("library") => build.compile_lib("kernels"),
        Some("relocatable") => build.relocatable(true).compile_lib("kernels"),
        _ => build.compile("kernels"),
    }
}
