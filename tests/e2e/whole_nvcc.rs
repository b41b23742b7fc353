//! An nvcc whose sub-commands kdump does not know runs as a whole, and is cached all the same.

use std::fs;

use kdump_tests::{Project, Ran, Route, Story, kernel, tools};

/// Its dry run has a sub-command that kdump has not met.
const STRANGE: &str = "case \"$*\" in *--dryrun*) echo '#$ polish --all' ;; esac";
/// It has no dry run at all.
const SILENT: &str = "case \"$*\" in *--dryrun*KDUMP0*|*--keep*--dryrun*|*--dryrun*--keep*) exit 0 ;; esac";

/// `quirk` is shell code that runs before the real nvcc.
fn with_quirk(project: &mut Project, quirk: &str) {
    let nvcc = project.own_tools().join("cuda/bin/nvcc");
    let wrapper = project.outside("bin/nvcc");
    tools::write_script(&wrapper, &format!("{quirk}; exec {nvcc:?} \"$@\""));
    project.set("NVCC", wrapper);
}

fn project(quirk: &str) -> Project {
    let mut project = Project::new(Route::Nvcc);
    with_quirk(&mut project, quirk);
    project
}

#[test]
fn it_hits_until_a_header_of_either_pass_or_a_tool_changes() {
    let project = project(STRANGE);
    let for_each_pass =
        "#ifdef __CUDA_ARCH__\n#include <device.h>\n#else\n#include <host.h>\n#define VALUE 0\n#endif\n";
    project.write("k/a.cu", format!("{for_each_pass}{}", kernel("a", "VALUE"))).write("first/other.h", "");
    project.write("second/device.h", "#define VALUE 7001\n").write("second/host.h", "int host_one;\n");
    let arguments = "k -I first -I second --emit ptx,object";
    let outcome_of_rebuild = |project: &Project| {
        project.compile(arguments);
        project.listed("", "outcome").concat()
    };
    let mut story = Story::begin(project, arguments);
    story.kdump("show a --stage log").succeeds().prints("compile-whole");
    story.write("k/unrelated.h", "");
    assert_eq!(outcome_of_rebuild(&story), "hit");

    story.write_backdated("second/host.h", "int host_two;\n");
    story.changes_to("host_two");
    story.write("first/device.h", "#define VALUE 7002\n");
    story.changes_to("7002");
    story.kdump("show a:a --source --stage sass").succeeds().prints("0x1b5a").prints("k/a.cu:7");
    story.kdump("show a --stage preprocessed").succeeds().prints("7002");

    let ptxas = story.outside("tools/cuda/bin/ptxas");
    let changed = [fs::read(&ptxas).unwrap(), vec![0]].concat();
    let permissions = fs::metadata(&ptxas).unwrap().permissions();
    fs::remove_file(&ptxas).unwrap();
    fs::write(&ptxas, changed).unwrap();
    fs::set_permissions(&ptxas, permissions).unwrap();
    assert_eq!(outcome_of_rebuild(&story), "compiled");
}

