//! The cache under each system's rules for files.

use std::fs::File;
use std::process::Stdio;

use kdump_platform_tests::{KERNEL, Project};

#[test]
#[ignore]
fn builds_at_the_same_time_share_a_cache_with_a_long_path() {
    let mut project = Project::default();
    project.cache = project.outside(&vec!["a long name of a folder"; 14].join("/"));
    project.write("k.cu", KERNEL).define_value("value.h", 7001);
    let start = |number| {
        let mut command = project.kdump_command(&format!("compile k.cu --out ../out{number}"));
        command.stderr(Stdio::piped()).spawn().unwrap()
    };
    let builds: Vec<_> = (0..3).map(start).collect();
    let mut said = String::new();
    for (number, build) in builds.into_iter().enumerate() {
        let output = build.wait_with_output().unwrap();
        said += &String::from_utf8_lossy(&output.stderr);
        assert!(
            output.status.success() && project.read(format!("../out{number}/k.sm_80.ptx")).contains("7001"),
            "{said}"
        );
    }
    assert!(!said.contains("warning") && said.matches("1 compiled").count() == 1, "{said}");
    project.kdump("verify");
    project.kdump("clean --all");
    assert_eq!(project.compile("").0, "compiled");
}

#[test]
#[ignore]
fn a_file_that_a_reader_has_open_is_replaced() {
    let project = Project::default();
    project.write("k.cu", KERNEL).define_value("value.h", 7001).compile("");
    let reader = File::open(project.outside("out/k.sm_80.ptx")).unwrap();
    project.define_value("value.h", 7002);
    std::thread::scope(|scope| {
        let build = scope.spawn(|| project.compile("").1);
        // The new file waits under a hidden name, where the system does not let it replace an open one.
        let is_waiting = || project.outside("out").read_dir().unwrap().count() > 1;
        while !build.is_finished() && !is_waiting() {
            std::thread::sleep(std::time::Duration::from_millis(5));
        }
        std::thread::sleep(std::time::Duration::from_millis(100));
        drop(reader);
        assert!(build.join().unwrap().contains("7002"));
    });
}
