//! `kdump_build::Build` under real Cargo.

use kdump_tests::{Crate, Route, kernel, on_both_routes};

on_both_routes!(
    bare:
    clean_release_and_another_target_folder_compile_nothing,
    warnings_on_hits_and_errors_with_lines,
);

fn clean_release_and_another_target_folder_compile_nothing(route: Route) {
    let script = r##"
        std::fs::write(out_dir.join("made.h"), "__device__ inline int made() { return __FILE__[threadIdx.x] + 7001; }")?;
        let root = std::env::current_dir()?;
        build.dir("k").include(&out_dir).include(root.join("inc")).define("TILE", "16").flag("-std=c++17").arch("sm_80");
        build.source("fused", "#include \"made.h\"\n__global__ void fused(int *x) { *x = made(); }").compile("kernels")"##;
    let package = Crate::new(route, script, "A.to_owned() + FUSED");
    package
        .write("inc/v.h", "#include <made.h>\n")
        .write("k/a.cu", format!("#include <v.h>\n{}", kernel("a", "made() * TILE")));
    let delivered = package.run();
    assert_eq!(package.take_compiles(), 2);
    assert!(
        delivered.contains("\"k/a.cu\"") && delivered.contains("\"$OUT_DIR/made.h\"") && !delivered.contains("debug\n")
    );
    package.is_fresh();

    let other = Crate(package.checkout("other checkout"));
    other.cargo("clean -p demo").succeeds();
    assert_eq!(Crate(other.with("KDUMP_CACHE", "off")).run(), delivered);
    package.take_runs();
    assert_eq!(other.run(), delivered);

    // The second compiles kdump-build again, which is worth its time once.
    let lines = if route == Route::Nvcc {
        ["clean -p demo", "run"]
    } else {
        ["clean", "run --release --target-dir ../elsewhere"]
    };
    assert_eq!(lines.map(|line| package.cargo(line).succeeds().stdout)[1], delivered);
    assert_eq!(package.take_compiles(), 0);
    assert_eq!(package.listed("", "outcome"), ["hit", "hit"]);
    package.kdump("show fused --stage source").prints("void fused");
}

