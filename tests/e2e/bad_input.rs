//! Bad input gets an error that names the cause, and leaves the cache sound.

use kdump_tests::{Project, Route, kernel, on_both_routes};

on_both_routes!(
    bare:
    mistakes_in_sources_and_options,
    sources_as_people_save_them,
);
on_both_routes!(awkward_paths);

fn mistakes_in_sources_and_options(route: Route) {
    let project = Project::new(route);
    project
        .write("k/a.cu", kernel("a", "1"))
        .write("empty/notes.txt", "")
        .write("bad/a.cu", "__global__ void a() { 1 + ; }");
    project
        .write("bad/b.cu", "#include \"gone.h\"\n")
        .write("bad/c.cu", kernel("c", "1"))
        .write("bad/d.cu", b"\x7fELF\0\xff\x01");
    for (arguments, code, cause) in [
        ("missing", 1, "project/missing: No such file"),
        ("empty", 1, "holds no .cu files"),
        ("empty/notes.txt", 1, "end in .cu"),
        ("k --exclude '*.cu'", 1, "every source is excluded"),
        ("k --exclude '[a'", 1, "not a file pattern"),
        ("k --arch banana", 1, "not an NVIDIA architecture"),
        ("k --arch 8", 2, "`8` is not an NVIDIA architecture"),
        ("k --arch sm_99", 1, "sm_99"),
        ("k --compiler gcc", 2, "nvcc, clang"),
        ("k --emit code", 2, "possible values"),
        ("k --emit asm", 1, "has no `asm` stage"),
        ("k -j 0", 2, "--jobs"),
        ("k -D =1", 1, "has no name"),
        ("k -- --no-such-flag", 1, "no-such-flag"),
        ("k -- -o elsewhere", 1, "kdump chooses the outputs"),
        ("bad", 1, "4 units: 1 compiled, 3 failed"),
        ("bad/b.cu", 1, "bad/b.cu:1:10: fatal error: "),
    ] {
        project.kdump(&format!("compile --out o {arguments}")).exits(code).reports(cause);
    }
    for (name, value) in [
        ("KDUMP_CACHE", "sometimes"),
        ("KDUMP_MAX_SIZE", "lots"),
        ("KDUMP_ARCH", "ampere"),
        ("CUDA_COMPUTE_CAP", "8"),
        ("KDUMP_COMPILER", "icc"),
        ("KDUMP_JOBS", "0"),
        ("KDUMP_MAX_MEMORY", "all"),
    ] {
        project.with(name, value).kdump("compile k --out o").exits(1).reports(name).reports(value);
    }
    project.with("TMPDIR", "/no/such/folder").kdump("compile k --out o").exits(1).reports("/no/such/folder");
    project.kdump("compile k --out k/a.cu").exits(1).reports("k/a.cu");
    project.kdump("verify").succeeds();
    assert!(project.compile("k") == project.compile_cold("k"));
}

#[test]
fn no_compiler() {
    let mut project = Project::new(Route::Bare);
    project.write("a.cu", kernel("a", "1"));
    project.set("PATH", project.outside("bin")).unset("KDUMP_CLANG").unset("KDUMP_COMPILER");
    project
        .kdump("compile a.cu --out o")
        .exits(1)
        .reports("no CUDA compiler was found")
        .reports("pip install")
        .reports("apt install clang");
    project.kdump("compile a.cu --out o --compiler nvcc").exits(1).reports("nvcc was asked for, but none was found");
    for (name, value, cause) in [
        ("NVCC", "/no/nvcc", "not a program"),
        ("NVCC", "/bin/true", "is not nvcc"),
        ("KDUMP_CLANG", "/usr/bin/gcc", "is not clang"),
        ("CUDA_HOME", "/usr/share", "holds no CUDA toolkit"),
    ] {
        project.with(name, value).kdump("compile a.cu --out o").exits(1).reports(value).reports(cause);
    }
}

fn sources_as_people_save_them(route: Route) {
    let project = Project::new(route);
    let source = format!("#include \"v.h\" // caf@\n{}", kernel("a", "VALUE"));
    let header = "#define VALUE \\\n 7001 // @\n";
    let saved = |convert: fn(&str) -> Vec<u8>| {
        project.write("a.cu", convert(&source)).write("v.h", convert(header));
        let delivered = project.compile("a.cu");
        assert_eq!(project.shell("cargo kdump show a --stage source | cmp - a.cu").succeeds().stdout, "");
        delivered
    };
    let clean = saved(|text| text.into());
    assert!(saved(|text| format!("\u{feff}{text}").into()) == clean);
    assert!(saved(|text| text.replace('\n', "\r\n").into()) == clean);
    assert!(saved(|text| text.bytes().map(|byte| if byte == b'@' { 0xe9 } else { byte }).collect()) == clean);
    assert!(saved(|text| text.trim_end().into()) == clean);
}

fn awkward_paths(route: Route) {
    const AWKWARD: &str = "a b#c$HOME'd\"e,日本語";
    let mut project = Project::new(route).checkout(AWKWARD);
    let outside = project.outside(&format!("outside {AWKWARD}"));
    let scratch = project.outside(&format!("tmp {AWKWARD}"));
    project.set("KDUMP_CACHE_DIR", project.outside(&format!("cache {AWKWARD}"))).set("TMPDIR", &scratch);
    std::fs::create_dir(scratch).unwrap();
    let header = |number: u32| format!("__device__ inline int value(int x) {{ return x * {number}; }}\n");
    project.write(format!("{AWKWARD}/-{AWKWARD}.cu"), format!("#include <v $.h>\n{}", kernel("a", "value(*out)")));
    project.write(outside.join("v $.h"), header(7001));
    project.shell("chmod -R a-w .").succeeds();

    let quote = kdump_build::internal::text::shell::quote;
    let mut story = kdump_tests::Story::begin(
        project,
        &format!("{} -I {} --emit ptx,sass", quote(AWKWARD), quote(outside.to_str().unwrap())),
    );
    story.compile(&story.arguments);
    assert_eq!(story.take_runs(), [""; 0]);
    story.write(outside.join("v $.h"), header(7002));
    story.changes_to("7002");
    story.shell("chmod -R u+w .").succeeds();
}
