//! How many compilers run at once, and in which order.

use kdump_tests::{Crate, Project, Route, kernel};

/// Has each code generator note how many are running, and stay until `company` are, or for a while.
fn watch_crowding(project: &Project, company: usize) {
    let wait = if company > 1 {
        "i=0; while [ $(ls ~/running | wc -l) -lt $c ] && [ ! -f ~/met ] && [ $i -lt 600 ]; do sleep 0.05; i=$((i+1)); done; "
    } else {
        ""
    };
    project.hook(&format!(
        "if [ $tool$probing = llc ]; then c={company}; mkdir -p ~/running/$$; {wait}sleep 0.4; \
         ls ~/running | wc -l >> ~/crowds; touch ~/met; rmdir ~/running/$$; fi"
    ));
}

fn take_largest_crowd(project: &Project) -> usize {
    let largest =
        project.read(project.outside("home/crowds")).lines().map(|line| line.trim().parse().unwrap()).max().unwrap();
    project.shell("rm ~/crowds ~/met").succeeds();
    largest
}

fn write_units(project: &Project, folder: &str) {
    for name in ["a", "b", "c", "d"] {
        project.write(format!("{folder}/{name}.cu"), kernel(name, "VALUE"));
    }
}

#[test]
fn cargo_s_limit_holds_across_crates() {
    let script = r#"println!("cargo:rerun-if-env-changed=VALUE"); build.dir("k").arch("80,90").define("VALUE", &*(std::env::var("VALUE").unwrap() + &std::env::var("CARGO_PKG_NAME").unwrap().len().to_string())).compile("kernels")"#;
    let mut package = Crate::new(Route::Bare, script, "0");
    package.wrap_tools();
    package.add_dependency("dep", "dep", "", script);
    write_units(&package, "k");
    write_units(&package, "dep/k");
    for jobs in [1, 3] {
        watch_crowding(&package, jobs);
        Crate(package.with("VALUE", jobs.to_string())).cargo(&format!("build -j{jobs}")).succeeds();
        assert_eq!((take_largest_crowd(&package), package.take_compiles()), (jobs, 16));
    }
}

#[test]
fn a_script_that_builds_from_several_threads_stays_within_the_limit() {
    let script = r#"
        println!("cargo:rerun-if-env-changed=VALUE");
        std::thread::scope(|scope| {
            for name in ["a", "b", "c", "d"] {
                let mut build = build.clone();
                build.file(format!("k/{name}.cu")).arch("80,90").define("VALUE", &*std::env::var("VALUE").unwrap());
                scope.spawn(move || build.compile(name).unwrap());
            }
        });
        Ok(())"#;
    let mut package = Crate::new(Route::Bare, script, "0");
    package.wrap_tools();
    write_units(&package, "k");
    for jobs in [1, 2] {
        watch_crowding(&package, jobs);
        Crate(package.with("VALUE", jobs.to_string())).cargo(&format!("build -j{jobs}")).succeeds();
        assert_eq!((take_largest_crowd(&package), package.take_compiles()), (jobs, 8));
    }
}

#[test]
fn kdump_jobs_and_memory_hold_units_back() {
    let mut project = Project::new(Route::Bare);
    project.wrap_tools();
    write_units(&project, "k");
    // The last allows two of the units as they were measured, and not even one as it is guessed before that.
    let cases = [
        ("KDUMP_JOBS", "1", "", 1),
        ("KDUMP_JOBS", "1", "-j 3", 3),
        ("KDUMP_MAX_MEMORY", "10MB", "-j 3", 1),
        ("KDUMP_MAX_MEMORY", "500MB", "-j 2", 2),
    ];
    for (round, (name, value, option, crowd)) in cases.into_iter().enumerate() {
        watch_crowding(&project, crowd);
        project.with(name, value).compile(&format!("k -D VALUE={round} {option}"));
        assert_eq!(take_largest_crowd(&project), crowd, "{name}={value} {option}");
    }
}

#[test]
fn the_slowest_unit_starts_first() {
    let mut project = Project::new(Route::Bare);
    project.wrap_tools();
    write_units(&project, "k");
    project.hook("case \"$probing$*\" in --*-emit-llvm*k/c.cu) sleep 5 ;; esac");
    project.compile("k -D VALUE=1 -j 1");
    assert!(project.take_runs()[0].ends_with("k/a.cu"));
    project.hook("");
    project.compile("k -D VALUE=2 -j 1");
    assert!(project.take_runs()[0].ends_with("k/c.cu"));
}

#[test]
fn a_killed_compiler_is_reported_with_advice() {
    for route in [Route::Nvcc, Route::Bare] {
        let mut project = Project::new(route);
        project.wrap_tools();
        let tool = project.code_generator();
        project.hook(&format!("[ $tool$probing = {tool} ] && kill -9 $$"));
        project.write("a.cu", kernel("a", "1"));
        project
            .kdump("compile a.cu --out o")
            .exits(1)
            .reports(&format!("{tool} was killed by signal 9 (SIGKILL)"))
            .reports("KDUMP_JOBS=1");
        project.hook(&format!("[ $tool$probing = {tool} ] && exit 0"));
        project.kdump("compile a.cu --out o").exits(1).reports("reported success but did not write");
        project.hook("");
        project.kdump("compile a.cu --out o").succeeds();
    }
}
