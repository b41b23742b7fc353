//! Finding ROCm and the machine's GPUs, and choosing between the vendors.

use kdump_tests::{Project, Ran, Route, amd, kernel, tools};

use super::with_source;

fn part(project: &Project, name: &str) -> serde_json::Value {
    let findings = project.kdump("doctor --json").json();
    findings["tools"].as_array().unwrap().iter().find(|part| part["name"] == name).unwrap().clone()
}

#[test]
fn rocm_is_found_where_people_have_it() {
    let mut project = with_source(Project::new(Route::Bare));
    let expected = project.with("ROCM_PATH", amd::rocm()).compile("a.hip --arch gfx942 --emit code-object");
    project.unset("ROCM_PATH");

    for (variable, place, libraries) in [
        ("HIP_PATH", "old", "amdgcn/bitcode"),
        ("CONDA_PREFIX", "conda", "lib/amdgcn/bitcode"),
        ("ROCM_PATH", "debian", "lib/x86_64-linux-gnu/amdgcn/bitcode"),
        ("ROCM_PATH", "new", "lib/llvm/lib/clang/22/lib/amdgcn/bitcode"),
        ("ROCM_PATH", "the-rock", "lib/llvm/amdgcn/bitcode"),
        ("ROCM_PATH", "fedora", "lib/clang/22/amdgcn/bitcode"),
    ] {
        let root = project.outside(place);
        for (from, to) in [("include", "include"), ("amdgcn/bitcode", libraries)] {
            std::fs::create_dir_all(root.join(to).parent().unwrap()).unwrap();
            tools::copy(&amd::rocm().join(from), &root.join(to));
        }
        std::fs::create_dir(root.join("hip")).unwrap();
        let found = project.with(variable, if place == "old" { root.join("hip") } else { root });
        assert!(found.compile("a.hip --arch gfx942 --emit code-object") == expected, "{place}");
    }

    let mistaken = project.with("ROCM_PATH", amd::rocm()).with("HIP_DEVICE_LIB_PATH", "nowhere");
    mistaken.kdump("compile a.hip --arch gfx942 --out o").exits(1).reports("`nowhere`, which has no ocml.bc");

    // Its own clang beats the one on PATH.
    let clang = project.outside("new/lib/llvm/bin/clang");
    std::fs::create_dir(clang.parent().unwrap()).unwrap();
    project.symlink("../new/lib/llvm/bin/clang", tools::llvm_tool("clang").to_str().unwrap());
    project.set("ROCM_PATH", project.outside("new")).unset("KDUMP_CLANG");
    assert_eq!(part(&project, "clang for HIP")["path"], clang.to_str().unwrap());
    project.kdump("doctor").prints("5.2.21153").prints("named by ROCM_PATH").prints("HIP, clang to object: works");
}

/// Runs a script on a machine whose driver lists a CPU and these GPUs.
fn with_gpus(project: &Project, versions: &[u32], script: &str) -> Ran {
    let driver = tempfile::tempdir().unwrap();
    for (node, version) in [0].iter().chain(versions).enumerate() {
        let properties = driver.path().join(format!("kfd/kfd/topology/nodes/{node}/properties"));
        project.write(properties, format!("simd_count 4\ngfx_target_version {version}\nvendor_id 4098\n"));
    }
    let mut sandbox = project.command("bwrap");
    sandbox.args(["--dev-bind", "/", "/", "--bind"]).arg(driver.path()).args([
        "/sys/devices/virtual",
        "bash",
        "-ec",
        script,
    ]);
    Ran::from(sandbox.output().unwrap()).succeeds()
}

#[test]
fn native_stands_for_the_gpus_that_llvm_finds() {
    let mut project = with_source(Project::new(Route::Bare));
    project.unset("CUDA_COMPUTE_CAP").write("b.cu", kernel("b", "1"));
    let gpus = [90010, 110000];
    let by_llvm = with_gpus(&project, &gpus, tools::llvm_tool("amdgpu-arch").to_str().unwrap()).stdout;
    let joined = by_llvm.split_whitespace().collect::<Vec<_>>().join("+");
    assert_eq!(joined, "gfx90a+gfx1100");

    project.let_files_settle();
    for (gpus, variable, arguments, archs) in [
        (&gpus[..], "", "a.hip", joined.as_str()),
        (&gpus[..1], "", "a.hip", "gfx90a"),
        (&gpus[..], "HIP_VISIBLE_DEVICES=1", "a.hip", "gfx1100"),
        (&gpus[..], "HIP_VISIBLE_DEVICES=0", "a.hip", "gfx90a"),
        (&gpus[..], "CUDA_VISIBLE_DEVICES=1", "a.hip", "gfx1100"),
        (&gpus[..], "HSA_OVERRIDE_GFX_VERSION=10.3.0", "a.hip", "gfx1030"),
        (&gpus[..], "", "b.cu --arch native", &joined),
    ] {
        let built = with_gpus(&project, gpus, &format!("{variable} cargo-kdump compile -v {arguments} --out o"));
        built.reports(&format!(" ({archs}) in")).omits("warning");
    }
    with_gpus(&project, &gpus, "cargo-kdump doctor || true").prints("GPUs: gfx90a, gfx1100");
    with_gpus(&project, &[], "cargo-kdump compile a.hip --out o")
        .reports_once("no AMD GPU was found")
        .reports("(gfx906)");
}

#[test]
fn one_source_becomes_a_unit_for_each_vendor() {
    let project = with_source(Project::new(Route::Nvcc).with("ROCM_PATH", amd::rocm()));
    project.write("b.cu", kernel("b", "7001"));
    let arguments = "a.hip b.cu --arch 80,gfx942 --emit cubin,code-object -- --expt-relaxed-constexpr";
    let delivered = project.compile(arguments);
    assert_eq!(Vec::from_iter(delivered.keys()), ["a.gfx942.hsaco", "b.gfx942.hsaco", "b.sm_80.cubin"]);
    assert!(
        delivered["b.sm_80.cubin"]
            == project.compile_cold("b.cu --arch 80 --emit cubin -- --expt-relaxed-constexpr")["b.sm_80.cubin"]
    );

    let stats = project.kdump("stats").succeeds().stdout;
    let headings: Vec<_> = stats.lines().filter(|line| line.starts_with("UNIT")).collect();
    assert!(headings[0].contains("CONST") && !headings[0].contains("SGPRS"), "{stats}");
    assert!(headings[1].contains("SGPRS") && !headings[1].contains("CONST"), "{stats}");
    project.kdump("show b --arch gfx942").succeeds().prints("0x1b59").prints("s_endpgm");

    project.write("b.cu", kernel("b", "7002")).compile(arguments);
    project.kdump("diff").succeeds().prints("7002").prints("0x1b5a");
    project.kdump("extract --out ../all").succeeds();
    project.kdump("export --out ../all.tar.zst").succeeds();
    project.kdump("report --out ../report.html").succeeds();
}
