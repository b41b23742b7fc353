//! A dependency that knows nothing of kdump.

use kdump_tests::{Crate, Route, kernel, tools};

use super::with_nvcc_on_path;

/// Like the published helpers, it tells Cargo nothing of headers, and compiles only what is missing.
const SCRIPT: &str = r#"
    println!("cargo::rerun-if-changed=a.cu");
    if !out_dir.join("a.ptx").exists() {
        let mut nvcc = std::process::Command::new("nvcc");
        assert!(nvcc.args(["-arch=sm_80", "--ptx", "a.cu", "--output-directory"]).arg(&out_dir).status()?.success());
    }
    Ok(())"#;

fn package() -> Crate {
    let mut package = Crate::new(Route::Nvcc, "Ok(())", "kernels::PTX");
    with_nvcc_on_path(&mut package);
    package.add_dependency("kernels", "../kernels", "", SCRIPT);
    package
        .write("../kernels/src/lib.rs", r#"pub const PTX: &str = include_str!(concat!(env!("OUT_DIR"), "/a.ptx"));"#);
    package.write("../kernels/a.cu", format!("#include \"value.h\"\n{}", kernel("add", "VALUE")));
    package.write("../kernels/value.h", "#define VALUE 7001\n");
    package
}

#[test]
fn it_gets_the_cache_and_the_views() {
    let package = package();
    package.kdump("build").succeeds().reports("a.cu (kernels, sm_80)");
    assert!(!package.run().contains(".loc"));
    assert_eq!(package.listed("", "package"), ["kernels"]);
    package.kdump("show add --stage sass --source").succeeds().prints("out[threadIdx.x] = VALUE;").prints("0x1b59");
    package.kdump("stats").succeeds().prints("add");
    for line in ["check --save ../base.json", "report --out ../report.html", "export --out ../a.tar.zst", "status"] {
        package.kdump(line).succeeds();
    }

    package.take_runs();
    package.cargo("clean -p kernels").succeeds();
    package.kdump("build").succeeds();
    assert_eq!((package.take_compiles(), package.listed("", "outcome")), (0, vec!["hit".to_owned()]));
}

#[test]
fn an_edited_header_is_reported_and_takes_effect() {
    let package = package();
    package.kdump("build").succeeds();
    package.write("../kernels/value.h", "#define VALUE 7002\n");
    assert!(package.run().contains("7001"));
    package.kdump("status").exits(1).prints("value.h");

    package.kdump("build").succeeds();
    assert!(package.run().contains("7002"));
    package.kdump("status").succeeds();
    package.kdump("diff").prints("7002");
    package.take_script_runs();
    package.kdump("build").succeeds();
    assert_eq!(package.take_script_runs(), 0);
}

#[test]
fn only_the_library_that_holds_a_stale_object_is_removed() {
    let package = package();
    let script = r#"
        println!("cargo::rerun-if-changed=a.cu");
        let commands = "cd $OUT_DIR; test -e once || ar cq libother.a; touch once a.ptx; test -e liba.a && exit; \
                        nvcc -c $CARGO_MANIFEST_DIR/a.cu; nvcc --lib a.o -o liba.a";
        assert!(std::process::Command::new("sh").args(["-c", commands]).status()?.success());
        Ok(())"#;
    package.set_script("../kernels", script);
    package.kdump("build").succeeds();
    package.write("../kernels/value.h", "#define VALUE 7002\n").kdump("build").succeeds();
    assert!(tools::sass_of(&package.output("liba.a")).concat().contains("0x1b5a"));
    assert!(package.output("libother.a").is_file());
}

#[test]
fn one_that_was_built_before_kdump_is_pointed_out() {
    let package = package();
    package.kdump("build --no-stand-in").succeeds();
    let said = package.kdump("list").succeeds().reports("the kernels of kernels were built without kdump").stderr;
    package.shell(said.split_once("bring them in: ").unwrap().1).succeeds();
    package.kdump("list").prints("kernels").omits("without kdump");
}

#[test]
fn a_teammate_compiles_nothing() {
    let mut first = package();
    let remote = format!("file://{}", first.outside("remote").display());
    first.set("KDUMP_REMOTE", &remote).kdump("build").succeeds();
    first.kdump("push").succeeds();

    let mut second = package();
    second.set("KDUMP_REMOTE", &remote).kdump("build").succeeds();
    assert_eq!(second.take_compiles(), 0);
    assert_eq!(second.run(), first.run());
}
