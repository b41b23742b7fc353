//! The flags of nvcc and its tools, with what each becomes for clang. See [`crate::tools::flags`].

use super::arch_flags;
use crate::Result;
use crate::error::bail;
use crate::model::options::{Options, PathFlag, Runtime};
use crate::tools::flags::Form::{Family, Glued, Numbered, Operand, Switch, WithOperand};
use crate::tools::flags::Property::{
    AccountedOperand, ForHostPass, ForPreprocessor, HostCompiler, InputLanguage, SameInEveryLink, Unaccountable,
};
use crate::tools::flags::scan::{Dialect, borrowed};
use crate::tools::flags::shared::CHOOSES_OUTPUTS;
use crate::tools::flags::{Flag, Given, Table};
use crate::tools::gnu;
use crate::tools::gnu::flags::{AS_INCLUDE, AS_PATH};

/// nvcc also has the preprocessor's flags of gcc.
pub const DIALECT: Dialect = Dialect::of(&[FLAGS, gnu::flags::FLAGS]);
pub const DIALECT_OF_CLANG: Dialect = Dialect { translates: FLAGS, own: &[gnu::flags::FLAGS] };
/// For the command lines of cicc, ptxas and the other tools that nvcc runs.
pub const DIALECT_OF_TOOLS: Dialect = Dialect::of(&[TOOLS_FLAGS, gnu::flags::FLAGS]);

const EQUIVALENT: &str = "becomes its equivalent";
const AS_ARCH: &str = "counts as `arch`, with just the images that it names";
const TO_FATBINARY: &str = "goes to fatbinary";
const PASSED_TO_LINK: &str = "is passed on, to the device link too";
const ONLY_TO_NVRTC: &str = "is dropped, but NVRTC gets it";
const ONLY_TO_LINK: &str = "is passed to the device link alone";

