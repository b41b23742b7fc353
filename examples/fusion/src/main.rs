//! Fuses a polynomial, whose coefficients are the arguments, into one kernel at run time: `cargo run -- 3 0 1`.
//!
//! The second run with the same numbers compiles nothing, and `cargo kdump show fused --all` prints the code.

mod expression;
#[cfg(feature = "llvm22")]
mod module;

use std::error::Error;

use cudarc::driver::{CudaContext, LaunchConfig, PushKernelArg};
use expression::Expression;
#[cfg(feature = "llvm22")]
use module::add_kernel;

/// One block's worth.
const COUNT: u32 = 256;

#[cfg(not(feature = "llvm22"))]
fn add_kernel(build: &mut kdump_build::Build, expression: &Expression) -> Result<(), Box<dyn Error>> {
    let body = format!("  float x = values[threadIdx.x];\n  values[threadIdx.x] = {expression};\n");
    build.source("fused.cu", format!("extern \"C\" __global__ void fused(float *values) {{\n{body}}}\n"));
    Ok(())
}

fn main() -> Result<(), Box<dyn Error>> {
    let given = std::env::args().skip(1).map(|word| word.parse()).collect::<Result<Vec<f32>, _>>()?;
    let expression = Expression::polynomial(if given.is_empty() { &[3.0, 2.0, 1.0] } else { &given });

    let mut build = kdump_build::Build::new();
    add_kernel(&mut build, &expression)?;
    let unit = build.compile_in_memory(&["ptx"])?.remove(0);
    let ptx = unit.text("ptx").ok_or("there is no PTX")?;
    println!(
        "{expression}: {}, {} bytes of PTX",
        if unit.was_cached() { "from the cache" } else { "compiled" },
        ptx.len()
    );

    // SAFETY: this only tries to load the driver's library. Without the check, cudarc panics where there is none.
    let Some(gpu) = unsafe { cudarc::driver::sys::is_culib_present() }.then(|| CudaContext::new(0).ok()).flatten()
    else {
        println!("No NVIDIA GPU was found, so the kernel was not run. Its arithmetic is:");
        let is_arithmetic = |line: &&str| ["add", "mul", "fma"].iter().any(|name| line.trim().starts_with(name));
        for line in ptx.lines().filter(is_arithmetic).filter(|line| line.contains(".f32")) {
            println!("{line}");
        }
        return Ok(());
    };
    let stream = gpu.default_stream();
    let kernel = gpu.load_module(ptx.into())?.load_function("fused")?;
    let inputs: Vec<f32> = (0..COUNT).map(|i| i as f32 / COUNT as f32).collect();
    let mut values = stream.clone_htod(&inputs)?;
    let block = LaunchConfig { grid_dim: (1, 1, 1), block_dim: (COUNT, 1, 1), shared_mem_bytes: 0 };
    // SAFETY: the kernel takes one buffer, with an element for each thread.
    unsafe { stream.launch_builder(&kernel).arg(&mut values).launch(block) }?;
    for (&x, result) in inputs.iter().zip(stream.clone_dtoh(&values)?) {
        let expected = expression.evaluate(x);
        if (result - expected).abs() > 1e-4 * expected.abs().max(1.0) {
            return Err(format!("for {x} the GPU gives {result}, but the CPU {expected}").into());
        }
    }
    println!("{COUNT} results match the CPU's");
    Ok(())
}
