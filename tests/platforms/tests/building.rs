//! Compiling, hitting, missing and showing.

use std::fs::File;

use kdump_platform_tests::{KERNEL, Project, instructions, succeed};

#[test]
#[ignore]
fn a_kernel_is_compiled_once_and_shown_beside_its_source() {
    let project = Project::default();
    project.write("k.cu", KERNEL.replace('\n', "\r\n")).define_value("value.h", 7001);
    let (outcome, ptx) = project.compile("");
    assert_eq!(outcome, "compiled");
    assert!(ptx.contains("7001") && ptx.contains(".file\t1 \"k.cu\"") && !ptx.contains('\r'), "{ptx}");
    assert_eq!(project.compile(""), ("hit".to_owned(), ptx.clone()));
    assert_eq!(project.with("KDUMP_CACHE", "verify").compile("").1, ptx);

    succeed(project.direct_nvcc().args(["-arch=sm_80", "--ptx", "k.cu", "-o", "../direct.ptx"]));
    assert_eq!(instructions(&ptx), instructions(&project.read("../direct.ptx")));

    for stage in ["ptx", "sass"] {
        let shown = project.kdump(&format!("show k:store --source --stage {stage}"));
        assert!(shown.contains("k.cu:3") && shown.contains("out[threadIdx.x] = VALUE;"), "{shown}");
    }
    assert!(project.kdump("stats").contains("store"));
    assert_eq!(project.left_temporary_files(), [""; 0]);
}

#[test]
#[ignore]
fn an_edited_and_a_shadowing_header_are_noticed() {
    let project = Project::default();
    project.write("k.cu", KERNEL).define_value("second/value.h", 7001).write("first/other.h", "");
    let has_value = |value: &str| project.compile("-I first -I second").1.contains(value);
    assert!(has_value("7001"));

    // The edit keeps the file's size and its time.
    let header = project.root.join("second/value.h");
    let time = header.metadata().unwrap().modified().unwrap();
    project.define_value(&header, 7002);
    File::options().write(true).open(&header).unwrap().set_modified(time).unwrap();
    assert!(has_value("7002"));
    assert!(project.kdump("why k").contains("second/value.h"));

    project.define_value("first/value.h", 7003);
    assert!(has_value("7003"));
    project.define_value("value.h", 7004);
    assert!(has_value("7004"));
}

#[test]
#[ignore]
fn another_checkout_hits_only_with_the_same_headers() {
    let first = Project::default();
    first.write("k.cu", KERNEL).define_value("value.h", 7001);
    let (_, ptx) = first.compile("");

    let same = first.checkout("same");
    same.write("k.cu", KERNEL).define_value("value.h", 7001);
    assert_eq!(same.compile(""), ("hit".to_owned(), ptx));
    let other = first.checkout("other");
    other.write("k.cu", KERNEL).define_value("value.h", 7002);
    assert!(other.compile("").1.contains("7002"));
}

#[test]
#[ignore]
fn a_tag_names_its_function_and_a_path_in_the_code_is_each_checkout_s_own() {
    let source = "KDUMP_TAG(\"hot\") __device__ __noinline__ int f(int x) { return x * 7001; }\n\
                  __global__ void k(int *x) { *x = f(*x) + __FILE__[*x]; }\n";
    let first = Project::default();
    let second = first.checkout("second");
    let flags = if cfg!(windows) { "-- -Xcompiler /FC" } else { "" };
    first.write("k.cu", source).compile(flags);
    assert!(first.kdump("show hot").contains("7001"));
    let (_, ptx) = second.write("k.cu", source).compile(flags);
    second.with("KDUMP_CACHE", "off").kdump(&format!("compile k.cu --out ../out {flags}"));
    assert_eq!(ptx, second.read("../out/k.sm_80.ptx"));
}

#[test]
#[ignore]
fn an_error_names_its_line() {
    let project = Project::default();
    project.write("k.cu", KERNEL).write("value.h", "");
    let output = project.kdump_command("compile k.cu --out ../out").output().unwrap();
    let said = String::from_utf8_lossy(&output.stderr);
    assert_eq!(output.status.code(), Some(1));
    assert!(said.contains("k.cu(3): error: identifier \"VALUE\" is undefined"), "{said}");
}

#[test]
#[ignore]
fn steps_come_from_a_remote() {
    let first = Project::default();
    let first = first
        .with("KDUMP_REMOTE", format!("file:///{}", first.outside("remote").to_str().unwrap().trim_start_matches('/')));
    first.write("k.cu", KERNEL).define_value("value.h", 7001);
    let (_, ptx) = first.compile("");
    first.kdump("push");

    let second = first.with("KDUMP_CACHE_DIR", first.outside("empty"));
    let (outcome, fetched) = second.compile("");
    assert!(outcome != "compiled" && fetched == ptx, "{outcome}");
}
