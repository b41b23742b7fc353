//! A tool's identity: the files whose content decides what it does.

use std::path::{Path, PathBuf};

use super::Prober;
use super::program::is_script;
use crate::Result;

/// A shared library with one of these in its name is a part of a compiler, and not of the system.
const COMPILER_LIBRARIES: [&str; 7] = ["LLVM", "MLIR", "clang", "nvvm", "nvptx", "libbfd", "rustc_driver"];

#[derive(Clone, Debug, Default)]
pub struct Tool {
    /// The program, what it hands its work to, and the libraries and data of both.
    pub files: Vec<PathBuf>,
    /// What a wrapper script says for `--version`. Empty for a real program.
    pub report: String,
}

impl Tool {
    pub fn add_file(&mut self, file: PathBuf) {
        if !self.files.contains(&file) {
            self.files.push(file);
        }
    }

    pub fn merge(&mut self, other: Tool) {
        other.files.into_iter().for_each(|file| self.add_file(file));
        self.report += &other.report;
    }
}

impl Prober<'_> {
    /// The identity of a program that does its work itself, or of a script that calls one.
    pub fn tool(&mut self, program: &Path) -> Result<Tool> {
        if let Some(tool) = self.tools.get(program) {
            return Ok(tool.clone());
        }
        // glibc's loader says which libraries a program gets, and which programs a script starts.
        let script = is_script(program);
        let mut command = self.environment.command(program);
        command.arg("--version").envs([if script { ("LD_DEBUG", "files") } else { ("LD_TRACE_LOADED_OBJECTS", "1") }]);
        let answer = self.answer(command)?;

        let (mut tool, mut behind, mut traced) = (Tool::default(), Vec::new(), false);
        for line in answer.text.lines() {
            let from_loader = line.split_once(":\t").filter(|(process, _)| process.trim().parse::<u32>().is_ok());
            let listed = line.split_once(" => ").and_then(|(_, place)| place.rsplit_once(" (0x"));
            let message = from_loader.map_or("", |(_, message)| message);
            traced |= from_loader.is_some() || listed.is_some();
            if let Some(library) = listed.map(|(path, _)| path).or(message.strip_prefix("calling init: ")) {
                behind.extend(Some(self.folder.join(library)).filter(|library| is_compiler_library(library)));
            } else if let Some(started) = message.strip_prefix("initialize program: ") {
                behind.extend(self.locate(Path::new(started), &[]));
            } else if script && from_loader.is_none() && !line.starts_with("InstalledDir") {
                tool.report += &format!("{line}\n");
            }
        }
        if !traced {
            // Without that loader, take the libraries that are installed with the program.
            let libraries = program.canonicalize().ok().and_then(|real| real.parent()?.join("../lib").read_dir().ok());
            let libraries = libraries.into_iter().flatten().flatten().map(|entry| entry.path());
            behind.extend(
                libraries.filter(|path| is_compiler_library(path) && path.extension().is_some_and(|end| end != "a")),
            );
        }
        // The processes of a pipeline start in any order.
        behind.sort_by_key(|path| path.file_name().map(ToOwned::to_owned));
        [program.to_owned()].into_iter().chain(behind).for_each(|file| tool.add_file(file));
        self.tools.insert(program.to_owned(), tool.clone());
        Ok(tool)
    }
}

fn is_compiler_library(path: &Path) -> bool {
    let name = path.file_name().unwrap_or_default().to_string_lossy();
    COMPILER_LIBRARIES.iter().any(|part| name.contains(part)) && path.is_file()
}
