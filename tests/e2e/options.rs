//! Options that mean the same on either compiler.

use kdump_tests::{Crate, Project, Route, on_both_routes, tools};

on_both_routes!(
    a_flag_for_numerics_beats_fast_math_and_an_earlier_flag,
    the_builder_s_options_take_effect,
    options_give_the_code_of_the_compiler_run_directly
);

const SOURCE: &str = "\
extern \"C\" __global__ void a(float *x, int n) {
  float kept[40];
  for (int i = 0; i < 40; i++) kept[i] = x[i * n];
  __syncthreads();
  for (int i = 0; i < 40; i++) x[i] = kept[39 - i] * x[i + n] + 3;
  for (int i = 0; i < n; i++) x[i] += sinf(x[n]) / sqrtf(x[i]);
}
extern \"C\" __global__ void standard(long *x) { *x = __cplusplus; }
#ifdef WARN
__global__ void warns(int *x) { *x = 1 << 40; }
#endif
";

fn the_builder_s_options_take_effect(route: Route) {
    let script = r#"
        build.file("a.cu").nvcc_flag("--restrict").clang_flag("-fno-color-diagnostics");
        build.clone().std("c++20").fast_math(true).compile("fast")?;
        build.clone().max_registers(24).cubin(true).compile("capped")?;
        build.clone().opt_level(0).compile("unoptimized")?;
        build.clone().device_debug(true).compile("debug")?;
        build.clone().line_tables(false).compile("stripped")?;
        build.define("WARN", None).cubin(true).compile("kernels")?;
        assert!(build.warnings_as_errors(true).compile("strict").unwrap_err().to_string().contains("error"));
        Ok(())"#;
    let package = Crate::new(route, script, "A");
    package.write("a.cu", SOURCE);
    let plain = package.run();
    let folder = package.output("kernels.rs").with_file_name("kdump");
    let ptx = |build: &str| package.read(folder.join(build).join("a.sm_80.ptx"));
    let registers = |build: &str| {
        let usage = tools::output_of(
            package
                .command(tools::cuda_tool("cuobjdump"))
                .arg("-res-usage")
                .arg(folder.join(build).join("a.sm_80.cubin")),
        );
        usage.split("REG:").skip(1).map(|rest| rest.split(' ').next().unwrap().parse::<u32>().unwrap()).max().unwrap()
    };

    assert!(plain.contains("201703") && plain.contains("div.rn.f32") && !plain.contains(".approx.ftz"));
    assert!(ptx("fast").contains("202002") && ptx("fast").contains("sin.approx.ftz"));
    assert!(["div.rn", "sqrt.rn"].iter().all(|exact| !ptx("fast").contains(exact)));
    assert!(registers("capped") <= 24 && registers("kernels") > 24);
    assert!(
        ptx("unoptimized").contains("__local_depot")
            && ptx("unoptimized") != plain
            && ptx("unoptimized").contains(".target sm_80\n")
    );
    assert!(ptx("debug").contains(".target sm_80, debug") && ptx("debug").contains(".debug_info"));
    assert!(!ptx("stripped").contains(".loc\t"));
}

fn options_give_the_code_of_the_compiler_run_directly(route: Route) {
    let project = Project::new(route);
    project.write("a.cu", SOURCE);
    let flag_sets: &[&str] = match route {
        Route::Nvcc => &["--use_fast_math", "--fmad=false --ftz=true", "-maxrregcount=32 --default-stream per-thread"],
        _ => &[
            "-ffast-math",
            "-ffp-contract=off",
            "-ffp-contract=on",
            "-O2",
            "-O1",
            "-Os",
            "-fno-unroll-loops",
            "-fgpu-flush-denormals-to-zero",
        ],
    };
    for flags in flag_sets {
        project.kdump(&format!("compile a.cu --out o -- {flags}")).succeeds();
        tools::output_of(
            tools::direct_compiler(route)
                .args(flags.split(' '))
                .args(["a.cu", "-o", "direct.ptx"])
                .current_dir(&project.root),
        );
        let [ours, direct] = ["o/a.sm_80.ptx", "direct.ptx"].map(|file| tools::assemble(&project.root.join(file), &[]));
        assert!(ours == direct, "with {flags}");
    }
}

fn a_flag_for_numerics_beats_fast_math_and_an_earlier_flag(route: Route) {
    let project = Project::new(route);
    project.write("a.cu", "extern \"C\" __global__ void a(float *x) { x[0] = x[1] / x[2] * x[3] + x[4]; }");
    project
        .kdump("compile a.cu --out o -- --use_fast_math --prec-div=true --ftz=false --fmad=false --fmad=true")
        .succeeds();
    let ptx = project.read("o/a.sm_80.ptx");
    assert!(ptx.contains("div.rn.f32") && ptx.contains("fma.rn.f32"), "{ptx}");
}

#[test]
fn a_script_written_for_nvcc_gives_ir_through_clang() {
    let script = r#"
        for flag in "--expt-relaxed-constexpr -O3 --use_fast_math -Xcompiler -fPIC -Xptxas -v --default-stream per-thread -lineinfo".split(' ') {
            build.flag(flag);
        }
        build.file("a.cu").compiler("nvcc").nvcc_flag("--restrict").compile("kernels")"#;
    let mut package = Crate::new(Route::Nvcc, script, "A");
    package.write("a.cu", SOURCE);
    package.unset("KDUMP_COMPILER");
    assert!(package.run().contains("NVIDIA NVVM Compiler"));
    package.set("KDUMP_COMPILER", "clang");
    assert!(package.run().contains("sin.approx.ftz"));
    package.kdump("show a --stage opt-ir").succeeds().prints("define dso_local ptx_kernel void @a(");
}

#[test]
fn nvcc_s_flags_for_threads_architectures_and_host_options_files() {
    let project = Project::new(Route::Nvcc);
    project.write("a.cu", kdump_tests::kernel("a", "VALUE")).write("host.txt", "-DVALUE=7001 -fno-plt\n");
    let flags = "-arch=compute_86 -code=sm_86 --threads 2 -Xcompiler @host.txt";
    for project in [&project, &project.with("NVCC_APPEND_FLAGS", "-t4")] {
        project.kdump(&format!("compile a.cu --out o --emit ptx,object -- {flags}")).succeeds().omits("not cached");
        assert!(project.read("o/a.sm_86.ptx").contains("7001"));
    }
    project.kdump("compile a.cu --out o --compiler clang -- --source-in-ptx").exits(1).reports(".nvcc_flag()");
}
