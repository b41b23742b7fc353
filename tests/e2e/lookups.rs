//! Changes to what a driver or a preprocessor only looks for. Each comes after a build that could be repeated.

use std::fs;

use kdump_tests::{Crate, Project, Route, Story, kernel, on_both_routes, toolkits, tools};

on_both_routes!(a_link_to_the_toolkit_is_pointed_elsewhere);

const DEFAULT: &str = "#ifndef VALUE\n#define VALUE 7001\n#endif\n";
const FUNCTION: &str = "int a(void) { return VALUE; }\n";

/// A project whose one C function, after this text, returns `VALUE`.
fn c_project(prologue: &str) -> Project {
    let mut project = Project::new(Route::Bare);
    project.set("CC", "gcc").write("k/a.c", format!("{prologue}\n{FUNCTION}"));
    project
}

fn a_link_to_the_toolkit_is_pointed_elsewhere(route: Route) {
    let mut project = Project::new(route);
    project.write("k/a.cu", format!("#include <release.h>\n{}", kernel("a", "VALUE")));
    let headers = tools::cuda_for_clang().strip_prefix(tools::cuda()).unwrap().join("include");
    for number in ["7001", "7002"] {
        let toolkit = project.outside(number);
        toolkits::mirror_toolkit(&toolkit);
        let real = toolkit.join(&headers).canonicalize().unwrap();
        fs::remove_file(toolkit.join(&headers)).unwrap();
        toolkits::mirror(&real, &toolkit.join(&headers));
        project.write(toolkit.join(&headers).join("release.h"), format!("#define VALUE {number}\n"));
    }
    // As with Debian's alternatives, the link that changes is not the one that is named.
    project.symlink("../alternative", "7001");
    project.symlink("../cuda", "alternative");
    project.set("CUDA_HOME", project.outside("cuda"));
    let mut story = Story::begin(project, "k");
    story.repeats();
    story.symlink("../alternative", "7002");
    story.changes_to("7002");
}

#[test]
fn a_link_to_a_sysroot_is_pointed_elsewhere() {
    for compiler in ["cc", "clang"] {
        let project = c_project("#include <release.h>");
        for number in ["7001", "7002"] {
            project.write(format!("../{number}/usr/include/release.h"), format!("#define VALUE {number}\n"));
        }
        project.symlink("../sysroot", "7001");
        let mut story = Story::begin(project, &format!("k --compiler {compiler} -- --sysroot=../sysroot"));
        story.hits();
        story.symlink("../sysroot", "7002");
        story.changes_to("7002");
    }
}

/// `variable` gets `flags`, or else the command line does.
fn an_options_file_is_edited(mut project: Project, arguments: &str, variable: &str, flags: &str) {
    project.write("options", "-DVALUE=7001\n").write("outer", "@options\n");
    if !variable.is_empty() {
        project.set(variable, flags);
    }
    let mut story = Story::begin(project, &format!("{arguments} -- {}", if variable.is_empty() { flags } else { "" }));
    story.write("options", "-DVALUE=7002\n");
    story.changes_to("7002");
}

#[test]
fn options_files_of_gcc_and_clang_in_any_spelling() {
    for (compiler, variable, flags) in [
        ("cc", "CFLAGS", "@options"),
        ("cc", "CC", "gcc @outer"),
        ("clang", "", "--config ./options"),
        ("clang", "", "--config=./outer"),
    ] {
        an_options_file_is_edited(c_project(""), &format!("k --compiler {compiler}"), variable, flags);
    }

    // The driver hands this one on unread, so its answer does not show the flags.
    let project = c_project("");
    project
        .write("options", "-DVALUE=7001\n")
        .kdump("compile k --out o --compiler cc -- -Wp,@options")
        .succeeds()
        .reports("is not cached: kdump cannot account for the file in `@options`");
}

#[test]
fn options_files_of_nvcc_in_any_spelling() {
    for (variable, flags) in [
        ("", "--options-file '\"options\"'"),
        ("", "-optf=/dev/null,options"),
        ("", "-Xcompiler=-O2,@outer"),
        ("NVCC_APPEND_FLAGS", "-optf options"),
    ] {
        let project = Project::new(Route::Nvcc);
        project.write("k/a.cu", kernel("a", "VALUE"));
        an_options_file_is_edited(project, "k", variable, flags);
    }
}

