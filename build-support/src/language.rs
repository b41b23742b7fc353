//! The languages of kernels, and where each can run.

use std::path::Path;

use crate::named::named_enum;

named_enum! {
    pub enum Language {
        Cuda = "CUDA",
        OpenCl = "OpenCL C",
        C = "C",
        Cpp = "C++",
        Rust = "Rust",
        Ir = "LLVM IR",
        Mlir = "MLIR",
    }
}

pub const ENDINGS: [(&str, Language); 10] = [
    ("cu", Language::Cuda),
    ("cl", Language::OpenCl),
    ("c", Language::C),
    ("cc", Language::Cpp),
    ("cpp", Language::Cpp),
    ("cxx", Language::Cpp),
    ("rs", Language::Rust),
    ("ll", Language::Ir),
    ("bc", Language::Ir),
    ("mlir", Language::Mlir),
];

/// Where code runs.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Side {
    Gpu,
    Host,
}

impl Language {
    pub fn of(path: impl AsRef<Path>) -> Option<Self> {
        let given = path.as_ref().extension()?;
        let language = ENDINGS.iter().find(|(ending, _)| given.eq_ignore_ascii_case(ending))?.1;
        // As the compilers have it.
        Some(if given == "C" { Language::Cpp } else { language })
    }

    pub fn has_preprocessor(self) -> bool {
        matches!(self, Language::Cuda | Language::OpenCl | Language::C | Language::Cpp)
    }

    pub fn is_host_only(self) -> bool {
        matches!(self, Language::C | Language::Cpp)
    }

    /// Whether a standard such as `c11`, `c++20`, `CL3.0` or the edition `2021` is one of this language's.
    pub fn has_standard(self, standard: &str) -> bool {
        let is_edition = standard.len() == 4 && standard.starts_with("20");
        let is_opencl = standard.to_lowercase().starts_with("cl");
        let is_c = ["c", "gnu"].iter().any(|start| {
            standard.strip_prefix(start).is_some_and(|year| year.starts_with(|c: char| c.is_ascii_digit()))
        });
        match self {
            Language::Rust => is_edition,
            Language::OpenCl => is_opencl,
            Language::C => is_c,
            Language::Cuda | Language::Cpp => !(is_edition || is_opencl || is_c),
            Language::Ir | Language::Mlir => false,
        }
    }

    /// The only side that a source can be compiled for, if it is bound to one. `text` is read only if need be.
    pub fn bound_side(self, text: impl FnOnce() -> String) -> Option<Side> {
        match self {
            Language::Cuda | Language::OpenCl => Some(Side::Gpu),
            Language::C | Language::Cpp => Some(Side::Host),
            Language::Rust => None,
            Language::Ir => ir_side(&text()),
            Language::Mlir => {
                let uses_gpu = |line: &str| {
                    let code = line.split("//").next().unwrap_or_default();
                    ["gpu.module", "gpu.launch", "nvvm."].iter().any(|operation| code.contains(operation))
                };
                text().lines().any(uses_gpu).then_some(Side::Gpu)
            }
        }
    }
}

/// The target that the text form of LLVM IR names.
pub fn triple_in(ir: &str) -> Option<&str> {
    let named = ir.lines().find_map(|line| line.trim_start().strip_prefix("target triple")?.split('"').nth(1));
    named.filter(|triple| !triple.is_empty() && !triple.starts_with("unknown-"))
}

/// Bitcode holds its target as plain text in its symbol table.
fn ir_side(ir: &str) -> Option<Side> {
    match triple_in(ir) {
        Some(triple) if triple.starts_with("nvptx") => Some(Side::Gpu),
        Some(_) => Some(Side::Host),
        None if ir.starts_with("BC") && ir.contains("nvptx64-") => Some(Side::Gpu),
        None if ir.starts_with("BC") => {
            ["x86_64-", "aarch64-"].iter().any(|cpu| ir.contains(cpu)).then_some(Side::Host)
        }
        None => ["ptx_kernel ", "@llvm.nvvm.", "!nvvm.annotations"]
            .iter()
            .any(|mark| ir.contains(mark))
            .then_some(Side::Gpu),
    }
}
