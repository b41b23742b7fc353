//! The caller gets what the real nvcc gives.

use std::collections::BTreeMap;

use fastrand::Rng;
use kdump_tests::{Project, Ran, files_in, kernel};

use super::{passed_on, project, standing_in, table};

/// It has a private kernel, whose name comes from the source's path, and a warning.
const SOURCE: &str = r#"#include "value.h"
namespace { __global__ void hidden(float *x) { x[threadIdx.x] = sqrtf(x[0]) / x[1] * VALUE + x[2]; } }
__device__ int counter;
extern "C" __global__ void open(int *x) { int unused; *x = counter + VALUE; }
void launch(float *x) { hidden<<<1, 32>>>(x); }
"#;

fn project_with_sources() -> Project {
    let project = project();
    project.write("k/a.cu", SOURCE).write("k/b.cu", kernel("b", "2")).write("k/c.cpp", kernel("c", "3"));
    project.write("inc/value.h", "#ifndef VALUE\n#define VALUE 7001\n#endif\n").write("flags", "-Iinc -DVALUE=7002\n");
    project
}

const SYMBOLS: &str = "nm $f | cut -c18-";
/// Unoptimized, gcc puts in a `nop` or not by where a macro's parts stood, so those and all addresses are left out.
const HOST_CODE: &str =
    "objdump -d --no-show-raw-insn --no-addresses $f | grep -v nop | sed 's/[#<].*//; s/0x\\w*(%rip)//'";

/// What matters in a file. An object also holds the name of one of nvcc's temporary files, which is never the same twice.
fn essence(project: &Project, name: &str, bytes: &[u8]) -> String {
    let images =
        "cuobjdump -lelf -lptx $f | sed -E 's/: .*(sm_\\w+\\.\\w+)$/ \\1/'; cuobjdump -sass -ptx -res-usage $f";
    let script = match name.rsplit('.').next().unwrap() {
        "o" | "a" => format!("{images}; {SYMBOLS}; {HOST_CODE}; readelf -SW $f | grep -o '\\.debug_\\w*' || true"),
        "cubin" | "fatbin" => format!("{images}; cuobjdump -elf $f | grep -o '\\.\\w*debug_line\\w*' || true"),
        _ => return String::from_utf8_lossy(bytes).into_owned(),
    };
    let text = project.shell(&format!("f=o/{name}; {script}")).succeeds().stdout;
    text.lines().filter(|line| !line.is_empty() && !line.contains(".o:")).collect::<Vec<_>>().join("\n")
}

/// Takes what a call has left in the folder `o`, and empties that.
fn results(project: &Project, ran: Ran) -> BTreeMap<String, String> {
    let files = files_in(&project.root.join("o"));
    let mut results: BTreeMap<_, _> =
        files.iter().map(|(name, bytes)| (name.clone(), essence(project, name, bytes))).collect();
    results.insert("status".into(), format!("{:?}", ran.code));
    results.insert("stdout".into(), ran.stdout);
    results.insert("stderr".into(), ran.stderr.lines().filter(|line| !line.contains("Compile time")).collect());
    project.shell("rm -rf o; mkdir o").succeeds();
    results
}

/// Compares the call with nvcc's own, and then again as a hit.
#[track_caller]
fn is_as_nvcc(project: &Project, script: &str) {
    project.shell("mkdir -p o").succeeds();
    let expected = results(project, project.shell(script).succeeds());
    assert!(expected.len() > 3, "`{script}` writes nothing");
    for time in ["first", "second"] {
        project.take_runs();
        let ran = standing_in(project, script);
        assert!(time == "first" || project.take_compiles() == 0, "`{script}` does not hit");
        let found = results(project, ran);
        assert_eq!(Vec::from_iter(found.keys()), Vec::from_iter(expected.keys()), "{script}");
        for (name, text) in &expected {
            let difference = found[name].lines().zip(text.lines()).find(|(ours, theirs)| ours != theirs);
            assert!(found[name] == *text, "{name} differs the {time} time after `{script}`: {difference:#?}");
        }
    }
}

