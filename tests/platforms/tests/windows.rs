//! What only Windows and cl have.

use std::fs::File;
use std::os::windows::process::CommandExt;
use std::process::{Child, Stdio};
use std::time::{Duration, Instant};

use kdump_platform_tests::{KERNEL, Project};

use crate::libraries::{library, run_script};

#[test]
#[ignore]
fn headers_are_found_in_any_case_and_with_either_slash() {
    let project = Project::default();
    project.write("k.cu", KERNEL.replace("value.h", r"..\Shared\VALUE.H"));
    project.define_value("../shared/value.h", 7001);
    assert!(project.compile("").1.contains("7001"));
    project.define_value("../shared/value.h", 7002);
    assert!(project.compile("").1.contains("7002"));

    // The toolkit is the same under another spelling.
    let toolkit = kdump_platform_tests::toolkit().display().to_string().replace('\\', "/").to_uppercase();
    assert_eq!(project.with("CUDA_HOME", toolkit).compile("").0, "hit");
}

#[test]
#[ignore]
fn cl_s_own_ways_to_a_header_are_in_the_key() {
    let project = Project::default();
    project.write("k.cu", "#include \"inner/outer.h\"\n").write("inner/outer.h", KERNEL);
    project
        .define_value(project.outside("listed/value.h"), 7001)
        .write("by file/other.h", "")
        .write("by variable/other.h", "");
    let wide: Vec<u8> = "\u{feff}/I\".\\by file\"\r\n".encode_utf16().flat_map(u16::to_le_bytes).collect();
    project.write("flags.rsp", wide);

    let mut folders = project.outside("listed").into_os_string();
    folders.push(";");
    folders.push(std::env::var_os("INCLUDE").unwrap_or_default());
    let project = project.with("INCLUDE", folders).with("_CL_", "/I\"by variable\"");
    let has_value = |value: &str| project.compile("-- -Xcompiler @flags.rsp").1.contains(value);
    assert!(has_value("7001"));
    for (header, value) in [("by variable/value.h", 7002), ("by file/value.h", 7003), ("value.h", 7004)] {
        project.define_value(header, value);
        assert!(has_value(&value.to_string()), "{header}");
    }
    project
        .write("k.cu", "#include \"inner/outer.h\"\n__device__ int extra = EXTRA;\n")
        .write("flags.rsp", "/DEXTRA=7005");
    assert!(has_value("7005"));
    project.write("flags.rsp", "/DEXTRA=7006");
    assert!(has_value("7006"));
}

#[test]
#[ignore]
fn objects_use_the_c_runtime_of_the_crate() {
    let project = Project::default();
    project.write("kernels/k.cu", KERNEL).define_value("kernels/value.h", 7001);
    for (features, wanted, other) in [("sse2", "msvcrt", "libcmt"), ("crt-static,sse2", "libcmt", "msvcrt")] {
        let told = run_script(&project.with("CARGO_CFG_TARGET_FEATURE", features), "library");
        assert!(told.contains(r"lib\x64") || told.contains("lib/x64"), "{told}");
        let library = library(&project).to_lowercase();
        assert!(library.contains(wanted) && !library.contains(other), "{features}");
    }
}

/// These need the mock of cl, which pauses while it holds a lock on the file `paused`.
mod with_the_mock {
    use super::*;

    fn wait_until(condition: impl Fn() -> bool) {
        let start = Instant::now();
        while !condition() {
            assert!(start.elapsed() < Duration::from_secs(60));
            std::thread::sleep(Duration::from_millis(20));
        }
    }

    fn is_paused(project: &Project) -> bool {
        File::open(project.root.join("paused")).is_ok_and(|sign| sign.try_lock_shared().is_err())
    }

    fn start_and_pause(project: &Project) -> Child {
        const NEW_PROCESS_GROUP: u32 = 0x200;
        project.write("k.cu", KERNEL).define_value("value.h", 7001).write("pause", "");
        let mut command = project.kdump_command("compile k.cu --out ../out");
        let build = command.creation_flags(NEW_PROCESS_GROUP).stderr(Stdio::null()).spawn().unwrap();
        wait_until(|| is_paused(project));
        build
    }

    #[test]
    #[ignore]
    fn compilers_end_when_kdump_is_killed() {
        let project = Project::default();
        let mut build = start_and_pause(&project);
        build.kill().unwrap();
        build.wait().unwrap();
        wait_until(|| !is_paused(&project));
    }
}
