//! The command sees the variables of Cargo's `[env]` table, as build scripts do.

use kdump_tests::{Crate, Route, kernel};

#[test]
fn the_command_reads_the_cache_that_the_build_wrote() {
    let mut package = Crate::new(Route::Bare, r#"build.dir("k").compile("kernels")"#, "A");
    package.write("k/a.cu", kernel("a", "7001")).write(".cargo/more.toml", "");
    package.unset("KDUMP_CACHE_DIR");
    let entry =
        |value: &str, more: &str| format!("env.KDUMP_CACHE_DIR = {{ value = '{value}', relative = true{more} }}");
    for (outer, inner, from_shell, expected) in [
        (entry("outer", ""), String::new(), None, "../outer"),
        (entry("outer", ""), entry("inner", ""), None, "inner"),
        (String::new(), entry("inner", ""), Some("shell"), "shell"),
        (entry("outer", ", force = true"), entry("forced", ""), Some("shell"), "forced"),
        (String::new(), format!("[env]\nKDUMP_CACHE_DIR = {:?}", package.outside("plain")), None, "../plain"),
        (String::new(), "include = ['more.toml']".to_owned(), None, "included"),
    ] {
        package.write("../.cargo/config.toml", outer).write(".cargo/config.toml", inner);
        package.write(".cargo/more.toml", entry("included", ""));
        let package = Crate(match from_shell {
            Some(folder) => package.with("KDUMP_CACHE_DIR", package.root.join(folder)),
            None => package.0.clone(),
        });
        package.run();
        assert!(package.root.join(expected).join("v1/units").is_dir(), "Cargo's build did not use {expected}");
        package.kdump("show a").succeeds().prints("7001");
        package.kdump("status").succeeds();
        std::fs::remove_dir_all(package.root.join(expected)).unwrap();
    }

    package.write(".cargo/config.toml", entry("inner", "") + "\nenv.KDUMP_ARCH = '86'");
    package.kdump("compile k --out o").succeeds();
    assert!(package.root.join("o/a.sm_86.ptx").exists() && package.root.join("inner/v1").is_dir());
    package.kdump("build --config \"env.KDUMP_ARCH='90'\"").succeeds().reports("sm_90");
    package
        .write(".cargo/config.toml", "[env")
        .kdump("list")
        .succeeds()
        .reports("are not used: cannot read")
        .reports(".cargo/config.toml");
}
