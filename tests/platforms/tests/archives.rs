//! Archives cross between systems. These need no toolkit but for making one.

use std::path::PathBuf;

use kdump_platform_tests::{KERNEL, Project, succeed};

/// `KDUMP_TEST_ARCHIVES` names a folder in which each system leaves its archive for the others.
fn shared_folder() -> PathBuf {
    std::env::var_os("KDUMP_TEST_ARCHIVES").expect("KDUMP_TEST_ARCHIVES must name a folder").into()
}

#[test]
#[ignore]
fn an_archive_is_made() {
    let project = Project::default();
    project.write("kernels/k.cu", KERNEL).define_value("kernels/value.h", 7001);
    project.kdump("compile kernels/k.cu --out ../out --emit ptx,sass");
    let archive = shared_folder().join(format!("{}-{}.tar.zst", std::env::consts::OS, std::env::consts::ARCH));
    succeed(project.kdump_command("export --out").arg(&archive));
    assert!(archive.is_file());
}

#[test]
#[ignore]
fn every_system_s_archive_is_read() {
    let archives: Vec<_> = shared_folder().read_dir().unwrap().map(|entry| entry.unwrap().path()).collect();
    assert!(!archives.is_empty());
    for archive in archives {
        let project = Project::default().with("CUDA_HOME", "none");
        let view = |line: &str| succeed(project.kdump_command(line).arg("--from").arg(&archive));
        assert!(view("list").contains("sm_80"));
        let shown = view("show k:store --source");
        assert!(shown.contains("out[threadIdx.x] = VALUE;") && shown.contains("7001"), "{shown}");
        assert!(view("show k:store --stage sass --source").contains("kernels/k.cu:3"));
        assert!(view("stats").contains("store"));

        succeed(project.kdump_command("import").arg(&archive));
        assert!(project.kdump("list --all").contains("sm_80"));
        project.kdump("verify");
    }
}
