//! `why`, `verify` and `stats --cache`.

use std::fs;

use kdump_tests::{Project, Route, files_in, kernel, on_both_routes};

on_both_routes!(why_names_the_old_and_the_new);

fn why_names_the_old_and_the_new(route: Route) {
    let project = Project::new(route);
    project
        .write("k/a.cu", format!("#include <v.h>\n{}", kernel("a", "VALUE + MORE")))
        .write("k/b.cu", kernel("b", "1"));
    project.write("inc/v.h", "#define VALUE 1\n");
    let why = |arguments: &str| {
        project.kdump(&format!("compile k -I first -I inc --out o {arguments}"));
        project.kdump("why a").succeeds()
    };
    why("-D MORE=0").prints("the cache holds no earlier build of this source");
    assert_eq!(why("-D MORE=0").stdout, "a (project, sm_80): hit\n");

    project.write("inc/v.h", "#define VALUE 2\n");
    why("-D MORE=0")
        .prints("file inc/v.h changed: ")
        .prints("-1: #define VALUE 1\n      +1: #define VALUE 2")
        .prints("ran: input sm_80.");
    project.kdump("why").prints("b (project, sm_80): hit");
    let difference = &project.kdump("why a --json").json()["units"][0]["steps"][0]["differences"][0];
    let hash = |text: &str| kdump_cache::Hash::of(text.as_bytes()).to_string();
    assert_eq!(
        [&difference["name"], &difference["old"], &difference["new"]],
        ["inc/v.h", &hash("#define VALUE 1\n"), &hash("#define VALUE 2\n")]
    );

    why("-D MORE=5").prints("flags changed: `-D MORE=0` -> `-D MORE=5`").omits("inc/v.h");
    project.write("first/v.h", "#define VALUE 3\n");
    why("-D MORE=5").prints("now uses first/v.h").prints("no longer uses inc/v.h");
    project.write("first/unread.h", "");
    why("-D MORE=5").prints("): hit").prints("ran: the names in folder first changed").prints("came from the cache");
    why("-D MORE=5 --arch 90").prints("flags changed").prints("90");

    why("-D MORE=+").prints("): failed");
    why("-D MORE=+").prints("it failed before");
    project.write("k/a.cu", kernel("a", "7001"));
    why("");
    let ptx = kdump_cache::Hash::of(project.read("o/a.sm_80.ptx").as_bytes());
    fs::remove_file(kdump_cache::Store::at(&project.cache()).path(kdump_cache::Kind::Blob.link(ptx))).unwrap();
    why("").prints("its result was purged or damaged");
    project
        .kdump(&format!("compile k --out o --compiler {}", if route == Route::Nvcc { "clang" } else { "nvcc" }))
        .succeeds();
    project.kdump("why").prints("the compiler changed");
}

#[test]
fn verify_finds_damage_and_repairs_it() {
    let project = Project::new(Route::Bare);
    project.write("k/a.cu", kernel("a", "7001")).write("k/b.cu", kernel("b", "7002")).compile("k");
    project.kdump("verify").succeeds().reports("all are sound");
    let (file, _) = files_in(&project.cache())
        .into_iter()
        .find(|(_, bytes)| String::from_utf8_lossy(bytes).contains(".entry a("))
        .unwrap();
    project.write(project.cache().join(&file), "damaged");

    project.kdump("show a").exits(1).reports("is damaged or was purged");
    // That removed it, so that the next build would make it again.
    assert!(!project.cache().join(&file).exists());
    project.write(project.cache().join(&file), "damaged");
    project
        .kdump("verify")
        .exits(1)
        .prints(&format!("damaged: {}", project.cache().join(file).display()))
        .reports("--repair");
    assert_eq!(project.kdump("verify --repair --json").succeeds().json()["faults"].as_array().unwrap().len(), 2);
    project.kdump("verify").succeeds();
    assert_eq!(project.listed("", "name"), ["b"]);
}

#[test]
fn stats_count_hits_misses_and_time() {
    let mut project = Project::new(Route::Bare);
    project.wrap_tools();
    project.hook("[ $tool$probing = llc ] && sleep 1");
    project.write("k/a.cu", kernel("a", "1")).compile("k");
    assert_eq!(project.kdump("stats --cache --json").json()["saved_millis"], 0);
    project.write("k/b.cu", kernel("b", "1")).compile("k");
    project.compile("k");

    let stats = project.kdump("stats --cache --json").json();
    let entries = files_in(&project.cache()).into_iter().filter(|(file, _)| file.matches('/').count() > 1);
    assert_eq!(
        [&stats["hits"], &stats["misses"], &stats["units"], &stats["size"]],
        [3, 2, 2, entries.map(|(_, bytes)| bytes.len()).sum()]
    );
    assert!(stats["saved_millis"].as_u64().unwrap() >= 3000);
    project.kdump("stats --cache").prints("3 (60%)").prints("of at most 5.0 GiB");
}
