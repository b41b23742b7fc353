//! Flags and names that the compiler takes: each builds as with the compiler alone, or is refused with the real cause.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;

use kdump_tests::{Crate, Project, Route, kernel, on_both_routes, tools};

on_both_routes!(bare: diagnostics_name_paths_that_open_from_anywhere, lines_that_end_in_any_way_are_shown);
on_both_routes!(awkward_file_names);

#[test]
fn flags_for_the_tools_behind_a_c_compiler() {
    let clang = tools::llvm_tool("clang");
    let clang = clang.to_str().unwrap();
    let project = Project::new(Route::Bare);
    let source = "static int twice(int x) { return 2 * x; }\nint a(int x) { int v; __asm__(\"movl $V, %0\" : \"=r\"(v)); \
                  return twice(x) + v + EXTRA; }\n";
    project
        .write("a.c", format!("#ifndef EXTRA\n#define EXTRA 0\n#endif\n{source}"))
        .write("extra.h", "#define EXTRA 9\n");
    for (compiler, flags) in [
        ("gcc", "-Xassembler --defsym=V=222"),
        ("gcc", "-Wa,--defsym,V=333"),
        ("gcc", "-Xassembler -mrelax-relocations=no -Xassembler -I."),
        ("gcc", "-Xpreprocessor -DEXTRA=5"),
        (clang, "-mllvm -inline-threshold=5"),
        (clang, "-Xclang -include -Xclang extra.h"),
    ] {
        let project = project.with("CC", compiler);
        project.kdump(&format!("compile a.c --compiler cc --emit object --out o -- {flags}")).succeeds();
        project.shell(&format!("{compiler} -O3 -fPIC -c a.c -o direct.o {flags}")).succeeds();
        let code =
            |object: &str| project.shell(&format!("objdump -dr {object} | grep -P '^\\s+\\w+:'")).succeeds().stdout;
        assert_eq!(code("o/*.o"), code("direct.o"), "{compiler} {flags}");
        project.shell("rm -r o").succeeds();
    }
}

#[test]
fn flags_whose_names_differ_between_versions_of_llvm() {
    let project = Project::new(Route::Clang);
    project.write("a.cu", kernel("a", "sinf(*out) * 9")).kdump("compile a.cu --out o -- --use_fast_math").succeeds();
    assert!(project.read("o/a.sm_80.ptx").contains("sin.approx"));

    project.write("b.c", "float sinf(float);\nvoid b(float *a) { for (int i = 0; i < 64; i++) a[i] = sinf(a[i]); }\n");
    let flags = "-ffast-math -fveclib=libmvec";
    let ours = project.compile(&format!("b.c -- {flags}")).into_values().next().unwrap();
    let direct = project.shell(&format!("{:?} -O3 -fPIC {flags} -S b.c -o -", tools::llvm_tool("clang"))).stdout;
    assert!(direct.contains("_ZGV"));
    assert_eq!(tools::instructions(&String::from_utf8(ours).unwrap()), tools::instructions(&direct));
}

fn awkward_file_names(route: Route) {
    let project = Project::new(route);
    for (number, name) in ["a b", "a\nb", "a\"b", "a\\b", "a$b", "a#b", "a:b", "a,b", "é"].into_iter().enumerate() {
        project.write(format!("{number}/{name}.cu"), kernel("a", "7001"));
        let ran = project.kdump(&format!("compile {number} --out out{number} --emit cubin")).succeeds();
        assert_eq!(ran.stderr.contains("its name holds a line break"), name.contains('\n'), "{name}");
        let cubin = project.root.join(format!("out{number}")).read_dir().unwrap().next().unwrap().unwrap().path();
        assert!(tools::sass_of(&cubin).iter().any(|line| line.contains("0x1b59")), "{name}");
    }
}

#[test]
fn awkward_names_of_c_files() {
    for compiler in ["cc", "clang"] {
        let project = Project::new(Route::Bare);
        for (number, name) in ["a b", "a\nb", "a\"b", "a\\b", "a#b"].into_iter().enumerate() {
            project.write(format!("{number}/{name}.c"), "int a(void) { return 7001; }\n");
            project
                .kdump(&format!("compile {number} --out out{number} --compiler {compiler} --emit object"))
                .succeeds();
            project.shell(&format!("objdump -d out{number}/*.o")).succeeds().prints("0x1b59");
        }
    }
}

#[test]
fn a_build_in_a_folder_whose_name_is_not_unicode_is_found_again() {
    let mut project = Project::new(Route::Bare);
    project.root.push(OsStr::from_bytes(b"caf\xe9"));
    project.write("a.cu", kernel("a", "7001")).kdump("compile a.cu --out o").succeeds();
    project.kdump("show a").succeeds().prints("7001");
    project.kdump("status").succeeds();
}

