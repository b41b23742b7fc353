//! clang with kdump's own header in place of the CUDA toolkit.

use kdump_tests::{Project, Route, kernel, tools};

/// The PTX instructions without their operands, sorted.
fn opcodes(ptx: &str) -> Vec<&str> {
    let words = ptx
        .lines()
        .filter(|line| line.starts_with('\t'))
        .filter_map(|line| line.split([' ', '\t', ';']).find(|word| !word.is_empty()));
    let mut opcodes: Vec<_> = words.filter(|word| word.starts_with(char::is_alphabetic)).collect();
    opcodes.sort_unstable();
    opcodes
}

#[test]
fn the_header_s_functions_mean_what_the_toolkit_s_do() {
    let integers = [
        "threadIdx.x + blockIdx.y * blockDim.z + gridDim.x + warpSize",
        "dim3(threadIdx).y",
        "__shfl_sync(~0u, *i, 3)",
        "__shfl_up_sync(~0u, *i, 1, 16)",
        "__shfl_down_sync(~0u, *f, 2)",
        "__shfl_xor_sync(~0u, *u, 4, 8)",
        "__ballot_sync(~0u, *i)",
        "__any_sync(~0u, *i)",
        "__all_sync(~0u, *i)",
        "__syncthreads_count(*i)",
        "(__syncthreads(), __syncwarp(), __threadfence(), 0)",
        "atomicAdd(i, 2)",
        "atomicAdd(f, 2)",
        "atomicAdd(d, 2)",
        "atomicMin(u, 2)",
        "atomicMax(i, 2)",
        "atomicMax(l, 2)",
        "atomicCAS(u, 1, 2)",
        "atomicExch(f, 1)",
        "atomicInc(u, 9)",
        "atomicAnd(i, 6)",
        "atomicOr(l, 6)",
        "min(*i, i[1])",
        "max(*u, *i)",
        "abs(*i) - 9",
        "__popc(*u)",
        "__clz(*i)",
        "__brev(*u)",
        "__umulhi(*u, u[1])",
        "__float_as_int(*f)",
        "sizeof(float3) + 10 * alignof(float4) + 1000 * alignof(short4) + 10000 * alignof(double2) + 1000000 * alignof(uchar2)",
    ];
    let reals = [
        "sqrt(*d)",
        "rsqrtf(*f)",
        "fabsf(*f)",
        "fminf(*f, f[1])",
        "max(*d, d[1])",
        "floorf(*f)",
        "ceil(*d)",
        "truncf(*f)",
        "rintf(*f)",
        "fmaf(*f, f[1], f[2])",
        "__sinf(*f)",
        "__expf(*f)",
        "__logf(*f)",
        "__fdividef(*f, f[1])",
        "__saturatef(*f)",
        "std::sqrt(*d) + INFINITY",
        "make_float4(*f, 1, f[1], 3).z",
    ];
    let function = |(index, expression): (usize, &&str)| {
        format!(
            "extern \"C\" __global__ void k{index}(int *i, unsigned *u, unsigned long long *l, float *f, double *d, double *out) {{ *out = {expression}; }}\n"
        )
    };
    let source: String = integers.iter().chain(&reals).enumerate().map(function).collect();

    let [bare, full] = [Route::Bare, Route::Clang].map(|route| {
        let project = Project::new(route);
        project.write("a.cu", &source).kdump("compile a.cu --out o").succeeds();
        let sass = tools::assemble(&project.root.join("o/a.sm_80.ptx"), &[]);
        let mut kernels = std::collections::BTreeMap::<usize, Vec<String>>::new();
        for kernel in sass.chunk_by(|_, line| !line.starts_with("Function")) {
            kernels.insert(kernel[0].trim_start_matches("Function : k").parse().unwrap(), kernel[1..].to_vec());
        }
        kernels
    });
    let expressions = integers.iter().chain(&reals).enumerate();
    let differing: Vec<_> =
        expressions.filter(|(index, _)| bare[index] != full[index]).map(|(_, expression)| expression).collect();
    assert_eq!(differing, [&""; 0]);
}

#[test]
fn ordinary_headers_shared_memory_and_launches_compile_for_old_and_new_gpus() {
    let project = Project::new(Route::Bare);
    let headers =
        ["cuda.h", "cuda_runtime.h", "algorithm", "cassert", "cmath", "cstdint", "cstdio", "cstdlib", "cstring"];
    let source = "__constant__ float scale;\ntemplate <class T> __global__ void __launch_bounds__(64) k(T *x) {\n\
                  extern __shared__ float tile[]; tile[threadIdx.x] = scale; __syncthreads(); assert(x); printf(\"hi\");\n\
                  *x = __shfl_down_sync(~0u, double(std::max(tile[0], __ldg(x))), 1); }\nvoid host() { k<float><<<1, 64>>>(nullptr); }\n";
    project.write("a.cu", headers.map(|name| format!("#include <{name}>\n")).concat() + source);
    let newest = if tools::llvm_major() < 20 { "90" } else { "90a 120" };
    project.kdump(&format!("compile a.cu --out o --arch '52 80 {newest}' -- -Wall -Wextra -Werror")).succeeds();
    let ptx = project.read("o/a.sm_80.ptx");
    assert_eq!(opcodes(&ptx).iter().filter(|opcode| opcode.starts_with("shfl.sync.down")).count(), 2);
    tools::assemble(&project.root.join("o/a.sm_80.ptx"), &[]);
    project.shell("cargo kdump show a --stage log | sh -e").succeeds();
}

#[test]
fn what_needs_the_toolkit_says_how_to_get_it() {
    let project = Project::new(Route::Bare);
    let values = ["sinf(*out)", "std::exp(1.0 * *out)", "std::fmod(1.f * *out, 3.f)", "__half(1)"];
    for source in values.map(|value| kernel("a", value)).into_iter().chain(["#include <cuda_fp16.h>\n".into()]) {
        project
            .write("a.cu", source)
            .kdump("compile a.cu --out o")
            .exits(1)
            .reports("a.cu:")
            .reports("pip install")
            .omits("LLVM ERROR");
    }
    project.write("a.cu", kernel("a", "1")).kdump("compile a.cu --out o").succeeds();
    project.kdump("show a --stage sass").exits(1).reports("needs ptxas").reports("pip install");
    project.kdump("compile a.cu --out o --emit cubin").exits(1).reports("needs ptxas");
    project.kdump("compile a.cu --out o --emit object").exits(1).reports("need the CUDA toolkit");
    project.with("CUDA_HOME", tools::cuda()).kdump("show a --stage sass").succeeds().prints("EXIT");
}
