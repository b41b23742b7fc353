//! In kdump's own builds too, nvcc's flags name the images that they name to nvcc.

use kdump_tests::{Crate, Project, Route, Story, kernel, on_both_routes, toolkits, tools};

on_both_routes!(a_fatbin_and_an_object_hold_what_nvcc_s_would, fatbinary_and_nvlink_get_their_flags);

fn images(project: &Project, file: &str) -> String {
    let list = format!("{:?} -lelf -lptx {file}", tools::cuda_tool("cuobjdump"));
    project.shell(&format!("{list} | grep -oE 'sm_\\w+\\.(ptx|cubin)' | sort | xargs")).succeeds().stdout
}

fn nvcc(project: &Project, arguments: &str) {
    project.shell(&format!("{:?} {arguments}", tools::cuda_tool("nvcc"))).succeeds();
}

fn a_fatbin_and_an_object_hold_what_nvcc_s_would(route: Route) {
    let project = Project::new(route);
    project.write("k.cu", kernel("k", "1"));
    let mut cases = vec![
        "-gencode arch=compute_80,code=sm_80 -gencode arch=compute_90,code=compute_90",
        "-gencode 'code=[sm_80,compute_80],arch=compute_80'",
        "-arch=sm_90a",
    ];
    if route == Route::Nvcc {
        cases.push("-arch=compute_80 -code=sm_80,sm_86");
    } else {
        // The flags are read in the same way for clang, which is slower.
        cases.truncate(1);
    }
    for flags in cases {
        nvcc(&project, &format!("-fatbin k.cu {flags}"));
        for (stage, ending) in [("fatbin", "fatbin"), ("object", "o")] {
            project.kdump(&format!("compile k.cu --emit {stage} --out o -- {flags}")).succeeds();
            assert_eq!(images(&project, &format!("o/*.{ending}")), images(&project, "k.fatbin"), "{stage}: {flags}");
            project.kdump("stats --json").succeeds().prints("registers");
            project.shell("rm -r o").succeeds();
        }
    }
}

#[test]
fn groups_are_those_of_nvcc_and_its_variables_show_in_the_list() {
    let project = Project::new(Route::Nvcc);
    project.write("k.cu", kernel("k", "1"));
    nvcc(&project, "-fatbin k.cu -arch=all-major");
    project.kdump("compile k.cu --emit fatbin --out o -- -arch=all-major").succeeds();
    assert_eq!(images(&project, "o/*.fatbin"), images(&project, "k.fatbin"));

    let appending = project.with("NVCC_APPEND_FLAGS", "-gencode arch=compute_90,code=sm_90");
    appending.write("more.cu", kernel("more", "1")).kdump("compile more.cu --arch 80 --emit object --out o").succeeds();
    assert_eq!(images(&project, "o/*.o"), "sm_80.cubin sm_80.ptx sm_90.cubin\n");
    project.kdump("list more").prints("sm_80+sm_90");
}

fn fatbinary_and_nvlink_get_their_flags(route: Route) {
    let project = Project::new(route);
    project.write("k.cu", kernel("wanted", "1") + &kernel("spare", "2"));
    let size = |flag: &str| project.compile(&format!("k.cu --emit fatbin -- {flag}"))["k.sm_80.fatbin"].len();
    assert!(size("-Xfatbin=-compress-all") < size("") && size("") < size("-no-compress"));

    project.kdump("compile k.cu --emit object --out o -- -rdc=true -Xnvlink --kernels-used=wanted").succeeds();
    let linked = tools::sass_of(&project.root.join("o/device-link.sm_80.o")).concat();
    assert!(linked.contains("wanted") && !linked.contains("spare"));
}

#[test]
fn what_would_be_silent_is_said() {
    let project = Project::new(Route::Nvcc);
    project
        .write("k.cu", "__global__ void k(int *a) { asm volatile(\"setmaxnreg.inc.sync.aligned.u32 232;\"); *a = 1; }");
    let ran = project.kdump("compile k.cu --arch 90a --emit cubin --out o -- --time times.csv -maxrregcount=0");
    ran.succeeds().reports("Potential Performance Loss").reports("`--time` is ignored");
    assert!(!project.root.join("times.csv").exists());

    let with_clang = |flags: &str| project.kdump(&format!("compile k.cu --compiler clang --out o -- {flags}")).exits(1);
    with_clang("-dlto").reports("only nvcc can compile for link-time optimization");
    with_clang("-gencode arch=compute_80,code=sm_86").reports("only nvcc can make sm_86 from compute_80");
}

