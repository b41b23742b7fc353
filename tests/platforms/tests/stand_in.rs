//! Standing in for nvcc.

use kdump_build::internal::os::platform::OBJECT_ENDING;
use kdump_platform_tests::{KERNEL, Project, succeed};

#[test]
#[ignore]
fn a_call_gives_nvcc_s_bytes_and_then_hits() {
    let project = Project::default();
    project.write("k.cu", KERNEL).define_value("include/value.h", 7001);
    let flags = "-arch=sm_80 -lineinfo -Iinclude --ptx k.cu -MD -MF k.d -o k.ptx";
    succeed(project.direct_nvcc().args(flags.split(' ')));
    let expected = [project.read("k.ptx"), project.read("k.d")];

    for outcome in ["compiled", "hit"] {
        project.write("k.ptx", "").write("k.d", "").kdump(&format!("exec -- nvcc {flags}"));
        assert_eq!([project.read("k.ptx"), project.read("k.d")], expected);
        assert_eq!(project.outcomes(), [outcome]);
    }
    for stage in ["ptx", "sass"] {
        assert!(project.kdump(&format!("show k:store --source --stage {stage}")).contains("= VALUE;"));
    }
    project.define_value("value.h", 7002).kdump(&format!("exec -- nvcc {flags}"));
    assert!(project.read("k.ptx").contains("7002"));
}

#[test]
#[ignore]
fn objects_have_their_usual_names_and_are_linked() {
    let project = Project::default();
    project.write("k.cu", KERNEL).define_value("value.h", 7001);
    for outcome in ["compiled", "hit"] {
        project.kdump("exec -- nvcc -arch=sm_80 -dc k.cu");
        project.kdump(&format!("exec -- nvcc -arch=sm_80 -dlink k.{OBJECT_ENDING}"));
        assert_eq!(project.outcomes(), [outcome; 2]);
        assert!(project.read(format!("a_dlink.{OBJECT_ENDING}")).contains("__cudaRegisterLinkedBinary"));
    }
    assert!(project.kdump(&format!("stats --from a_dlink.{OBJECT_ENDING}")).contains("store"));
}

#[test]
#[ignore]
fn other_calls_reach_the_real_nvcc() {
    let project = Project::default();
    assert!(project.kdump("exec -- nvcc --version").contains("Cuda compilation tools"));
    let refused = project.kdump_command("exec -- nvcc --no-such-flag").output().unwrap();
    assert_eq!(refused.status.code(), project.direct_nvcc().arg("--no-such-flag").output().unwrap().status.code());
}
