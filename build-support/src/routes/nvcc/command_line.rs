//! The flags that nvcc gets for a unit.

use crate::Result;
use crate::model::options::LineTables;
use crate::os::platform;
use crate::tools::draft::{Draft, PreprocessorFlag, Product};
use crate::tools::flags::Property;
use crate::tools::flags::scan::borrowed;
use crate::tools::probe::options_files;
use crate::tools::words;
use crate::vendors::nvidia::arch::Arch;
use crate::vendors::nvidia::flags::DIALECT;

/// What one run of nvcc is to make.
#[derive(Clone, Copy, PartialEq)]
pub enum Goal {
    Cubin(Arch),
    Object,
    DeviceLink,
}

impl Goal {
    /// nvcc is asked about one cubin at a time, so that no architecture's code depends on which others there are.
    pub fn all_of(draft: &Draft<'_, '_>) -> Vec<Self> {
        match draft.spec.product {
            Product::Code => Arch::among(&draft.spec.targets).into_iter().map(Goal::Cubin).collect(),
            Product::Object => vec![Goal::Object],
            Product::Link => vec![Goal::DeviceLink],
        }
    }
}

/// All flags except those for the mode and the files. A shell could mangle the operands of the preprocessor's flags, so
/// the caller says what stands for each.
pub fn flags(
    draft: &Draft<'_, '_>,
    goal: Goal,
    mut operand_of: impl FnMut(&PreprocessorFlag) -> String,
) -> Result<Vec<String>> {
    let options = &draft.spec.options;
    let mut args = architecture_flags(&Arch::among(&draft.spec.targets), goal, options.gpu.lto);
    // `-O` is for host code alone. Device code is optimized fully unless its tools are told otherwise.
    if !options.host.has_level {
        args.push(options.level_flag());
    }
    if options.gpu.debug {
        args.push("-G".into());
    } else {
        if let Some(level @ 0..=2) = options.code.opt_level {
            args.extend(words![format!("-Xcicc=-O{level}"), format!("-Xptxas=-O{level}")]);
        }
        args.push("-lineinfo".into());
    }
    if !matches!(goal, Goal::Cubin(_)) && platform::NEEDS_PIC {
        args.push("-Xcompiler=-fPIC".into());
        if options.code.line_tables != LineTables::Stripped {
            args.push("-Xcompiler=-g1".into());
        }
    }
    if let Some(standard) = &options.code.standard {
        args.push(format!("-std={}", standard.replace("gnu", "c")));
    }
    if options.code.fast_math {
        args.push("--use_fast_math".into());
    }
    if let Some(limit) = options.gpu.max_registers {
        args.push(format!("-maxrregcount={limit}"));
    }
    if options.code.warnings_as_errors {
        args.push("-Werror=all-warnings".into());
    }
    if options.gpu.relocatable {
        args.push("-rdc=true".into());
    }
    if !matches!(goal, Goal::Cubin(_)) {
        args.extend(options.gpu.bundler_flags.iter().map(|flag| format!("-Xfatbin={flag}")));
    }
    // cl is put on nvcc's `PATH` instead.
    if let Some(compiler) = host_compiler(draft)?.filter(|_| !platform::USES_MSVC) {
        args.push(format!("-ccbin={compiler}"));
    }
    for given in &draft.preprocessor_flags {
        args.extend(words![given.flag, operand_of(given)]);
    }
    args.extend_from_slice(&options.flags);
    Ok(args)
}

fn architecture_flags(all: &[Arch], goal: Goal, lto: bool) -> Vec<String> {
    let generate = |from: &str, codes: &str| words!["-gencode", format!("arch=compute_{from},code=[{codes}]")];
    let machine_code = |arch: &Arch| generate(&arch.ptx_code(), &format!("sm_{}", arch.code()));
    match goal {
        Goal::Cubin(arch) => machine_code(&arch),
        Goal::DeviceLink => {
            let mut args: Vec<_> = all.iter().filter(|arch| can_be_linked(arch)).flat_map(machine_code).collect();
            args.extend(lto.then(|| "-dlto".to_owned()));
            args
        }
        Goal::Object => all.iter().flat_map(|arch| generate(&arch.ptx_code(), &images_of(*arch, all, lto))).collect(),
    }
}

/// PTX alone is linked by the driver.
fn can_be_linked(arch: &Arch) -> bool {
    arch.embeds_cubin() || arch.images.lto
}

/// Such as `sm_80,compute_80`. As with nvcc's `-dlto`, IR takes the cubin's place, unless both were named.
fn images_of(arch: Arch, all: &[Arch], lto: bool) -> String {
    let replaces_cubin = lto && !arch.images.lto && arch.images.from.is_none() && arch.embeds_cubin();
    let kinds = [
        ("sm", arch.embeds_cubin() && !replaces_cubin),
        ("lto", arch.images.lto || replaces_cubin),
        ("compute", arch.embeds_ptx(all)),
    ];
    let wanted = kinds.iter().filter(|(_, is_wanted)| *is_wanted);
    wanted.map(|(kind, _)| format!("{kind}_{}", arch.code())).collect::<Vec<_>>().join(",")
}

/// Older releases of nvcc ignore `NVCC_CCBIN`, so it is passed as the flag, unless nvcc gets that in another way.
pub fn host_compiler(draft: &Draft<'_, '_>) -> Result<Option<String>> {
    let options = &draft.spec.options;
    let environment = draft.prober.environment;
    let named = environment.text("NVCC_CCBIN");
    if options.host.compiler.is_some() || named.is_none() {
        return Ok(options.host.compiler.clone());
    }
    let mut words = options.flags.clone();
    for (name, value) in environment.keyed()? {
        if name.starts_with("NVCC_") && name.ends_with("_FLAGS") {
            words.extend(value.split_whitespace().map(str::to_owned));
        }
    }
    let words = options_files::follow(draft.prober, words).words;
    let has_flag = DIALECT.scan(&borrowed(&words)).iter().any(|argument| argument.has(Property::HostCompiler));
    Ok(if has_flag { None } else { named })
}

/// The operands of these flags. Each is a list that is glued to its flag, or follows it or an equals sign.
pub fn operands<'a>(words: &'a [String], flags: &[&str]) -> Vec<&'a str> {
    let mut lists = Vec::new();
    for (position, word) in words.iter().enumerate() {
        match flags.iter().find_map(|flag| word.strip_prefix(flag)) {
            Some("") => lists.extend(words.get(position + 1).map(String::as_str)),
            Some(glued) => lists.push(glued.trim_start_matches('=')),
            None => {}
        }
    }
    lists.into_iter().flat_map(|list| list.split(',')).collect()
}

/// The folders that these words of nvcc's or of nvlink's have searched for libraries.
pub fn library_folders(words: &[String]) -> Vec<&str> {
    operands(words, &["-L", "--library-path", "/LIBPATH:"])
}

/// The libraries that they name. Other flags that start alike give names that no library has.
pub fn library_names(words: &[String]) -> Vec<&str> {
    operands(words, &["-l", "--library"])
}
