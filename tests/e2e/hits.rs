//! What must run no compiler.

use kdump_cache::{Kind, Store};
use kdump_tests::{Project, Route, Story, files_in, kernel, on_both_routes, tools};

on_both_routes!(
    bare:
    touching_and_unread_files_and_comment_words,
    switching_to_another_version_and_back,
    nested_folders_outside_the_package_under_any_name,
    an_absolute_include_in_a_source_keeps_its_meaning,
    unchanged_outputs_are_not_rewritten,
    a_folder_that_never_comes_to_rest,
    the_cache_modes,
);
on_both_routes!(another_checkout_with_absolute_paths, a_toolkit_at_another_path);

/// It has what tends to carry paths and offsets: private symbols, `assert`, `__FILE__` and inline assembly.
fn project(route: Route) -> Project {
    let project = Project::new(route);
    let source = "// Some words.\n#include <assert.h>\n#include <v.h>\nstatic __device__ int count;\n\
                  namespace { __global__ void hidden(int *out) { assert(out); *out = count++ + lane() + place()[*out]; } }\n\
                  static void launch() { hidden<<<1, 1>>>(0); }\n";
    project.write("k/a.cu", source).write("inc/v.h", header(7001)).write("inc/unread.h", "");
    project
}

fn header(number: u32) -> String {
    format!(
        "__device__ inline const char *place() {{ return __FILE__; }} // More words.\n\
         __device__ inline int lane() {{ int n; asm(\"mov.u32 %0, %%laneid;\" : \"=r\"(n)); return n + {number}; }}\n"
    )
}

fn touching_and_unread_files_and_comment_words(route: Route) {
    let mut story = Story::begin(project(route), "k -I inc");
    story.shell("touch k/a.cu inc/v.h").succeeds();
    story.write("inc/unread.h", "#error");
    story.compile("k -I inc");
    assert_eq!(story.take_runs(), [""; 0]);

    story.write("inc/new.h", "#error");
    story.hits();
    story.write("k/a.cu", story.read("k/a.cu").replace("Some words", "Other and many more words"));
    story.write("inc/v.h", story.read("inc/v.h").replace("More words", "Few"));
    story.hits();
    assert_eq!(story.listed("", "outcome"), ["hit"]);
    story.kdump("show a --stage source").prints("Other and many more words");
}

fn switching_to_another_version_and_back(route: Route) {
    let mut story = Story::begin(project(route), "k -I inc");
    story.write("inc/v.h", header(7002));
    story.changes_to("7002");
    for number in [7001, 7002] {
        story.write("inc/v.h", header(number));
        let delivered = story.compile("k -I inc");
        assert_eq!(story.take_runs(), [""; 0]);
        assert!(String::from_utf8_lossy(&delivered["a.sm_80.ptx"]).contains(&number.to_string()));
    }
}

fn another_checkout_with_absolute_paths(route: Route) {
    let first = project(route);
    let second = first.checkout("second checkout");
    let third = first.checkout("third");
    third.write("inc/v.h", header(7002));
    let arguments = |project: &Project| format!("'{0}/k' -I '{0}/inc'", project.root.display());

    let delivered = first.compile(&arguments(&first));
    first.take_runs();
    assert!(second.compile(&arguments(&second)) == delivered);
    assert_eq!(second.take_runs(), [""; 0]);
    assert!(second.compile_cold(&arguments(&second)) == delivered);
    let other = third.compile(&arguments(&third));
    assert!(other != delivered && other == third.compile_cold(&arguments(&third)));
    assert!(first.compile(&arguments(&first)) == delivered);

    first.kdump("extract --out stages").succeeds();
    let places = [first.outside(""), tools::cuda(), "/usr/lib/llvm".into()];
    let store = Store::at(&first.cache());
    for entry in store.entries(Kind::Blob).chain(store.entries(Kind::Pack)) {
        let name = entry.link.hash;
        let bytes = store.blob(name).unwrap();
        let text = String::from_utf8_lossy(&bytes);
        // What a repeated build checks is about this machine, and never leaves it.
        if text.contains("\nunchanged\t") {
            continue;
        }
        assert!(places.iter().all(|place| !text.contains(place.to_str().unwrap())), "the blob {name} holds a path");
    }
}

