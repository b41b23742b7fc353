//! Finding programs and asking them about themselves, while a build is planned.
//!
//! It may import `tools::flags`, and the layers below `tools`.

pub mod loader;
pub mod options_files;
pub mod tool_identity;
pub mod trail;

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::path::{Path, PathBuf};
use std::process::Command;

use self::trail::Trail;
use crate::Result;
use crate::error::{At, bail};
use crate::model::environment::Environment;
use crate::model::step::Tool;
use crate::os::memos::Memos;
use crate::os::platform::with_program_ending;

/// What a tool printed when it was asked about itself.
#[derive(Clone, Debug)]
pub struct Answer {
    pub success: bool,
    /// Both of its streams.
    pub text: String,
}

/// A place, and why it was chosen.
#[derive(Clone, Debug)]
pub struct Found {
    pub path: PathBuf,
    pub reason: String,
}

impl Found {
    pub fn new(path: PathBuf, reason: impl Into<String>) -> Self {
        Self { path, reason: reason.into() }
    }
}

/// It asks each question once for a whole build, and notes all that the answers depend on.
pub struct Prober<'a> {
    pub environment: &'a Environment,
    /// Where tools run, and where relative paths in settings start.
    pub folder: &'a Path,
    pub trail: Trail,
    /// What each vendor's driver said about this machine's devices, if it was asked.
    pub devices: BTreeMap<&'static str, String>,
    /// The variables that mattered to this build, beside those that always do.
    pub variables: BTreeSet<&'static str>,
    pub warnings: Vec<String>,
    /// If not, it finds none, whatever this machine has.
    pub looks_for_devices: bool,
    /// Where a vendor keeps what it has found, for the build's other units.
    pub memos: Memos,
    answers: HashMap<String, Answer>,
    tools: HashMap<PathBuf, Tool>,
}

impl<'a> Prober<'a> {
    pub fn new(environment: &'a Environment, folder: &'a Path) -> Self {
        Self {
            environment,
            folder,
            trail: Trail::default(),
            devices: BTreeMap::new(),
            variables: BTreeSet::new(),
            warnings: Vec::new(),
            looks_for_devices: true,
            memos: Memos::default(),
            answers: HashMap::new(),
            tools: HashMap::new(),
        }
    }

    /// Adds a warning for the build, unless it has that one already.
    pub fn warn(&mut self, warning: String) {
        if !self.warnings.contains(&warning) {
            self.warnings.push(warning);
        }
    }

    pub fn ask<S: AsRef<str>>(&mut self, program: &Path, args: &[S]) -> Result<Answer> {
        let mut command = self.environment.command(program);
        command.args(args.iter().map(AsRef::as_ref));
        self.run(command)
    }

    /// The same for a command that needs variables of its own.
    pub fn run(&mut self, mut command: Command) -> Result<Answer> {
        command.current_dir(self.folder);
        for (name, value) in self.environment.keyed()? {
            command.env(&name, self.environment.reveal(&name, &value)?);
        }
        let question = format!("{command:?}");
        if let Some(answer) = self.answers.get(&question) {
            return Ok(answer.clone());
        }
        let program = self.folder.join(command.get_program());
        self.trail.visit(&program);
        let output = command.output().at("run", &program)?;
        let text = String::from_utf8_lossy(&[output.stdout, output.stderr].concat()).replace('\0', "");
        let answer = Answer { success: output.status.success(), text };
        self.answers.insert(question, answer.clone());
        Ok(answer)
    }

    /// The identity of a program that does its work itself, or of a wrapper that calls one.
    pub fn tool(&mut self, program: &Path) -> Result<Tool> {
        if let Some(tool) = self.tools.get(program) {
            return Ok(tool.clone());
        }
        let tool = tool_identity::identify(self, program)?;
        self.tools.insert(program.to_owned(), tool.clone());
        Ok(tool)
    }

    /// The program that a shell would run for this word, after looking in the folders `first`.
    pub fn locate(&self, word: &Path, first: &[PathBuf]) -> Option<PathBuf> {
        match word.to_str() {
            Some(name) if word.components().count() == 1 => {
                self.trail.find_program(first, name).or_else(|| self.on_path(name))
            }
            _ => {
                let path = self.folder.join(word);
                [path.clone(), with_program_ending(path)].into_iter().find(|path| self.trail.is_program(path))
            }
        }
    }

    pub fn on_path(&self, name: &str) -> Option<PathBuf> {
        self.trail.find_program(&self.environment.search_path(), name)
    }

    /// The program that a variable names. A wrong name is an error, and never a reason to take another.
    pub fn named_by(&self, variable: &str) -> Result<Option<Found>> {
        let Some(word) = self.environment.path(variable) else { return Ok(None) };
        match self.locate(word, &[]) {
            Some(path) => Ok(Some(Found::new(path, format!("named by {variable}")))),
            None => bail!("{variable} is `{}`, which is not a program", word.display()),
        }
    }
}
