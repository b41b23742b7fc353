//! The cap on the cache's size, and the catalog.

use std::fs;

use kdump_tests::{Project, Route, files_in, kernel};

fn size(project: &Project) -> u64 {
    project.kdump("stats --cache --json").json()["size"].as_u64().unwrap()
}

#[test]
fn the_least_recently_used_units_are_evicted() {
    let mut project = Project::new(Route::Bare);
    project.write("shared.h", "// Read by all.\n");
    let compile = |project: &Project, name: &str| {
        // Units share the headers' text, so each needs bulk of its own for its eviction to free much.
        // It is random, so that it takes much room in packs too.
        let mut random = fastrand::Rng::with_seed(name.as_bytes()[0].into());
        let bulk: String = (0..200_000).map(|_| random.alphanumeric()).collect();
        let table = format!("__device__ char {name}_table[] = \"{bulk}\";\n");
        project
            .write(format!("{name}/{name}.cu"), format!("#include \"../shared.h\"\n{table}{}", kernel(name, "1")))
            .compile(name);
    };
    for name in ["a", "b", "c", "d", "a"] {
        compile(&project, name);
    }
    let cap = size(&project) + 1000;

    project.set("KDUMP_MAX_SIZE", cap.to_string());
    compile(&project, "e");
    assert!(size(&project) <= cap);
    assert_eq!(project.listed("--all", "name"), ["a", "d", "e"]);
    project.kdump("show a --file shared.h").prints("Read by all");
    project.kdump("verify").succeeds();

    project.kdump(&format!("clean --max-size {}", cap / 3)).succeeds();
    assert_eq!(project.listed("--all", "name"), ["a"]);

    // A build is never evicted from under itself, however small the cap.
    project.set("KDUMP_MAX_SIZE", "1kB");
    compile(&project, "b");
    assert_eq!(project.listed("--all", "name"), ["b"]);
    project.kdump("show b").succeeds();

    // A full disk is when room is needed most.
    compile(&project.with("FAULT", "full:0"), "c");
    assert_eq!(project.listed("--all", "name"), [""; 0]);
}

#[test]
fn the_catalog_follows_the_store_through_change_damage_and_company() {
    let project = Project::new(Route::Bare);
    project.write("a.cu", kernel("softmax", "1")).write("b.cu", kernel("gelu", "1")).compile("a.cu b.cu");
    let mut other = project.checkout("other");
    other.set("CUDA_HOME", kdump_tests::tools::cuda()).compile("a.cu --arch 90 --compiler nvcc");
    // The catalog trusts a folder's time once that is two seconds old.
    project.let_files_settle();
    let searches = || {
        assert_eq!(project.listed("--all", "name"), ["a", "a", "b"]);
        assert_eq!(project.listed("--all -p project", "name"), ["a", "b"]);
        assert_eq!(project.listed("--all gelu", "name"), ["b"]);
        assert_eq!(project.listed("--all a --arch 9.0", "package"), ["other"]);
        assert_eq!(project.listed("--all softmax --toolchain clang", "package"), ["project"]);
    };
    searches();
    let catalog = project.cache().join("v1/catalog");
    assert!(files_in(&catalog).values().any(|bytes| String::from_utf8_lossy(bytes).contains("softmax")));

    std::thread::scope(|scope| {
        for _ in 0..4 {
            scope.spawn(searches);
        }
    });
    for (file, bytes) in files_in(&catalog) {
        fs::write(
            catalog.join(file),
            bytes.iter().map(|byte| if *byte == b'g' { b'X' } else { byte ^ 1 }).collect::<Vec<_>>(),
        )
        .unwrap();
        searches();
    }

    // It is the catalog that answers: a record spoilt in place is still listed.
    let id = kdump_cache::Hash::parse(&project.listed("b", "id")[0]).unwrap();
    fs::write(kdump_cache::Store::at(&project.cache()).path(kdump_cache::Kind::Unit.link(id)), "").unwrap();
    searches();
    project.kdump("show gelu --all").exits(1).reports("damaged");

    project.kdump("clean").succeeds();
    project.write("c.cu", kernel("c", "1")).compile("c.cu");
    assert_eq!(project.listed("--all", "name"), ["a", "c"]);
}