#[test]
fn link_time_optimization_inlines_across_units() {
    let mut project = Project::new(Route::Nvcc);
    project.write("a.cu", format!("__device__ int value();\n{}", kernel("a", "value() + 1")));
    project.write("b.cu", "__device__ int value() { return 7000; }\n");
    let toolkit = project.outside("cuda");
    toolkits::mirror_toolkit(&toolkit);
    project.set("CUDA_HOME", &toolkit);
    let line = "compile a.cu b.cu --emit object --out o -- -dlto";
    if !toolkit.join("nvvm/lib64/libnvvm.so").exists() {
        project.kdump(line).exits(1).reports("make a symlink");
        project
            .shell("mkdir ../cuda/nvvm/lib64; ln -s ../../lib/libnvvm.so.4 ../cuda/nvvm/lib64/libnvvm.so")
            .succeeds();
    }
    project.kdump(line).succeeds().omits("not cached");
    assert!(tools::sass_of(&project.root.join("o/device-link.sm_80.o")).concat().contains("0x1b59"));
    let arguments = "a.cu b.cu --emit object -- -dlto";
    assert!(project.compile(arguments) == project.compile_cold(arguments));
}

#[test]
fn a_script_sets_languages_and_least_architectures_and_reads_the_toolkit() {
    let script = r#"let cuda = kdump_build::CudaToolkit::find()?.unwrap();
        assert!(cuda.include_dir().join("cuda_runtime.h").is_file() && cuda.root().join("bin/nvcc").is_file());
        assert!(cuda.library_dirs().iter().any(|folder| folder.join("libcudart_static.a").is_file()));
        let (major, minor) = cuda.version().unwrap();
        build.define("SEEN", &*format!("{major} * 100 + {minor}")).dir("k").language_for("b.cpp", "cu");
        build.min_arch_for("b.*", "86").flag("-arch=sm_90a").fatbin(true).compile("kernels")"#;
    let mut package = Crate::new(Route::Nvcc, script, "[A, B].concat()");
    let check = "static_assert(SEEN == __CUDACC_VER_MAJOR__ * 100 + __CUDACC_VER_MINOR__);\n";
    package.write("k/a.cu", check.to_owned() + &kernel("a", "1")).write("k/b.cpp", kernel("b", "2"));
    let targets = |ptx: String| ptx.lines().filter(|line| line.starts_with(".target")).collect::<Vec<_>>().join(" ");
    assert_eq!(targets(package.run()), ".target sm_90a .target sm_90a");
    package.set("KDUMP_ARCH", "80");
    assert_eq!(targets(package.run()), ".target sm_80 .target sm_86");
}

#[test]
fn every_code_flag_is_made_from_the_ptx_of_arch() {
    let project = Project::new(Route::Nvcc);
    project.write("k.cu", kernel("k", "__CUDA_ARCH__"));
    for flags in ["-arch=compute_80 -code=sm_80 -code=sm_86", "-code=sm_80 -code=sm_86 -arch=compute_80"] {
        nvcc(&project, &format!("-fatbin k.cu {flags}"));
        project.kdump(&format!("compile k.cu --emit fatbin --out o -- {flags}")).succeeds();
        let values = |file: &str| {
            let list = format!("{:?} -sass {file} | grep -o ', 0x3.. ;'", tools::cuda_tool("cuobjdump"));
            project.shell(&list).succeeds().stdout
        };
        assert_eq!(values("o/*.fatbin"), values("k.fatbin"), "{flags}");
    }
}

#[test]
fn a_fatbin_keeps_the_flags_of_ptxas_for_the_driver() {
    let project = Project::new(Route::Nvcc);
    let flags = "-arch=sm_80 -Xptxas -dlcm=cg -maxrregcount=32";
    nvcc(project.write("k.cu", kernel("k", "1")), &format!("-fatbin k.cu {flags}"));
    project.kdump(&format!("compile k.cu --emit fatbin --out o -- {flags}")).succeeds();
    let options = |file: &str| {
        let list = format!("{:?} -ptx {file} | grep ptxasOptions | xargs", tools::cuda_tool("cuobjdump"));
        project.shell(&list).succeeds().prints("-dlcm=cg").stdout
    };
    assert_eq!(options("o/*.fatbin"), options("k.fatbin"));
}

#[test]
fn an_options_file_of_fatbinary_is_an_input() {
    let project = Project::new(Route::Nvcc);
    project.write("k.cu", kernel("k", "1")).write("options", "--compress-all --compress=true");
    let arguments = format!("k.cu --emit fatbin -- -Xfatbin=--options-file={}/options", project.root.display());
    let mut story = Story::begin(project, &arguments);
    story.write("options", "--compress-all --compress=false");
    assert!(story.rebuild().1);
}