fn warnings_on_hits_and_errors_with_lines(route: Route) {
    let package = Crate::new(route, r#"build.dir("k").compile("kernels")"#, "A.len()");
    package.write("k/a.cu", format!("#warning mind the gap\n{}", kernel("a", "1")));
    let warning = format!("warning: demo@0.1.0: {}/k/a.cu:1:2: warning: ", package.root.display());
    package.cargo("build").succeeds().reports(&warning);
    package.cargo("clean -p demo").succeeds();
    package.take_runs();
    package.cargo("build").succeeds().reports(&warning);
    package.cargo("clean -p demo").succeeds();
    package.kdump("build").succeeds().reports_once("k/a.cu:1:2: warning: ").reports("1 unit: 1 from the cache");
    assert_eq!(package.take_compiles(), 0);

    package.write("k/a.cu", kernel("a", "misspelt"));
    let place = if route == Route::Nvcc { "k/a.cu(2): error" } else { "k/a.cu:2:22: error" };
    package
        .cargo("build")
        .exits(101)
        .reports(place)
        .reports("Error: the kernels in")
        .reports("--stage log")
        .omits("Error(");
    package.kdump("build").exits(1).reports_once(place).reports("1 failed");
    package.kdump("show a").succeeds().prints(place).prints("exited with status 1");
    package.kdump("show a --stage preprocessed").succeeds().prints("= misspelt;");
    package.kdump("show a --stage ptx").exits(1).reports("its compile stopped before that");

    package.write("k/a.cu", kernel("a", "2"));
    let report = package.kdump("build --json").succeeds().reports("Compiling k/a.cu (demo, sm_80)").json();
    assert_eq!((&report["success"], &report["units"][0]["outcome"]), (&true.into(), &"compiled".into()));
    package.kdump("build").succeeds().reports("Kernels none needed compiling");
    assert_eq!(package.kdump("build --offline -q").succeeds().stderr, "");
}

#[test]
fn no_text_of_the_user_s_becomes_a_directive() {
    let package = Crate::new(
        Route::Bare,
        r#"build.dir("k").include("inc").compile("kernels")"#,
        "option_env!(\"INJECTED\").is_some()",
    );
    let message = "#pragma message(\"x\\ncargo:rustc-env=INJECTED=1\\rcargo::rustc-env=INJECTED=1\")\n";
    package.write("k/a.cu", format!("{message}{}", kernel("a", "1")));
    package.write("k/b\ncargo:rustc-env=INJECTED=1\n.cu", kernel("b", "1"));
    assert_eq!(package.run(), "false");
    let output = package.read(package.output("stamp").ancestors().nth(4).unwrap().join("output"));
    assert!(
        output.lines().all(|line| line.starts_with("cargo:warning=") || line.starts_with("cargo:rerun-if-")),
        "{output}"
    );
}

#[test]
fn awkward_names_give_constants_or_clear_errors() {
    let script = r#"build.dir("k").exclude("old/**").compile("kernels")"#;
    let package = Crate::new(Route::Bare, script, "[MY_KERNEL_V2, ЯДРО, A_KERNELS, A_KERNELS_[0], TYPE].len()");
    for name in ["my-kernel.v2", "ядро", "a", "a_kernels", "type", "old/a"] {
        package.write(format!("k/{name}.cu"), kernel("a", "1"));
    }
    assert_eq!(package.cargo("run").succeeds().omits("warning").stdout, "5");
    package.take_runs();

    package.write("k/3d.cu", kernel("a", "1"));
    package.cargo("build").exits(101).reports("k/3d.cu would give the constant `3D`, which is not a Rust identifier");
    package.write("k/sub/a.cu", kernel("a", "1"));
    package.cargo("build").exits(101).reports("k/a.cu and k/sub/a.cu would both be the unit `a`").reports(".file_as(");
    assert_eq!(package.take_runs(), [""; 0]);

    package.set_script(
        ".",
        &script.replace("build", r#"build.file_as("volume", "k/3d.cu").file_as("sub_a", "k/sub/a.cu")"#),
    );
    package.write("k/my_kernel_v2.cu", kernel("a", "1"));
    package.cargo("build").exits(101).reports("would both give the constant `MY_KERNEL_V2`");
    package.remove("k/my_kernel_v2.cu");
    package.run();
    assert_eq!(package.listed("", "name"), ["a", "a_kernels", "my-kernel.v2", "sub_a", "type", "volume", "ядро"]);
    package.kdump("verify").succeeds();
}

#[test]
fn dependencies_are_listed_and_variants_do_not_collide() {
    let script = r#"
        build.clone().file("a.cu").define("VALUE", "7001").compile("small")?;
        build.file("a.cu").define("VALUE", "7002").compile("kernels")"#;
    let package = Crate::new(Route::Bare, script, "A");
    package.write("a.cu", kernel("a", "VALUE")).write("../dep/b.cu", kernel("b", "1"));
    package.add_dependency("dep", "../dep", "", r#"build.file("b.cu").compile("kernels")"#);
    assert!(package.run().contains("7002"));
    assert_eq!(package.listed("", "package"), ["demo", "demo", "dep"]);
    assert_eq!(package.listed("-p dep@0.1", "name"), ["b"]);

    let mut outside = package.0.clone();
    outside.root = package.outside("home");
    assert_eq!(outside.listed("", "name"), [""; 0]);
    assert_eq!(outside.listed("--manifest-path ../project/Cargo.toml", "name"), ["a", "a", "b"]);

    package.kdump("extract --out ../files --stage ptx").succeeds();
    assert!(
        package.read("../files/a.small.sm_80.ptx").contains("7001")
            && package.read("../files/a.kernels.sm_80.ptx").contains("7002")
    );

    package.set_script(".", r#"build.file("a.cu").define("VALUE", "7002").compile("kernels")"#);
    package.run();
    assert_eq!(package.listed("", "package"), ["demo", "dep"]);
    package.kdump("clean").succeeds().reports("Removed 3 units");
}

#[test]
fn skipping_type_checks_without_a_toolchain_and_stores_nothing() {
    let script =
        r#"build.dir("k").arch("80,90").fatbin(true).cubin(true).compile("kernels")?; build.compile_lib("host")"#;
    let mut package = Crate::new(
        Route::Nvcc,
        script,
        "A.len() + A_KERNELS.len() + A_SM_90_CUBIN.len() + A_FATBIN.len() + a_image(9, 0).unwrap().len()",
    );
    package.write("k/a.cu", kernel("a", "1"));
    package.set("CUDA_HOME", "none").set("KDUMP_CLANG", "/no/clang").unset("KDUMP_COMPILER");
    for variable in ["KDUMP_SKIP", "DOCS_RS"] {
        let skipping = Crate(package.with(variable, "1"));
        assert_eq!(skipping.cargo("run").succeeds().reports(&format!("{variable} is set, so the kernels")).stdout, "0");
        skipping.is_fresh();
    }
    assert!(!package.cache().exists());
    package.cargo("build").exits(101).reports("no CUDA compiler was found").reports("KDUMP_SKIP=1");
}

#[test]
fn a_relative_cache_folder_starts_where_cargo_was_run() {
    let mut package = Crate::new(Route::Bare, "Ok(())", "0");
    package.add_dependency("dep", "dep", "", r#"build.file("b.cu").compile("kernels")"#);
    package.write("dep/b.cu", kernel("b", "1"));
    package.set("KDUMP_CACHE_DIR", ".cache").shell("cargo build").succeeds().omits("warning");
    assert!(package.root.join(".cache/CACHEDIR.TAG").exists() && !package.root.join("dep/.cache").exists());
    assert_eq!(package.listed("", "name"), ["b"]);
}

#[test]
fn bindings_and_a_library_may_share_a_name_but_two_of_a_kind_may_not() {
    let script = r#"
        build.dir("k").compile("kernels")?;
        build.compile_lib("kernels")?;
        assert!(build.compile_lib("kernels").unwrap_err().to_string().contains("has compiled `kernels` already"));
        Ok(())"#;
    let package = Crate::new(Route::Nvcc, script, "A");
    package.write("k/a.cu", kernel("a", "7001"));
    assert!(package.run().contains("7001"));
    package.is_fresh();
    assert_eq!(package.listed("", "name"), ["a", "a"]);
}
