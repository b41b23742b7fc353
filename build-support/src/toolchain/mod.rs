//! Finding compilers, and learning what each one really is.

mod cuda;
mod driver;
mod llvm;
mod program;
mod rust;
mod tool;

use std::collections::{BTreeSet, HashMap};
use std::path::{Path, PathBuf};
use std::process::Command;

pub use self::cuda::{GET_TOOLKIT, Toolkit};
pub use self::driver::Expansion;
pub use self::llvm::Llvm;
use self::program::find_in;
pub use self::rust::Rustc;
pub use self::tool::Tool;
use crate::Result;
use crate::arch::Arch;
use crate::environment::Environment;
use crate::error::{At, bail};
use crate::language::Language;
use crate::request::Compiler;

/// The tools of one route.
#[derive(Clone, Debug)]
pub enum Toolchain {
    Nvcc {
        nvcc: PathBuf,
        toolkit: Toolkit,
    },
    /// A front end before opt and llc. `Compiler::Llvm` stands for none.
    Llvm {
        front_end: Compiler,
        llvm: Llvm,
        toolkit: Option<Toolkit>,
    },
    Rustc {
        rustc: Rustc,
        llvm: Llvm,
        toolkit: Option<Toolkit>,
    },
    /// `version` is such as `gcc 12.2.0`. LLVM only serves the analysis.
    Cc {
        program: PathBuf,
        flags: Vec<String>,
        version: String,
        llvm: Option<Llvm>,
    },
}

impl Toolchain {
    pub fn compiler(&self) -> Compiler {
        match self {
            Toolchain::Nvcc { .. } => Compiler::Nvcc,
            Toolchain::Llvm { front_end, .. } => *front_end,
            Toolchain::Rustc { .. } => Compiler::Rustc,
            Toolchain::Cc { .. } => Compiler::Cc,
        }
    }

    pub fn toolkit(&self) -> Option<&Toolkit> {
        match self {
            Toolchain::Nvcc { toolkit, .. } => Some(toolkit),
            Toolchain::Llvm { toolkit, .. } | Toolchain::Rustc { toolkit, .. } => toolkit.as_ref(),
            Toolchain::Cc { .. } => None,
        }
    }

    pub fn llvm(&self) -> Option<&Llvm> {
        match self {
            Toolchain::Nvcc { .. } => None,
            Toolchain::Llvm { llvm, .. } | Toolchain::Rustc { llvm, .. } => Some(llvm),
            Toolchain::Cc { llvm, .. } => llvm.as_ref(),
        }
    }

    /// Whether variables say where all its tools are.
    pub fn is_named_in(&self, environment: &Environment, for_gpu: bool) -> bool {
        let is_set = |name| environment.path(name).is_some();
        (!for_gpu || environment.names_toolkit())
            && match self {
                Toolchain::Nvcc { .. } => true,
                Toolchain::Llvm { .. } | Toolchain::Rustc { .. } => is_set("KDUMP_CLANG"),
                Toolchain::Cc { .. } => false,
            }
    }

    /// The version of the compiler.
    pub fn version(&self) -> &str {
        match self {
            Toolchain::Nvcc { toolkit, .. } => &toolkit.version,
            Toolchain::Llvm { llvm, .. } => &llvm.version,
            Toolchain::Rustc { rustc, .. } => &rustc.version,
            Toolchain::Cc { version, .. } => version,
        }
    }
}

/// What a tool printed when it was asked about itself.
#[derive(Clone, Debug)]
pub struct Answer {
    pub success: bool,
    /// Both of its streams.
    pub text: String,
}

/// Asks tools about themselves, each question once for a whole build.
pub struct Prober<'a> {
    pub environment: &'a Environment,
    /// Where tools run, and relative paths in settings start.
    pub folder: &'a Path,
    pub warnings: Vec<String>,
    /// An answer came from a program that may say something else with no file of its own changing.
    pub has_asked_wrapper: bool,
    /// The programs that answered, and the configuration files that they named.
    pub consulted: BTreeSet<PathBuf>,
    answers: HashMap<String, Answer>,
    tools: HashMap<PathBuf, Tool>,
}

impl<'a> Prober<'a> {
    pub fn new(environment: &'a Environment, folder: &'a Path) -> Self {
        Self {
            environment,
            folder,
            warnings: Vec::new(),
            has_asked_wrapper: false,
            consulted: BTreeSet::new(),
            answers: HashMap::new(),
            tools: HashMap::new(),
        }
    }