pub const FLAGS: Table = &[
    // Outputs.
    Flag::new(Switch, &["--ptx", "--cubin", "--fatbin", "--cuda", "--ltoir", "--optix-ir", "--lib", "--run"])
        .refused(CHOOSES_OUTPUTS)
        .for_any_compiler(),
    Flag::new(Switch, &["-dlink", "--device-link", "--dryrun", "--keep", "--keep-dir", "-fdevice-syntax-only"])
        .refused(CHOOSES_OUTPUTS)
        .for_any_compiler(),
    Flag::new(Switch, &["--output-file", "-odir", "--output-directory", "--dependency-output"])
        .refused(CHOOSES_OUTPUTS)
        .for_any_compiler(),
    Flag::new(Family, &["--generate-dependencies", "--generate-nonsystem-dependencies"])
        .refused(CHOOSES_OUTPUTS)
        .for_any_compiler(),
    // Paths. Unlike gcc and clang, nvcc splits them at commas.
    Flag::new(Glued, &["-I"]).taken(AS_INCLUDE, |options, given| add_paths(PathFlag::Include, options, given)),
    Flag::new(Operand, &["--include-path", "--include-directory"])
        .taken(AS_INCLUDE, |options, given| add_paths(PathFlag::Include, options, given)),
    Flag::new(Glued, &["-isystem", "--system-include"])
        .taken(AS_PATH, |options, given| add_paths(PathFlag::SystemInclude, options, given)),
    Flag::new(Operand, &["-include", "--pre-include"])
        .taken(AS_PATH, |options, given| add_paths(PathFlag::ForcedInclude, options, given)),
    // Flags that stand for one of kdump's options.
    Flag::new(Operand, &["-arch", "--gpu-architecture"]).taken(AS_ARCH, arch_flags::add_arch).for_any_compiler(),
    Flag::new(Operand, &["-code", "--gpu-code"]).taken(AS_ARCH, arch_flags::add_code).for_any_compiler(),
    Flag::new(Operand, &["-gencode", "--generate-code"])
        .taken(AS_ARCH, arch_flags::add_generated_code)
        .for_any_compiler(),
    Flag::new(Operand, &["--cuda-gpu-arch", "--offload-arch"]).taken("counts as `arch`", add_arch).for_any_compiler(),
    Flag::new(Switch, &["--use_fast_math"]).taken("counts as `fast_math`", set_fast_math).for_any_compiler(),
    Flag::new(Operand, &["-maxrregcount"]).taken("counts as `max_registers`", set_max_registers).for_any_compiler(),
    Flag::new(Switch, &["-G", "--device-debug", "--cuda-noopt-device-debug"])
        .taken("counts as `device_debug`", set_debug)
        .for_any_compiler(),
    Flag::new(Switch, &["-dc", "--device-c", "-fgpu-rdc"])
        .taken("counts as `relocatable`", turn_on_relocatable)
        .for_any_compiler(),
    Flag::new(Operand, &["-rdc", "--relocatable-device-code"])
        .taken("counts as `relocatable`", set_relocatable)
        .for_any_compiler(),
    Flag::new(Switch, &["-dlto", "--dlink-time-opt"]).taken("counts as `lto`", turn_on_lto).for_any_compiler(),
    Flag::new(WithOperand("cu"), &["-x"])
        .taken("counts as `language_for` with `cu`", |_, _| Ok(()))
        .for_any_compiler()
        .with(&[InputLanguage]),
    Flag::new(Operand, &["-cudart"]).taken("counts as `cudart`", set_runtime).for_any_compiler(),
    Flag::new(Operand, &["-ccbin", "--compiler-bindir"])
        .taken(PASSED_TO_LINK, set_host_compiler)
        .translated(ONLY_TO_LINK, set_host_compiler)
        .with(&[HostCompiler]),
    // kdump writes line tables anyway, and runs the sub-commands side by side itself, within Cargo's limit.
    Flag::new(Switch, &["-lineinfo", "--generate-line-info", "-gline-tables-only"]).dropped().for_any_compiler(),
    Flag::new(Numbered, &["-t", "--threads"]).dropped().for_any_compiler(),
    Flag::new(Operand, &["-time", "-fdevice-time-trace"])
        .taken("is dropped with a warning, since only a whole run of nvcc honours it", warn_of_timing)
        .for_any_compiler(),
    // The level of host code, which is 3 unless one of these gives it.
    Flag::new(Family, &["-O"]).taken("is passed on, and sets the level of host code", pass_on_host_level),
    Flag::new(Operand, &["--optimize"]).taken("is passed on, and sets the level of host code", pass_on_host_level),
    Flag::new(Family, &["-Ofc", "-Ofast-"]),
    // Flags for other tools.
    Flag::new(Operand, &["-Xcompiler", "--compiler-options"])
        .taken("is passed on", pass_on_host_flags)
        .translated("goes to the host pass", add_host_flags),
    Flag::new(Operand, &["-Xptxas", "--ptxas-options", "-Xcuda-ptxas"]).translated("goes to ptxas", add_ptxas_flags),
    Flag::new(Operand, &["-Xfatbin", "--fatbin-options"]).taken(TO_FATBINARY, add_bundler_flags).for_any_compiler(),
    Flag::new(Operand, &["-compress-mode"]).taken(TO_FATBINARY, add_bundler_flags).for_any_compiler(),
    Flag::new(Switch, &["--no-compress"]).taken(TO_FATBINARY, add_bundler_flags).for_any_compiler(),
    Flag::new(Operand, &["-Xnvlink", "--nvlink-options"]).taken(ONLY_TO_LINK, add_link_flag).for_any_compiler(),
    // These are passed on. Their rows only keep their operands from being read as flags.
    Flag::new(Operand, &["--archive-options", "--linker-options"]).for_any_compiler(),
    // Flags that clang spells in another way.
    Flag::new(Operand, &["--default-stream"]).translated(EQUIVALENT, translate_default_stream),
    Flag::new(Operand, &["--fmad"]).translated(EQUIVALENT, set_numeric),
    Flag::new(Operand, &["--ftz"]).translated(EQUIVALENT, set_numeric),
    Flag::new(Operand, &["--prec-div"]).translated(EQUIVALENT, set_numeric),
    Flag::new(Operand, &["--prec-sqrt"]).translated(EQUIVALENT, set_numeric),
    // Alone, or with a warning's name, `-Werror` is clang's own flag.
    Flag::new(WithOperand("all-warnings"), &["-Werror"])
        .translated(EQUIVALENT, |options, _| add_flag("-Werror", options)),
    Flag::new(Switch, &["--disable-warnings"]).translated(EQUIVALENT, |options, _| add_flag("-w", options)),
    Flag::new(Switch, &["--resource-usage", "-res-usage"]).translated(EQUIVALENT, ask_for_resource_usage),
    // Flags for what clang does anyway, or has no use for.
    Flag::new(Switch, &["--expt-relaxed-constexpr", "--extended-lambda", "--expt-extended-lambda"])
        .dropped_in_translation(),
    Flag::new(Switch, &["--allow-unsupported-compiler", "--forward-unknown-to-host-compiler"]).dropped_in_translation(),
    Flag::new(Switch, &["-Wno-deprecated-gpu-targets"]).dropped_in_translation(),
    Flag::new(Operand, &["-Xcicc", "-Xcudafe", "--split-compile"]).dropped_in_translation(),
    Flag::new(Operand, &["-diag-suppress"]).translated(ONLY_TO_NVRTC, keep_for_nvrtc),
    Flag::new(Switch, &["--restrict", "--extra-device-vectorization"]).translated(ONLY_TO_NVRTC, keep_for_nvrtc),
];

const TOOLS_FLAGS: Table = &[
    Flag::new(Family, &["--source-in-ptx", "-show-src"]).with(&[Unaccountable]),
    Flag::new(Operand, &["--host-ccbin", "--orig_src_file_name", "--orig_src_path_name", "-nvvmpath"])
        .with(&[AccountedOperand]),
    Flag::new(Operand, &["--gen_c_file_name", "--stub_file_name", "--gen_device_file_name"]).with(&[ForHostPass]),
    Flag::new(Operand, &["--register-link-binaries"]).with(&[SameInEveryLink]),
];

