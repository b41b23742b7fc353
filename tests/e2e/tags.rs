//! Tagged functions.

use kdump_tests::samples::{IR, RUST};
use kdump_tests::{Crate, Project, Route, on_both_routes, tools};

on_both_routes!(a_tag_is_found_where_it_was_inlined, the_builder_tags_by_name);

const HEADER: &str = "KDUMP_TAG(\"reciprocal\") __device__ inline float recip(float x) {
  return __frcp_rn(x) + 7001;
}
template <class T> __device__ T shifted(T x);
";
const SOURCE: &str = "#include \"h.cuh\"
KDUMP_TAG(\"dead\") __device__ inline float unused(float x) { return x * 7003; }
template <class T> __device__ T shifted(T x) { return recip(x) * 7002; }
extern \"C\" __global__ void first(float *a) { a[0] = shifted(a[1]); }
extern \"C\" __global__ void KDUMP_TAG(\"the \" \"second\") second(float *a) { a[0] = recip(a[1]); }
extern \"C\" __global__ void third(float *a) { a[0] = 7004; }
";

fn a_tag_is_found_where_it_was_inlined(route: Route) {
    let project = Project::new(route);
    project.write("k/h.cuh", HEADER).write("k/a.cu", SOURCE);
    project.kdump("compile k --out o --emit ptx,object").succeeds().omits("warning");
    project
        .kdump("list --kernels")
        .prints("the second  second")
        .prints("reciprocal  (the function recip at k/h.cuh:1)");
    for (stage, instruction) in [("ptx", "rcp.rn.f32"), ("sass", "MUFU.RCP")] {
        let shown = project.kdump(&format!("show reciprocal --stage {stage}")).succeeds().prints(instruction);
        let shown =
            shown.prints("is inlined into the kernel first of a").prints("is inlined into the kernel second of a");
        shown.omits("third").omits("7002").omits("0f45DAD000").omits("st.global").omits("STG");
    }
    project.kdump("show 'the second'").prints("is the kernel second").prints("st.global");
    project.kdump("show dead").exits(1).reports("nothing calls it");
    if route == Route::Clang {
        project
            .kdump("show reciprocal --stage ir")
            .prints("@_Z5recipf(")
            .prints("\"kdump_name\"=\"reciprocal\"")
            .omits("@first");
        project
            .kdump("show reciprocal --stage opt-ir")
            .prints("is inlined into the kernel first")
            .prints("llvm.nvvm.rcp");
    }

    let tagged = project.read("o/a.sm_80.ptx");
    assert!(!tagged.contains("unused") && !tagged.contains("kdump"));
    let mut direct = tools::direct_compiler(route);
    tools::output_of(direct.current_dir(&project.root).args(["-DKDUMP_TAG(name)=", "k/a.cu", "-o", "plain.ptx"]));
    assert_eq!(tools::instructions(&tagged), tools::instructions(&project.read("plain.ptx")));

    project.write("k/h.cuh", HEADER.replace("reciprocal", "renamed"));
    project.kdump("compile k --out o --emit ptx,object").succeeds();
    project.kdump("show renamed").prints("rcp.rn.f32");
    project.kdump("show reciprocal").exits(1).reports("no unit or kernel matches");
    project.write(
        "k/h.cuh",
        format!("KDUMP_TAG(bare) __device__ void f() {{}}\nKDUMP_TAG(\"variable\") __device__ int x;\n{HEADER}"),
    );
    project
        .kdump("compile k --out o")
        .succeeds()
        .reports("k/h.cuh:1: warning: KDUMP_TAG takes a name")
        .reports("`variable` is on no function");
}

fn the_builder_tags_by_name(route: Route) {
    let script = "build.dir(\"k\").tag(\"shifted\", \"shift\").tag(\"absent\", \"lost\").compile(\"kernels\")";
    let package = Crate::new(route, script, "A");
    package.write("k/h.cuh", HEADER).write("k/a.cu", SOURCE).write("k/b.cu", SOURCE);
    package.cargo("build").succeeds().reports("the tag `lost` is unused: no source defines a function `absent`");
    package
        .kdump("show shift")
        .prints("kernel first of a")
        .prints("kernel first of b")
        .prints("rcp.rn")
        .prints("0f45DAD000")
        .omits("second");
    package.kdump("show b:shift").prints("kernel first of b").omits("of a");
}

#[test]
fn a_qualified_name_tags_no_namesake() {
    let project = RUST.project();
    let text = "namespace a { int f(int x) { return x * 7001; } }\nstruct B { static int f(int); };\nint B::f(int x) { return x * 7002; }\n";
    project.write("t.cpp", text).kdump("compile t.cpp --out o --tag a::f=first --tag B::f=second").succeeds();
    let module = |name: &str, number: u32| {
        format!("pub mod {name} {{ #[inline(never)] pub fn f(x: i32) -> i32 {{ x * {number} }} }}\n")
    };
    project
        .write("u.rs", module("a", 7001) + &module("b", 7002))
        .kdump("compile u.rs --out o --tag a::f=first --tag b::f=second")
        .succeeds();
    for unit in ["t", "u"] {
        project.kdump(&format!("show {unit}:first")).prints("7001").omits("7002");
        project.kdump(&format!("show {unit}:second")).prints("7002").omits("7001");
    }
}

#[test]
fn rust_and_ir_are_tagged_too() {
    let project = RUST.project();
    project.write(
        "k/a.rs",
        RUST.text.replace("*= 7001", "= grow(*element)") + "fn grow(x: i32) -> i32 {\n    x * 7001\n}\n",
    );
    project.kdump("compile k/a.rs --out o --tag grow=growth").succeeds();
    for stage in ["ir", "ptx"] {
        project.kdump(&format!("show growth --stage {stage}")).prints("7001").omits("tid.x");
    }

    let helper =
        "define internal i32 @helper(i32 %x) \"tessera_name\"=\"theirs\" {\n  %y = mul i32 %x, 7001\n  ret i32 %y\n}\n";
    project.write("k/b.ll", IR.text.replace("mul i32 %old, 7001", "call i32 @helper(i32 %old)") + helper);
    project.kdump("compile k/b.ll --out o --tag helper=ours").succeeds();
    project.kdump("show b --stage ir").prints("\"tessera_name\"=\"theirs\"").prints("\"kdump_name\"=\"ours\"");
    for tag in ["ours", "theirs"] {
        project.kdump(&format!("show {tag} --stage ir")).prints("define internal i32 @helper");
        project.kdump(&format!("show {tag}")).prints("inlined into the kernel scale of b: 1 instruction");
    }
    project.kdump("compile k/b.ll --out o --tag helper").exits(1).reports("needs a function and a name");
}
