//! `init`, and completions.

use kdump_tests::{Crate, Project, Route, files_in, kernel};

const MANIFEST: &str = "[package]\r\nname = \"demo\" # Mine.\r\nedition = \"2024\"\r\n[workspace]\r\n";

#[test]
fn init_makes_a_crate_that_builds() {
    let package = Crate::new(Route::Bare, "build.compile(\"kernels\")", "SAXPY");
    package
        .write("Cargo.toml", package.read("Cargo.toml").split("[build-dependencies]").next().unwrap())
        .remove("build.rs");
    package.shell("cd src; cargo kdump init").succeeds().reports("Created kernels/saxpy.cu");
    assert!(package.run().contains(".entry saxpy"));
    assert_eq!(package.kdump("init --json").succeeds().reports("already").json()["written"], serde_json::json!([]));
}

#[test]
fn init_overwrites_nothing() {
    let project = Project::new(Route::Bare);
    project.kdump("init").exits(1).reports("no package here");
    project.write("Cargo.toml", MANIFEST).write("src/lib.rs", "").write("build.rs", "fn main() {}");
    let before = files_in(&project.write("kernels/mine.cu", kernel("mine", "1")).root);
    project.kdump("init --path nowhere").exits(1).reports("holds no Cargo.toml");
    assert!(files_in(&project.root) == before);

    project.kdump("init --git file:///some/repository").succeeds().reports("left as it is").omits("Created");
    let added = "\r\n[build-dependencies]\r\nkdump-build = { git = \"file:///some/repository\" }\r\n";
    assert_eq!(project.read("Cargo.toml"), format!("{MANIFEST}{added}"));
    assert!(files_in(&project.write("Cargo.toml", MANIFEST).root) == before);

    let with_older_table = MANIFEST.replace("2024", "2021") + "[build_dependencies]\r\n";
    project.write("Cargo.toml", &with_older_table).kdump("init").exits(1).reports("cannot extend this Cargo.toml");
    assert_eq!(project.read("Cargo.toml"), with_older_table);

    // With `build = false`, Cargo would pass over a new script.
    project.write("Cargo.toml", MANIFEST.replace("[workspace]", "build = false\n[workspace]")).remove("build.rs");
    project.kdump("init").succeeds().reports("left as it is").omits("Created");
}

#[test]
fn init_loses_nothing_on_a_full_disk_and_keeps_links_and_permissions() {
    let project = Project::new(Route::Bare);
    project.write("real.toml", MANIFEST).write("src/lib.rs", "").symlink("Cargo.toml", "real.toml");
    project.shell("chmod 440 real.toml").succeeds();
    project.kdump("init").exits(1).reports("Permission denied");
    project.shell("chmod 640 real.toml").succeeds();

    let with_room = |writes: u32| {
        project.with("KDUMP_CACHE_DIR", &project.root).with("FAULT", format!("full:{writes}")).kdump("init")
    };
    let before = files_in(&project.root);
    with_room(0).exits(1).reports("No space left");
    assert!(files_in(&project.root) == before);
    with_room(1).exits(1).reports("No space left");
    with_room(1).exits(1).reports("Created kernels/saxpy.cu");
    project.kdump("init").succeeds().reports("Created build.rs");
    assert!(project.read("real.toml").contains("kdump-build") && project.read("build.rs").contains("kdump_build"));
    assert_eq!(project.shell("stat -c %a real.toml; readlink Cargo.toml").stdout, "640\nreal.toml\n");
}

#[test]
fn init_finds_the_dependency_however_it_is_declared() {
    let project = Project::new(Route::Bare);
    project.write("src/lib.rs", "").write("build.rs", "use kdump_build as _;");
    for table in [
        "[target.'cfg(unix)'.build-dependencies]\nkdump-build = '0.1'",
        "[build-dependencies]\nhelper = { package = 'kdump-build', version = '0.1' }",
    ] {
        project.write("Cargo.toml", format!("{MANIFEST}{table}")).kdump("init").succeeds().reports("already");
    }
}

#[test]
fn bash_completes_kdump_and_leaves_the_rest_to_cargo() {
    let project = Project::new(Route::Bare);
    let complete = |words: &str| {
        let script = format!(
            "_cargo() {{ COMPREPLY=(from-cargo); }}; source <(cargo-kdump completions bash)\n\
             COMP_WORDS=({words}); COMP_CWORD=$((${{#COMP_WORDS[@]}} - 1)); function=$(complete -p cargo | grep -o '_cargo[a-z_]*')\n\
             $function cargo \"${{COMP_WORDS[-1]}}\" \"${{COMP_WORDS[-2]}}\"; echo \"${{COMPREPLY[*]}}\""
        );
        project.shell(&script).succeeds().stdout
    };
    let lines = ["cargo kdump sh", "cargo kdump show --stage sa", "cargo kdump clean --keep", "cargo bu"];
    assert_eq!(lines.map(complete), ["show\n", "sass\n", "--keep-latest\n", "from-cargo\n"]);
    project.kdump("completions zsh").succeeds().prints("#compdef cargo-kdump");
    project.kdump("completions fish").succeeds().prints("complete -c cargo -n");
}
