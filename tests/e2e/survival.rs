//! The cache is never why a build fails.

use std::fs;
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::process::Child;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use kdump_tests::{Crate, Project, Ran, Route, files_in, kernel, on_both_routes, wait_until};

on_both_routes!(bare: eight_processes_compile_each_unit_once, ctrl_c_leaves_nothing_behind);
on_both_routes!(a_kill_at_any_moment, any_damaged_file_repairs_itself);

fn project(route: Route) -> Project {
    let project = Project::new(route);
    project.write("k/a.cu", kernel("a", "7001")).write("k/b.cu", kernel("b", "7002"));
    project
}

fn wrapped_project(route: Route) -> Project {
    let mut project = project(route);
    project.wrap_tools();
    project
}

fn signal(process: i32, signal: i32) {
    // SAFETY: sending a signal touches no memory.
    unsafe { libc::kill(process, signal) };
}

/// Starts a command in a process group of its own, and waits until its code generator has started and hangs.
fn start_and_hang(project: &Project, mut command: std::process::Command) -> Child {
    let tool = project.code_generator();
    project.hook(&format!("[ $tool$probing = {tool} ] && sh -c 'echo $$ >> ~/hanging; exec sleep 600'"));
    let child = command.process_group(0).spawn().unwrap();
    wait_until("a compiler hangs", || {
        fs::read(project.outside("home/hanging")).is_ok_and(|text| text.ends_with(b"\n"))
    });
    child
}

fn is_all_gone(project: &Project) -> bool {
    let is_alive =
        |process: &str| fs::read_to_string(format!("/proc/{process}/stat")).is_ok_and(|stat| !stat.contains(") Z "));
    !project.read(project.outside("home/hanging")).lines().any(is_alive)
        && project.outside("tmp").read_dir().unwrap().next().is_none()
}

fn eight_processes_compile_each_unit_once(route: Route) {
    let project = project(route);
    let cold = project.compile_cold("k");
    let checkouts: Vec<_> = (0..8).map(|number| project.checkout(&number.to_string())).collect();
    std::thread::scope(|scope| {
        for checkout in &checkouts {
            scope.spawn(|| assert!(checkout.compile("k") == cold));
        }
    });
    assert_eq!(project.take_compiles(), 2);
    // One process may run a unit's opt and another its llc, which makes a miss for both.
    let counts = project.kdump("stats --cache --json").json();
    let [hits, misses] = ["hits", "misses"].map(|name| counts[name].as_u64().unwrap());
    assert!(hits + misses == 16 && (2..=if route == Route::Nvcc { 2 } else { 4 }).contains(&misses), "{counts}");
}

fn a_kill_at_any_moment(route: Route) {
    let project = wrapped_project(route);
    let cold = project.compile_cold("k");
    let mut holder = start_and_hang(&project, project.kdump_command("compile k --out o"));
    project.hook("");
    let waiter = project.kdump_command("compile k --out o").spawn().unwrap();
    signal(-(holder.id() as i32), libc::SIGKILL);
    holder.wait().unwrap();
    Ran::from(waiter.wait_with_output().unwrap()).succeeds();

    for millis in [100, 250, 400, 550, 700, 900, 1200] {
        fs::remove_dir_all(project.cache()).unwrap();
        let mut child = project.kdump_command("compile k --out o").process_group(0).spawn().unwrap();
        std::thread::sleep(Duration::from_millis(millis));
        signal(-(child.id() as i32), libc::SIGKILL);
        child.wait().unwrap();
        assert!(project.compile("k") == cold);
        project.kdump("verify").succeeds();
    }
    project.write("k/c.cu", kernel("c", "1")).compile("k");
    assert!(files_in(&project.outside("tmp")).values().all(Vec::is_empty), "a killed build's scratch files stayed");
}

fn ctrl_c_leaves_nothing_behind(route: Route) {
    // A terminal signals the whole group; `kill` signals one process.
    for (sign, number) in [(-1, libc::SIGINT), (1, libc::SIGINT), (1, libc::SIGTERM)] {
        let project = wrapped_project(route);
        let mut child = start_and_hang(&project, project.kdump_command("compile k --out o -j 1"));
        signal(sign * child.id() as i32, number);
        assert_eq!(child.wait().unwrap().signal(), Some(number));
        wait_until("all is gone", || is_all_gone(&project));
        assert!(
            files_in(&project.cache())
                .keys()
                .all(|file| ["tmp", "locks", "leases"].iter().all(|folder| !file.contains(folder)))
        );
    }
}

