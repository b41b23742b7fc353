//! What hits for a call, and what must not.

use kdump_tests::audit::Audit;
use kdump_tests::{Project, kernel};

use super::{passed_on, project, standing_in};

const ABSOLUTE: &str = "nvcc -arch=sm_80 -I$PWD/inc $PWD/k/a.cu";

fn project_with_header(source: &str) -> Project {
    let project = project();
    project.write("k/a.cu", format!("#include <value.h>\n{source}")).write("inc/value.h", "#define VALUE 7001\n");
    project
}

#[test]
fn another_checkout_hits_and_gets_its_own_private_names() {
    let source = "namespace { __global__ void k(int *x) { *x = VALUE; } }\nvoid launch() { k<<<1, 1>>>(0); }\n";
    let first = project_with_header(source);
    let second = first.checkout("second");
    let call = format!("{ABSOLUTE} -ptx -MD -o $PWD/a.ptx");
    standing_in(&first, &call).succeeds();
    assert_eq!(first.take_compiles(), 1);

    standing_in(&second, &call).succeeds();
    assert_eq!(second.take_compiles(), 0);
    let ours = [second.read("a.ptx"), second.read("a.d")];
    second.shell(&call).succeeds();
    assert_eq!(ours, [second.read("a.ptx"), second.read("a.d")]);
    assert_ne!(ours[0], first.read("a.ptx"));
}

#[test]
fn a_path_in_the_code_is_that_of_each_checkout() {
    let by_builtin = "__global__ void k(const char **place) { *place = __builtin_FILE(); }\n";
    let by_macro = "__device__ char place[] = __FILE__;\n";
    for (source, flags) in [(by_macro, ""), (by_macro, "-Xcompiler -ffile-prefix-map=${PWD%/*}=."), (by_builtin, "")] {
        let first = project_with_header(source);
        let call = format!("{ABSOLUTE} -ptx {flags}");
        for project in [first.checkout("second"), first] {
            standing_in(&project, &call).succeeds();
            let ours = project.read("a.ptx");
            project.shell(&call).succeeds();
            assert_eq!(ours, project.read("a.ptx"), "{flags}");
            assert_eq!(passed_on(&project), "{}");
        }
    }
}

#[test]
fn host_code_gets_real_paths_and_its_compiler_s_own_files() {
    let source =
        "#include <source_location>\nconst char *place() { return std::source_location::current().file_name(); }\n";
    let project = project_with_header(source);
    standing_in(&project, &format!("{ABSOLUTE} -c -std=c++20; grep -c $PWD/k/a.cu a.o")).succeeds();
    assert_eq!(passed_on(&project), "{}");
    standing_in(&project, &format!("{ABSOLUTE} -c -std=c++20 -Xcompiler -fstack-usage; test -s a.su")).succeeds();
}

#[test]
fn objects_from_one_source_with_no_public_symbol_link_together() {
    let project =
        project_with_header("template <int N> __global__ void k() {}\ntemplate __global__ void k<VALUE>();\n");
    project.write("other/value.h", "#define VALUE 7002\n");
    let script = "for i in inc other; do nvcc -dc -I$PWD/$i k/a.cu -o $i.o; done; ld -r inc.o other.o -o both.o";
    standing_in(&project, script).succeeds();
    // The user's macros count too if they are named like nvcc's own.
    project.write("k/a.cu", project.read("k/a.cu").replace("<VALUE>", "<__WIDTH>"));
    standing_in(
        &project,
        "for i in 1 2; do nvcc -dc -Iinc -D__WIDTH=$i k/a.cu -o a.o; mv a.o $i.o; done; ld -r 1.o 2.o",
    )
    .succeeds();
    assert_eq!(passed_on(&project), "{}");
}

#[test]
fn edits_take_effect_and_moved_lines_need_no_compiler() {
    let project = project_with_header(&kernel("a", "VALUE"));
    project.let_files_settle();
    let call = "nvcc -arch=sm_80 -lineinfo -Ifirst -Iinc -ptx k/a.cu";
    let compile = || {
        standing_in(&project, call).succeeds();
        (project.read("a.ptx"), project.take_compiles())
    };
    assert!(compile().0.contains("7001"));
    project.write_backdated("inc/value.h", "#define VALUE 7002\n");
    assert!(compile().0.contains("7002"));
    project.kdump("why a").succeeds().prints("inc/value.h changed");
    project.write("first/value.h", "#define VALUE 7003\n");
    assert!(compile().0.contains("7003"));

    project.write("k/a.cu", format!("// A comment.\n{}", project.read("k/a.cu")));
    let (moved, compiles) = compile();
    assert_eq!(compiles, 0);
    project.shell(call).succeeds();
    assert_eq!(moved, project.read("a.ptx"));
}

#[test]
fn an_architecture_s_code_serves_other_sets_and_modes() {
    let project = project_with_header(&kernel("a", "VALUE"));
    let code = |number: u32| format!("-gencode arch=compute_{number},code=sm_{number}");
    let compiles = |mode: &str, archs: &[u32]| {
        let codes: Vec<_> = archs.iter().map(|&number| code(number)).collect();
        standing_in(&project, &format!("nvcc -Iinc k/a.cu {mode} {}", codes.join(" "))).succeeds();
        project.take_compiles()
    };
    assert_eq!([compiles("-c", &[80, 86]), compiles("-c", &[80, 90]), compiles("-c", &[86])], [2, 1, 0]);
    assert_eq!([compiles("-ptx", &[86]), compiles("-cubin", &[86])], [1, 0]);
    assert_eq!(passed_on(&project), "{}");
}

#[test]
fn whatever_the_tools_look_at_is_in_a_key() {
    let project = project_with_header(&kernel("a", "VALUE"));
    let audit = Audit::of(&project, "exec -- nvcc -arch=sm_80 -Ifirst -Iinc -c k/a.cu -o ../a.o");
    assert_eq!(Vec::from_iter(audit.gaps_in_keys()), [""; 0]);
    assert_eq!(Vec::from_iter(audit.gaps_in_evidence()), [""; 0]);
}

#[test]
fn calls_that_would_not_fit_into_memory_together_take_turns() {
    let mut project = project();
    project.wrap_tools();
    project.set("KDUMP_MAX_MEMORY", "600MiB");
    let wrapped = project.shell("printf %s \"$CUDA_HOME/bin/nvcc\"").stdout;
    project.set("NVCC", wrapped);
    project.write("a.cu", kernel("a", "1")).write("b.cu", kernel("b", "2"));
    project.hook(
        "if [ $tool = cicc ] && [ -z \"$probing\" ]; then \
         mkdir $HOME/busy || touch $HOME/overlap; sleep 2; rmdir $HOME/busy; touch $HOME/ran; fi",
    );
    standing_in(&project, "$NVCC -ptx a.cu & $NVCC -ptx b.cu; wait $!").succeeds();
    assert_eq!(passed_on(&project), "{}");
    assert!(project.outside("home/ran").exists() && !project.outside("home/overlap").exists());
}
