//! When Cargo runs the build script: after every change that matters, and never otherwise.

use kdump_tests::{Crate, Route, files_in, kernel, on_both_routes, tools};

on_both_routes!(
    bare:
    cargo_sees_every_kind_of_change,
    what_cargo_cannot_see_status_and_build_find,
);
on_both_routes!(the_package_root_and_missing_folders_on_the_include_path);

fn value(number: u32) -> String {
    format!("#define VALUE {number}\n")
}

#[track_caller]
fn delivers(package: &Crate, text: &str) {
    assert!(package.run().contains(text), "the program lacks {text}");
    package.is_fresh();
}

fn cargo_sees_every_kind_of_change(route: Route) {
    let script = r#"
        build.dir("k").include("first").include("inc").include("../shared headers");
        build.nvcc_flag("--options-file=flags.txt").clang_flag("@flags.txt").compile("kernels")"#;
    let mut package = Crate::new(route, script, "A");
    let optional = "#if __has_include(\"../extra.h\")\n#define EXTRA 100\n#else\n#define EXTRA 0\n#endif\n";
    package.write("k/a.cu", format!("#include <outer.h>\n{optional}{}", kernel("a", "VALUE + MORE + EXTRA")));
    package.write("inc/outer.h", "#include <v.h>\n").write("../shared headers/v.h", value(7001));
    package.write("first/other.h", "").write("flags.txt", "-DMORE=0\n");
    delivers(&package, "7001");

    package.write("../shared headers/v.h", value(7002));
    delivers(&package, "7002");
    package.write("first/v.h", value(7003));
    delivers(&package, "7003");
    package.remove("first/v.h");
    delivers(&package, "7002");
    package.write("flags.txt", "-DMORE=10\n");
    delivers(&package, "7012");
    package.write("extra.h", "");
    delivers(&package, "7112");
    package.write("../linked.h", value(7004)).symlink("first/v.h", "../../linked.h");
    delivers(&package, "7114");
    package.write("../linked.h", value(7005));
    delivers(&package, "7115");
    package.set("KDUMP_ARCH", "8.6");
    delivers(&package, ".target sm_86");
    let delivered = package.run();
    assert_eq!(
        delivered.as_bytes(),
        package.compile_cold("k -I first -I inc -I '../shared headers' -D MORE=10")["a.sm_86.ptx"]
    );

    package.write("k/b.cu", kernel("b", "1"));
    package.run();
    assert!(package.read(package.output("kernels.rs")).contains("const B:"));
    package.remove("k/b.cu");
    package.run();
    assert!(!package.read(package.output("kernels.rs")).contains("const B:"));
    assert!(!package.output("a.sm_86.ptx").with_file_name("b.sm_86.ptx").exists());

    for (name, setting) in [("CPATH", ""), ("KDUMP_CACHE", "verify"), ("SOURCE_DATE_EPOCH", "1")] {
        package.take_script_runs();
        package.set(name, setting);
        assert_eq!((package.run(), package.take_script_runs()), (delivered.clone(), 1), "{name}");
    }
}

fn the_package_root_and_missing_folders_on_the_include_path(route: Route) {
    let script =
        r#"build.file("a.cu").include("not/yet").include(".").include(&out_dir).include("inc").compile("kernels")"#;
    let mut package = Crate::new(route, script, "A");
    let cache = package.root.join("cache-in-the-package");
    package.set("KDUMP_CACHE_DIR", cache);
    package.write("a.cu", format!("#include <sub/v.h>\n{}", kernel("a", "VALUE"))).write("inc/sub/v.h", value(7001));
    delivers(&package, "7001");
    package.write("notes.txt", "").write("target/more", "");
    package.is_fresh();
    package.kdump("status").succeeds();

    package.write("sub/v.h", value(7002));
    delivers(&package, "7002");
    package.write("not/yet/sub/v.h", value(7003));
    delivers(&package, "7003");
}

