//! Rust.

use kdump_tests::samples::RUST;
use kdump_tests::{Crate, Route, Story, tools};

#[test]
fn the_instructions_are_those_of_rustc_itself() {
    let project = RUST.project();
    let text = "#![no_std]\n#[unsafe(no_mangle)]\npub extern \"C\" fn blend(a: &mut [f32; 64], b: &[f32; 64], t: f32) {\n    \
                for (a, b) in a.iter_mut().zip(b) {\n        *a += (b - *a) * t;\n    }\n}\n";
    project.write("b.rs", text).kdump("compile b.rs --arch 80,host --out o").succeeds();
    for (ours, target) in [("b.sm_80.ptx", "--target nvptx64-nvidia-cuda -Ctarget-cpu=sm_80"), ("b.host.s", "")] {
        let direct =
            project.shell(&format!("$RUSTC {target} --crate-type lib -Copt-level=3 -Cpanic=abort --emit asm=- b.rs"));
        assert_eq!(
            tools::instructions(&project.read(format!("o/{ours}"))),
            tools::instructions(&direct.succeeds().stdout)
        );
    }

    project.write("c.rs", text).kdump("compile c.rs --arch host --out o -- -C opt-level=1").succeeds();
    project.kdump("show c.O1 --stage log").prints(" -O1 ").omits("opt-level=3");
    project.kdump("compile b.rs --out o -- -Cno_vectorize_loops").exits(1).reports("in place of rustc's own optimizer");
}

#[test]
fn modules_included_files_and_defines_are_inputs() {
    let project = RUST.project();
    project.write("k/a.rs", RUST.text.replace("7001", "inner::factor()") + "mod inner;\n");
    let inner =
        "pub fn factor() -> i32 {\n    include!(\"../a number\") + if cfg!(more = \"yes\") { 100 } else { 0 }\n}\n";
    project.write("k/inner.rs", inner).write("a number", "7001");
    let mut story = Story::begin(project, "k/a.rs");
    story.kdump("show a --file inner.rs").prints("include!");
    story.kdump("show a").prints("trap;");
    story.write_backdated("a number", "7002");
    story.changes_to("7002");
    story.arguments += " -D more=yes";
    story.changes_to("7102");
    story.write("k/inner/mod.rs", inner);
    story.kdump("compile k/a.rs --out o -D more=yes").exits(1).reports("E0761");

    story.remove("k/inner/mod.rs");
    story.write("k/inner.rs", "pub fn factor() -> i32 { env!(\"HOME\").len() as i32 }");
    story.kdump("compile k/a.rs --out o").succeeds().reports("it reads the variable HOME");
}

#[test]
fn what_is_missing_is_named_with_its_cure() {
    let mut project = RUST.project();
    project.unset("RUSTC_BOOTSTRAP").kdump("compile k/a.rs --out o").exits(1).reports("set RUSTC_BOOTSTRAP=1");
    project
        .unset("RUSTC")
        .kdump("compile k/a.rs --out o -- --sysroot k")
        .exits(1)
        .reports("rustup target add nvptx64-nvidia-cuda");
    project.kdump("compile k --out o").exits(1).reports("Rust files must be named one by one");
}

#[test]
fn a_library_can_panic_into_the_crate_s_own_core() {
    let call = "{ unsafe extern \"C\" { fn pick(i: usize) -> i32; } unsafe { pick(std::env::args().count()) } }";
    let package = Crate::new(Route::Clang, "build.file(\"k/pick.rs\").compile_lib(\"pick\")", call);
    let source = |last: u32| {
        format!("#![no_std]\n#[unsafe(no_mangle)]\npub extern \"C\" fn pick(i: usize) -> i32 {{ [1, {last}][i] }}\n")
    };
    package.write("k/pick.rs", source(7001));
    assert_eq!(package.run(), "7001");
    package.is_fresh();
    package.write("k/pick.rs", source(7002));
    assert_eq!(package.run(), "7002");
    package.shell("! target/debug/demo more 2> said && grep -o 'at k/pick.rs:3' said").succeeds();
}
