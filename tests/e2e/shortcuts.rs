//! A build in which nothing has changed starts no tool, and still notices everything.

use kdump_cache::{Kind, Store};
use kdump_tests::{Project, Route, Story, files_in, kernel, on_both_routes, tools};

on_both_routes!(a_repeated_build_starts_no_tool_and_misses_no_change);

const ARGUMENTS: &str = "k -I first -I second -- @flags";

/// Whether it compiles with no way to start a tool.
fn is_repeated(project: &Project, arguments: &str) -> bool {
    let project = project.with("FAULT", "no-tools");
    let ran = project.kdump(&format!("compile --out ../repeated {arguments}"));
    assert!(ran.code == Some(0) || ran.stderr.contains("temporarily unavailable"), "{ran:?}");
    ran.code == Some(0)
}

fn plain(route: Route) -> Project {
    let mut project = Project::new(route);
    project.set("PATH", format!("{}:/usr/bin:/bin", project.outside("bin").display()));
    project
}

/// A repeated build looks only at the folders whose names it has met, and so must know when macros could make others.
#[test]
fn a_header_in_a_folder_that_only_a_macro_names_is_noticed() {
    for (definitions, flags) in [
        ("#define FOUND __has_include(<late/a.h>)", ""),
        ("", "'-DFOUND=__has_include(<late/a.h>)'"),
        ("#define HAS(folder) __has_include(<folder/a.h>)\n#define FOUND HAS(late)", ""),
        ("#define folder late\n#define FOUND __has_include(<folder/a.h>)", ""),
        ("#define SAME(x) x\n#define FOUND SAME(__has_include(<folder/a.h>))", "-Dfolder=late"),
    ] {
        let project = plain(Route::Bare);
        let value = "#if FOUND\nint value = 7002;\n#else\nint value = 7001;\n#endif\n";
        project.write("k/a.c", format!("{definitions}\n{value}")).write("inc/late/other.h", "");
        let mut story = Story::begin(project, &format!("k -I inc {flags}"));
        story.write("inc/late/a.h", "");
        story.changes_to("7002");
    }

    let project = plain(Route::Nvcc);
    project.write("k/a.cu", format!("#include <cuda_fp16.h>\n{}", kernel("a", "1"))).write("k/unrelated/a.h", "");
    let story = Story::begin(project, "k/a.cu");
    story.write("k/unrelated/b.h", "");
    story.repeats();
}

fn a_repeated_build_starts_no_tool_and_misses_no_change(route: Route) {
    let project = plain(route);
    let arguments = if route == Route::Nvcc { ARGUMENTS.replace('@', "--options-file=") } else { ARGUMENTS.to_owned() };
    project
        .write("k/a.cu", format!("#warning careful\n#include \"v.h\"\n{}", kernel("a", "V + W")))
        .write("flags", "-DW=0");
    project.write("second/v.h", "#define V 7001\n").write("first/other", "").symlink("first/v.h", "../later.h");
    project.let_files_settle();
    project.compile(&arguments);
    project.write("second/v.h", "#define V 7001\n");
    assert!(
        is_repeated(&project, &arguments) && files_in(&project.outside("repeated")) == project.compile_cold(&arguments)
    );
    project.kdump(&format!("compile --out o {arguments}")).reports("careful").reports("1 from the cache");

    let changes_to = |value: &str| {
        assert!(!is_repeated(&project, &arguments), "{value}");
        let delivered = project.compile(&arguments);
        assert!(delivered.values().any(|ptx| String::from_utf8_lossy(ptx).contains(value)), "{value}");
        assert!(is_repeated(&project, &arguments), "{value}");
    };
    project.write("later.h", "#define V 7002\n");
    changes_to("7002");
    project.write_backdated("later.h", "#define V 7003\n");
    changes_to("7003");
    project.write("k/v.h", "#define V 7004\n");
    changes_to("7004");
    project.write("flags", "-DW=1");
    changes_to("7005");
    project.write("k/b.cu", kernel("b", "7006"));
    changes_to("7006");
    assert!(
        !is_repeated(&project.with("KDUMP_ARCH", "86"), &arguments)
            && !is_repeated(&project.with("CPATH", ""), &arguments)
    );

    // A damaged stage that the build does not read is made again once someone has met it.
    let store = Store::at(&project.cache());
    for entry in store.entries(Kind::Blob).chain(store.entries(Kind::Pack)) {
        let bytes = store.blob(entry.link.hash).unwrap();
        if bytes.starts_with(b"# ") && bytes.windows(4).any(|word| word == b"7006") {
            project.write(store.path(entry.link), vec![b' '; entry.size as usize]);
        }
    }
    project.kdump("show k/b.cu --stage preprocessed").exits(1).reports("damaged");
    changes_to("7006");
    project.kdump("show k/b.cu --stage preprocessed").prints("7006");
}

#[test]
fn another_tool_is_noticed_and_a_wrapper_is_always_asked() {
    let project = plain(Route::Nvcc);
    project.write("k/a.cu", format!("#ifndef V\n#define V 7001\n#endif\n{}", kernel("a", "V"))).compile("k");
    assert!(is_repeated(&project, "k"));
    tools::write_script(&project.outside("bin/gcc"), "exec /usr/bin/gcc -DV=$(cat \"$HOME/value\") \"$@\"");
    project.let_files_settle();
    for value in ["7002", "7003"] {
        project.write("../home/value", value);
        assert!(
            String::from_utf8_lossy(&project.compile("k")["a.sm_80.ptx"]).contains(value)
                && !is_repeated(&project, "k")
        );
    }
}

#[test]
fn units_share_the_headers_in_their_preprocessed_text() {
    let project = plain(Route::Nvcc);
    let store = Store::at(&project.cache());
    let blobs = || store.entries(Kind::Blob).chain(store.entries(Kind::Pack));
    let size = |name: &str| {
        project.write(format!("k/{name}.cu"), kernel(name, "1")).compile("k");
        blobs().map(|entry| store.blob(entry.link.hash).unwrap().len()).sum::<usize>()
    };
    let first = size("a");
    let second = size("longer_name");
    assert!(first > 1 << 20 && second - first < first / 5, "{first} {second}");
    project.kdump("clean a").succeeds();
    project.kdump("verify").succeeds();
    project.kdump("show longer_name --stage preprocessed").prints("cudaMalloc");
    project.kdump("clean").succeeds();
    assert_eq!(blobs().chain(store.entries(Kind::List)).count(), 0);
}
