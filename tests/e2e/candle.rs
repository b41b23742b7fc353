//! Real kernels: line tables cost no instruction in candle-kernels' PTX files.

use kdump_tests::{Project, Route, on_both_routes, tools};

on_both_routes!(the_sass_is_that_of_the_compiler_run_directly, an_incremental_build_has_the_machine_code_of_the_whole);

const UNITS: [&str; 11] =
    ["affine", "binary", "cast", "conv", "fill", "indexing", "quantized", "reduce", "sort", "ternary", "unary"];

fn the_sass_is_that_of_the_compiler_run_directly(route: Route) {
    let project = Project::new(route);
    tools::copy(&tools::candle().join("src"), &project.root.join("src"));
    let samples = tools::candle_samples(route);
    let units = if std::env::var_os("KDUMP_TEST_ALL_CANDLE").is_some() { &UNITS[..] } else { &samples };
    let files: String = units.iter().map(|unit| format!("src/{unit}.cu ")).collect();
    project.kdump(&format!("compile {files} --out o -- -O3 -std=c++17 --expt-relaxed-constexpr")).succeeds();
    assert_eq!(project.listed("", "name"), units);

    let mut kernels = 0;
    for unit in units {
        let ours = project.root.join(format!("o/{unit}.sm_80.ptx"));
        let direct = project.root.join(format!("{unit}.ptx"));
        let text = project.read(&ours);
        assert!(
            text.contains("\t.loc\t") && text.contains(&format!(" \"src/{unit}.cu\"")),
            "{unit} has no line tables"
        );
        tools::output_of(
            tools::direct_compiler(route)
                .current_dir(&project.root)
                .arg(format!("src/{unit}.cu"))
                .arg("-o")
                .arg(&direct),
        );
        assert!(tools::assemble(&ours, &["-lineinfo"]) == tools::assemble(&direct, &[]), "the SASS of {unit} differs");
        kernels += project.read(&direct).matches(".entry ").count();
    }
    assert_eq!(project.kdump("list --kernels").stdout.lines().count(), 1 + kernels);

    let moved = format!("compile {files} --out o -- -O3 -std=c++17 --expt-relaxed-constexpr");
    project.write("src/cuda_utils.cuh", format!("// One more line.\n{}", project.read("src/cuda_utils.cuh")));
    project.kdump(&moved).succeeds().reports("with moved lines").omits("Compiling");
    project.with("KDUMP_CACHE", "verify").kdump(&moved).succeeds();

    // Comparing a unit with itself reads every line of it, and fails on one that is not recognized.
    for (unit, stage) in units.iter().flat_map(|unit| [(unit, "ptx"), (unit, "sass")]) {
        project.kdump(&format!("diff {unit} {unit} --stage {stage} --exit-code")).succeeds();
    }
}

fn an_incremental_build_has_the_machine_code_of_the_whole(route: Route) {
    let project = Project::new(route);
    tools::copy(&tools::candle().join("src"), &project.root.join("src"));
    // nvcc splits only the largest of candle's files, which takes a minute. So a smaller one gets more kernels.
    let more: String = (0..48).map(|at| format!("BINARY_OP(float, more{at}, x * {at} + y)\n")).collect();
    let source =
        if route == Route::Nvcc { project.read("src/binary.cu") + &more } else { project.read("src/reduce.cu") };
    project.write("src/a.cu", source);
    let [whole, joined] = ["", "--incremental"].map(|option| {
        let flags = "-O3 -std=c++17 --expt-relaxed-constexpr";
        project.kdump(&format!("compile src/a.cu --out o {option} -- {flags}")).succeeds();
        tools::without_places_of_addresses(tools::assemble_kernels(&project.root.join("o/a.sm_80.ptx")))
    });
    let differing: Vec<_> = whole.symmetric_difference(&joined).map(|kernel| &kernel[0]).collect();
    assert!(differing.is_empty(), "{differing:?}");
    project.kdump("why").prints("join").omits("compiled whole");
}
