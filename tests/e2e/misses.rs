//! What must change the output. Every rebuild is compared with a cold one.

use std::fs;

use kdump_tests::{Project, Route, Story, kernel, on_both_routes, tools};

on_both_routes!(
    bare:
    a_nested_header_recompiles_exactly_its_readers,
    a_header_of_one_architecture,
    options_files,
    symlinks_pointed_elsewhere,
    a_header_that_shadows_another,
    has_include_in_any_place,
    an_include_folder_made_later,
    a_twin_that_pragma_once_skipped,
    kernels_added_and_removed,
    the_same_size_and_time,
    flags_defines_and_architectures,
    a_path_in_a_macro_is_never_shared,
    variables_with_unset_apart_from_empty,
    a_wrapper_that_changes_its_flags,
    moved_lines,
    an_edit_during_a_compile,
    a_header_that_appears_during_a_compile,
    the_clock,
    flags_that_cannot_be_accounted_for,
);
on_both_routes!(
    headers_reached_by_macro_system_folder_or_force,
    a_header_that_shadows_the_toolkit_s,
    another_tool_behind_the_same_path,
    another_libdevice,
);

/// A project whose one kernel, after this text, stores `VALUE`.
fn project_with(route: Route, prologue: &str) -> Project {
    let project = Project::new(route);
    project.write("k/a.cu", format!("{prologue}\n{}", kernel("a", "VALUE")));
    project
}

fn value(number: u32) -> String {
    format!("#define VALUE {number}\n")
}

fn a_nested_header_recompiles_exactly_its_readers(route: Route) {
    let project = project_with(route, "#include \"outer.h\"");
    project
        .write("k/b.cu", format!("#include <sub/inner.h>\n{}", kernel("b", "VALUE")))
        .write("k/c.cu", kernel("c", "1"));
    project.write("inc/outer.h", "#include \"sub/inner.h\"\n").write("inc/sub/inner.h", value(7001));
    let mut story = Story::begin(project, "k -I inc");
    story.write("inc/sub/inner.h", value(7002));
    assert_eq!(story.rebuild(), (2, true));
    assert_eq!(story.listed("", "outcome"), ["compiled", "compiled", "hit"]);
}

fn headers_reached_by_macro_system_folder_or_force(route: Route) {
    let project = project_with(route, "#include CHOSEN\n#include <system.h>\n#define VALUE (A + B + C)");
    let system = project.outside("system");
    project
        .write("k/chosen.h", "#define A 7000\n")
        .write(system.join("system.h"), "#define B 0\n")
        .write("forced.h", "#define C 0\n");
    let mut story = Story::begin(
        project,
        &format!("k -D 'CHOSEN=\"chosen.h\"' -- -isystem {} -include forced.h", system.display()),
    );
    story.write("k/chosen.h", "#define A 7100\n");
    story.changes_to("7100");
    story.write(system.join("system.h"), "#define B 10\n");
    story.changes_to("7110");
    story.write("forced.h", "#define C 1\n");
    story.changes_to("7111");
}

fn a_header_of_one_architecture(route: Route) {
    let project = project_with(route, "#if __CUDA_ARCH__ >= 900\n#include \"new.h\"\n#else\n#define VALUE 1\n#endif");
    project.write("k/new.h", value(7001));
    let mut story = Story::begin(project, "k --arch 80,90");
    story.write("k/new.h", value(7002));
    assert_eq!(story.rebuild(), (1, true));
}

fn options_files(route: Route) {
    let project = project_with(route, "");
    let flag = if route == Route::Nvcc { "--options-file " } else { "@" };
    project.write("outer.txt", format!("{flag}inner.txt\n")).write("inner.txt", "-DVALUE=7001\n");
    let mut story = Story::begin(project, &format!("k -- {flag}outer.txt"));
    story.hits();
    story.write("inner.txt", "-DVALUE=7002\n");
    story.changes_to("7002");
}

