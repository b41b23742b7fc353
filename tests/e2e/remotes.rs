//! A cache that machines share through a server or a folder.

use std::path::Path;

use kdump_tests::{Crate, Project, Protocol, Route, Server, files_in, kernel};

fn in_folder(project: &Project, folder: &Path) -> Project {
    project.with("KDUMP_REMOTE", format!("file://{}", folder.display()))
}

fn units_moved(project: &Project, line: &str) -> u64 {
    project.kdump(&format!("{line} --json")).succeeds().json()["units"].as_u64().unwrap()
}

/// The second machine has its toolkit and its checkout at other paths.
fn another_machine_compiles_nothing(route: Route, serve: impl Fn(&Project) -> Project) {
    let mut first = serve(&Project::new(route));
    first.own_tools();
    first.write("k/a.cu", format!("#include \"v.h\"\n{}", kernel("a", "VALUE"))).write("k/v.h", "#define VALUE 7001\n");
    first.kdump("pull").succeeds().reports("nothing for this workspace");
    let delivered = first.compile("k");
    assert_eq!(units_moved(&first, "push"), 1);
    assert_eq!(first.kdump("push --json").json()["objects"], 0);

    let mut second = serve(&first.on_another_machine());
    second.own_tools();
    assert_eq!([units_moved(&second, "pull"), units_moved(&second, "pull")], [1, 0]);
    assert!(second.compile("k") == delivered);
    assert!(second.take_runs().iter().all(|run| run.contains(" -E ")));
    assert_eq!(second.kdump("push --json").json()["objects"], 0);
    second.kdump("verify").succeeds();
}

#[test]
fn through_s3() {
    let server = Server::start(Protocol::S3);
    // They sort first, so the real offer is on the listing's second page.
    server.put_empty(&format!("v1/index/-/clang-1/{}[0001-1001]", "0".repeat(60)));
    let first = server.serve(&Project::new(Route::Nvcc));
    let delivered = first.write("a.cu", kernel("a", "1")).compile("a.cu");
    first.kdump("pull").succeeds().reports("has builds by clang-1");
    assert_eq!([units_moved(&first, "push"), units_moved(&first, "push")], [1, 0]);

    let second = server.serve(&first.on_another_machine().checkout("another-name"));
    for line in ["pull", "push"] {
        let wrong = if line == "pull" { &second } else { &first }.with("AWS_SECRET_ACCESS_KEY", "hunter2");
        wrong.kdump(line).exits(1).reports("403 Forbidden (SignatureDoesNotMatch); check the AWS").omits("hunter2");
    }
    second.with("AWS_ACCESS_KEY_ID", "nobody").kdump("pull").exits(1).reports("InvalidAccessKeyId");
    second.with("KDUMP_REMOTE", "s3://no-such-bucket").kdump("pull").exits(1).reports("NoSuchBucket");
    assert_eq!(units_moved(&second, "pull"), 1);
    assert!(second.compile("a.cu") == delivered && second.take_compiles() == 0);
}

#[test]
fn through_https() {
    let server = Server::start(Protocol::Https);
    another_machine_compiles_nothing(Route::Clang, |project| server.serve(project));
    server.serve(&Project::new(Route::Bare)).unset("SSL_CERT_FILE").kdump("pull").exits(1).reports("certificate");
}

#[test]
fn through_a_folder() {
    let folder = tempfile::tempdir().unwrap();
    another_machine_compiles_nothing(Route::Nvcc, |project| in_folder(project, &folder.path().join("shared cache")));
}

#[test]
fn a_build_pulls_first_and_pushes_only_if_it_may() {
    let server = Server::start(Protocol::Http);
    let package = Crate::new(Route::Bare, "build.dir(\"k\").compile(\"kernels\")", "A");
    package.add_dependency("inner", "../inner", "", "build.file(\"b.cu\").compile(\"kernels\")");
    package.write("k/a.cu", kernel("a", "7001")).write("../inner/b.cu", kernel("b", "1"));
    let package = Crate(server.serve(&package));
    let expected = package.run();
    assert_eq!(server.take_requests(), [""; 0]);
    package.kdump("build").succeeds().omits("Pushed");
    assert!(!server.objects().exists());
    package.with("KDUMP_REMOTE_WRITE", "1").kdump("build").succeeds().reports("Pushed 2 units");

    // Nothing is named before it is there.
    let requests = server.take_requests();
    let puts: Vec<_> = requests.iter().filter_map(|request| request.strip_prefix("PUT /cache/v1/")).collect();
    let mut kinds: Vec<_> = puts.iter().map(|name| name.split('/').next().unwrap()).collect();
    kinds.dedup();
    assert!(kinds.starts_with(&["readable", "blobs", "steps", "blobs"]) && kinds.ends_with(&["recent"]), "{puts:?}");

    // A pull request, with a token for reading.
    let fork = Crate(package.with("KDUMP_CACHE_DIR", package.outside("empty")).with("KDUMP_REMOTE_TOKEN", "reader"));
    fork.take_runs();
    fork.kdump("build").succeeds().reports("Pulled 2 units").reports("2 from the cache").omits("warning");
    assert!(fork.take_compiles() == 0 && fork.run() == expected);
    fork.kdump("clean --all").succeeds();
    fork.kdump("build").succeeds().reports("Pulled 2 units").reports("2 from the cache");
    fork.kdump("show a --stage opt-ir").succeeds();
    fork.write("k/a.cu", kernel("a", "7002"));
    fork.with("KDUMP_REMOTE_WRITE", "1").kdump("build").succeeds().reports_once("warning").reports("403 Forbidden");
    fork.kdump("diff a").succeeds().prints("7001");

    // The lock file, which a checkout may lack, or else the manifest names the dependency.
    package.remove("Cargo.lock");
    assert_eq!(units_moved(&package.with("KDUMP_CACHE_DIR", package.outside("third")), "pull"), 2);
    assert_eq!(units_moved(&package.with("KDUMP_CACHE_DIR", package.outside("fourth")), "pull -p inner"), 1);
}

