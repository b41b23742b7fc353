//! Runs each kernel on the GPU and checks it against the CPU. Without a GPU, it describes the kernels.

use std::error::Error;
use std::sync::Arc;

use cudarc::driver::{CudaContext, LaunchConfig, PushKernelArg};

mod kernels {
    include!(concat!(env!("OUT_DIR"), "/kernels.rs"));
}

/// The side of the matrices and images. It is no multiple of the tile, so that edges are tested.
const SIDE: usize = 100;
/// As in build.rs.
const TILE: u32 = 16;

fn main() -> Result<(), Box<dyn Error>> {
    match gpu() {
        Some(gpu) => run(&gpu),
        None => {
            println!("No NVIDIA GPU was found, so no kernel was run. This program holds:");
            describe("matmul.cu", kernels::MATMUL, kernels::MATMUL_KERNELS);
            describe("reduce.cu", kernels::REDUCE, kernels::REDUCE_KERNELS);
            describe("saxpy.cu", kernels::SAXPY, kernels::SAXPY_KERNELS);
            describe("stencil.cu", kernels::STENCIL, kernels::STENCIL_KERNELS);
            Ok(())
        }
    }
}

fn gpu() -> Option<Arc<CudaContext>> {
    // SAFETY: this only tries to load the driver's library. Without the check, cudarc panics where there is none.
    unsafe { cudarc::driver::sys::is_culib_present() }.then(|| CudaContext::new(0).ok()).flatten()
}

fn describe(source: &str, ptx: &str, kernels: &[&str]) {
    let arch = ptx.lines().find_map(|line| line.strip_prefix(".target ")).unwrap_or("an unknown GPU");
    println!("  {source}: {} ({} bytes of PTX for {arch})", kernels.join(", "), ptx.len());
}

fn run(gpu: &Arc<CudaContext>) -> Result<(), Box<dyn Error>> {
    println!("Running on {}", gpu.name()?);
    let stream = gpu.default_stream();
    let load = |ptx: &str, name: &str| gpu.load_module(ptx.into())?.load_function(name);

    // Small whole numbers add up exactly in any order.
    let a: Vec<f32> = (0..SIDE * SIDE).map(|i| (i % 7) as f32).collect();
    let b: Vec<f32> = (0..SIDE * SIDE).map(|i| (i % 11) as f32).collect();
    let gpu_a = stream.clone_htod(&a)?;
    let gpu_b = stream.clone_htod(&b)?;
    let count = a.len() as i32;
    let side = SIDE as i32;
    let tiles = (SIDE as u32).div_ceil(TILE);
    let line = LaunchConfig::for_num_elems(a.len() as u32);
    let square = LaunchConfig { grid_dim: (tiles, tiles, 1), block_dim: (TILE, TILE, 1), shared_mem_bytes: 0 };

    let saxpy = load(kernels::SAXPY, "saxpy")?;
    let mut y = stream.clone_htod(&b)?;
    // SAFETY: here and below, the arguments are those that the kernel declares, and the buffers are long enough.
    unsafe { stream.launch_builder(&saxpy).arg(&count).arg(&2.0f32).arg(&gpu_a).arg(&mut y).launch(line) }?;
    check("saxpy", &stream.clone_dtoh(&y)?, |i| 2.0 * a[i] + b[i])?;

    let sum = load(kernels::REDUCE, "sum")?;
    let mut total = stream.alloc_zeros::<f32>(1)?;
    unsafe { stream.launch_builder(&sum).arg(&count).arg(&gpu_a).arg(&mut total).launch(line) }?;
    check("sum", &stream.clone_dtoh(&total)?, |_| a.iter().sum())?;

    let matmul = load(kernels::MATMUL, "matmul")?;
    let mut c = stream.alloc_zeros::<f32>(a.len())?;
    unsafe { stream.launch_builder(&matmul).arg(&side).arg(&gpu_a).arg(&gpu_b).arg(&mut c).launch(square) }?;
    let product = |i: usize| (0..SIDE).map(|k| a[i / SIDE * SIDE + k] * b[k * SIDE + i % SIDE]).sum();
    check("matmul", &stream.clone_dtoh(&c)?, product)?;

    let blur = load(kernels::STENCIL, "blur")?;
    let mut blurred = stream.alloc_zeros::<f32>(a.len())?;
    unsafe { stream.launch_builder(&blur).arg(&side).arg(&gpu_a).arg(&mut blurred).launch(square) }?;
    let around = |at: usize| [at.saturating_sub(1), at, (at + 1).min(SIDE - 1)];
    let row_total = |row: usize, i: usize| around(i % SIDE).iter().map(|column| a[row * SIDE + column]).sum::<f32>();
    let mean = |i: usize| around(i / SIDE).iter().map(|&row| row_total(row, i)).sum::<f32>() / 9.0;
    check("blur", &stream.clone_dtoh(&blurred)?, mean)
}

fn check(kernel: &str, results: &[f32], expected: impl Fn(usize) -> f32) -> Result<(), Box<dyn Error>> {
    let is_right = |i: usize| (results[i] - expected(i)).abs() <= 1e-5;
    if let Some(i) = (0..results.len()).find(|&i| !is_right(i)) {
        return Err(format!("{kernel}: result {i} is {}, but the CPU gives {}", results[i], expected(i)).into());
    }
    println!("  {kernel}: {} results match the CPU's", results.len());
    Ok(())
}
