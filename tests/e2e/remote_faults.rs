//! A remote that is down, slow, refusing or corrupt costs a build one warning, and fails a push or a pull.

use std::fs;

use kdump_cache::Hash;
use kdump_tests::{Crate, Mishap, Project, Protocol, Route, Server, files_in, kernel};

/// A source with a comment that does not compress, so that its transfer is the long one.
fn long_source() -> String {
    let mut random = fastrand::Rng::with_seed(1);
    format!("// {}\n{}", (0..200_000).map(|_| random.alphanumeric()).collect::<String>(), kernel("a", "7001"))
}

#[test]
fn a_build_goes_on_with_one_warning() {
    let server = Server::start(Protocol::Http);
    let package = Crate::new(Route::Bare, "build.dir(\"k\").compile(\"kernels\")", "A");
    let package = Crate(server.serve(package.write("k/a.cu", long_source())).with("KDUMP_REMOTE_WRITE", "1"));
    package.kdump("build").succeeds().reports("Pushed");
    let expected = package.run();
    let sound = files_in(&server.objects());
    let survives = |project: &Project, cause: &str| {
        let _ = fs::remove_dir_all(project.cache());
        project.kdump("pull").exits(1).reports(cause);
        project.kdump("verify").succeeds();
        project.kdump("build").succeeds().reports_once("warning").reports(cause).omits("hunter2");
        assert_eq!(package.run(), expected);
    };

    // A build that may write mends what it finds damaged.
    let blob = Hash::of(expected.as_bytes());
    let ptx = server.objects().join(format!("v1/blobs/{:02x}/{blob}", blob.shard()));
    let bomb = vec![0; 64 << 20];
    let other = expected.replace("7001", "7002").into_bytes();
    for content in [b"junk".to_vec(), zstd::encode_all(&other[..], 1).unwrap(), zstd::encode_all(&bomb[..], 1).unwrap()]
    {
        fs::write(&ptx, content).unwrap();
        survives(&package, "is damaged");
        assert!(fs::read(&ptx).unwrap() == sound[ptx.strip_prefix(server.objects()).unwrap().to_str().unwrap()]);
    }
    fs::write(server.objects().join("v1/recent/demo.json"), r#"{"format": 2}"#).unwrap();
    survives(&package, "its format is 2");
    fs::write(&ptx, "junk").unwrap();
    package.kdump("push --force").succeeds();
    package.with("KDUMP_CACHE_DIR", package.outside("fresh")).kdump("pull").succeeds().reports("Pulled 1 unit");

    // An offer is not sent again once its units have been compiled again, but a newer one outdates it.
    for name in sound.keys().filter(|name| name.starts_with("v1/blobs")) {
        fs::write(server.objects().join(name), "junk").unwrap();
    }
    survives(&package, "is damaged");
    package.kdump("push --force").succeeds();
    package.with("KDUMP_CACHE_DIR", package.outside("healed")).kdump("pull").succeeds().reports("Pulled 1 unit");

    let portal = package.with("KDUMP_REMOTE", server.portal());
    portal.kdump("push").exits(1).reports("does not keep what is written");
    survives(&package.with("KDUMP_REMOTE_TOKEN", "hunter2"), "401 Unauthorized; check KDUMP_REMOTE_TOKEN");
    survives(
        &package.with("KDUMP_REMOTE", server.portal().replace("//", "//me:hunter2@")),
        "no user, password or query",
    );
    survives(&server.serve_until(100_000, Mishap::Hang, &package).with("KDUMP_REMOTE_TIMEOUT", "1s"), "timed out");
    server
        .serve_until(100_000, Mishap::Stop, &package)
        .with("KDUMP_CACHE_DIR", package.outside("cut"))
        .kdump("pull")
        .exits(1)
        .reports("broke off");
    survives(&package, "Connection refused");
    package.kdump("push").exits(1).reports("Connection refused");
}

#[test]
fn a_server_that_stops_in_a_push_has_named_nothing() {
    let project = Project::new(Route::Bare);
    project.write("a.cu", long_source()).compile("a.cu");
    for protocol in [Protocol::Http, Protocol::S3] {
        let server = Server::start(protocol);
        let hanging = server.serve_until(100_000, Mishap::Hang, &project).with("KDUMP_REMOTE_TIMEOUT", "1s");
        hanging.kdump("push").exits(1).reports("timed out");
        server.serve(&project.on_another_machine()).kdump("pull").succeeds().reports("nothing for this workspace");
        server.serve_until(100_000, Mishap::Stop, &project).kdump("push").exits(1).reports("cannot push to");
    }
}

#[test]
fn bad_settings_are_named() {
    let listener = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    let address = listener.local_addr().unwrap().to_string();
    let [http, ftp] = ["http", "ftp"].map(|scheme| format!("{scheme}://{address}"));
    let project = Project::new(Route::Bare).with("AWS_ENDPOINT_URL", &http);
    let project = project.with("AWS_ACCESS_KEY_ID", "tester").with("AWS_SECRET_ACCESS_KEY", "secret");
    let missing = format!("file://{}", project.outside("not/mounted").display());
    project.kdump("pull").exits(1).reports("set KDUMP_REMOTE");
    for (remote, name, value, cause) in [
        ("/plain/path", "A", "", "must be s3://"),
        (&ftp, "A", "", "not ftp:"),
        ("file://relative/folder", "A", "", "file:///FOLDER"),
        (&missing, "A", "", "no such folder"),
        ("s3:///prefix", "A", "", "no bucket"),
        ("s3://team", "AWS_ENDPOINT_URL", &address, "AWS_ENDPOINT_URL must be a URL"),
        ("s3://team", "AWS_SESSION_TOKEN", "a\nb", "AWS_SESSION_TOKEN holds"),
        ("s3://team", "AWS_REGION", "eu west", "must be a region"),
        (&http, "KDUMP_REMOTE_TOKEN", "a\nb", "KDUMP_REMOTE_TOKEN holds"),
        (&http, "KDUMP_REMOTE_TIMEOUT", "soon", "such as 30s"),
    ] {
        project.with("KDUMP_REMOTE", remote).with(name, value).kdump("pull").exits(1).reports(cause);
    }
}
