//! Finding compilers, and learning what each one really is.

mod cuda;
mod driver;
mod llvm;
mod program;
mod tool;

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::process::Command;

pub use self::cuda::{GET_TOOLKIT, Toolkit};
pub use self::driver::Expansion;
pub use self::llvm::Llvm;
use self::program::find_in;
pub use self::tool::Tool;
use crate::Result;
use crate::arch::Arch;
use crate::environment::Environment;
use crate::error::{At, bail};
use crate::request::Compiler;

/// The tools of one route.
#[derive(Clone, Debug)]
pub enum Toolchain {
    Nvcc { nvcc: PathBuf, toolkit: Toolkit },
    Clang { llvm: Llvm, toolkit: Option<Toolkit> },
}

impl Toolchain {
    pub fn compiler(&self) -> Compiler {
        match self {
            Toolchain::Nvcc { .. } => Compiler::Nvcc,
            Toolchain::Clang { .. } => Compiler::Clang,
        }
    }

    pub fn toolkit(&self) -> Option<&Toolkit> {
        match self {
            Toolchain::Nvcc { toolkit, .. } => Some(toolkit),
            Toolchain::Clang { toolkit, .. } => toolkit.as_ref(),
        }
    }

    /// Whether variables say where all its tools are.
    pub fn is_named_in(&self, environment: &Environment) -> bool {
        let is_set = |name| environment.path(name).is_some();
        ["NVCC", "CUDA_HOME", "CUDA_PATH"].into_iter().any(is_set)
            && (self.compiler() == Compiler::Nvcc || is_set("KDUMP_CLANG"))
    }

    /// The version of the compiler.
    pub fn version(&self) -> &str {
        match self {
            Toolchain::Nvcc { toolkit, .. } => &toolkit.version,
            Toolchain::Clang { llvm, .. } => &llvm.version,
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
    answers: HashMap<String, Answer>,
    tools: HashMap<PathBuf, Tool>,
}

impl<'a> Prober<'a> {
    pub fn new(environment: &'a Environment, folder: &'a Path) -> Self {
        Self { environment, folder, warnings: Vec::new(), answers: HashMap::new(), tools: HashMap::new() }
    }

    /// The toolchain that was asked for; otherwise nvcc if there is one, else clang.
    pub fn toolchain(&mut self, asked: Option<Compiler>) -> Result<Toolchain> {
        let toolkit = match self.toolkit() {
            Err(cause) if asked == Some(Compiler::Clang) => {
                self.warnings.push(format!("{cause}; compiling without the toolkit"));
                None
            }
            other => other?,
        };
        let nvcc = toolkit.as_ref().and_then(|toolkit| toolkit.nvcc.clone());
        match (asked, nvcc, toolkit) {
            (None | Some(Compiler::Nvcc), Some(nvcc), Some(toolkit)) => Ok(Toolchain::Nvcc { nvcc, toolkit }),
            (Some(Compiler::Nvcc), ..) => bail!("nvcc was asked for, but none was found. {GET_TOOLKIT}"),
            (_, _, toolkit) => match self.llvm() {
                Ok(llvm) => Ok(Toolchain::Clang { llvm, toolkit }),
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
        command.current_dir(self.folder).envs(self.environment.keyed()?);
        let question = format!("{command:?}");
        if let Some(answer) = self.answers.get(&question) {
            return Ok(answer.clone());
        }
        let output = command.output().at("run", Path::new(command.get_program()))?;
        let text = String::from_utf8_lossy(&[output.stdout, output.stderr].concat()).replace('\0', "");
        let answer = Answer { success: output.status.success(), text };
        self.answers.insert(question, answer.clone());
        Ok(answer)
    }
}
