//! Several architectures, and the images made for them.

use kdump_tests::{Crate, Project, Route, kernel, on_both_routes, tools};

on_both_routes!(bindings_pick_the_best_image, a_fatbin_holds_every_cubin_and_the_newest_ptx);

fn bindings_pick_the_best_image(route: Route) {
    let script = r#"build.file("a.cu").arch("9.0a").arch("8.6;8.0").cubin(true).fatbin(true).compile("kernels")"#;
    let expression = r#"{
        let named = [("cubin 80", A_SM_80_CUBIN), ("cubin 86", A_SM_86_CUBIN), ("cubin 90a", A_SM_90A_CUBIN), ("ptx 86", &[A_SM_86_PTX, "\0"].concat().into_bytes())];
        let name = |(major, minor)| a_image(major, minor).map_or("none", |image| named.iter().find(|known| known.1 == image).unwrap().0);
        assert!(A == A_SM_80_PTX && A.contains(".target sm_80") && A_SM_90A_PTX.contains(".target sm_90a"));
        assert!(A_FATBIN.starts_with(&0xba55ed50u32.to_le_bytes()) && A_FATBIN.as_ptr().cast::<u64>().is_aligned());
        format!("{A_KERNELS:?} {:?}", [(7, 5), (8, 0), (8, 5), (8, 7), (8, 9), (9, 0), (9, 1), (12, 0)].map(name))
    }"#;
    let package = Crate::new(route, script, expression);
    package
        .write("a.cu", format!("{}#if __CUDA_ARCH__ >= 900\n{}#endif\n", kernel("always", "1"), kernel("newer", "2")));
    assert_eq!(
        package.run(),
        r#"["always", "newer"] ["none", "cubin 80", "cubin 80", "ptx 86", "cubin 86", "cubin 90a", "ptx 86", "ptx 86"]"#
    );
}

#[test]
fn the_image_for_exactly_this_gpu_beats_that_of_its_family() {
    let expression = r#"[(10, 0), (10, 1), (10, 3)].map(|(major, minor)| a_image(major, minor).map_or(String::new(), |image| String::from_utf8_lossy(image).split(".target ").nth(1).unwrap()[..7].to_owned())).join(",")"#;
    let package = Crate::new(Route::Nvcc, r#"build.file("a.cu").arch("100a,100f").compile("kernels")"#, expression);
    package.write("a.cu", kernel("a", "1"));
    assert_eq!(package.run(), "sm_100a,,sm_100f");
}

fn a_fatbin_holds_every_cubin_and_the_newest_ptx(route: Route) {
    let project = Project::new(route);
    project
        .write("a.cu", kernel("a", "__CUDA_ARCH__"))
        .kdump("compile a.cu --out o --arch '7.5+PTX;8.0' --arch 86 --emit fatbin")
        .succeeds();
    let listing = project.shell(&format!(
        "{} --list-elf --list-ptx o/a.sm_75+sm_80+sm_86.fatbin",
        tools::cuda_tool("cuobjdump").display()
    ));
    let mut images: Vec<_> = listing.stdout.lines().filter_map(|line| Some(line.rsplit_once("sm_")?.1)).collect();
    images.sort_unstable();
    assert_eq!(images, ["75.cubin", "75.ptx", "80.cubin", "86.cubin", "86.ptx"]);

    project.take_runs();
    project.compile("a.cu --arch 80,86");
    assert_eq!(project.take_compiles(), 0);
}

#[test]
fn the_order_in_which_architectures_are_chosen() {
    let script = r#"let lowest = build.file("a.cu").arch("89 86").lowest_arch()?; build.define("LOWEST", &*format!("70{lowest}")).compile("kernels")"#;
    let package = Crate::new(Route::Bare, script, "A");
    package.write("a.cu", kernel("a", "LOWEST"));
    package.cargo("run").prints(".target sm_86").prints("7086");
    Crate(package.with("KDUMP_ARCH", "compute_90")).cargo("run").prints(".target sm_90").prints("7090");
    assert!(package.compile("a.cu -D LOWEST=0").contains_key("a.sm_80.ptx"));
}

#[test]
fn the_ptx_version_can_be_capped() {
    let project = Project::new(Route::Clang);
    project
        .write("a.cu", kernel("a", "1"))
        .kdump("compile a.cu --out o --max-ptx-version 7.4 --emit ptx,cubin")
        .succeeds();
    assert!(project.read("o/a.sm_80.ptx").contains(".version 7.4\n"));
    project
        .kdump("compile a.cu --out o --max-ptx-version 7.4 --arch 90")
        .exits(1)
        .reports("sm_90 needs PTX 7.8")
        .reports("capped at 7.4");

    project.kdump("compile a.cu --out o --compiler nvcc --max-ptx-version 20.0").succeeds();
    let written =
        project.read("o/a.sm_80.ptx").lines().find_map(|line| line.strip_prefix(".version ")).unwrap().to_owned();
    project
        .kdump("compile a.cu --out o --compiler nvcc --max-ptx-version 7.4")
        .exits(1)
        .reports(&format!("writes PTX {written}"))
        .reports("capped at 7.4");
}
