//! OpenCL C, LLVM IR and MLIR for AMD's GPUs.

use kdump_tests::{Project, Route, amd, tools};

const OPENCL: &str = "kernel void wave(global float *x) {\n  x[get_global_id(0)] = sin(x[1]);\n}\n";

const IR: &str = "declare float @__ocml_sin_f32(float)
define amdgpu_kernel void @wave(ptr addrspace(1) %out, float %x) {
  %y = call float @__ocml_sin_f32(float %x)
  store float %y, ptr addrspace(1) %out
  ret void
}
";

const MLIR: &str = "gpu.module @m {
  gpu.func @wave(%out: memref<?xf32>, %x: f32) kernel {
    %i = gpu.thread_id x
    %y = math.sin %x : f32
    %own = memref.alloca() : memref<4xf32, #gpu.address_space<private>>
    memref.store %y, %own[%i] : memref<4xf32, #gpu.address_space<private>>
    %z = memref.load %own[%i] : memref<4xf32, #gpu.address_space<private>>
    memref.store %z, %out[%i] : memref<?xf32>
    gpu.return
  }
}
";

#[test]
fn each_has_its_code_object_and_its_lines() {
    let project = amd::project();
    for (file, source, quoted) in
        [("a.cl", OPENCL, "= sin(x[1]);"), ("b.ll", IR, "store float %y"), ("c.mlir", MLIR, "memref.store %z")]
    {
        let arguments = format!("{file} --arch gfx90a:xnack-,gfx1100 --emit code-object,bundle");
        let delivered = project.write(file, source).compile(&arguments);
        assert!(delivered.len() == 3 && delivered == project.compile_cold(&arguments), "{file}");
        project
            .kdump(&format!("show {}:wave --arch gfx1100 --source", &file[..1]))
            .succeeds()
            .prints(quoted)
            .prints("global_store_b32");
        project.kdump(&format!("stats {file}")).succeeds().prints("SGPRS").omits("warning");
    }

    project.kdump("compile a.cl --arch gfx942 --emit code-object --out o").succeeds();
    let mut clang = project.command(tools::llvm_tool("clang"));
    clang.args(["--target=amdgcn-amd-amdhsa", "-mcpu=gfx942", "-O3", "a.cl", "-o", "direct.hsaco"]);
    tools::output_of(clang.arg(format!("--rocm-path={}", amd::rocm().display())));
    let [ours, direct] =
        ["o/a.gfx942.hsaco", "direct.hsaco"].map(|file| amd::section(&project.root.join(file), ".text"));
    assert!(ours == direct);

    // clang leaves an unused copy of the kernel's body, which is no part of the kernel.
    let mut objdump = project.command(tools::llvm_tool("llvm-objdump"));
    let listing = tools::output_of(objdump.args(["--disassemble-symbols=wave", "direct.hsaco"]));
    let instructions = listing.lines().filter(|line| line.starts_with('\t') && line.contains("//")).count();
    let stats = project.kdump("stats a.cl --arch gfx942 --json").json();
    assert_eq!(stats["kernels"][0]["instructions"], instructions, "{listing}");
}

#[test]
fn without_rocm_opencl_takes_libclc() {
    let project = Project::new(Route::Bare);
    let delivered =
        project.write("a.cl", OPENCL.replace("sin", "fabs")).compile("a.cl --arch 80,gfx942 --emit ptx,code-object");
    assert_eq!(Vec::from_iter(delivered.keys()), ["a.gfx942.hsaco", "a.sm_80.ptx"]);
    project
        .write("b.ll", IR)
        .kdump("compile b.ll --arch gfx942 --emit code-object --out o")
        .exits(1)
        .reports("Install ROCm");
    project.kdump("compile b.ll --arch 80 --out o").exits(1).reports("another vendor's architecture");
}

#[test]
fn ir_that_was_made_for_another_gpu_keeps_its_kernels() {
    let project = amd::project();
    project.write("w.cl", "kernel void wave(global float *x) { *x += 1; }\n");
    let flags = "--target=amdgcn-amd-amdhsa -mcpu=gfx942 -nogpulib -O1 -S -emit-llvm";
    project.shell(&format!("{:?} {flags} w.cl -o w.ll", tools::llvm_tool("clang"))).succeeds();
    assert!(project.read("w.ll").contains("target-features"));
    project.kdump("compile w.ll --arch gfx1100 --emit code-object --out o").succeeds();
    assert!(amd::notes(&project.root.join("o/w.gfx1100.hsaco")).contains_key("wave"));
}

#[test]
fn launches_in_one_function_are_named_as_for_nvidia() {
    let project = amd::project();
    let launch = "gpu.launch blocks(%a, %b, %c) in (%d = %one, %e = %one, %f = %one) \
                  threads(%g, %h, %i) in (%j = %one, %k = %one, %l = %one) {\n\
                  memref.store %x, %out[%g] : memref<?xf32>\ngpu.terminator\n}\n";
    let start = "func.func @f(%out: memref<?xf32>, %x: f32) {\n%one = arith.constant 1 : index\n";
    project.write("a.mlir", format!("{start}{launch}{launch}return\n}}\n"));
    project.kdump("compile a.mlir --arch gfx942 --emit code-object --out o").succeeds();
    let kernels = amd::notes(&project.root.join("o/a.gfx942.hsaco"));
    assert_eq!(Vec::from_iter(kernels.keys()), ["f_kernel", "f_kernel_0"]);
}

#[test]
fn a_sanitizer_is_refused_and_not_dropped() {
    let project = amd::project();
    project.write("a.hip", "").kdump("compile a.hip --out o -- -fsanitize=address").exits(1).reports("cannot be used");
}