#[test]
fn the_calls_of_published_helpers() {
    let project = project_with_sources();
    for call in [
        // cudaforge and bindgen_cuda.
        "nvcc -gencode=arch=compute_80,code=sm_80 --ptx --default-stream per-thread --output-directory $PWD/o -Iinc k/a.cu",
        "nvcc --gpu-architecture=sm_90 -c -o $PWD/o/a.o --threads=2 -I$PWD/inc -Xcompiler -fPIC $PWD/k/a.cu",
        // ec-gpu-gen.
        "nvcc --optimize=6 --threads=0 --fatbin --gpu-architecture=sm_86 --generate-code=arch=compute_80,code=sm_80 \
         --output-file o/a.fatbin -Iinc k/a.cu",
        // sppark.
        "nvcc -t0 -gencode 'arch=compute_80,code=\"compute_80,sm_80\"' -c -Iinc k/a.cu -o o/a.o",
        // CMake.
        "nvcc -forward-unknown-to-host-compiler --options-file flags -fPIC -MD -MT o/c.o -MF o/c.o.d -x cu -c k/c.cpp -o o/c.o",
    ] {
        is_as_nvcc(&project, call);
    }
    assert_eq!(passed_on(&project), "{}");
}

#[test]
fn relocatable_code_is_compiled_archived_and_linked() {
    let project = project_with_sources();
    // As the `cc` crate does it.
    is_as_nvcc(
        &project,
        "nvcc -ccbin=g++ -Xcompiler -O0 -arch=sm_80 --device-c -Iinc -o o/a.o -c k/a.cu; ar cq o/liba.a o/a.o; \
         nvcc -arch=sm_80 --device-link -o o/link.o o/liba.a",
    );
    assert!(!project.take_processes().iter().any(|process| process.contains("nvlink -m64")));
    is_as_nvcc(&project, "nvcc -lib -arch=sm_80 -Iinc k/a.cu k/b.cu -o o/both.a");
    assert_eq!(passed_on(&project), "{}");
    assert!(project.listed("", "name").contains(&"link".to_owned()));
}

#[test]
fn a_device_link_of_sources_has_their_kernels() {
    let project = project_with_sources();
    for flag in ["", "-rdc=true"] {
        standing_in(&project, &format!("nvcc -arch=sm_80 -dlink {flag} k/b.cu -o link.o")).succeeds();
        project.shell("cuobjdump -sass link.o; nm link.o").prints("Function : b").prints("__cudaRegisterLinkedBinary");
    }
}

#[test]
fn a_library_of_a_device_link_is_an_input_however_it_is_named() {
    let project = project();
    project.write("a.cu", format!("__device__ int value();\n{}", kernel("a", "value()")));
    project.shell("nvcc -arch=sm_80 -dc a.cu").succeeds();
    for value in ["0x12345", "0x54321"] {
        project.write("f.cu", format!("__device__ int value() {{ return {value}; }}\n"));
        project.shell("rm -f libf.a; nvcc -arch=sm_80 -rdc=true -lib f.cu -o libf.a").succeeds();
        for flags in ["-Xnvlink --library-path=$PWD,--library=f", "-L$PWD -Xnvlink -l,f"] {
            standing_in(&project, &format!("nvcc -arch=sm_80 -dlink a.o {flags} -o link.o")).succeeds();
            project.shell("cuobjdump -sass link.o").prints(&value["0x".len()..]);
        }
    }
}

#[test]
fn other_back_ends_and_levels() {
    let project = project_with_sources();
    is_as_nvcc(&project, "NV_NVVM_VERSION=nvvm-latest nvcc -arch=sm_80 -ptx k/b.cu -o o/b.ptx");
    is_as_nvcc(&project, "nvcc -arch=sm_80 -cubin -Ofc max -Iinc k/a.cu -o o/a.cubin");
    assert_eq!(passed_on(&project), "{}");
    standing_in(&project, "nvcc -dc -gencode arch=compute_80,code=lto_80 k/b.cu -o o/b.o").succeeds();
    assert_ne!(passed_on(&project), "{}");
}

#[test]
fn debug_data_and_several_sources() {
    let project = project_with_sources();
    is_as_nvcc(&project, "nvcc -G -arch=sm_80 -Iinc -ptx k/a.cu -o o/a.ptx");
    is_as_nvcc(&project, "nvcc -G -g -arch=sm_80 -Iinc -c k/a.cu -o o/a.o");
    is_as_nvcc(&project, "nvcc -arch=sm_90a -Iinc -c k/a.cu -o o/a.o");
    is_as_nvcc(&project, "nvcc -arch=sm_80 -Iinc -cubin -MMD -MP -odir o k/a.cu k/b.cu");
    assert_eq!(passed_on(&project), "{}");
}