    /// The toolchain for a language. `cc` is the command of the `cc` crate, for C and C++.
    pub fn toolchain(&mut self, language: Language, asked: Option<Compiler>, cc: &[&str]) -> Result<Toolchain> {
        let (front_end, llvm) = match language {
            Language::Cuda => return self.cuda_toolchain(asked.filter(|&asked| asked != Compiler::Cc)),
            Language::C | Language::Cpp => {
                return match self.llvm() {
                    Ok(llvm) if asked != Some(Compiler::Cc) => {
                        Ok(Toolchain::Llvm { front_end: Compiler::Clang, llvm, toolkit: None })
                    }
                    Err(cause) if asked == Some(Compiler::Clang) => Err(cause),
                    llvm => self.cc_toolchain(language, cc, llvm.ok()),
                };
            }
            Language::Rust => {
                let rustc = self.rustc()?;
                let llvm = self.llvm_preferring(|llvm| llvm.major() >= rustc.llvm_major)?;
                return Ok(Toolchain::Rustc { rustc, llvm, toolkit: self.toolkit_if_sound() });
            }
            Language::OpenCl => (Compiler::Clang, self.llvm()?),
            // The newest reads the IR of all.
            Language::Ir => (Compiler::Llvm, self.llvm_preferring(|_| false)?),
            Language::Mlir => (Compiler::Mlir, self.llvm_preferring(|llvm| llvm.program("mlir-opt").is_absolute())?),
        };
        Ok(Toolchain::Llvm { front_end, llvm, toolkit: self.toolkit_if_sound() })
    }

    fn toolkit_if_sound(&mut self) -> Option<Toolkit> {
        let toolkit = self.toolkit();
        toolkit.inspect_err(|cause| self.warnings.push(format!("{cause}; compiling without the toolkit"))).ok()?
    }

    fn cc_toolchain(&mut self, language: Language, command: &[&str], llvm: Option<Llvm>) -> Result<Toolchain> {
        let Some(program) = command.first().and_then(|name| self.locate(Path::new(name), &[])) else {
            let (tried, variable) =
                (command.first().unwrap_or(&"cc"), if language == Language::C { "CC" } else { "CXX" });
            bail!(
                "no {language} compiler was found: `{tried}` is not a program. Install gcc or clang, or set {variable}"
            );
        };
        let version = self.expand(&program, &["-E", "-x", "c", "-"].map(String::from), &Default::default())?.version;
        Ok(Toolchain::Cc { program, flags: command[1..].iter().map(|&flag| flag.to_owned()).collect(), version, llvm })
    }

    /// The one that was asked for; otherwise nvcc if there is one, else clang.
    fn cuda_toolchain(&mut self, asked: Option<Compiler>) -> Result<Toolchain> {
        let toolkit = if asked == Some(Compiler::Clang) { self.toolkit_if_sound() } else { self.toolkit()? };
        let nvcc = toolkit.as_ref().and_then(|toolkit| toolkit.nvcc.clone());
        match (asked, nvcc, toolkit) {
            (None | Some(Compiler::Nvcc), Some(nvcc), Some(toolkit)) => Ok(Toolchain::Nvcc { nvcc, toolkit }),
            (Some(Compiler::Nvcc), ..) => bail!("nvcc was asked for, but none was found. {GET_TOOLKIT}"),
            (_, _, toolkit) => match self.llvm() {
                Ok(llvm) => Ok(Toolchain::Llvm { front_end: Compiler::Clang, llvm, toolkit }),
                Err(cause) if asked.is_some() => Err(cause),
                Err(cause) => bail!(
                    "no CUDA compiler was found; either of these will do:\n  nvcc: {GET_TOOLKIT}\n  clang: {cause}\n\
                     To type-check the crate without one, set KDUMP_SKIP=1."
                ),
            },
        }
    }

    /// The architectures of the GPUs present.
    pub fn gpus(&mut self) -> Vec<Arch> {
        let smi = find_in(&self.environment.search_path(), "nvidia-smi");
        let answer = smi.and_then(|smi| self.ask(&smi, &["--query-gpu=compute_cap", "--format=csv,noheader"]).ok());
        let answer = answer.filter(|answer| answer.success).map(|answer| answer.text).unwrap_or_default();
        let mut archs: Vec<_> = answer.lines().filter_map(|line| Arch::parse(line).ok()).collect();
        archs.sort();
        archs.dedup();
        archs
    }

    pub fn ask<S: AsRef<str>>(&mut self, program: &Path, args: &[S]) -> Result<Answer> {
        let mut command = self.environment.command(program);
        command.args(args.iter().map(AsRef::as_ref));
        self.answer(command)
    }

    fn answer(&mut self, mut command: Command) -> Result<Answer> {
        command.current_dir(self.folder);
        for (name, value) in self.environment.keyed()? {
            command.env(&name, self.environment.reveal(&name, &value)?);
        }
        let question = format!("{command:?}");
        if let Some(answer) = self.answers.get(&question) {
            return Ok(answer.clone());
        }
        let output = command.output().at("run", Path::new(command.get_program()))?;
        let text = String::from_utf8_lossy(&[output.stdout, output.stderr].concat()).replace('\0', "");
        let program = Path::new(command.get_program());
        self.has_asked_wrapper |=
            program::is_script(program) || program.ends_with("nvidia-smi") || program.ends_with("rustup");
        let configuration = text.lines().filter_map(|line| line.strip_prefix("Configuration file: "));
        self.consulted.extend(configuration.map(Path::new).chain([program]).map(|path| self.folder.join(path)));
        let answer = Answer { success: output.status.success(), text };
        self.answers.insert(question, answer.clone());
        Ok(answer)
    }
}
