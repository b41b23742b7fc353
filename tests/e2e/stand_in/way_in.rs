//! How builds find the stand-in, and what it leaves to the real nvcc.

use std::os::unix::process::ExitStatusExt;

use kdump_tests::{Project, Route, kernel, tools, wait_until};

use super::{passed_on, project, standing_in};

#[test]
fn the_folder_is_shaped_like_a_toolkit_and_outlives_purges_and_kdump() {
    let project = project();
    project.write("a.cu", kernel("a", "7001"));
    tools::copy(&tools::built().join("cargo-kdump"), &project.outside("kdump-of-today"));
    let nvcc = project.shell("eval \"$(../kdump-of-today env)\"; command -v nvcc").succeeds().stdout.trim().to_owned();
    assert!(nvcc.starts_with(project.cache().to_str().unwrap()));
    project.shell(&format!("test -f $(dirname {nvcc})/../include/cuda_runtime.h")).succeeds();

    let compile = format!("rm -f a.ptx; {nvcc} -ptx a.cu; grep 7001 a.ptx");
    project.shell(&compile).succeeds();
    project.kdump("clean --all").succeeds();
    project.shell(&compile).succeeds();
    assert_eq!(project.listed("", "name"), ["a"]);
    project.kdump("verify").succeeds();

    // An upgrade puts another program in the same place.
    project.shell("cp ../kdump-of-today ../newer; echo >> ../newer; mv ../newer ../kdump-of-today").succeeds();
    project.take_runs();
    project.shell(&compile).succeeds();
    assert_eq!((project.take_compiles(), project.listed("", "outcome")), (0, vec!["hit".to_owned()]));

    project.remove("../kdump-of-today");
    project.shell(&compile).succeeds();
}

#[test]
fn it_never_stands_in_for_itself_and_kdump_looks_through_it() {
    let mut project = project();
    project.unset("CUDA_HOME").write("a.cu", kernel("a", "7001"));
    let once = standing_in(&project, "command -v nvcc").stdout;
    assert_eq!(standing_in(&project, "cargo-kdump exec -- bash -c 'command -v nvcc'").stdout, once);

    project.compile("a.cu");
    project.take_runs();
    standing_in(&project, "cargo-kdump compile a.cu --out o").succeeds();
    assert_eq!((project.take_compiles(), passed_on(&project).as_str()), (0, "{}"));
}

#[test]
fn variables_are_redirected_only_if_they_are_set() {
    let project = project();
    assert_eq!(standing_in(&project, "echo ${NVCC-no} ${CUDACXX-no}").stdout, "no no\n");
    let named = project.with("CUDACXX", tools::cuda_tool("nvcc"));
    standing_in(&named, "test $CUDACXX = $(command -v nvcc)").succeeds();

    let in_ci = named.with("GITHUB_ENV", "../variables").with("GITHUB_PATH", "../path");
    in_ci.kdump("env --shell github").succeeds();
    assert_eq!(format!("CUDACXX={}/nvcc\n", project.read("../path").trim()), project.read("../variables"));
}

#[test]
fn with_no_toolkit_there_is_no_nvcc() {
    let project = Project::new(Route::Bare);
    standing_in(&project, "command -v nvcc || exit 7").exits(7);
    assert_eq!(project.kdump("env").succeeds().reports("no nvcc").stdout, "");
}

#[test]
fn other_calls_go_to_nvcc_and_are_counted() {
    let project = project();
    project.write("a.cu", kernel("a", "7001")).write("b.cpp", "int b;\n");
    for call in [
        "nvcc --version",
        "nvcc --list-gpu-code",
        "nvcc -c a.cu --not-yet-invented",
        "nvcc -ptx a.cu --time times.csv; grep -c cicc times.csv; rm times.csv",
        "nvcc -c b.cpp; nvcc --lib b.o -o b.a; ar t b.a",
        "nvcc -x cu -ptx - -o piped.ptx < a.cu; grep 7001 piped.ptx",
        "nvcc -ptx a.cu -o /dev/stdout | grep 7001",
    ] {
        let (ours, theirs) = (standing_in(&project, call), project.shell(call));
        assert_eq!((ours.code, ours.stdout, ours.stderr), (theirs.code, theirs.stdout, theirs.stderr), "{call}");
    }
    assert_eq!(passed_on(&project), r#"{"flag":2,"link":1,"other-input":2,"query":2,"unusual-argument":1}"#);
    project.kdump("stats --cache").prints("2 query, 1 link");
}

#[test]
fn a_signal_ends_a_call_that_is_compiling() {
    let mut project = project();
    project.wrap_tools();
    project.write("a.cu", kernel("a", "1"));
    project.hook("if [ $tool = cicc ] && [ -z \"$probing\" ]; then touch $HOME/started; exec sleep 600; fi");
    let wrapped = project.shell("printf %s \"$CUDA_HOME/bin/nvcc\"").stdout;
    let mut call = project.with("NVCC", wrapped).kdump_command("exec -- sh -c 'exec $NVCC -ptx a.cu'").spawn().unwrap();
    wait_until("cicc runs", || project.outside("home/started").exists());
    project.shell(&format!("kill {}", call.id())).succeeds();
    assert_eq!(call.wait().unwrap().signal(), Some(libc::SIGTERM));
    assert_eq!(passed_on(&project), "{}");
}
