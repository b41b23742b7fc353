//! Real kernels: line tables cost no instruction in any of candle-kernels' 11 PTX files.

use kdump_tests::{Project, Route, on_both_routes, tools};

on_both_routes!(the_sass_is_that_of_the_compiler_run_directly);

const UNITS: [&str; 11] =
    ["affine", "binary", "cast", "conv", "fill", "indexing", "quantized", "reduce", "sort", "ternary", "unary"];

fn the_sass_is_that_of_the_compiler_run_directly(route: Route) {
    let project = Project::new(route).with_plain_tools();
    tools::copy(&tools::candle().join("src"), &project.root.join("src"));
    let excluded = "--exclude 'moe_*' --exclude 'mmq_*' --exclude mmvq_gguf.cu";
    project.kdump(&format!("compile src {excluded} --out o -- -O3 -std=c++17 --expt-relaxed-constexpr")).succeeds();
    assert_eq!(project.listed("", "name"), UNITS);
    assert_eq!(project.kdump("list --kernels").stdout.lines().count(), 1 + 705);

    for unit in UNITS {
        let (ours, direct) =
            (project.root.join(format!("o/{unit}.sm_80.ptx")), project.root.join(format!("{unit}.ptx")));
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
    }
}