fn keep_for_nvrtc(options: &mut Options, given: &Given<'_>) -> Result<()> {
    options.gpu.nvrtc_flags.push(given.words.join("="));
    Ok(())
}

fn add_paths(flag: PathFlag, options: &mut Options, given: &Given<'_>) -> Result<()> {
    options.paths.extend(given.operand.split(',').map(|path| (flag, path.to_owned())));
    Ok(())
}

fn add_arch(options: &mut Options, given: &Given<'_>) -> Result<()> {
    options.arch_lists.push(given.operand.to_owned());
    Ok(())
}

/// To nvcc, zero means as few as the architecture allows.
fn set_max_registers(options: &mut Options, given: &Given<'_>) -> Result<()> {
    if given.operand != "0" {
        return options.set_max_registers(given.operand);
    }
    options.gpu.max_registers = Some(0);
    Ok(())
}

fn turn_on_lto(options: &mut Options, _: &Given<'_>) -> Result<()> {
    options.gpu.lto = true;
    Ok(())
}

fn warn_of_timing(options: &mut Options, given: &Given<'_>) -> Result<()> {
    options.warnings.push(format!(
        "the flag `{}` is ignored, since kdump runs nvcc's tools itself; the stage `log` has their times",
        given.words[0]
    ));
    Ok(())
}

fn add_bundler_flags(options: &mut Options, given: &Given<'_>) -> Result<()> {
    match given.name {
        "compress-mode" => options.gpu.bundler_flags.push(format!("--compress-mode={}", given.operand)),
        "no-compress" => options.gpu.bundler_flags.push("-compress=false".into()),
        _ => options.gpu.bundler_flags.extend(given.items()),
    }
    Ok(())
}

fn add_link_flag(options: &mut Options, given: &Given<'_>) -> Result<()> {
    options.gpu.link_flags.push(format!("-Xnvlink={}", given.operand));
    Ok(())
}

fn set_fast_math(options: &mut Options, _: &Given<'_>) -> Result<()> {
    options.code.fast_math = true;
    Ok(())
}

fn set_debug(options: &mut Options, _: &Given<'_>) -> Result<()> {
    options.gpu.debug = true;
    Ok(())
}

fn turn_on_relocatable(options: &mut Options, _: &Given<'_>) -> Result<()> {
    options.gpu.relocatable = true;
    Ok(())
}

fn set_relocatable(options: &mut Options, given: &Given<'_>) -> Result<()> {
    options.gpu.relocatable = given.is_true()?;
    Ok(())
}

fn set_runtime(options: &mut Options, given: &Given<'_>) -> Result<()> {
    options.gpu.runtime = Some(Runtime::choose("cudart", given.operand)?);
    Ok(())
}

fn set_host_compiler(options: &mut Options, given: &Given<'_>) -> Result<()> {
    options.host.compiler = Some(given.operand.to_owned());
    Ok(())
}

fn pass_on_host_level(options: &mut Options, given: &Given<'_>) -> Result<()> {
    options.host.has_level = true;
    given.pass_on(options);
    Ok(())
}

fn pass_on_host_flags(options: &mut Options, given: &Given<'_>) -> Result<()> {
    options.host.has_level |= given.items().iter().any(|flag| flag.starts_with("-O"));
    given.pass_on(options);
    Ok(())
}

fn add_host_flags(options: &mut Options, given: &Given<'_>) -> Result<()> {
    let items = given.items();
    for argument in gnu::flags::DIALECT.scan(&borrowed(&items)) {
        // nvcc preprocesses device code with the host compiler too.
        if argument.has(ForPreprocessor) {
            gnu::flags::DIALECT.apply(argument.words, given.language, options)?;
        } else {
            options.host.flags.extend(argument.words.iter().map(|&word| word.to_owned()));
        }
    }
    Ok(())
}

fn add_ptxas_flags(options: &mut Options, given: &Given<'_>) -> Result<()> {
    options.gpu.assembler_flags.extend(given.items());
    Ok(())
}

fn translate_default_stream(options: &mut Options, given: &Given<'_>) -> Result<()> {
    match given.operand {
        "per-thread" => add_flag("-fgpu-default-stream=per-thread", options),
        "legacy" | "null" => Ok(()),
        _ => bail!("the flag `{}` must name one of: legacy, null, per-thread", given.words.join(" ")),
    }
}

fn set_numeric(options: &mut Options, given: &Given<'_>) -> Result<()> {
    options.gpu.numerics.insert(given.name.to_owned(), given.is_true()?);
    Ok(())
}

fn add_flag(flag: &str, options: &mut Options) -> Result<()> {
    options.flags.push(flag.to_owned());
    Ok(())
}

fn ask_for_resource_usage(options: &mut Options, _: &Given<'_>) -> Result<()> {
    options.gpu.assembler_flags.push("-v".into());
    Ok(())
}

#[cfg(test)]
mod tests;
