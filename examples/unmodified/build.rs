//! Calls nvcc itself, as many published crates do. It knows nothing of kdump, which `cargo kdump build` puts in nvcc's place.

use std::env;
use std::path::PathBuf;
use std::process::Command;

fn main() {
    println!("cargo:rerun-if-changed=kernels");
    let ptx = PathBuf::from(env::var_os("OUT_DIR").unwrap()).join("scale.ptx");
    let mut nvcc = Command::new("nvcc");
    nvcc.args(["-arch=sm_80", "--ptx", "kernels/scale.cu", "-o"]).arg(ptx);
    assert!(nvcc.status().expect("nvcc is not on PATH").success());
}
