//! A unit's command line as clangd takes it, whichever compiler built the unit.
//!
//! It is made from the recorded command of the unit's preprocessor, which has every flag that shapes the source.

use kdump_build::internal::flags::{Dialect, NVCC_FLAGS, PREPROCESSOR_FLAGS};
use kdump_build::internal::records::{Run, Unit, label};

const DIALECT: Dialect = Dialect::of(&[NVCC_FLAGS, PREPROCESSOR_FLAGS]);

/// The flags that clangd gets from another compiler's command: each name there, and clang's own for it.
const CARRIED_OVER: [(&str, &str); 14] = [
    ("-I", "-I"),
    ("--include-path", "-I"),
    ("--include-directory", "-I"),
    ("-isystem", "-isystem"),
    ("--system-include", "-isystem"),
    ("-iquote", "-iquote"),
    ("-idirafter", "-idirafter"),
    ("-include", "-include"),
    ("--pre-include", "-include"),
    ("-D", "-D"),
    ("--define-macro", "-D"),
    ("-U", "-U"),
    ("--undefine-macro", "-U"),
    ("-std", "-std="),
];

/// The starts of what nvcc gives its own preprocessor. clang has its own in their place.
const OF_NVCC: [&str; 5] = ["__CUDA", "__NV", "__cuda", "CUDA_DOUBLE_MATH_FUNCTIONS", "cuda_runtime.h"];

/// The starts of clang's flags that are about its output. Those in the second list have an operand.
const ABOUT_OUTPUT: [&str; 7] =
    ["-E", "-MD", "-Wp,-v", "-cuid=", "-ffile-prefix-map=", "-ffile-compilation-dir=", "-gline-"];
const ABOUT_OUTPUT_WITH_OPERAND: [&str; 4] = ["-o", "-MF", "-MT", "-mllvm"];
/// The starts and ends of such words after `-Xclang`.
const FRONT_END_OUTPUT: [&str; 7] =
    ["-dependency-file", "-sys-header-deps", "-mlink-", "-cuid=", "read.d", ".bc", ".ll"];

/// Gives portable arguments without the program and the source. `run` is the one that read the unit's source.
pub fn arguments(unit: &Unit, run: &Run) -> Option<Vec<String>> {
    let mut words = run.command.args.clone();
    words.retain(|word| *word != unit.source);
    let mut arguments = match unit.compiler {
        "clang" => without_output(&words),
        "nvcc" | "nvrtc" => [for_cuda(unit, run), carried_over(&words)].concat(),
        "cc" => carried_over(&words),
        _ => return None,
    };
    for (name, folders) in &run.command.variables {
        if name == "CPATH" || name == "CPLUS_INCLUDE_PATH" {
            arguments.extend(std::env::split_paths(folders).map(|folder| format!("-I{}", folder.display())));
        }
    }
    Some(arguments)
}

/// The GPU's side is shown, since code under `#if __CUDA_ARCH__` would otherwise be greyed out.
fn for_cuda(unit: &Unit, run: &Run) -> Vec<String> {
    let mut arguments = Vec::from(["-x", "cuda", "--cuda-device-only", "-nocudalib", "-std=gnu++17"].map(String::from));
    let arch = run.arch.split('+').next().filter(|arch| arch.starts_with("sm_"));
    arguments.extend(arch.or(unit.archs.first().map(String::as_str)).map(|arch| format!("--cuda-gpu-arch={arch}")));
    if let Some(toolkit) = unit.roots.get("CUDA") {
        arguments.extend(["-Wno-unknown-cuda-version".to_owned(), format!("--cuda-path={toolkit}")]);
        // CUDA 13 has CUB and Thrust here, which clang does not know.
        arguments.push(format!("-idirafter{toolkit}/include/cccl"));
    }
    arguments
}

fn carried_over(words: &[String]) -> Vec<String> {
    let words: Vec<_> = words.iter().map(|word| in_gnu_spelling(word)).collect();
    let words: Vec<_> = words.iter().map(String::as_str).collect();
    let mut arguments = Vec::new();
    for argument in DIALECT.scan(&words) {
        let (Some(row), Some(operand)) = (argument.row, argument.operand) else { continue };
        let Some((_, flag)) = CARRIED_OVER.iter().find(|(name, _)| row.names.contains(name)) else { continue };
        if !OF_NVCC.iter().any(|start| operand.starts_with(start)) {
            arguments.push(format!("{flag}{operand}"));
        }
    }
    arguments
}

/// cl has other names for two of the flags.
fn in_gnu_spelling(word: &str) -> String {
    match word.strip_prefix("/std:") {
        Some(standard) => format!("-std={standard}"),
        None if word == "-FI" => "-include".to_owned(),
        None => word.to_owned(),
    }
}

fn without_output(words: &[String]) -> Vec<String> {
    let mut kept = Vec::new();
    let mut words = words.iter();
    while let Some(word) = words.next() {
        if word == "-Xclang" {
            let Some(next) = words.next() else { break };
            let plain = label(next);
            if !FRONT_END_OUTPUT.iter().any(|part| plain.starts_with(part) || plain.ends_with(part)) {
                kept.extend([word.clone(), next.clone()]);
            }
        } else if ABOUT_OUTPUT_WITH_OPERAND.contains(&word.as_str()) {
            words.next();
        } else if !ABOUT_OUTPUT.iter().any(|start| word.starts_with(start)) {
            kept.push(word.clone());
        }
    }
    kept
}
