//! `list`, `show`, `extract` and `clean`, as people and scripts use them.

use kdump_tests::{Project, Route, files_in, kernel};

/// Three units; `sum` names a kernel in two of them.
fn built() -> Project {
    let project = Project::new(Route::Bare);
    let templates = "namespace ops { template <class T> __global__ void scale(T *x) { *x *= 3; }\n\
                     template __global__ void scale(float *); template __global__ void scale(int *); }\n";
    project.write("k/one/util.cu", kernel("sum", "7001")).write("k/two/util.cu", kernel("sum", "7002"));
    project.write("k/math.cu", kernel("softmax_f32", "7003") + templates);
    project.kdump("compile k --out o").succeeds();
    project
}

#[test]
fn with_nothing_built_each_command_says_what_to_do() {
    let project = Project::new(Route::Bare);
    for (line, code) in [
        ("list", 0),
        ("list --all", 0),
        ("show a", 1),
        ("extract --out o", 1),
        ("clean", 0),
        ("why", 1),
        ("status", 0),
        ("verify", 0),
        ("stats --cache", 0),
    ] {
        project.kdump(line).exits(code).reports("cargo kdump build");
    }
    assert_eq!(project.kdump("list --json").json()["units"], serde_json::json!([]));
    assert!(files_in(&project.outside("")).is_empty());
}

#[test]
fn the_table_and_its_json() {
    let project = built();
    let table = project.kdump("list").succeeds().stdout;
    let cells = |line: &str| {
        line.split("  ").map(|cell| cell.trim().to_owned()).filter(|cell| !cell.is_empty()).collect::<Vec<_>>()
    };
    let rows: Vec<_> = table.lines().map(cells).collect();
    assert_eq!(rows[0], ["PACKAGE", "UNIT", "ARCH", "COMPILER", "KERNELS", "STAGES", "SIZE", "OUTCOME", "AGE", "ID"]);
    assert_eq!(
        [0, 1, 2, 4, 5, 7].map(|column| &rows[1][column]),
        ["project", "math", "sm_80", "3", "preprocessed,ir,opt-ir,ptx", "compiled"]
    );
    assert_eq!(project.listed("", "name"), ["math", "one-util", "two-util"]);
    project
        .kdump("list --kernels scale")
        .prints("void ops::scale<float>(float*)  [_ZN3ops5scaleIfEEvPT_]")
        .omits("softmax");
    assert_eq!(project.listed("sum", "source"), ["k/one/util.cu", "k/two/util.cu"]);
    project.kdump("list --color always").prints("\x1b[1mPACKAGE");
    project.kdump("list --arch 90").succeeds().reports("no unit fits");
}

#[test]
fn selectors_of_every_kind() {
    let project = built();
    let id = &project.listed("", "id")[2];
    for (selector, shows) in [
        ("one-util", "7001"),
        ("k/two/util.cu", "7002"),
        ("./k/../k/one/util.cu", "7001"),
        ("math.cu", "7003"),
        (&id[..6], "7002"),
        ("softmax_f32", "7003"),
        ("softm", "7003"),
        ("_ZN3ops5scaleIiEEvPT_", "mul.lo"),
        ("'ops::scale<float>'", "mul.f32"),
        ("two-util:sum", "7002"),
    ] {
        project.kdump(&format!("show {selector}")).succeeds().prints(shows);
    }
    project.kdump("show softmax_f23").exits(1).reports("did you mean `softmax_f32`?");
    let shown = project.kdump("show softm --json").json();
    assert_eq!([&shown["name"], &shown["kernel"], &shown["stage"]], ["math", "softmax_f32", "ptx"]);
    assert!(shown["text"].as_str().unwrap().starts_with(".visible .entry softmax_f32("));
}

#[test]
fn the_candidates_of_an_ambiguous_selector_can_be_pasted_back() {
    let project = built();
    project.kdump("compile k/math.cu --out more --arch 86,90").succeeds();
    let newest = project.listed("--arch 90", "id").remove(0);
    for (selector, count) in [("sum", 2), ("util.cu", 2), ("scale", 4), ("math", 2), (&newest, 2)] {
        let error = project.kdump(&format!("show {selector} --stage source")).stderr
            + &project.kdump(&format!("show {selector}")).exits(1).stderr;
        let mut candidates: Vec<_> =
            error.lines().filter_map(|line| line.strip_prefix("  ")?.split('#').next()).collect();
        candidates.truncate(count);
        assert_eq!(candidates.len(), count, "{error}");
        for candidate in candidates {
            project.kdump(&format!("show {candidate} --stage source")).succeeds();
        }
    }
    project.kdump("show math --arch sm_90").succeeds().prints(".target sm_90");
}