#[test]
fn ctrl_c_reaches_through_cargo() {
    let mut package = Crate::new(Route::Bare, r#"build.dir("k").compile("kernels")"#, "A");
    package.wrap_tools();
    package.write("k/a.cu", kernel("a", "7001"));
    let mut child = start_and_hang(&package, package.kdump_command("build"));
    signal(-(child.id() as i32), libc::SIGINT);
    child.wait().unwrap();
    wait_until("all is gone", || is_all_gone(&package));
    package.hook("");
    assert!(package.run().contains("7001"));
}

fn any_damaged_file_repairs_itself(route: Route) {
    let project = project(route);
    let cold = project.compile("k/a.cu");
    let files: Vec<_> = files_in(&project.cache()).into_iter().filter(|(file, _)| !file.contains("/builds/")).collect();
    for (number, (file, content)) in files.iter().enumerate() {
        let path = project.cache().join(file);
        match number % 3 {
            _ if content.is_empty() => fs::remove_file(&path),
            0 => fs::write(&path, &content[..content.len() / 2]),
            1 => fs::write(&path, [&content[..content.len() / 2], b"?", &content[content.len() / 2 + 1..]].concat()),
            _ => fs::remove_file(&path),
        }
        .unwrap();
        // A build that is merely repeated reads only what it delivers. One with a new setting reads every stage.
        for build in [&project, &project.with("KDUMP_JOBS", (number + 1).to_string())] {
            fs::remove_dir_all(project.root.join("o")).ok();
            build.kdump("compile k/a.cu --out o").succeeds().omits("warning");
            assert!(files_in(&project.root.join("o")) == cold, "after damage to {file}");
        }
        // Nothing reads the replaced note of a repeated build again, so its damage harms nothing and stays.
        project.kdump("verify").omits("incomplete");
    }
    project.kdump("extract --out stages").succeeds().omits("warning");
    project.kdump("clean").succeeds();
    project.kdump("verify").succeeds();
}

#[test]
fn purging_in_a_loop_harms_neither_builds_nor_extracts() {
    let project = project(Route::Bare);
    let cold = project.compile("k");
    let done = AtomicBool::new(false);
    std::thread::scope(|scope| {
        scope.spawn(|| {
            while !done.load(Ordering::Relaxed) {
                project.kdump("clean --all").succeeds();
            }
        });
        let work = scope.spawn(|| {
            for _ in 0..8 {
                project.kdump("compile k --out o").succeeds().omits("warning");
                assert!(files_in(&project.root.join("o")) == cold);
                let extract = project.kdump("extract --out x --stage ptx,opt-ir");
                if extract.code == Some(0) {
                    assert!(
                        files_in(&project.root.join("x"))
                            .iter()
                            .all(|(file, bytes)| cold.get(file).is_none_or(|cold| cold == bytes))
                    );
                } else {
                    extract.exits(1).reports("cargo kdump build");
                }
            }
        });
        let result = work.join();
        done.store(true, Ordering::Relaxed);
        result.unwrap();
    });
}

#[test]
fn a_purge_takes_nothing_from_under_a_build_or_an_extract() {
    let project = wrapped_project(Route::Clang);
    let pause = |tool: &str| {
        let _ = fs::remove_file(project.outside("home/paused"));
        project.hook(&format!(
            "[ $tool$probing = {tool} ] && {{ touch ~/paused; while [ -s ~/hook ]; do sleep 0.02; done; }}"
        ));
    };
    for (tool, line) in [("llc", "compile k --out o"), ("ptxas", "extract --out x")] {
        pause(tool);
        let child = project.kdump_command(line).spawn().unwrap();
        wait_until("it is paused", || project.outside("home/paused").exists());
        project.kdump("clean --all").succeeds().reports("Removed 0 units");
        project.hook("");
        Ran::from(child.wait_with_output().unwrap()).succeeds().omits("warning");
        project.kdump("verify").succeeds();
    }
    assert!(project.read("x/b.sm_80.sass").contains("EXIT"));
}

#[test]
fn a_troubled_cache_costs_one_warning() {
    let mut project = project(Route::Bare);
    let cold = project.compile_cold("k");
    let builds = |project: &Project, warning: &str| {
        let _ = fs::remove_dir_all(project.root.join("o"));
        project.kdump("compile k --out o").succeeds().reports_once("warning").reports(warning);
        assert!(files_in(&project.root.join("o")) == cold);
    };

    for room in [0, 1, 5, 14, 20] {
        builds(&project.with("FAULT", format!("full:{room}")), "No space left on device");
        project.kdump("verify").succeeds();
        fs::remove_dir_all(project.cache()).unwrap();
    }
    builds(&project.with("FAULT", "no-locks"), "No locks available");
    project.take_runs();
    builds(&project.with("FAULT", "no-locks"), "No locks available");

    project.shell("chmod -R a-w ../cache").succeeds();
    builds(&project, "Permission denied");
    assert_eq!(project.take_compiles(), 0);
    project.kdump("show a --stage opt-ir").succeeds().prints("7001");
    assert_eq!(project.listed("--all", "name"), ["a", "b"]);
    project.shell("chmod -R u+w ../cache; mkdir -m 555 ../read-only").succeeds();

    builds(&project.with("KDUMP_CACHE_DIR", "k/a.cu"), "k/a.cu");
    project.unset("KDUMP_CACHE_DIR");
    builds(&project.with("HOME", project.outside("read-only")), "Permission denied");
    builds(&project.with("HOME", project.outside("missing")), "there is no home folder");
    builds(project.clone().unset("HOME"), "there is no home folder");
}

#[test]
fn the_default_cache_is_private_and_tagged_and_a_build_writes_nowhere_else() {
    use std::os::unix::fs::PermissionsExt;
    let mut project = project(Route::Nvcc).unobserved();
    project.unset("KDUMP_CACHE_DIR").kdump("compile k --out ../o").succeeds();
    let cache = project.outside("home/.cache/kdump");
    assert_eq!(cache.metadata().unwrap().permissions().mode() & 0o777, 0o700);
    assert!(project.read(cache.join("CACHEDIR.TAG")).starts_with("Signature: 8a477f597d28d172789f06886806bc55"));
    let others: Vec<_> =
        files_in(&project.outside("")).into_keys().filter(|file| !file.starts_with("home/.cache/kdump/")).collect();
    assert_eq!(others, ["o/a.sm_80.ptx", "o/b.sm_80.ptx", "project/k/a.cu", "project/k/b.cu"]);
}
