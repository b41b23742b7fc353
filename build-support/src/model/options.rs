//! The options of one unit, with one meaning for every compiler.

use std::collections::BTreeMap;
use std::ops::{Range, RangeInclusive};

use super::language::Language;
use super::named::named_enum;
use super::tag::Tagging;
use crate::Result;
use crate::error::bail;

named_enum! {
    /// How a library links the GPU's runtime.
    pub enum Runtime {
        Static = "static",
        Shared = "shared",
        None = "none",
    }
}

named_enum! {
    /// A flag whose operand is a path. All preprocessors spell these alike.
    pub enum PathFlag {
        Include = "-I",
        SystemInclude = "-isystem",
        ForcedInclude = "-include",
    }
}

named_enum! {
    /// What delivered code says about its source lines. The cache holds the relative form in any case.
    #[derive(Default)]
    pub enum LineTables {
        #[default]
        Relative = "relative",
        Absolute = "absolute",
        Stripped = "stripped",
    }
}

#[derive(Clone, Default)]
pub struct Options {
    /// The lists of architectures that were asked for, still as text.
    pub arch_lists: Vec<String>,
    pub paths: Vec<(PathFlag, String)>,
    /// Each is `NAME` or `NAME=VALUE`.
    pub defines: Vec<String>,
    /// They are passed to the chosen compiler as they are.
    pub flags: Vec<String>,
    pub code: CodeOptions,
    pub gpu: GpuOptions,
    pub host: HostOptions,
    pub tagging: Tagging,
    /// It makes a library's private symbols differ from those of another with the same file names.
    pub namespace: String,
    /// The digest of the texts that a running program has generated.
    pub generated: Option<String>,
    /// The passes that replace a language's default lowering.
    pub pipeline: Option<String>,
    /// Why one of its raw flags keeps the unit from being cached, if one does.
    pub uncacheable: Option<String>,
    /// What people must be told about its raw flags.
    pub warnings: Vec<String>,
}

/// The options for code on either side.
#[derive(Clone, Default)]
pub struct CodeOptions {
    pub standard: Option<String>,
    pub opt_level: Option<u32>,
    pub fast_math: bool,
    pub warnings_as_errors: bool,
    pub line_tables: LineTables,
}

#[derive(Clone, Default)]
pub struct GpuOptions {
    pub debug: bool,
    pub relocatable: bool,
    pub incremental: bool,
    /// Device code is optimized again when it is linked.
    pub lto: bool,
    /// Older architectures are raised to this one, whoever named them.
    pub least_arch: Option<String>,
    pub max_registers: Option<u32>,
    /// The newest PTX version allowed, times ten.
    pub max_ptx: Option<u32>,
    pub runtime: Option<Runtime>,
    /// The flags for the GPU's assembler, where the compiler does not forward them itself.
    pub assembler_flags: Vec<String>,
    /// The flags for the tool that bundles images.
    pub bundler_flags: Vec<String>,
    /// The flags for the compiler that runs the device link.
    pub link_flags: Vec<String>,
    /// The last values of nvcc's `fmad`, `ftz`, `prec-div` and `prec-sqrt`, for other compilers. They beat `fast_math`.
    pub numerics: BTreeMap<String, bool>,
    pub unpaired_flag: Option<UnpairedFlag>,
    /// The instances of templates to make, such as `sum<float>`.
    pub name_expressions: Vec<String>,
    /// The flags of nvcc's that NVRTC has too, and clang has not.
    pub nvrtc_flags: Vec<String>,
}

/// nvcc's `-arch` or `-code`, while the other one of the pair has not come. They may stand in either order.
#[derive(Clone)]
pub struct UnpairedFlag {
    pub is_code: bool,
    pub operand: String,
    /// The entries of [`Options::arch_lists`] that it has added.
    pub added: Range<usize>,
    /// Alone, `-arch=sm_90a` also puts the PTX for `compute_90` into a fatbin or an object. This names that.
    pub generic_ptx: Option<String>,
}