fn nested_folders_outside_the_package_under_any_name(route: Route) {
    let first = project(route);
    first.write("package/Cargo.lock", "");
    let deliveries = [first.checkout("os=linux"), first].map(|mut project| {
        let arguments = format!("{0}/k/a.cu -I {0}/inc -I {0}", project.root.display());
        project.root.push("package");
        let delivered = project.compile(&arguments);
        let compiles = project.take_compiles();
        assert!(delivered == project.compile_cold(&arguments));
        (delivered, compiles)
    });
    assert!(deliveries[0].0 == deliveries[1].0 && deliveries[1].1 == 0);
}

fn a_toolkit_at_another_path(route: Route) {
    let mut story = Story::begin(project(route), "k -I inc");
    story.own_tools();
    story.hits();
}

fn an_absolute_include_in_a_source_keeps_its_meaning(route: Route) {
    let first = Project::new(route);
    first.write("v.h", "#define VALUE 7001\n");
    first.write("a.cu", format!("#include \"{}/v.h\"\n{}", first.root.display(), kernel("a", "VALUE")));
    first.compile("a.cu");
    let second = first.checkout("second");
    first.write("v.h", "#define VALUE 7002\n");
    assert!(String::from_utf8_lossy(&second.compile("a.cu")["a.sm_80.ptx"]).contains("7002"));
}

fn unchanged_outputs_are_not_rewritten(route: Route) {
    use std::os::unix::fs::MetadataExt;
    let project = project(route);
    let identity = || {
        project.kdump("compile k -I inc --out o").succeeds();
        project
            .root
            .join("o/a.sm_80.ptx")
            .metadata()
            .map(|file| (file.ino(), file.modified().unwrap(), file.nlink()))
            .unwrap()
    };
    let first = identity();
    assert_eq!((identity(), first.2), (first, 1));

    let delivered = project.read("o/a.sm_80.ptx");
    project.write("o/a.sm_80.ptx", "scribbled over");
    identity();
    assert_eq!(project.read("o/a.sm_80.ptx"), delivered);
}

fn a_folder_that_never_comes_to_rest(route: Route) {
    let mut project = project(route);
    let litter = "[ -z \"$probing\" ] && mktemp -p \"$HOME/../project/inc\" >/dev/null";
    let host = project.outside("bin/my-g++");
    tools::write_script(
        &host,
        &format!("case \"$*\" in *' -MD '*) {litter} ;; esac; exec {:?} \"$@\"", tools::host_compiler()),
    );
    project.wrap_tools();
    project.set("NVCC_CCBIN", host).hook(litter);
    let mut story = Story::begin_in_real_time(project, "k -I inc");
    assert_eq!(story.listed("", "outcome"), ["compiled"]);
    story.hits();
}

fn the_cache_modes(route: Route) {
    let mut project = project(route);
    for mode in ["off", "read-only"] {
        project.with("KDUMP_CACHE", mode).compile("k -I inc");
        assert!(!project.cache().exists(), "{mode}");
    }
    project.compile("k -I inc");
    let stored = files_in(&project.cache());
    for (mode, define, compiles) in [("read-only", "", 0), ("read-only", "-D __FILE__=0", 1), ("off", "", 1)] {
        project.take_runs();
        project.with("KDUMP_CACHE", mode).kdump(&format!("compile k -I inc --out o {define}")).succeeds();
        assert_eq!(project.take_compiles(), compiles, "{mode} {define}");
        assert!(files_in(&project.cache()) == stored, "{mode}");
    }

    project.with("KDUMP_CACHE", "verify").compile("k -I inc");
    assert_eq!(project.take_compiles(), 1);
    project.wrap_tools();
    project.compile("k -I inc");
    let verifying = project.with("KDUMP_CACHE", "verify");
    let tool = project.code_generator();
    project.hook(&format!(
        "[ $tool$probing = {tool} ] && {{ \"$real\" \"$@\"; echo '// Otherwise.' >> sm_80.ptx; exit; }}"
    ));
    verifying
        .kdump("compile k -I inc --out o")
        .exits(1)
        .reports(&format!("{tool} made other bytes than the cache holds"));
    assert!(files_in(&project.outside("tmp")).is_empty());
}
