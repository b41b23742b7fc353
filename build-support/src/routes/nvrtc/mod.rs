//! CUDA through NVRTC, NVIDIA's compiler as a library. One step makes the PTX and the cubin of an architecture.
//!
//! `find` finds the library without loading it, `library` calls it on one of the `workers`, and `scanner` says what it depended on. `outputs`
//! brings what it made into the form that is stored. This may import what `routes` may.

mod find;
mod library;
mod outputs;
mod scanner;
mod workers;

pub use self::find::Installation;
use super::nvcc::{CUDA, CUDA_TRIAL};
use super::{Finding, Route, Search, Toolchain, Trial};
use crate::Result;
use crate::error::bail;
use crate::model::action::{Action, Reads, Work};
use crate::model::environment::variables::FOR_NVRTC;
use crate::model::options::{LineTables, Options, PathFlag};
use crate::model::request::SettingKey;
use crate::model::roots::{self, Roots};
use crate::model::stage::Stage;
use crate::model::step::{Command, Output, Step, Tool};
use crate::tools::draft::{Draft, Product};
use crate::tools::gnu::listed::folder_of;
use crate::tools::probe::Prober;
use crate::tools::words;
use crate::vendors::Vendors;
use crate::vendors::nvidia::arch::Arch;
use crate::vendors::nvidia::flags::{DIALECT_OF_CLANG, DIALECT_OF_TOOLS};
use crate::vendors::nvidia::{images, ptx_output, toolkit};

/// These start the arguments of a step that name paths. The first argument is its source.
const INCLUDE: &str = "--include-path=";
const PRE_INCLUDE: &str = "--pre-include=";
/// These two are kdump's own. They stand for what NVRTC is told by calls, and not by options.
const PROGRAM_NAME: &str = "--program-name=";
const NAME_EXPRESSION: &str = "--name-expression=";

/// From this release on, private names can be kept free of the process's id, and the driver's own cache can be bypassed.
const FIRST_WITH_SEED: [u32; 2] = [12, 9];

pub static ROUTE: Route = Route {
    dialect: DIALECT_OF_CLANG,
    own_settings: &[SettingKey::NameExpression],
    actions_on_request: &[&DISASSEMBLE],
    trial: Trial { later_stages: &[], ..CUDA_TRIAL },
    ..Route::new("nvrtc", &[&CUDA], find)
};

static COMPILE: Action = Action {
    work: Work::Library(library::compile),
    reads: Reads::Discovers(scanner::SCANNER),
    sort_messages: outputs::sort_messages,
    finish: outputs::finish,
    ..Action::tool("nvrtc")
};

static DISASSEMBLE: Action = Action { finish: outputs::name_files_as_in_ptx, ..Action::tool("disassemble-nvrtc") };

fn find(prober: &mut Prober<'_>, _: &Search<'_>) -> Result<Finding> {
    match Installation::find(prober) {
        Some(installation) => Finding::of(installation),
        None => Ok(Finding::Missing(format!("NVRTC was not found. {}", find::GET_NVRTC))),
    }
}

impl Toolchain for Installation {
    fn version(&self) -> &str {
        &self.version
    }

    fn plan(&self, draft: &mut Draft<'_, '_>, _: Vendors) -> Result<()> {
        if draft.spec.options.gpu.lto {
            bail!("only nvcc can compile for link-time optimization; set KDUMP_COMPILER=nvcc, or turn `lto` off");
        }
        if draft.spec.product != Product::Code {
            bail!("NVRTC compiles no host code, and so makes no object or library; use nvcc or clang for that");
        }
        draft.prober.variables.extend(FOR_NVRTC);
        if let Some(name) = FOR_NVRTC.iter().find(|name| draft.prober.environment.path(name).is_some()) {
            draft.graph.uncacheable = Some(format!("{name} is set, and kdump cannot tell what NVRTC makes of it"));
        }
        let arguments = self.arguments(draft)?;
        for arch in Arch::among(&draft.spec.targets) {
            self.plan_arch(draft, arch, &arguments)?;
        }
        images::plan_fatbin(draft)
    }

    fn add_roots(&self, roots: &mut Roots) {
        roots.add(roots::CUDA, &self.root);
    }
}

impl Installation {
    fn plan_arch(&self, draft: &mut Draft<'_, '_>, arch: Arch, arguments: &[String]) -> Result<()> {
        if arch.images.from.is_some() {
            bail!("only nvcc can make {arch} from compute_{}; name the same architecture twice", arch.ptx_code());
        }
        let branch = arch.target().branch();
        let [ptx, cubin] = [images::ptx_file(arch), images::cubin_file(arch)];
        let args = [arguments, &[format!("--gpu-architecture={arch}")]].concat();
        let command = Command { program: draft.portable(&self.library)?, args, in_package: true, ..Command::default() };
        let tool = Tool { files: vec![self.library.clone(), self.builtins.clone()], ..Tool::default() };
        let outputs = [vec![ptx_output::new(draft, &branch, &ptx)], images::assembler_outputs(arch)].concat();
        draft.add(Step { tool: Some(tool), outputs, ..Step::new(&COMPILE, &branch, command) });

        let sass = format!("{branch}.sass");
        let args = words!["--print-code", "--print-line-info-inline", cubin];
        let mut step = images::toolkit_step(draft, &DISASSEMBLE, &branch, "nvdisasm", args)?;
        step.command.stdout = Some(sass.clone());
        draft.add(Step { inputs: vec![cubin, ptx], ..step.with_output(Output::of_stage(Stage::Sass, &sass)) });
        Ok(())
    }

