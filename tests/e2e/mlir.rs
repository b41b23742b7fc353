//! MLIR.

use kdump_tests::samples::MLIR;
use kdump_tests::tools;

/// Sums `tanh(2 * a[i])` over the first four elements, and adds the next four as a vector.
const BODY: &str = "
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c4 = arith.constant 4 : index
  %zero = arith.constant 0.0 : f32
  %sum = scf.for %i = %c0 to %c4 step %c1 iter_args(%total = %zero) -> f32 {
    %x = memref.load %a[%i] : memref<8xf32>
    %twice = func.call @twice(%x) : (f32) -> f32
    %y = math.tanh %twice : f32
    %next = arith.addf %total, %y : f32
    scf.yield %next : f32
  }
  %rest = vector.transfer_read %a[%c4], %zero : memref<8xf32>, vector<4xf32>
  %more = vector.reduction <add>, %rest, %sum : vector<4xf32> into f32
  memref.store %more, %a[%c0] : memref<8xf32>
";
const TWICE: &str = "func.func @twice(%x: f32) -> f32 attributes {tessera_name = \"double\", origin = \"made here\"} {
  %y = arith.addf %x, %x : f32
  return %y : f32
}";

#[test]
fn every_dialect_is_lowered_for_the_host_and_computes_rightly() {
    let project = MLIR.project();
    project.write("h.mlir", format!("{TWICE}\nfunc.func @total(%a: memref<8xf32>) {{{BODY}return\n}}\n"));
    project.kdump("compile h.mlir --out o --emit lowered,object").succeeds().reports("(host)");
    assert!(project.read("o/h.host.lowered.mlir").contains("llvm.func @total"));
    project.write(
        "main.c",
        "void total(float *, float *, long, long, long);\n\
         int main(void) { float a[] = {50, 50, -50, 0, 10, 20, 5, 6}; total(a, a, 0, 8, 1); return a[0]; }",
    );
    project.shell("gcc main.c o/h.host.o -lm -o main && ./main").exits(42);
    project.kdump("show double").prints("is inlined into the kernel total").prints("addss");

    let rarer = "func.func @f(%v: vector<2x4xi32>, %z: i32) -> i32 {\n%s = vector.multi_reduction <add>, %v, %z [0, 1] : vector<2x4xi32> to i32\n\
                 %p = math.ipowi %s, %z : i32\nreturn %p : i32\n}\n";
    project.write("r.mlir", rarer).kdump("compile r.mlir --out o").succeeds();
    project.write("r.mlir", format!("module @outer {{ module @inner {{ {TWICE} }} }}"));
    project.kdump("compile r.mlir --out o").exits(1).reports("a `module` inside another");
}

#[test]
fn every_dialect_is_lowered_for_a_gpu() {
    let project = MLIR.project();
    let launch = |name: &str| {
        format!(
            "gpu.launch blocks(%bx, %by, %bz) in (%gx = %one, %gy = %one, %gz = %one) \
             threads(%tx, %ty, %tz) in (%sx = %one, %sy = %one, %sz = %one) {{\n\
             %x = memref.load %a[%tx] : memref<8xf32>\n%y = math.{name} %x : f32\n%z = math.exp %y : f32\ngpu.barrier\n\
             memref.store %z, %a[%tx] : memref<8xf32>\ngpu.terminator\n}}\n"
        )
    };
    let module =
        format!("gpu.module @m {{\n{TWICE}\ngpu.func @total(%a: memref<8xf32>) kernel {{{BODY}gpu.return\n}}\n}}\n");
    let host = format!(
        "func.func @run(%a: memref<8xf32>) {{\n%one = arith.constant 1 : index\n{}{}return\n}}\n",
        launch("sin"),
        launch("sqrt")
    );
    project.write("g.mlir", module + &host);
    project.kdump("compile g.mlir --out o --tag-attribute origin").succeeds();
    let code = tools::assemble(&project.root.join("o/g.sm_80.ptx"), &[]);
    assert_eq!(code.iter().filter(|line| line.starts_with("Function")).count(), 3, "{code:?}");
    project.kdump("list --kernels").prints("run_kernel_0").prints("double").prints("made here");
    project.kdump("show g --stage ir").prints("\"tessera_name\"=\"double\"").prints("\"origin\"=\"made here\"");
    project.kdump("show 'made here' --stage sass").prints("is inlined into the kernel total").prints("FADD");
}

#[test]
fn a_pipeline_of_one_s_own_replaces_the_default() {
    let project = MLIR.project();
    let bare = "'gpu.module(convert-gpu-to-nvvm{use-bare-ptr-memref-call-conv=1}),reconcile-unrealized-casts'";
    assert!(String::from_utf8_lossy(&project.compile("k")["a.sm_80.ptx"]).contains("scale_param_4"));
    project.kdump(&format!("compile k --out o --mlir-pipeline {bare}")).succeeds();
    project.kdump("show a").prints("scale_param_0").omits("scale_param_1").prints(".loc\t1 7 ");

    project.kdump("compile k --out o --mlir-pipeline no-such-pass").exits(1).reports("no-such-pass");
    project.kdump("compile k --out o --mlir-pipeline canonicalize").exits(1).reports("k/a.mlir:");
    project.kdump("show a --stage lowered").prints("gpu.func @scale");
}

#[test]
fn a_reduction_that_all_threads_reach_needs_no_mark() {
    let source = "func.func @f(%out: memref<i32>, %v: i32) {
      %c1 = arith.constant 1 : index
      %c64 = arith.constant 64 : index
      gpu.launch blocks(%a, %b, %c) in (%d = %c1, %e = %c1, %f = %c1) threads(%x, %y, %z) in (%g = %c64, %h = %c1, %i = %c1) {
        %most = gpu.all_reduce maxsi %v {} : (i32) -> i32
        memref.store %most, %out[] : memref<i32>
        gpu.terminator
      }
      return
    }\n";
    let project = MLIR.project();
    project.write("r.mlir", source).kdump("compile r.mlir --out o --emit ptx,cubin").succeeds();
    assert!(project.read("o/r.sm_80.ptx").contains("shfl.sync"));
}

#[test]
fn a_pass_that_reads_a_file_or_a_folder_is_not_cached() {
    let project = MLIR.project();
    project.write("lib/t.mlir", "module attributes {transform.with_named_sequence} {}\n");
    for path in ["lib", "\"lib/t.mlir\""] {
        let lowering = "gpu.module(convert-gpu-to-nvvm),reconcile-unrealized-casts";
        let pipeline = format!("transform-preload-library{{transform-library-paths={path}}},{lowering}");
        project
            .kdump(&format!("compile k --out o --mlir-pipeline '{pipeline}'"))
            .succeeds()
            .reports("cannot account for");
    }
}
