//! The commands that nvcc would run for one goal, and what each is for.

use std::path::Path;

use super::command_line::Goal;
use super::dryrun::{Dryrun, Placeholders, files_in};
use crate::vendors::nvidia::arch::Arch;

pub const LIBDEVICE_VARIABLE: &str = "NVVMIR_LIBRARY_DIR";
/// The variables that nvcc sets only to build its command lines, beside those whose names start with `_` or end in
/// `_FLAGS`. Its tools get any other, as they would from nvcc.
const INTERNAL_VARIABLES: [&str; 9] = [
    "CICC_PATH",
    "CUDA_ROOT",
    "INCLUDES",
    "LD_LIBRARY_PATH",
    "LIBRARIES",
    LIBDEVICE_VARIABLE,
    "PATH",
    "SYSTEM_INCLUDES",
    "TOP",
];

pub struct SubCommands {
    pub dryrun: Dryrun,
    pub placeholders: Placeholders,
    /// The placeholder of the scratch folder.
    pub work: String,
    /// The placeholder of the source.
    pub source: String,
    pub goal: Goal,
    /// Whether nvcc's front ends take a seed for the module id.
    pub knows_seed: bool,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Kind {
    HostPreprocessor,
    HostCompiler,
    Toolkit(ToolkitProgram),
}

#[derive(Clone, Copy, PartialEq)]
pub enum ToolkitProgram {
    /// It compiles device code to PTX.
    Cicc,
    /// It takes the device code out of the host's.
    Cudafe,
    Ptxas,
    Fatbinary,
    Nvlink,
}

impl Kind {
    pub fn of(command: &[String]) -> Option<Self> {
        let has = |flag: &str| command.iter().any(|word| word == flag);
        match Path::new(&command[0]).file_name()?.to_str()? {
            "cicc" => Some(Kind::Toolkit(ToolkitProgram::Cicc)),
            "cudafe++" => Some(Kind::Toolkit(ToolkitProgram::Cudafe)),
            "ptxas" => Some(Kind::Toolkit(ToolkitProgram::Ptxas)),
            "fatbinary" => Some(Kind::Toolkit(ToolkitProgram::Fatbinary)),
            "nvlink" => Some(Kind::Toolkit(ToolkitProgram::Nvlink)),
            _ if has("-E") && has("-o") => Some(Kind::HostPreprocessor),
            _ if has("-c") && has("-o") => Some(Kind::HostCompiler),
            _ => None,
        }
    }
}

impl SubCommands {
    /// Whether kdump knows every one, and one of them does the real work.
    pub fn are_understood(&self) -> bool {
        let kinds: Option<Vec<_>> = self.dryrun.commands.iter().map(|command| Kind::of(command)).collect();
        let does_real_work = |kind: &Kind| matches!(kind, Kind::Toolkit(ToolkitProgram::Cicc | ToolkitProgram::Nvlink));
        kinds.is_some_and(|kinds| kinds.iter().any(does_real_work))
    }

    /// The words with portable text in place of their placeholders.
    pub fn fill(&self, words: &[String]) -> Vec<String> {
        words.iter().map(|word| self.placeholders.fill(word)).collect()
    }

    /// For a step that runs in the scratch folder, where plain names keep that folder's path out of its outputs.
    pub fn fill_locally(&self, words: &[String]) -> Vec<String> {
        let scratch = format!("{}/", self.work);
        words.iter().map(|word| self.placeholders.fill(&word.replace(&scratch, ""))).collect()
    }

    /// The variables that this nvcc sets for its tools and that kdump has not met, sorted.
    pub fn other_variables(&self) -> Vec<(String, String)> {
        let is_own =
            |name: &str| name.starts_with('_') || name.ends_with("_FLAGS") || INTERNAL_VARIABLES.contains(&name);
        let others = self.dryrun.variables.iter().filter(|(name, _)| !is_own(name));
        let mut variables = Vec::new();
        for (name, value) in others {
            // nvcc prints this one in quotes, which its tools do not get.
            let value = if name == "NV_NVVM_VERSION" { value.trim_matches('"') } else { value };
            variables.push((name.clone(), self.placeholders.fill(value)));
        }
        variables
    }

    /// The files in the scratch folder that these words name.
    pub fn files(&self, words: &[String]) -> Vec<String> {
        words.iter().flat_map(|word| files_in(word, &self.work)).map(str::to_owned).collect()
    }

    /// The architecture of the last command that names a file.
    pub fn arch_of_reader(&self, file: &String) -> Option<Arch> {
        arch_of(self.dryrun.commands.iter().rfind(|command| self.files(command).contains(file))?)
    }
}

/// The one architecture that a device tool is told to work for.
pub fn arch_of(command: &[String]) -> Option<Arch> {
    let joined = command.iter().find_map(|word| word.trim_start_matches('-').strip_prefix("arch="));
    let apart = command.windows(2).find(|pair| pair[0] == "-arch").map(|pair| pair[1].as_str());
    Arch::parse(joined.or(apart)?).ok()
}