    /// All but the architecture.
    fn arguments(&self, draft: &mut Draft<'_, '_>) -> Result<Vec<String>> {
        let options = &draft.spec.options;
        let source = draft.graph.source.clone();
        let mut args = vec![source.clone()];
        let is_generated = options.generated.is_some() && source.starts_with(&roots::root(roots::OUT_DIR));
        if is_generated {
            // Its folder is another in each run, and NVRTC would write that into the code.
            args.push(format!("{PROGRAM_NAME}/{}", roots::label(&source)));
            args.push(format!("{INCLUDE}{}", folder_of(&source)));
        }
        for flag in &draft.preprocessor_flags {
            let start = match PathFlag::from_name(flag.flag) {
                Some(PathFlag::ForcedInclude) => PRE_INCLUDE,
                Some(_) => INCLUDE,
                None => flag.flag,
            };
            args.push(format!("{start}{}", flag.operand));
        }
        let headers = toolkit::find_if_sound(draft.prober).map_or(self.root.clone(), |toolkit| toolkit.clang_root);
        for folder in ["include", "include/cccl"].map(|name| headers.join(name)) {
            if draft.prober.trail.is_folder(&folder) {
                args.push(format!("{INCLUDE}{}", draft.portable(&folder)?));
            }
        }
        if self.release >= FIRST_WITH_SEED {
            args.extend(words!["--no-cache", format!("--frandom-seed={}", draft.seed())]);
        }
        args.extend(code_flags(options)?);
        args.extend(options.gpu.name_expressions.iter().map(|text| format!("{NAME_EXPRESSION}{text}")));
        draft.check_cacheability(&options.gpu.assembler_flags, DIALECT_OF_TOOLS);
        Ok(args)
    }
}

fn code_flags(Options { code, gpu, flags: raw_flags, .. }: &Options) -> Result<Vec<String>> {
    let may_read_files = |flag: &&String| {
        let name = flag.split('=').next().unwrap_or_default();
        let names_files = ["pch", "include", "bundled-headers"].iter().any(|word| name.contains(word));
        name.starts_with("-I") || (name.starts_with('-') && !name.starts_with("-D") && names_files)
    };
    // NVRTC would skip the blank, and obey a flag that kdump has not recognized.
    if let Some(flag) = raw_flags.iter().find(|flag| flag.starts_with(char::is_whitespace)) {
        bail!("the flag `{flag}` starts with a blank; leave that out");
    }
    if let Some(flag) = raw_flags.iter().find(may_read_files) {
        bail!("the flag `{flag}` cannot be used with NVRTC: kdump could not tell which files it reads");
    }
    let switches = [
        (!gpu.debug && code.line_tables != LineTables::Stripped, "--generate-line-info"),
        (gpu.debug, "--device-debug"),
        (gpu.relocatable, "--relocatable-device-code=true"),
        (code.fast_math, "--use_fast_math"),
    ];
    let mut flags: Vec<_> = switches.iter().filter(|(is_on, _)| *is_on).map(|(_, flag)| flag.to_string()).collect();
    flags.extend(code.standard.as_ref().map(|standard| format!("--std={standard}")));
    flags.extend(gpu.max_registers.map(|limit| format!("--maxrregcount={limit}")));
    flags.extend(gpu.numerics.iter().map(|(name, is_on)| format!("--{name}={is_on}")));
    let for_assembler = code.opt_level.map(|level| format!("-O{level}")).into_iter().chain(gpu.assembler_flags.clone());
    flags.extend(for_assembler.chain([images::REPORT_FLAG.to_owned()]).map(|flag| format!("--ptxas-options={flag}")));
    if code.warnings_as_errors {
        flags.push(library::WARNINGS_AS_ERRORS.to_owned());
    }
    flags.extend_from_slice(&gpu.nvrtc_flags);
    let mut raw_flags = raw_flags.iter();
    while let Some(flag) = raw_flags.next() {
        match flag.as_str() {
            // NVRTC takes an option and its operand as one word.
            "-D" | "-U" => flags.push(flag.clone() + raw_flags.next().map_or("", String::as_str)),
            // For nvcc, this is the level of host code.
            level if level.starts_with("-O") && level.len() == "-O3".len() => {}
            _ => flags.push(flag.clone()),
        }
    }
    Ok(flags)
}

/// The operands of a step's arguments that start in this way.
fn operands<'a>(command: &'a Command, start: &'a str) -> impl Iterator<Item = &'a str> {
    command.args.iter().skip(1).filter_map(move |arg| arg.strip_prefix(start))
}