#[test]
fn a_compiler_or_its_settings_appear_in_a_folder_that_gcc_searches() {
    let cc1 = tools::output_of(std::process::Command::new("gcc").arg("-print-prog-name=cc1"));
    for by_variable in [false, true] {
        let mut project = c_project(DEFAULT);
        let folder = project.outside("searched");
        fs::create_dir(&folder).unwrap();
        let flag = if by_variable { String::new() } else { format!("-B{}/", folder.display()) };
        if by_variable {
            project.set("COMPILER_PATH", &folder);
        }
        let mut story = Story::begin(project, &format!("k --compiler cc -- {flag}"));
        tools::write_script(&folder.join("cc1"), &format!("exec {} -DVALUE=7002 \"$@\"", cc1.trim()));
        story.changes_to("7002");
        if !by_variable {
            fs::remove_file(folder.join("cc1")).unwrap();
            story.changes_to("7001");
            let specs = story.shell("gcc -dumpspecs").stdout.replace("*cpp:\n", "*cpp:\n-DVALUE=7003 ");
            story.write(folder.join("specs"), specs);
            story.changes_to("7003");
        }
    }
}

#[test]
fn a_compiler_that_gcc_passed_over_becomes_usable() {
    let cc1 = tools::output_of(std::process::Command::new("gcc").arg("-print-prog-name=cc1"));
    for (before, after) in
        [("install -m 644 ../cc1 own", "chmod +x own/cc1"), ("ln -s ../../later own/cc1", "cp ../cc1 ../later")]
    {
        let project = c_project(DEFAULT);
        tools::write_script(&project.outside("cc1"), &format!("exec {} -DVALUE=7002 \"$@\"", cc1.trim()));
        project.shell(&format!("mkdir own; {before}")).succeeds();
        let mut story = Story::begin(project, "k --compiler cc -- -Bown/");
        story.shell(after).succeeds();
        story.changes_to("7002");
    }
}

#[test]
fn a_newer_gcc_appears_where_clang_takes_its_headers_from() {
    let project = Project::new(Route::Bare);
    let machine = project.shell("gcc -dumpmachine").stdout;
    let install = |project: &Project, version: u32| {
        project.write(format!("../gcc/lib/gcc/{}/{version}/crtbegin.o", machine.trim()), "");
        project.write(format!("../gcc/include/c++/{version}/release"), format!("#define VALUE 70{version}\n"));
    };
    project.write("k/a.cpp", format!("#include <release>\n{FUNCTION}"));
    install(&project, 12);
    let mut story = Story::begin(project, "k -- --gcc-toolchain=../gcc");
    install(&story, 13);
    story.changes_to("7013");
}

/// No file tells that the cache is now used on another CPU, so the driver must be asked in every build.
#[test]
fn the_native_cpu_is_asked_for_in_every_build() {
    for (compiler, flag) in [("cc", "-march=native"), ("cc", "@options"), ("clang", "-mtune=native")] {
        let project = c_project(DEFAULT);
        project.write("options", "-march=native");
        let story = Story::begin(project, &format!("k --compiler {compiler} -- {flag}"));
        story.compile(&story.arguments);
        assert!(story.take_processes().iter().any(|process| process.contains(flag) && process.ends_with("-###")));
        assert_eq!(story.listed("", "outcome"), ["hit"]);
    }
}

#[test]
fn a_compiled_wrapper_comes_to_start_another_compiler() {
    let wrapper = "#include <unistd.h>\nint main(int n, char **words) { return execv(words[0] = TARGET, words); }";
    for linking in ["-pie", "-static"] {
        let mut project = c_project(DEFAULT);
        let program = project.outside("wrapper/cc");
        let target = format!("-DTARGET={:?}", project.outside("chosen"));
        tools::compile_c(wrapper, &program, &[linking, &target]);
        tools::write_script(&project.outside("other"), "exec gcc -DVALUE=7002 \"$@\"");
        project.set("CC", program).symlink("../chosen", "/usr/bin/gcc");
        let mut story = Story::begin(project, "k --compiler cc");
        story.hits();
        story.symlink("../chosen", "other");
        story.changes_to("7002");
    }
}

