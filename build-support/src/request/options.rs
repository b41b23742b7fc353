//! The options of one unit, with one meaning for every compiler.

use std::collections::BTreeMap;

use super::{Key, Request, Setting};
use crate::Result;
use crate::arch::words_of;
use crate::environment::Environment;
use crate::error::{bail, error};
use crate::language::Language;
use crate::named::named_enum;
use crate::parse::ptx;
use crate::tag::Tagging;

named_enum! {
    pub enum Compiler {
        Nvcc = "nvcc",
        Clang = "clang",
        Cc = "cc",
        Rustc = "rustc",
        Llvm = "llvm",
        Mlir = "mlir",
    }
}

impl Compiler {
    /// Reads a person's choice. Only CUDA, C and C++ leave one.
    pub fn chosen(what: &str, name: &str) -> Result<Self> {
        let compiler = Self::from_name(&name.trim().to_lowercase()).filter(|&compiler| compiler <= Compiler::Cc);
        compiler.ok_or_else(|| error!("{what} is `{name}`, but must be one of: nvcc, clang, cc"))
    }
}

named_enum! {
    /// How a library links the CUDA runtime.
    pub enum Runtime {
        Static = "static",
        Shared = "shared",
        None = "none",
    }
}

named_enum! {
    /// A flag whose operand is a path. Both compilers spell these alike.
    pub enum PathFlag {
        Include = "-I",
        SystemInclude = "-isystem",
        ForcedInclude = "-include",
    }
}

/// What delivered code says about its source lines. The cache holds the relative form in any case.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum LineTables {
    #[default]
    Relative,
    Absolute,
    Stripped,
}

#[derive(Clone, Debug, Default)]
pub struct Options {
    /// The lists of architectures that were asked for, still as text.
    pub arch_lists: Vec<String>,
    pub paths: Vec<(PathFlag, String)>,
    /// `NAME` or `NAME=VALUE`.
    pub defines: Vec<String>,
    /// Passed to the chosen compiler as they are.
    pub flags: Vec<String>,
    /// On the clang route, flags for ptxas and for host code alone. nvcc forwards these itself.
    pub ptxas_flags: Vec<String>,
    pub host_flags: Vec<String>,
    pub standard: Option<String>,
    pub opt_level: Option<u32>,
    /// A raw flag gives nvcc's host code an optimization level.
    pub has_host_level: bool,
    pub fast_math: bool,
    /// On the clang route, the last values of nvcc's `fmad`, `ftz`, `prec-div` and `prec-sqrt`. They beat `fast_math`.
    pub numerics: BTreeMap<String, bool>,
    pub max_registers: Option<u32>,
    pub warnings_as_errors: bool,
    pub device_debug: bool,
    pub relocatable: bool,
    pub incremental: bool,
    /// The newest PTX version allowed, times ten.
    pub max_ptx: Option<u32>,
    pub line_tables: LineTables,
    pub runtime: Option<Runtime>,
    pub host_compiler: Option<String>,
    pub host_target: Option<String>,
    pub namespace: String,
    pub tagging: Tagging,
    pub mlir_pipeline: Option<String>,
    /// `LINE` or `FILE:LINE` of the loop to mark.
    pub mark_line: Option<String>,
}

impl Request {
    /// The compiler that was asked for, if any. The variable beats the builder.
    pub fn compiler(&self, environment: &Environment) -> Result<Option<Compiler>> {
        let variable = environment.text("KDUMP_COMPILER").map(|name| Compiler::chosen("KDUMP_COMPILER", &name));
        variable.or(self.values(Key::Compiler).last().map(|name| Compiler::chosen("the compiler", name))).transpose()
    }
}

