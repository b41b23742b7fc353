//! NVRTC as a compiler.

use kdump_tests::{Crate, Project, Route, Story, kernel, tools};
use serde_json::json;

#[test]
fn the_code_is_that_of_nvrtc_called_directly() {
    let project = Project::with_nvrtc();
    tools::build_direct_nvrtc(&project.outside("direct"));
    let division = "extern \"C\" __global__ void divide(float *a) { a[0] = a[1] / a[2] + SHIFT; }\n";
    project.write("k/a.cu", include_str!("../kernels/spill.cu").to_owned() + division);
    for flags in
        ["-DSHIFT=1", "-DSHIFT=2 --use_fast_math -maxrregcount=40", "-DSHIFT=3 --fmad=false -std=c++17 --restrict"]
    {
        project.kdump(&format!("compile k --out o --emit ptx,cubin -- {flags}")).succeeds().omits("ptxas");
        project.shell(&format!("../direct k/a.cu -arch=sm_80 {flags} > direct.cubin")).succeeds();
        let [ours, direct] = ["o/a.sm_80.cubin", "direct.cubin"].map(|file| tools::sass_of(&project.root.join(file)));
        assert_eq!(tools::by_kernel(&ours), tools::by_kernel(&direct), "{flags}");
    }
    project.shell("ln -s project ../link; cd ../link; cargo-kdump compile k --out o -- -DSHIFT=4").succeeds();
    let ptx = project.read("o/a.sm_80.ptx");
    assert!(ptx.contains(".loc") && ptx.contains("\"k/a.cu\"") && !ptx.contains("kdump-test"), "{ptx}");
}

#[test]
fn headers_are_inputs() {
    let project = Project::with_nvrtc();
    let source = "#include <v.h>\n#if __has_include(\"extra.h\")\n#include \"extra.h\"\n#endif\n";
    project.write("k/a.cu", source.to_owned() + &kernel("a", "V")).write("inc/v.h", "#include \"w.h\"\n");
    project.write("inc/w.h", "#define V 7001\n");
    let value_and_outcome = |project: &Project| {
        let ptx = String::from_utf8(project.compile("k -I first -I inc").remove("a.sm_80.ptx").unwrap()).unwrap();
        let value = (7001..7010).find(|value| ptx.contains(&format!(", {value};"))).unwrap();
        format!("{value} {}", project.listed("", "outcome")[0])
    };
    assert_eq!(value_and_outcome(&project), "7001 compiled");
    assert_eq!(value_and_outcome(&project.checkout("other")), "7001 hit");
    project.write("inc/unrelated.h", "");
    assert_eq!(value_and_outcome(&project), "7001 hit");
    project.write_backdated("inc/w.h", "#define V 7002\n");
    assert_eq!(value_and_outcome(&project), "7002 compiled");
    project.kdump("why").prints("inc/w.h");
    project.write("first/v.h", "#define V 7003\n");
    assert_eq!(value_and_outcome(&project), "7003 compiled");
    project.write("k/extra.h", "#undef V\n#define V 7004\n");
    assert_eq!(value_and_outcome(&project), "7004 compiled");
    assert_eq!(value_and_outcome(&project.with("NVRTC_APPEND_FLAGS", "-w")), "7004 uncacheable");
    project.write("k/extra.h", "#define NAME \"w.h\"\n#undef V\n#include NAME\n");
    assert_eq!(value_and_outcome(&project), "7002 uncacheable");
}

#[test]
fn another_library_is_a_miss() {
    let mut project = Project::with_nvrtc();
    tools::copy(tools::nvrtc().parent().unwrap(), &project.outside("lib"));
    project.write("a.cu", kernel("a", "1")).compile("a.cu");
    project.set("LD_LIBRARY_PATH", project.outside("lib")).compile("a.cu");
    assert_eq!(project.listed("", "outcome"), ["hit"]);
    project.shell("echo more >> ../lib/libnvrtc.so.13").succeeds();
    project.compile("a.cu");
    project.kdump("why").prints("libnvrtc.so.13");
}

#[test]
fn every_view_reads_its_units() {
    let project = Project::with_nvrtc();
    let source = include_str!("../kernels/spill.cu");
    project.write("k/a.cu", source).compile("k --arch 80,90");
    let moved = project.checkout("moved");
    moved.compile("k --arch 80,90");
    moved.kdump("show heavy --arch 80 --stage sass --source").prints("k/a.cu:32  a[0] = sum;");
    let figures = moved.kdump("stats heavy --arch 80 --json").json()["kernels"][0].take();
    assert!(figures["registers"] == 32 && figures["spill_stores"].as_u64() > Some(0), "{figures}");
    moved.kdump("advise").prints("k/a.cu:24: warning[spills]");
    for view in ["graph light --arch 80", "report --out r.html", "extract --out files", "profile --summary", "status"] {
        moved.kdump(view).succeeds().omits("warning");
    }
    moved.kdump("doctor").prints("/libnvrtc.so.").prints("CUDA, nvrtc to ptx: works");
    moved.kdump("diff light --flags --fmad=false").succeeds();
    moved
        .write("k/a.cu", source.replace("3.3", "missing"))
        .kdump("compile k --out o")
        .exits(1)
        .reports("k/a.cu(35): error");
    moved.kdump("compile k --out o --emit object").exits(1).reports("no host code");
    moved.kdump("compile k --out o -- --pch").exits(1).reports("--pch");
}