#[test]
fn twins_under_pragma_once_part_and_meet_again() {
    for compiler in ["cc", "clang"] {
        let project = c_project("enum { VALUE = 7000\n#include \"one.h\"\n#include \"two.h\"\n};");
        project.write("k/one.h", "#pragma once\n+ 1\n").shell("touch -d 2020-01-01 k/one.h").succeeds();
        project.symlink("k/two.h", "one.h");
        let mut story = Story::begin(project, &format!("k --compiler {compiler}"));
        // gcc takes two files with one content and time for the same, and clang only one file under two names.
        let same_time = if compiler == "cc" { "7001" } else { "7002" };
        for (command, value) in [("cp", "7002"), ("ln", "7001"), ("cp -p", same_time), ("cp", "7002")] {
            story.shell(&format!("cd k; rm two.h; {command} one.h two.h")).succeeds();
            story.rebuild();
            assert!(story.text().contains(value), "{compiler} after {command}");
        }
    }
}

#[test]
fn an_empty_twin_that_import_skipped_gets_content() {
    let project = c_project(&format!("#import \"one.h\"\n#import \"two.h\"\n{DEFAULT}"));
    project.shell("touch -d 2020-01-01 k/one.h k/two.h").succeeds();
    let mut story = Story::begin(project, "k --compiler cc -- -Wno-deprecated");
    story.write("k/two.h", "#define VALUE 7002\n");
    story.changes_to("7002");
}

#[test]
fn a_build_folder_appears_with_a_header_in_it() {
    let project = c_project("#include <build/v.h>");
    project.write("last/build/v.h", "#define VALUE 7001\n").write("first/other.h", "");
    let mut story = Story::begin(project, "k -I first -I last");
    story.write("first/build/CACHEDIR.TAG", "").write("first/build/v.h", "#define VALUE 7002\n");
    story.changes_to("7002");
}

#[test]
fn a_file_appears_earlier_on_the_search_path_of_embed() {
    let project = c_project("static const char text[] = {\n#embed \"text\"\n};\n#define VALUE 7000 + sizeof text");
    project.write("last/text", "1");
    let mut story = Story::begin(project, "k -- -std=c23 --embed-dir=first --embed-dir=last");
    for (place, text, value) in [("first/text", "12", "7002"), ("text", "123", "7003"), ("k/text", "1234", "7004")] {
        story.write(place, text);
        story.changes_to(value);
    }
}

#[test]
fn a_header_appears_outside_the_include_folders_under_any_spelling() {
    for (number, directive) in [
        "/* words */ #include \"../v.h\"",
        "# /* words\n */ include /* more */ \"../v.h\"",
        "#inc\\\nlude \"../v\\\n.h\"",
        "%:include \"../v.h\"",
        "#define TEXT(name) #name\n#define HAS __has_include\n#if HAS(TEXT(../w.h))\n#define VALUE 7002\n#else\n#define VALUE 7001\n#endif",
        "#define NAME \"../v.h\"\n#include NAME",
        "#define TEXT(name) #name\n#include TEXT(../v.h)",
        "#define TEXT(name) #name\n#if __has_include(TEXT(../w.h))\n#include TEXT(../w.h)\n#else\n#define VALUE 7001\n#endif",
    ]
    .into_iter()
    .enumerate()
    {
        let project = c_project(directive);
        project.write("vendor/v.h", "#define VALUE 7001\n").write("vendor/include/other.h", "");
        let mut story = Story::begin(project, &format!("k -I vendor/include --compiler {}", ["cc", "clang"][number % 2]));
        story.write("v.h", "#define VALUE 7002\n").write("w.h", "#define VALUE 7002\n");
        story.changes_to("7002");
    }
}

#[test]
fn an_older_file_takes_a_kernel_s_place_with_cargo_s_folders_apart() {
    let package = Crate::new(Route::Bare, r#"build.dir("k").compile("kernels")"#, "A");
    package.write(".cargo/config.toml", "build.build-dir = 'target'\n").write("k/a.cu", "");
    for value in ["7001", "7002"] {
        package.write_backdated("k/a.cu", &kernel("a", value));
        package.kdump("build --target-dir ../delivered").succeeds();
        package.shell("../delivered/debug/demo").succeeds().prints(value);
    }
}