fn symlinks_pointed_elsewhere(route: Route) {
    let project = project_with(route, "#include <v.h>");
    project.write("1/v.h", value(7001)).write("2/w.h", value(7002)).write("2/x.h", value(7003));
    project.symlink("2/v.h", "w.h");
    project.symlink("a-long-name-for-a-link", "1");
    let mut story = Story::begin(project, "k -- -isystem a-long-name-for-a-link");
    story.symlink("a-long-name-for-a-link", "2");
    story.changes_to("7002");
    story.symlink("2/v.h", "x.h");
    story.changes_to("7003");
    story.write("2/x.h", value(7004));
    story.changes_to("7004");
}

fn a_header_that_shadows_another(route: Route) {
    let project = project_with(route, "#include \"sub/v.h\"");
    project.write("second/sub/v.h", value(7001)).write("first/sub/other.h", "");
    let mut story = Story::begin(project, "k -I first -I second");
    story.write("first/sub/v.h", value(7002));
    story.changes_to("7002");
    story.write("k/sub/v.h", value(7003));
    story.changes_to("7003");
    story.remove("k/sub/v.h");
    assert_eq!(story.rebuild(), (0, true));
}

fn a_header_that_shadows_the_toolkit_s(route: Route) {
    let forced = if route == Route::Nvcc { "cuda_runtime.h" } else { "__clang_cuda_runtime_wrapper.h" };
    let mut story = Story::begin(project_with(route, "#ifndef VALUE\n#define VALUE 7001\n#endif"), "k");
    story.write(forced, format!("#include <{forced}>\n{}", value(7002)));
    story.changes_to("7002");
}

fn has_include_in_any_place(route: Route) {
    let places = ["k/deep/er/a.h", "up.h", "k/.hidden/b.h", "k/target/c.h", "inc/pasted/d.h"];
    let tests = ["\"deep/er/a.h\"", "\"../up.h\"", "\".hidden/b.h\"", "\"target/c.h\"", "QUOTE(JOIN(pas, ted)/d.h)"];
    let terms: String = tests.iter().map(|test| format!("#if __has_include({test})\n+ 1\n#endif\n")).collect();
    let macros = "#define QUOTE2(x) #x\n#define QUOTE(x) QUOTE2(x)\n#define JOIN(a, b) a##b";
    let project = project_with(route, &format!("{macros}\nconstexpr int VALUE = 7000\n{terms};"));
    project.write("k/deep/er/other.h", "").write("k/target/CACHEDIR.TAG", "").write("inc/pasted/other.h", "");
    let mut story = Story::begin(project, "k/a.cu -I inc");
    for (count, place) in places.iter().enumerate() {
        story.write(place, "");
        story.changes_to(&(7001 + count).to_string());
    }
    story.remove("up.h");
    story.changes_to("7004");
}

fn an_include_folder_made_later(route: Route) {
    let project = project_with(route, "#include <v.h>");
    project.write("inc/v.h", value(7001));
    let mut story = Story::begin(project, "k -I not/yet -I inc");
    story.write("not/yet/v.h", value(7002));
    story.changes_to("7002");
}

fn a_twin_that_pragma_once_skipped(route: Route) {
    let project = project_with(route, "#include \"one.h\"\n#include \"two.h\"");
    let header = |number| format!("#pragma once\n#undef VALUE\n{}", value(number));
    project.write("k/one.h", header(7001));
    fs::hard_link(project.root.join("k/one.h"), project.root.join("k/two.h")).unwrap();
    let mut story = Story::begin(project, "k");
    story.remove("k/two.h");
    story.write("k/two.h", header(7002));
    story.changes_to("7002");
}

fn kernels_added_and_removed(route: Route) {
    let mut story = Story::begin(project_with(route, &value(1)), "k");
    story.write("k/sub/b.cu", kernel("b", "2"));
    assert_eq!(story.rebuild(), (1, true));
    story.remove("k/a.cu");
    assert_eq!(story.rebuild(), (0, true));
    assert_eq!(story.listed("", "name"), ["b"]);
}