#[test]
fn templates_and_headers_as_text_need_only_the_wheel() {
    let project = Project::with_only_nvrtc();
    let order = |value: u32, stage: &str| {
        json!({
            "sources": { "k.cu": "#include \"ops/v.h\"\ntemplate <class T> __global__ void put(T *a) { int idle; *a = V; }\n" },
            "headers": { "ops/v.h": format!("#define V {value}\n") },
            "with": { "name_expression": "put<int>" },
            "stage": stage,
        })
    };
    let answers = project.orders(&[order(7001, "ptx"), order(7002, "ptx"), order(7001, "cubin")]);
    for (answer, value) in answers.iter().zip(["7001;", "7002;"]) {
        assert!(answer["text"].as_str().unwrap().contains(value) && answer["compiler"] == "nvrtc", "{answer}");
        assert!(answer["messages"].as_str().unwrap().starts_with("k.cu(2): warning"), "{answer}");
    }
    assert!(
        answers.iter().all(|answer| answer["lowered"] == "_Z3putIiEvPT_" && answer["kernels"][0] == answer["lowered"])
    );
    assert!(answers[2]["cached"] == true && answers[2]["size"].as_u64() > Some(1000));
    assert_eq!(project.take_processes(), [""; 0]);

    let refused = Project::new(Route::Clang).orders(&[order(1, "ptx")]);
    assert!(refused[0]["error"].as_str().unwrap().contains("only NVRTC takes name expressions"));
}

#[test]
fn a_build_script_pays_for_it_only_with_the_feature() {
    let script = r##"build.compiler("nvrtc").header("v.h", "#define V 7001").dir("kernels").compile("kernels")"##;
    let mut package = Crate::new(Route::Nvcc, script, "A");
    package.unset("KDUMP_COMPILER").set("LD_LIBRARY_PATH", tools::nvrtc().parent().unwrap());
    package.write("kernels/a.cu", format!("#include <v.h>\n#include \"w.h\"\n{}", kernel("a", "V + W")));
    package.write("kernels/w.h", "#define W 1\n");
    package.cargo("build").exits(101).reports("needs the feature `nvrtc`");

    package.write("Cargo.toml", package.read("Cargo.toml").replace("{ path", "{ features = [\"nvrtc\"], path"));
    assert!(package.run().contains("7002"));
    package.write("kernels/w.h", "#define W 2\n");
    assert!(package.run().contains("7003"));
    package.is_fresh();
}

#[test]
fn nothing_in_a_flag_escapes_the_key() {
    let project = Project::with_only_nvrtc();
    let order = |flag: &str| json!({ "sources": { "k.cu": kernel("k", "NOW[7]") }, "with": { "flag": flag } });
    let answers = project.orders(&["-DNOW=__TIME__", "--define-macro=NOW=__TIME__", " -Iinc"].map(order));
    for answer in &answers[..2] {
        assert!(answer["messages"].as_str().unwrap().contains("not cached"), "{answer}");
    }
    assert!(answers[2]["error"].as_str().unwrap().contains("starts with a blank"));
}

#[test]
fn a_folder_that_the_host_s_flags_name_is_an_input() {
    let project = Project::with_nvrtc();
    project.write("a.cu", "#include <v.h>\n".to_owned() + &kernel("a", "V")).write("inc/v.h", "#define V 7001\n");
    let mut story = Story::begin(project, "a.cu -- -Xcompiler -Iinc");
    story.write("inc/v.h", "#define V 7002\n");
    story.changes_to("7002");
}

#[test]
fn code_that_depends_on_a_header_s_path_is_not_shared() {
    let project = Project::with_nvrtc();
    project.write("a.cu", "#include <v.h>\n".to_owned() + &kernel("a", "V"));
    for folder in ["short", "a-longer-name"].map(|name| project.outside(name)) {
        project.write(folder.join("v.h"), "constexpr int V = sizeof(__FILE__);\n");
        let arguments = format!("a.cu -I {}", folder.display());
        assert!(project.compile(&arguments) == project.compile_cold(&arguments), "{arguments}");
    }
}

#[test]
fn flags_about_messages_reach_it() {
    let project = Project::with_nvrtc();
    project.write(
        "a.cu",
        "[[deprecated]] __device__ int old() { int unused; return 1; }\n".to_owned() + &kernel("a", "old()"),
    );
    project.kdump("compile a.cu --out o").succeeds().reports("never referenced");
    project.kdump("compile a.cu --out o -- --diag-suppress 177").succeeds().omits("never referenced");
    project.kdump("compile a.cu --out o -- -Werror=deprecated-declarations").exits(1).reports("deprecated");
    project.kdump("compile a.cu --out o -- -Xptxas -v").succeeds().reports("registers");
}
