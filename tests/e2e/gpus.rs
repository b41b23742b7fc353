//! The architectures that come from the GPUs of the machine.

use std::collections::BTreeSet;

use kdump_tests::{Crate, Project, Route, Story, kernel, tools};

const FALLBACK: &str = "no GPU answered, so kernels are compiled for sm_75";

fn project(route: Route) -> Project {
    let mut project = Project::new(route);
    project.unset("CUDA_COMPUTE_CAP").install_driver();
    project.write("a.cu", kernel("a", "1"));
    project
}

fn archs_in(text: &str) -> BTreeSet<String> {
    text.split("sm_").skip(1).map(|rest| rest.chars().take_while(char::is_ascii_digit).collect()).collect()
}

#[test]
fn native_means_what_it_means_to_nvcc() {
    let project = project(Route::Nvcc);
    project.plug_in("86 90 86 80");
    let cases = [(None, 3), (Some("1"), 1), (Some("3,0"), 2), (Some("1,9,0"), 1), (Some(""), 1), (Some("-1"), 1)];
    for (visible, count) in cases {
        let project = visible.map_or(project.clone(), |list| project.with("CUDA_VISIBLE_DEVICES", list));
        let by_nvcc =
            project.shell(&format!("{:?} -arch=native -c a.cu --dryrun", tools::cuda_tool("nvcc"))).succeeds();
        let by_kdump: String = project.compile("a.cu --arch native").into_keys().collect();
        assert_eq!(archs_in(&by_kdump), archs_in(&by_nvcc.stderr), "{visible:?}");
        assert_eq!(archs_in(&by_kdump).len(), count);
    }
}

#[test]
fn a_repeated_build_notices_other_gpus_and_starts_no_process() {
    let project = project(Route::Bare);
    project.plug_in("86");
    let mut story = Story::begin(project, "a.cu");
    story.repeats();
    story.plug_in("89 80");
    story.changes_to(".target sm_89");
    story.set("CUDA_VISIBLE_DEVICES", "1");
    story.rebuild();
    assert_eq!(Vec::from_iter(story.delivered.keys()), ["a.sm_80.ptx"]);
    story.repeats();
}

#[test]
fn nvidia_smi_answers_where_the_driver_s_library_does_not() {
    let project = project(Route::Bare);
    let smi = project.outside("bin/nvidia-smi");
    let chosen = |project: &Project| Vec::from_iter(project.compile("a.cu").into_keys());
    tools::write_script(&smi, "printf '8.9, GPU-aa\\n7.0, GPU-bb\\n8.9, GPU-cc\\n'");
    assert_eq!(chosen(&project), ["a.sm_70.ptx", "a.sm_89.ptx"]);
    assert_eq!(chosen(&project.with("CUDA_VISIBLE_DEVICES", "GPU-bb")), ["a.sm_70.ptx"]);
    assert_eq!(chosen(&project.with("CUDA_COMPUTE_CAP", "80")), ["a.sm_80.ptx"]);
    tools::write_script(&smi, "echo 'NVIDIA-SMI has failed'; exit 9");
    assert_eq!(chosen(&project), ["a.sm_75.ptx"]);
}

#[test]
fn the_fallback_is_told_once_in_each_build() {
    let script = r#"build.dir("k").compile("first")?; build.compile("kernels")"#;
    let mut package = Crate::new(Route::Bare, script, "A");
    package.unset("CUDA_COMPUTE_CAP").install_driver();
    package.write("k/a.cu", kernel("a", "1")).write("k/b.cu", kernel("b", "1")).plug_in("");
    for _ in 0..2 {
        package.cargo("run").succeeds().reports_once(FALLBACK).prints(".target sm_75");
        package.cargo("clean -p demo").succeeds();
        package.kdump("compile k --out o --arch native").succeeds().reports_once(FALLBACK);
    }
    package.kdump("build").succeeds().reports_once(FALLBACK);
    package.kdump("compile k --out o --arch 75").succeeds().omits("warning");

    package.plug_in("80 86");
    for (visible, target) in [("0", ".target sm_80"), ("1", ".target sm_86")] {
        package.set("CUDA_VISIBLE_DEVICES", visible);
        package.cargo("run").succeeds().omits("warning").prints(target);
    }
}