fn the_same_size_and_time(route: Route) {
    let project = project_with(route, "#include \"v.h\"");
    // The hash of a large file is remembered once the file is two seconds old.
    let padded = |number| value(number) + &"// padding\n".repeat(120_000);
    project.write("k/v.h", padded(7001));
    let mut story = Story::begin(project, "k");
    story.write_backdated("k/v.h", &padded(7002));
    story.changes_to("7002");
}

fn flags_defines_and_architectures(route: Route) {
    let project = project_with(route, "__global__ void f(float *x) { x[0] = x[1] * x[2] + x[3]; }");
    let mut story = Story::begin(project, "k -D VALUE=7001");
    for (arguments, shows) in [
        ("k -D VALUE=7002", "7002"),
        ("k -D VALUE=7002 -- --fmad=false", "mul.rn"),
        ("k -D VALUE=7002 --arch 90", ".target sm_90"),
    ] {
        story.arguments = arguments.into();
        story.changes_to(shows);
    }
}

fn a_path_in_a_macro_is_never_shared(route: Route) {
    let project = project_with(route, "__device__ char place[] = PLACE;");
    let arguments = |project: &Project| format!("k -D VALUE=1 -I {0} -D 'PLACE=\"{0}\"'", project.root.display());
    let other = project.checkout("other");
    let first = project.compile(&arguments(&project));
    let second = other.compile(&arguments(&other));
    assert!(first != second && second == other.compile_cold(&arguments(&other)));
}

fn variables_with_unset_apart_from_empty(route: Route) {
    let project = project_with(
        route,
        "#if __has_include(<v.h>)\n#include <v.h>\n#elif !defined VALUE\n#define VALUE 7000\n#endif",
    );
    project.write("one/v.h", value(7001)).write("two/v.h", value(7002));
    let mut story = Story::begin(project, "k");
    story.set("CPATH", "").compile("k");
    story.kdump("why").prints("variable CPATH changed: unset -> ``");
    story.set("CPLUS_INCLUDE_PATH", "one");
    story.changes_to("7001");
    story.set("CPATH", "two");
    story.changes_to("7002");
    story.set("CPATH", "./");
    story.changes_to("7001");
    story.write("v.h", value(7004));
    story.changes_to("7004");
    story.unset("CPATH").unset("CPLUS_INCLUDE_PATH");
    match route {
        Route::Nvcc => story.set("NVCC_APPEND_FLAGS", "-DVALUE=7003"),
        _ => story.set("CCC_OVERRIDE_OPTIONS", "#+-DVALUE=7003"),
    };
    story.changes_to("7003");

    // A variable that is not keyed does not reach the tools, unless it is asked for.
    story.wrap_tools();
    story.hook("[ -n \"$MINE\" ] && [ -z \"$probing\" ] && echo \"$tool saw $MINE\" >&2");
    story.set("MINE", "this").with("KDUMP_CACHE", "off").kdump("compile k --out o").succeeds().omits("saw this");
    if route != Route::Nvcc {
        story.set("KDUMP_PASS_ENV", "MINE").kdump("compile k --out o").succeeds().reports("clang saw this");
        story.set("MINE", "that").kdump("compile k --out o").succeeds().reports("clang saw that");
    }
}

fn a_wrapper_that_changes_its_flags(route: Route) {
    let mut project = project_with(route, "");
    let (variable, real) = match route {
        Route::Nvcc => ("NVCC", tools::cuda_tool("nvcc")),
        _ => ("KDUMP_CLANG", project.own_tools().join("llvm/clang")),
    };
    let wrapper = project.outside("tools/llvm/wrapper");
    tools::write_script(&wrapper, &format!("read -r flags < \"$HOME/flags\"; exec '{}' $flags \"$@\"", real.display()));
    project.set(variable, wrapper);
    project.write(project.outside("home/flags"), "-DVALUE=7001\n");
    let mut story = Story::begin(project, "k");
    story.hits();
    story.write(story.outside("home/flags"), "-DVALUE=7002\n");
    story.changes_to("7002");
}