#[derive(Clone, Default)]
pub struct HostOptions {
    pub compiler: Option<String>,
    /// The triple, if it is not this machine's.
    pub triple: Option<String>,
    /// The flags for host code alone, where the compiler does not forward them itself.
    pub flags: Vec<String>,
    /// A raw flag gives host code an optimization level.
    pub has_level: bool,
    /// `LINE` or `FILE:LINE` of the loop to analyze.
    pub mark_line: Option<String>,
}

impl HostOptions {
    /// [`HostOptions::triple`] is one of Rust's. This is the same target as clang and LLVM name it.
    pub fn llvm_triple(&self) -> Option<String> {
        let (processor, rest) = self.triple.as_ref()?.split_once('-')?;
        // Rust puts RISC-V's extensions into the name. LLVM's default for each system is the usual set.
        let processor =
            ["riscv32", "riscv64"].into_iter().find(|base| processor.starts_with(base)).unwrap_or(processor);
        let rest = rest.replace("-gnullvm", "-gnu").replace("-sim", "-simulator");
        Some(format!("{processor}-{rest}"))
    }
}

impl Options {
    /// Such as `-O3`.
    pub fn level_flag(&self) -> String {
        format!("-O{}", self.code.opt_level.unwrap_or(3))
    }

    /// The options that can change the code, as words for the seed of private symbols. Paths and macros are left out.
    pub fn code_words(&self) -> Vec<String> {
        // Every field is named, so that whoever adds one must decide whether it belongs here.
        let CodeOptions { standard, opt_level, fast_math, warnings_as_errors: _, line_tables: _ } = &self.code;
        let GpuOptions {
            debug,
            max_registers,
            assembler_flags,
            numerics,
            relocatable: _,
            incremental: _,
            lto: _,
            least_arch: _,
            bundler_flags: _,
            link_flags: _,
            max_ptx: _,
            runtime: _,
            unpaired_flag: _,
            name_expressions: _,
            nvrtc_flags: _,
        } = &self.gpu;

        let mut words = [self.flags.as_slice(), assembler_flags, &self.host.flags].concat();
        if let Some(standard) = standard {
            words.push(standard.clone());
        }
        if let Some(level) = opt_level {
            words.push(format!("level={level}"));
        }
        if let Some(limit) = max_registers {
            words.push(format!("registers={limit}"));
        }
        for (name, is_on) in numerics {
            words.push(format!("{name}={is_on}"));
        }
        words.push(format!("fast-math={fast_math} debug={debug}"));
        words
    }

    pub fn set_opt_level(&mut self, text: &str) -> Result<()> {
        self.code.opt_level = Some(number_within(0..=3, "the optimization level", text)?);
        Ok(())
    }

    pub fn set_max_registers(&mut self, text: &str) -> Result<()> {
        self.gpu.max_registers = Some(number_within(1..=255, "the register limit", text)?);
        Ok(())
    }

    /// In a build of several languages, each takes the last standard that is its own.
    pub fn set_standard(&mut self, standard: &str, language: &Language) {
        if (language.has_standard)(standard) {
            self.code.standard = Some(standard.to_owned());
        }
    }
}

fn number_within(range: RangeInclusive<u32>, what: &str, text: &str) -> Result<u32> {
    match text.trim().parse() {
        Ok(number) if range.contains(&number) => Ok(number),
        _ => bail!("{what} is `{text}`, but must be from {} to {}", range.start(), range.end()),
    }
}

#[cfg(test)]
#[test]
fn rust_s_targets_get_llvm_s_names() {
    for (rust, llvm) in [
        ("riscv64gc-unknown-linux-gnu", "riscv64-unknown-linux-gnu"),
        ("aarch64-unknown-linux-gnu", "aarch64-unknown-linux-gnu"),
        ("aarch64-apple-ios-sim", "aarch64-apple-ios-simulator"),
        ("x86_64-pc-windows-gnullvm", "x86_64-pc-windows-gnu"),
    ] {
        let host = HostOptions { triple: Some(rust.to_owned()), ..HostOptions::default() };
        assert_eq!(host.llvm_triple().unwrap(), llvm);
    }
}