#[test]
fn its_code_is_that_of_the_steps_whatever_a_macro_holds() {
    let mut project = Project::new(Route::Nvcc);
    project.write(
        "a.cu",
        "__device__ char text[] = TEXT;\nextern \"C\" __global__ void a(int *x) { *x = text[*x] + max(PAIR); }\n",
    );
    let compile = |project: &Project| {
        let mut command = project.kdump_command("compile a.cu --out o --emit ptx,cubin -D PAIR=7001,3 -D");
        assert!(command.arg(r#"TEXT="$HOME `id`, \\ \n""#).output().unwrap().status.success());
        (project.read("o/a.sm_80.ptx"), tools::sass_of(&project.root.join("o/a.sm_80.cubin")))
    };
    let by_steps = compile(&project);
    with_quirk(&mut project, SILENT);
    assert_eq!(compile(&project), by_steps);
    project.kdump("show a --stage log").succeeds().prints("compile-whole");
}

#[test]
fn a_text_that_differs_between_the_two_runs_is_not_cached() {
    let project = project(&format!("{STRANGE}; case \"$*\" in *--ptx*) set -- -DVALUE=7002 \"$@\" ;; esac"));
    project.write("a.cu", format!("#ifndef VALUE\n#define VALUE 7001\n#endif\n{}", kernel("a", "VALUE")));
    project.kdump("compile a.cu --out o").succeeds().reports("compiled another text");
}

#[test]
fn a_host_compiler_that_does_not_answer_as_gcc_does_is_cached() {
    let mut project = Project::new(Route::Nvcc);
    let compiler = project.outside("bin/other++");
    tools::write_script(&compiler, "case \"$*\" in *-###*|*-Wp,-v*|*-MD*) exit 1 ;; esac; exec g++ \"$@\"");
    project.set("NVCC_CCBIN", compiler).write("a.cu", format!("#include \"v.h\"\n{}", kernel("a", "VALUE")));
    project.write("v.h", "#define VALUE 7001\n");
    let mut story = Story::begin(project, "a.cu");
    story.compile("a.cu");
    assert_eq!(story.listed("", "outcome"), ["hit"]);
    story.write("v.h", "#define VALUE 7002\n");
    story.changes_to("7002");
}

#[test]
fn calls_and_their_device_link_are_cached() {
    for quirk in [STRANGE, SILENT] {
        let project = project(quirk);
        project
            .write("a.cu", "#include \"v.h\"\n__device__ int value() { return VALUE; }\n")
            .write("v.h", "#define VALUE 7001\n");
        project.write("b.cu", "__device__ int value();\n__global__ void k(int *x) { *x = value(); }\n");
        let script = "N=\"$NVCC -arch=sm_80\"; $N -dc a.cu -MD; $N -dc b.cu; $N -dlink a.o b.o -o link.o";
        let build = || {
            assert!(project.kdump_command("exec -- sh -ec").arg(script).status().unwrap().success());
            (project.listed("", "outcome"), tools::sass_of(&project.root.join("link.o")).concat())
        };
        let (outcomes, code) = build();
        assert!(outcomes == ["compiled"; 3] && code.contains("1b59"), "{outcomes:?}");
        assert!(project.read("a.d").starts_with("a.o : a.cu") && project.read("a.d").contains("v.h"));
        project.kdump("show a").succeeds().prints("7001");
        assert_eq!(build(), (vec!["hit".to_owned(); 3], code));
        project.write("v.h", "#define VALUE 7002\n");
        assert!(build().1.contains("1b5a"));
    }
}

#[test]
fn a_library_a_warning_and_an_assembler_that_a_call_names_are_not_stale() {
    let project = project(SILENT);
    let call =
        |script: &str| Ran::from(project.kdump_command("exec -- sh -ec").arg(script).output().unwrap()).succeeds();
    project
        .write("b.cu", "__device__ int value();\n__global__ void k(int *x) { *x = value(); }\n")
        .write("lib/empty", "");
    for (value, in_code) in [(7001, "1b59"), (7002, "1b5a")] {
        project.write("a.cu", format!("#warning is {value}\n__device__ int value() {{ return {value}; }}\n"));
        call(
            "N=\"$NVCC -arch=sm_80\"; $N -dc a.cu b.cu; ar r lib/libv.a a.o; $N -dlink b.o --library-path lib --library=v -o l.o",
        );
        assert!(tools::sass_of(&project.root.join("l.o")).concat().contains(in_code));
    }
    project.write("a.cu", project.read("a.cu").replace("is 7002", "is other"));
    call("$NVCC -arch=sm_80 -dc a.cu").reports("is other").omits("is 7002");

    call("$NVCC -arch=sm_80 -Xcompiler -Blib -c a.cu");
    assert!(project.listed("", "outcome").contains(&"uncacheable".to_owned()));
}