fn what_cargo_cannot_see_status_and_build_find(route: Route) {
    let mut package = Crate::new(route, r#"build.dir("k").compile("kernels")"#, "A");
    let generator =
        package.own_wrapped_tools().join(if route == Route::Nvcc { "cuda/nvvm/bin/cicc" } else { "llvm/llc" });
    package.write("k/a.cu", format!("#include \"v.h\"\n{}", kernel("a", "VALUE"))).write("k/v.h", value(7001));
    package.write("k/b.cu", kernel("b", "1"));
    package.run();
    let stored = files_in(&package.cache());
    package.kdump("status").succeeds().reports("2 units; none is stale");

    package.write_backdated("k/v.h", &value(7002));
    package.is_fresh();
    package.kdump("status").exits(1).prints("a (demo): stale\n  file k/v.h changed").omits("b (demo)");
    assert!(files_in(&package.cache()) == stored);
    package.kdump("build").succeeds().reports("1 from the cache, 1 compiled");
    delivers(&package, "7002");
    package.kdump("status").succeeds();

    let backdate = format!("touch -d 2020-01-01 '{}'", generator.display());
    tools::write_script(&generator, &format!("# Another version.\n{}", package.read(&generator)));
    package.shell(&backdate).succeeds();
    package.is_fresh();
    let report = package.kdump("status --json").exits(1).json();
    assert_eq!(report["units"][1]["differences"][0]["name"], package.code_generator());
    package.kdump("build").succeeds().reports("2 compiled");

    package.kdump("clean b").succeeds();
    package.kdump("status").exits(1).prints("b (demo): purged");
    package.kdump("build").succeeds().reports("1 from the cache, 1 compiled");
    std::fs::remove_dir_all(package.cache()).unwrap();
    package.kdump("build").succeeds().reports("2 compiled");
    package.is_fresh();
}

#[test]
fn a_script_that_survives_a_failure_runs_again() {
    let script = r#"println!("cargo:rustc-env=BUILT={}", build.dir("k").compile("optional").is_ok()); Ok(())"#;
    let package = Crate::new(Route::Bare, script, "env!(\"BUILT\")");
    package.write("k/a.cu", "#include \"../../later/missing.h\"\n");
    assert_eq!(package.run(), "false");
    // In a package from a registry or from git, Cargo would take a relative path never to change.
    package.shell("grep -h '^cargo:.*rerun-if-changed=/.*/out/kdump-reruns-' -r target").succeeds();
    package.write("../later/missing.h", "");
    delivers(&package, "true");
}

#[test]
fn headers_from_another_crate_are_tracked_and_shared_across_target_folders() {
    let script = r#"build.file("a.cu").include(std::env::var("DEP_HEADERS_INCLUDE").unwrap()).compile("kernels")"#;
    let package = Crate::new(Route::Bare, script, "A");
    let copy = r#"std::fs::copy("v.h", out_dir.join("v.h"))?; println!("cargo:include={}", out_dir.display()); Ok(())"#;
    package.add_dependency("headers", "headers", "links = \"headers\"", copy);
    package.write("headers/v.h", value(7001)).write("a.cu", format!("#include <v.h>\n{}", kernel("a", "VALUE")));
    delivers(&package, "7001");
    package.write("headers/v.h", value(7002));
    delivers(&package, "7002");

    package.take_runs();
    tools::copy(&package.root.join("target"), &package.root.join("second-target"));
    package.cargo("clean -p demo -p headers --target-dir second-target").succeeds();
    package.cargo("run --target-dir second-target").succeeds().prints("7002");
    assert_eq!(package.take_compiles(), 0);
}

#[test]
fn symlinks_in_out_dir_and_above_an_include_folder() {
    let script = r#"
        let _ = std::os::unix::fs::symlink(std::env::current_dir()?.join("headers"), out_dir.join("mine"));
        build.file("k/a.cu").include(&out_dir).include("../current/include").compile("kernels")"#;
    let package = Crate::new(Route::Bare, script, "A");
    let optional = "#if __has_include(<mine/extra.h>)\n#include <mine/extra.h>\n#else\n#define EXTRA 0\n#endif\n";
    package.write(
        "k/a.cu",
        format!("#include <mine/v.h>\n#include <more.h>\n{optional}{}", kernel("a", "VALUE + MORE + EXTRA")),
    );
    package.write("../v1/include/more.h", "#define MORE 10\n").write("../v2/include/more.h", "#define MORE 20\n");
    package.write("headers/v.h", value(7001)).symlink("../current", "v1");
    delivers(&package, "7011");
    package.write("headers/v.h", value(7002));
    delivers(&package, "7012");
    package.write("headers/extra.h", "#define EXTRA 100\n");
    delivers(&package, "7112");
    package.symlink("../current", "v2");
    delivers(&package, "7122");
}

#[test]
fn a_source_folder_that_holds_the_build_folder_is_never_stale() {
    let package = Crate::new(Route::Bare, r#"build.dir(".").compile("kernels")"#, "A");
    package.write("a.cu", kernel("a", "1"));
    package.cargo("build").succeeds().reports("Move the kernels into a folder of their own");
    package.write("b.cu", kernel("b", "1"));
    package.run();
    assert_eq!(package.listed("", "outcome"), ["hit", "compiled"]);
}

#[test]
fn path_is_watched_when_it_decides_the_compiler() {
    let mut package = Crate::new(Route::Nvcc, r#"build.file("k/a.cu").compile("kernels")"#, "A");
    package.write("k/a.cu", kernel("a", "VALUE"));
    let path = package.shell("printf %s \"$PATH\"").stdout;
    package.unset("CUDA_HOME");
    for number in ["7001", "7002"] {
        let folder = package.outside(number);
        tools::write_script(
            &folder.join("nvcc"),
            &format!("exec '{}' -DVALUE={number} \"$@\"", tools::cuda_tool("nvcc").display()),
        );
        package.set("PATH", format!("{}:{path}", folder.display()));
        delivers(&package, number);
    }
    let named = package.outside("7001/nvcc");
    package.set("NVCC", named);
    delivers(&package, "7001");
    package.set("PATH", path);
    package.is_fresh();
}