fn another_tool_behind_the_same_path(route: Route) {
    let mut project = project_with(route, &value(1));
    let tools = project.own_wrapped_tools();
    let mut story = Story::begin(project, "k --emit ptx,cubin");
    let reruns = |story: &Story, tool: &str, file: &str| {
        story.compile(&story.arguments);
        let runs = story.take_runs();
        assert!(runs.iter().any(|run| run.starts_with(tool)), "{tool} did not run again: {runs:?}");
        story.kdump("why").prints(&format!("tool {file} changed"));
    };

    let generator = if route == Route::Nvcc { "cuda/nvvm/bin/cicc" } else { "llvm/llc" };
    for wrapper in [generator, "cuda/bin/ptxas"].map(|tool| tools.join(tool)) {
        tools::write_script(&wrapper, &format!("# Another version.\n{}", story.read(&wrapper)));
        let name = wrapper.file_name().unwrap().to_str().unwrap();
        reruns(&story, name, name);
    }

    // Now the wrapper stays, and the program behind it changes, though not what it says for `--version`.
    let behind = story.outside("bin/ptxas");
    fs::create_dir_all(story.outside("bin")).unwrap();
    tools::copy(&tools::cuda_tool("ptxas"), &behind);
    story.hook(&format!("[ $tool = ptxas ] && real={}", behind.display()));
    story.hits();
    story.shell(&format!("echo more >> {}", behind.display())).succeeds();
    reruns(&story, "ptxas", "ptxas (wrapped)");
}

fn another_libdevice(route: Route) {
    let mut project = project_with(route, &value(1));
    let libdevice = project.own_tools().join("cuda/nvvm/libdevice/libdevice.10.bc");
    let story = Story::begin(project, "k");
    // Readers of bitcode pass over a few bytes at its end.
    story.write(&libdevice, [fs::read(&libdevice).unwrap(), vec![0; 4]].concat());
    story.kdump("compile k --out o");
    story.kdump("why").prints("tool libdevice.10.bc changed");
}

fn moved_lines(route: Route) {
    let mut story = Story::begin(project_with(route, &value(1)), "k");
    assert!(story.text().contains(".loc\t1 4 "));
    story.write("k/a.cu", format!("// One.\n// Two.\n// Three.\n{}", story.read("k/a.cu")));
    story.changes_to(".loc\t1 7 ");
}

fn the_clock(route: Route) {
    let mut project =
        project_with(route, "#define JOIN(a, b) a##b\n__device__ char when[] = JOIN(__TI, ME__);\n#define VALUE 1");
    // These move the preprocessor's clock too.
    project.set("KDUMP_PASS_ENV", "LD_PRELOAD,TEST_HOME");
    project.kdump("compile k --out first").succeeds().reports("is not cached: it uses __DATE__ or __TIME__");
    project.set_clock_ahead(60);
    project.kdump("compile k --out second").succeeds();
    assert_ne!(project.read("first/a.sm_80.ptx"), project.read("second/a.sm_80.ptx"));
    assert_eq!(project.listed("", "outcome"), ["uncacheable"]);

    project.unset("KDUMP_PASS_ENV").set("SOURCE_DATE_EPOCH", "1");
    let mut story = Story::begin(project, "k");
    story.hits();
    story.set("SOURCE_DATE_EPOCH", "2");
    // The characters of "00:00:02".
    story.changes_to("48, 48, 58, 48, 48, 58, 48, 50");
}