impl Options {
    /// Folds the settings of one source. Of two for the same option, the later wins.
    pub fn new(settings: &[&Setting], language: Language, compiler: Compiler) -> Result<Self> {
        let mut options = Self::default();
        let (mut flags, mut own_archs) = (Vec::new(), Vec::new());
        let (mut line_tables, mut absolute_paths) = (true, false);
        for Setting { key, value, only } in settings {
            if value.contains('\0')
                || (!matches!(key, Key::File | Key::Dir | Key::MlirPipeline) && value.contains('\n'))
            {
                bail!("the {key} {value:?} holds a line break or a NUL, which no compiler accepts");
            }
            let is_on = value == "true";
            match key {
                Key::Dir | Key::File | Key::NamedFile | Key::Exclude | Key::Compiler | Key::Cc | Key::Cxx => {}
                Key::Include => options.paths.push((PathFlag::Include, value.clone())),
                Key::Define if value.is_empty() || value.starts_with('=') => bail!("the define `{value}` has no name"),
                Key::Define => options.defines.push(value.clone()),
                Key::Flag => flags.push(value.as_str()),
                Key::NvccFlag => flags.extend((compiler == Compiler::Nvcc).then_some(value.as_str())),
                Key::ClangFlag => flags.extend((compiler == Compiler::Clang).then_some(value.as_str())),
                Key::Arch if words_of(value).next().is_none() => {
                    bail!("`{value}` names no architecture; write one like sm_80")
                }
                Key::Arch if only.is_empty() => options.arch_lists.push(value.clone()),
                Key::Arch => own_archs.push(value.clone()),
                Key::Standard => options.set_standard(value, language),
                Key::OptLevel => options.opt_level = Some(number("the optimization level", value, 0..=3)?),
                Key::FastMath => options.fast_math = is_on,
                Key::MaxRegisters => options.set_max_registers(value)?,
                Key::WarningsAsErrors => options.warnings_as_errors = is_on,
                Key::DeviceDebug => options.device_debug = is_on,
                Key::Relocatable => options.relocatable = is_on,
                Key::Incremental => options.incremental = is_on,
                Key::MaxPtx => {
                    let version = ptx::parse_version(value);
                    options.max_ptx =
                        Some(version.ok_or_else(|| error!("`{value}` is not a PTX version; write one like 8.4"))?);
                }
                Key::LineTables => line_tables = is_on,
                Key::AbsolutePaths => absolute_paths = is_on,
                Key::Runtime => options.runtime = Some(Runtime::choose("cudart", value)?),
                Key::HostCompiler => options.host_compiler = Some(value.clone()),
                Key::HostTarget => options.host_target = Some(value.clone()),
                Key::Namespace => options.namespace.clone_from(value),
                Key::Tag => options.tagging.add_function(value)?,
                Key::TagAttribute => options.tagging.attributes.push(value.clone()),
                Key::MlirPipeline => options.mlir_pipeline = Some(value.clone()).filter(|_| language == Language::Mlir),
                Key::MarkLine => options.mark_line = Some(value.clone()),
            }
        }
        options.take_flags(&flags, language, compiler)?;
        if !own_archs.is_empty() {
            options.arch_lists = own_archs;
        }
        options.line_tables = match (line_tables, absolute_paths) {
            (false, _) if options.device_debug => {
                bail!("device debugging needs line tables; turn one of the two options off")
            }
            (false, _) => LineTables::Stripped,
            (true, true) => LineTables::Absolute,
            (true, false) => LineTables::Relative,
        };
        Ok(options)
    }

    /// Folds the settings that hold for every CUDA source.
    pub fn for_all(settings: &[Setting], compiler: Compiler) -> Result<Self> {
        Self::new(
            &settings.iter().filter(|setting| setting.only.is_empty()).collect::<Vec<_>>(),
            Language::Cuda,
            compiler,
        )
    }

    pub(super) fn set_max_registers(&mut self, value: &str) -> Result<()> {
        self.max_registers = Some(number("the register limit", value, 1..=255)?);
        Ok(())
    }

    /// In a build of several languages, each takes the last standard that is its own.
    pub(super) fn set_standard(&mut self, standard: &str, language: Language) {
        if language.has_standard(standard) {
            self.standard = Some(standard.to_owned());
        }
    }
}

fn number(what: &str, text: &str, range: std::ops::RangeInclusive<u32>) -> Result<u32> {
    let number = text.trim().parse().ok().filter(|number| range.contains(number));
    number.ok_or_else(|| error!("{what} is `{text}`, but must be from {} to {}", range.start(), range.end()))
}