/// One of each group is taken, or none.
const FLAG_GROUPS: &[&[&str]] = &[
    &["-O3", "--optimize 1", "-g"],
    &["-lineinfo", "--generate-line-info"],
    &["--use_fast_math", "-fmad=false", "--prec-div false", "-ftz=true"],
    &["-std=c++17", "--std c++14"],
    &["-DVALUE=7003", "--define-macro VALUE=7004", "--options-file flags", "-include inc/value.h"],
    &["-maxrregcount=32", "-Xptxas -v", "--ptxas-options=-O1", "-res-usage"],
    &["-w", "-diag-suppress 177", "--expt-relaxed-constexpr", "--extended-lambda", "--restrict"],
    &["-MD", "-MMD -MP", "-MD -MT other -MF o/named.d"],
    &["-Xcompiler -fPIC,-fno-rtti", "-Xfatbin=-compress-all", "-default-stream=per-thread", "-t 2"],
];
const ONE_ARCH: &[&str] = &["-arch=sm_80", "--gpu-architecture sm_86", "-gencode arch=compute_80,code=sm_86"];
const SEVERAL_IMAGES: &[&str] = &[
    "-arch=compute_80",
    "-arch=compute_80 -code=sm_80,sm_86",
    "-gencode arch=compute_80,code=sm_80 -gencode arch=compute_90,code=[sm_90,compute_90]",
];

/// `KDUMP_TEST_SEED` and `KDUMP_TEST_STEPS` take it elsewhere and further.
#[test]
fn random_calls() {
    let setting = |name, default| std::env::var(name).map_or(default, |text| text.parse().unwrap());
    let mut random = Rng::with_seed(setting("KDUMP_TEST_SEED", 1));
    let project = project_with_sources();
    let mut compared = 0;
    for _ in 0..setting("KDUMP_TEST_STEPS", 10) {
        let modes = [("-c", "o"), ("-dc", "o"), ("--fatbin", "fatbin"), ("-ptx", "ptx"), ("--cubin", "cubin")];
        let (mode, ending) = random.choice(modes).unwrap();
        let archs = if ["ptx", "cubin"].contains(&ending) || random.bool() { ONE_ARCH } else { SEVERAL_IMAGES };
        let place = random.choice(["", "$PWD/"]).unwrap();
        let mut words = vec![mode.to_owned(), format!("-o o/a.{ending}"), format!("{place}k/a.cu")];
        words.extend([format!("-I{place}inc"), random.choice(archs).unwrap().to_string()]);
        for group in FLAG_GROUPS {
            if random.u8(..3) == 0 {
                words.push(random.choice(*group).unwrap().to_string());
            }
        }
        random.shuffle(&mut words);
        let mut call = format!("nvcc {}", words.join(" "));
        for _ in 0..3 {
            let longer = format!("{call} {}", table::draw(&mut random));
            if project.shell(&format!("{longer} --dryrun")).code == Some(0) {
                call = longer;
            }
        }
        let trial = project.shell(&format!("mkdir -p o; {call}"));
        project.shell("rm -r o").succeeds();
        if trial.code == Some(0) {
            is_as_nvcc(&project, &call);
            compared += 1;
        }
    }
    // A few are left to nvcc, such as those with `-dlto`, or with `-dc` beside another mode. Each was made twice.
    let mut passed_on = project.kdump("stats --cache --json").json()["passed_on"].take();
    let counts = passed_on.as_object_mut().unwrap();
    let left: u64 = ["flag", "unusual-argument"].iter().filter_map(|reason| counts.remove(*reason)?.as_u64()).sum();
    assert!(counts.is_empty() && left < compared, "{left} of {compared}, and {counts:?}");
}

#[test]
fn an_error_is_nvcc_s_own() {
    let project = project();
    project.write("bad.cu", kernel("bad", "missing"));
    let theirs = project.shell("nvcc -ptx bad.cu");
    let ours = standing_in(&project, "nvcc -ptx bad.cu").reports("\"missing\" is undefined");
    assert_eq!((ours.code, ours.stdout, ours.stderr), (theirs.code, theirs.stdout, theirs.stderr));
    assert_eq!(passed_on(&project), r#"{"compile-error":1}"#);
}