#[test]
fn a_pull_fetches_only_what_is_likely_needed() {
    let first = Project::new(Route::Bare);
    let shared = first.outside("shared");
    let stranger = Project::new(Route::Bare);
    let first = in_folder(&first, &shared);
    let publish = |project: &Project, value: &str, options: &str| {
        project.write("a.cu", kernel("a", value)).compile(&format!("a.cu {options}"));
        project.kdump("push").succeeds();
        project.listed(options, "id").remove(0)
    };
    let old = publish(&first, "1", "");
    publish(&first, "1", "--arch sm_75");
    let new = publish(&first, "2", "--arch sm_80");
    stranger.write("other.cu", kernel("other", "1")).compile("other.cu");
    in_folder(&stranger, &shared).kdump("push").succeeds();

    let moved = format!("// A comment.\n{}", kernel("a", "2"));
    for (source, expected) in [(kernel("a", "1"), old), (moved, new)] {
        let second = in_folder(&first.on_another_machine(), &shared);
        second.write("a.cu", source).kdump("pull").succeeds();
        assert_eq!(second.listed("--all", "id"), [expected]);
        let delivered = second.compile("a.cu");
        assert!(second.take_compiles() == 0 && delivered == second.compile_cold("a.cu"));
    }

    // What was pulled is no hit for other sources, and of no use without its compiler.
    let second = in_folder(&first.on_another_machine(), &shared);
    second.with("KDUMP_CLANG", "/bin/false").kdump("pull").succeeds().reports("has builds by clang-22");
    assert_eq!(units_moved(&second.with("KDUMP_CLANG", "/bin/false"), "pull --toolchain clang"), 1);
    second.write("a.cu", kernel("a", "3"));
    assert!(second.compile("a.cu") == second.compile_cold("a.cu"));
}

#[test]
fn every_variant_of_one_push_is_fetched() {
    let script =
        r#"(0..5).try_for_each(|n| build.clone().file("a.cu").define("N", &*n.to_string()).compile(&format!("k{n}")))"#;
    let package = Crate::new(Route::Bare, script, "1");
    let first = in_folder(package.write("a.cu", kernel("a", "N")), &package.outside("shared"));
    first.with("KDUMP_REMOTE_WRITE", "1").kdump("build").succeeds();
    assert_eq!(units_moved(&first.with("KDUMP_CACHE_DIR", first.outside("empty")), "pull"), 5);
}

#[test]
fn many_machines_push_at_once() {
    let server = Server::start(Protocol::Http);
    let first = server.serve(&Project::new(Route::Bare));
    let names: Vec<_> = (0..6).map(|number| format!("k{number}")).collect();
    for name in ["shared"].into_iter().chain(names.iter().map(String::as_str)) {
        first.write(format!("{name}.cu"), kernel(name, "1"));
    }
    first.compile(".");
    let push = |name: &String| first.kdump_command(&format!("push {name}")).spawn().unwrap();
    let pushes: Vec<_> = names.iter().chain(&names).map(push).collect();
    for push in pushes {
        drop(kdump_tests::Ran::from(push.wait_with_output().unwrap()).succeeds());
    }
    assert_eq!(files_in(&server.objects().join("v1/index")).len(), names.len());

    // Read as a folder, it has every one. Its list for HTTP may lose one to a very slow push, until that is repeated.
    assert_eq!(units_moved(&in_folder(&first.on_another_machine(), &server.objects()), "pull"), 6);
    for name in names.iter() {
        assert_eq!(units_moved(&first, &format!("push {name}")), 0);
    }
    assert_eq!(units_moved(&server.serve(&first.on_another_machine()), "pull"), 6);
}
