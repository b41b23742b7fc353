//! One machine builds all of candle-kernels and pushes. Another, with an empty cache, pulls and builds.

use std::time::Instant;

use kdump_tests::{Crate, Protocol, Route, Server, files_in, tools};

const SCRIPT: &str = r#"
    build.std("c++17").flag("--expt-relaxed-constexpr");
    build.clone().dir("candle").exclude("mmvq_gguf.cu").exclude("moe/**").exclude("mmq_gguf/**").compile("kernels")
"#;

fn machine(server: &Server) -> Crate {
    let package = Crate::new(Route::Nvcc, SCRIPT, "FILL");
    tools::copy(&tools::candle().join("src"), &package.root.join("candle"));
    // The script is compiled beforehand, so that only the kernels are timed.
    Crate(package.with("KDUMP_SKIP", "1")).cargo("build").succeeds();
    Crate(server.serve(&package.0.unobserved()))
}

/// Prints how long a command took, and its own account.
fn timed(machine: &Crate, what: &str, line: &str) -> String {
    let since = Instant::now();
    let said = machine.kdump(line).succeeds().stderr;
    println!("{what:28}{:6.2} s  {}", since.elapsed().as_secs_f64(), said.lines().last().unwrap_or_default().trim());
    said
}

pub fn run() {
    for protocol in [Protocol::Http, Protocol::S3] {
        let server = Server::start(protocol);
        let [first, second, third] = [(); 3].map(|()| machine(&server));
        let delivered = |machine: &Crate| {
            let mut files = files_in(machine.output("fill.sm_80.ptx").parent().unwrap());
            files.retain(|name, _| name.ends_with(".ptx"));
            files
        };
        timed(&first, "first machine: build", "build");
        timed(&first, "first machine: push", "push");
        timed(&second, "second machine: pull", "pull");
        assert!(timed(&second, "second machine: build", "build").contains("11 from the cache"));
        assert!(delivered(&first) == delivered(&second));
        if protocol == Protocol::Http {
            let archive = first.outside("candle.tar.zst").display().to_string();
            timed(&first, "export, making all stages", &format!("export --out {archive}"));
            timed(&first, "export", &format!("export --out {archive}"));
            timed(&third, "list --from", &format!("list --from {archive}"));
            timed(&third, "import", &format!("import {archive}"));
            let third = Crate(third.with("KDUMP_REMOTE", ""));
            assert!(timed(&third, "build after import", "build").contains("11 from the cache"));
            assert!(delivered(&first) == delivered(&third));
        }
    }
}