#[test]
fn extract_writes_what_its_manifest_says() {
    let project = Project::new(Route::Clang);
    project.write("k/a:b*?.cu", kernel("first", "1") + &kernel("second", "2")).write("k/broken.cu", "oops");
    project.kdump("compile k --out o").exits(1);
    let manifest = project.kdump("extract --out files --json").succeeds().json();
    let mut files = files_in(&project.root.join("files"));
    assert_eq!(
        serde_json::from_slice::<serde_json::Value>(&files.remove("kdump-manifest.json").unwrap()).unwrap(),
        manifest
    );

    let endings = ["cu", "cubin", "ii", "ll", "log", "opt.ll", "ptx", "sass"];
    let expected = endings
        .map(|ending| format!("a_b__.sm_80.{ending}"))
        .into_iter()
        .chain(["cu", "ii", "log"].map(|ending| format!("broken.sm_80.{ending}")));
    assert_eq!(files.keys().cloned().collect::<Vec<_>>(), expected.collect::<Vec<_>>());
    for file in manifest["units"].as_array().unwrap().iter().flat_map(|unit| unit["files"].as_array().unwrap()) {
        let bytes = files.remove(file["path"].as_str().unwrap()).unwrap();
        assert_eq!(
            (&file["size"], &file["blake3"]),
            (&bytes.len().into(), &kdump_cache::Hash::of(&bytes).to_string().into())
        );
    }
    assert!(files.is_empty());

    project.kdump("extract second --out part --stage ptx").succeeds();
    assert!(!project.read("part/a_b__.second.sm_80.ptx").contains("first"));
    project.kdump("extract --out part --stage ptx").exits(1).reports("`broken` has no `ptx` stage");
    project.kdump("extract --out k/broken.cu").exits(1).reports("k/broken.cu");
}

#[test]
fn clean_takes_this_workspace_s_units_and_their_history() {
    let project = built();
    project.write("k/math.cu", kernel("softmax_f32", "7004")).compile("k");
    let other = project.checkout("other");
    other.compile("k/one");
    assert_eq!(project.listed("--all", "name").len(), 5);

    let stored = files_in(&project.cache());
    project.kdump("clean --dry-run").succeeds().prints("two-util").reports("4 units");
    project.kdump("clean sum").exits(1).reports("could mean any of these");
    assert!(files_in(&project.cache()) == stored);
    project.kdump("clean --older-than 1h").succeeds().reports("Removed 0 units");

    assert_eq!(project.kdump("clean math --json").json()["units"].as_array().unwrap().len(), 2);
    assert_eq!(project.listed("", "name"), ["one-util", "two-util"]);
    project.kdump("clean").succeeds().reports("Removed 2 units");
    assert_eq!(project.listed("--all", "package"), ["other"]);
    other.kdump("show sum --stage opt-ir").succeeds().prints("7001");
    project.kdump("verify").succeeds();
    project.kdump("clean --all").succeeds().reports("0 B left");
    assert_eq!(files_in(&project.cache()).into_keys().collect::<Vec<_>>(), ["CACHEDIR.TAG", "v1/usage"]);
}

#[test]
fn clean_refuses_a_folder_that_is_no_cache() {
    let project = Project::new(Route::Bare);
    project
        .write("mine/v1/blobs/thesis.txt", "mine")
        .write("mine/CACHEDIR.TAG", "Signature: 8a477f597d28d172789f06886806bc55\n");
    let before = files_in(&project.root);
    for line in ["clean", "clean --all", "verify --repair"] {
        project.with("KDUMP_CACHE_DIR", "mine").kdump(line).exits(1).reports("is not a kdump cache");
    }
    assert!(files_in(&project.root) == before);
}

#[test]
fn a_closed_pipe_ends_a_command_quietly() {
    let project = built();
    for line in ["show math --stage preprocessed", "show math --json", "list", "list --json", "why", "stats --cache"] {
        let (reader, writer) = std::io::pipe().unwrap();
        drop(reader);
        let ran = kdump_tests::Ran::from(project.kdump_command(line).stdout(writer).output().unwrap());
        assert_eq!(ran.succeeds().stderr, "", "{line}");
    }
}

#[test]
fn on_a_terminal_there_is_progress_and_no_raw_bytes() {
    let mut project = Project::new(Route::Clang);
    project.set("TERM", "xterm").write("a.cu", format!("// \x1b[2J\n{}", kernel("a", "1")));
    let on_terminal =
        |line: &str| project.shell(&format!("script -qec 'stty cols 100 rows 30; cargo kdump {line}' /dev/null"));
    on_terminal("compile a.cu --out o").succeeds().prints("] 0/1: a.cu");
    on_terminal("show a --stage source").succeeds().prints("\u{fffd}[2J");
    on_terminal("show a --stage cubin").exits(1).prints("not text");
    project.kdump("show a --stage source").prints("\x1b[2J");
}