fn lines_that_end_in_any_way_are_shown(route: Route) {
    let project = Project::new(route);
    for ending in ["\r", "\r\n"] {
        let lines = ["extern \"C\" __global__ void a(int *out) {", "  out[0] = 7001;", "  out[5] = 7002;", "}", ""];
        project.write("a.cu", lines.join(ending)).compile("a.cu");
        let shown = project.kdump("show a --source").succeeds().stdout;
        assert!(shown.lines().any(|line| line.contains("a.cu:3") && line.ends_with("out[5] = 7002;")), "{shown}");
    }
}

fn diagnostics_name_paths_that_open_from_anywhere(route: Route) {
    let package = Crate::new(route, "Ok(())", "0");
    package.add_dependency("member", "crates/member", "", r#"build.dir("k").compile("kernels")"#);
    package.write("crates/member/k/h.cuh", "#warning careful\n");
    for (value, status, words) in [("1", 0, "careful"), ("misspelt", 101, "misspelt")] {
        package.write("crates/member/k/a.cu", format!("#include \"h.cuh\"\n{}", kernel("a", value)));
        for ran in [package.cargo("build").exits(status), package.kdump("build")] {
            let lines: Vec<_> =
                ran.stderr.lines().filter(|line| line.contains(words) && line.contains(".cu")).collect();
            assert!(!lines.is_empty(), "{}", ran.stderr);
            for line in lines {
                let path = line.split([' ', ':', '(']).find(|word| word.contains(".cu")).unwrap();
                assert!(package.root.join(path).is_file(), "{line}");
            }
        }
    }
}

#[test]
fn a_folder_in_the_sysroot_is_searched() {
    let project = Project::new(Route::Bare);
    project.write("a.c", "#include <v.h>\nint a(void) { return V; }\n").write("root/extra/v.h", "#define V 7001\n");
    for flag in ["'-isystem$SYSROOT/extra'", "-I '$SYSROOT/extra'"] {
        let delivered = project.compile(&format!("a.c --compiler cc -- --sysroot=root {flag}"));
        assert!(delivered.values().all(|asm| String::from_utf8_lossy(asm).contains("7001")), "{flag}");
    }
}

#[test]
fn flags_that_only_clang_s_back_end_heeds() {
    let project = Project::new(Route::Bare);
    let source = "int zero = 0;\nint sum(int *a, int n) { int s = zero; while (n--) s += s * a[n]; return s; }\n";
    project.write("a.c", source);
    let clang = tools::llvm_tool("clang");
    let essence = |object: &str| {
        project
            .shell(&format!("objdump -d {object} | tail -n +3; nm {object}; size -A {object} | grep -c stack_sizes"))
            .stdout
    };
    for flags in [
        "-O1 -funroll-loops",
        "-falign-loops=64",
        "-fno-zero-initialized-in-bss -fstack-size-section",
        "-fbasic-block-sections=all",
        "-fno-unique-section-names",
    ] {
        project.kdump(&format!("compile a.c --arch x86-64-v3 --emit object --out o -- {flags}")).succeeds();
        let usual = "-O3 -fPIC -ffunction-sections -fdata-sections -march=x86-64-v3";
        project.shell(&format!("{clang:?} {usual} {flags} -c a.c -o direct.o")).succeeds();
        assert_eq!(essence("o/*.o"), essence("direct.o"), "{flags}");
        project.shell("rm -r o").succeeds();
    }
}

#[test]
fn cflags_give_the_level_and_the_warnings() {
    let project = Project::new(Route::Bare);
    project.write("a.c", "#ifdef __OPTIMIZE_SIZE__\nint a(void) { int unused; return 7001; }\n#endif\n");
    let line = "compile a.c --compiler cc --out o";
    project.with("CFLAGS", "-Os -Wall -Werror").kdump(line).exits(1).reports("unused variable");
    project.with("CFLAGS", "-Os").kdump(line).succeeds().omits("unused");
    project.kdump("show a").prints("7001");
}

#[test]
fn stripping_line_tables_keeps_how_symbols_bind() {
    let project = Project::new(Route::Bare);
    let declarations =
        "int weak(void) __attribute__((weak));\nint own(void) __attribute__((visibility(\"hidden\")));\n";
    project.write("a.c", format!("{declarations}int a(void) {{ return weak ? weak() : own(); }}\n"));
    for compiler in ["clang", "cc"] {
        project
            .kdump(&format!("compile a.c --compiler {compiler} --emit object --no-line-tables --out {compiler}"))
            .succeeds();
        let symbols = project.shell(&format!("readelf -s {compiler}/*.o | tr -s ' '")).succeeds();
        symbols.prints("WEAK DEFAULT UND weak").prints("GLOBAL HIDDEN UND own");
    }
}