fn flags_that_cannot_be_accounted_for(route: Route) {
    let project = project_with(route, &value(1));
    project.write("list.txt", "fun:nothing\n");
    let flag = if route == Route::Nvcc { "--source-in-ptx" } else { "-fprofile-list=list.txt" };
    for _ in 0..2 {
        project
            .kdump(&format!("compile k --out o -- {flag}"))
            .succeeds()
            .reports("is not cached: kdump cannot account for");
        assert_eq!(project.take_compiles(), 1);
    }
    project.kdump("why").prints("it cannot be cached: kdump cannot account for");
    project.kdump("show a").prints(".entry a(");
}

/// Has the wrapper of clang's front end or gcc's preprocessor run `before` and `after` around the real one, once.
fn meddle(project: &mut Project, before: &str, after: &str) {
    let around = format!("mkdir \"$HOME/meddled\" 2>/dev/null && {{ {before}; \"$real\" \"$@\"; {after}; exit; }}");
    if project.route == Route::Nvcc {
        let host = project.outside("bin/my-g++");
        let real = tools::host_compiler();
        tools::write_script(
            &host,
            &format!("real={real:?}; case \"$*\" in *' -MD '*) {around} ;; esac; exec $real \"$@\""),
        );
        project.set("NVCC_CCBIN", host);
    } else {
        project.wrap_tools();
        project.hook(&format!("case \"$probing$*\" in --*-emit-llvm*) {around} ;; esac"));
    }
}

fn an_edit_during_a_compile(route: Route) {
    let edit = |number| format!("echo '#define VALUE {number}' > k/v.h");
    for (before, after) in [(edit(7002), "true".into()), ("true".into(), edit(7002)), (edit(7002), edit(7001))] {
        let mut project = project_with(route, "#include \"v.h\"");
        project.write("k/v.h", value(7001));
        meddle(&mut project, &before, &after);
        let mut story = Story::begin_in_real_time(project, "k");
        assert!(story.outside("home/meddled").exists());
        for number in [7001, 7002] {
            story.write("k/v.h", value(number));
            story.rebuild();
            assert!(story.text().contains(&number.to_string()));
        }
    }
}

fn a_header_that_appears_during_a_compile(route: Route) {
    let create = "touch k/optional.h";
    let remove = "rm k/optional.h";
    for (before, after) in [(create, "true"), ("true", create), (create, remove)] {
        // gcc does not list what `__has_include` found, so this source goes on to read it.
        let read = if route == Route::Nvcc { "#include \"optional.h\"\n" } else { "" };
        let mut project = project_with(
            route,
            &format!("#if __has_include(\"optional.h\")\n{read}{}#else\n{}#endif", value(7002), value(7001)),
        );
        meddle(&mut project, before, after);
        let mut story = Story::begin_in_real_time(project, "k");
        for (command, number) in [("rm -f k/optional.h", "7001"), (create, "7002")] {
            story.shell(command).succeeds();
            story.rebuild();
            assert!(story.text().contains(number));
        }
    }
}

#[test]
fn a_folder_that_is_swapped_during_a_compile() {
    let mut project = project_with(Route::Nvcc, "#include <v.h>");
    project.write("../vendor/include/v.h", value(7001)).write("../new/include/v.h", value(7002));
    meddle(&mut project, "true", "mv ../vendor ../old; mv ../new ../vendor; touch ../vendor/installed");
    // The headers must be too old to have changed during the compile.
    std::thread::sleep(std::time::Duration::from_millis(2100));
    let mut story = Story::begin_in_real_time(project, "k -I ../vendor/include");
    assert!(story.outside("old").exists());
    story.rebuild();
    assert!(story.text().contains("7002"));
}

#[test]
fn a_header_that_appears_in_a_folder_that_cannot_be_listed() {
    let project = project_with(Route::Nvcc, "#include <sub/v.h>");
    project.write("second/sub/v.h", value(7001)).shell("mkdir -p first/sub; chmod 311 first/sub").succeeds();
    project.shell("ls first/sub").exits(2);
    let mut story = Story::begin(project, "k -I first -I second");
    story.write("first/sub/v.h", value(7002));
    story.changes_to("7002");
    story.shell("chmod 755 first/sub").succeeds();
}
