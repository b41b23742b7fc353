//! What nvcc's flags come to, for nvcc and for clang.

use super::*;
use crate::model::language::Language;
use crate::tools::flags::Property;

static WITH_ANY_STANDARD: Language = Language { has_standard: |_| true, ..Language::new("test", &[]) };

fn options(flags: &str, dialect: Dialect) -> Result<Options> {
    let mut options = Options::default();
    dialect.apply(&flags.split(' ').collect::<Vec<_>>(), &WITH_ANY_STANDARD, &mut options)?;
    Ok(options)
}

#[test]
fn paths_and_known_options_are_taken_out() {
    let flags = "-Ia=b,c -isystem d --pre-include=e.h -Xcompiler -Ikept -std c++20 \
                 -gencode arch=compute_80,code=[sm_80,compute_80] -t0 --threads 2 -DX -tuned -include-pch";
    let options = options(flags, DIALECT).unwrap();
    let paths: Vec<_> = options.paths.iter().map(|(flag, path)| format!("{flag} {path}")).collect();
    assert_eq!(paths, ["-I a=b", "-I c", "-isystem d", "-include e.h"]);
    assert_eq!(options.flags, ["-Xcompiler", "-Ikept", "-DX", "-tuned", "-include-pch"]);
    assert_eq!(options.code.standard.unwrap(), "c++20");
    assert_eq!(options.arch_lists, ["sm_80-real", "sm_80-virtual"]);
}

#[test]
fn nvcc_s_flags_are_translated_for_clang() {
    let flags = "--expt-relaxed-constexpr --fmad=false -ftz false -Xptxas -v,-O2 -Xcompiler=-fPIC,-DH -t 2 \
                 -Werror all-warnings -Werror=vla -O2 -Ia,b -Xclang -c";
    let options = options(flags, DIALECT_OF_CLANG).unwrap();
    assert_eq!(options.flags, ["-DH", "-Werror", "-Werror=vla", "-O2", "-Xclang", "-c"]);
    assert_eq!(options.gpu.assembler_flags, ["-v", "-O2"]);
    assert_eq!(options.host.flags, ["-fPIC"]);
    assert_eq!(Vec::from_iter(options.gpu.numerics), [("fmad".into(), false), ("ftz".into(), false)]);
    assert_eq!(options.paths, [(PathFlag::Include, "a,b".into())]);
}

#[test]
fn architectures_mean_what_they_do_to_nvcc() {
    for (flags, archs) in [
        ("-arch=compute_75", "sm_75-virtual"),
        ("-arch=compute_80 -code=sm_80", "sm_80-real"),
        ("-code=sm_86 -arch=compute_80", "sm_86-from-80"),
        ("-gencode arch=compute_100f,code=sm_100", "sm_100f-real"),
        ("-gencode code=[lto_80],arch=compute_80", "sm_80-lto"),
        ("-arch=native", "native-real"),
    ] {
        assert_eq!(options(flags, DIALECT).unwrap().arch_lists, [archs]);
    }
}

#[test]
fn the_code_flag_leaves_other_architectures_alone() {
    let lists = options("--cuda-gpu-arch=sm_90 -code=sm_80", DIALECT).unwrap().arch_lists;
    assert_eq!(lists, ["sm_90", "sm_80-real"]);
}

#[test]
fn a_forwarded_flag_stays_with_its_operand() {
    let options = options("-Xcompiler=-I,inc,-fPIC,-D,A", DIALECT_OF_CLANG).unwrap();
    assert_eq!(options.flags, ["-D", "A"]);
    assert!(options.paths == [(PathFlag::Include, "inc".to_owned())]);
    assert_eq!(options.host.flags, ["-fPIC"]);
}

#[test]
fn a_forwarded_flag_loses_the_quotes_that_a_shell_would_take() {
    let options = options(r#"-Xcompiler ,"-Wall","-DA=1",-DB=\"b\""#, DIALECT_OF_CLANG).unwrap();
    assert_eq!(options.flags, ["-DA=1", r#"-DB="b""#]);
}

#[test]
fn values_that_nvcc_would_refuse_are_not_translated() {
    for flags in ["--fmad=yes", "--default-stream=perthread"] {
        assert!(options(flags, DIALECT_OF_CLANG).is_err(), "{flags}");
    }
}

#[test]
fn only_a_level_for_host_code_replaces_the_default() {
    let has_level = |flags| options(flags, DIALECT).unwrap().host.has_level;
    assert_eq!(["-O2", "--optimize 2", "-Xcompiler=-O0", "-Xcompiler -g,-Os"].map(has_level), [true; 4]);
    assert_eq!(["-Xptxas -O3", "-Xptxas=-O3", "-Ofc=min", "-Xcompiler -fPIC"].map(has_level), [false; 4]);
}

#[test]
fn flags_that_fight_kdump_or_lack_a_value_are_refused() {
    for flags in [
        "-o x",
        "--ptx",
        "-optix-ir",
        "--generate-dependencies-with-compile",
        "-I",
        "-Xptxas",
        "-maxrregcount=many",
        "-gencode arch=compute_86,code=sm_80",
        "-arch=compute_80 -code=compute_86",
        "-gencode arch=compute_80",
        "-rdc=ture",
    ] {
        assert!(options(flags, DIALECT).is_err() && options(flags, DIALECT_OF_CLANG).is_err(), "{flags}");
    }
}

#[test]
fn flags_are_removed_with_their_operands_but_not_from_those_of_others() {
    let words: Vec<_> = "-D A -DB -Xassembler -Ikept -isystem x -O2".split(' ').map(String::from).collect();
    assert_eq!(DIALECT_OF_TOOLS.without(Property::ForPreprocessor, &words), ["-Xassembler", "-Ikept", "-O2"]);
}
