//! Asking gcc or clang, with `-###`, what a command line comes to.
//!
//! The answer shows the real compiler behind any wrapper, and every flag that wrappers, options files, variables
//! and configuration files add.

use std::path::Path;

use super::{Prober, Tool};
use crate::Result;
use crate::error::bail;
use crate::parse::shell;
use crate::roots::{self, Roots};

#[derive(Clone, Debug)]
pub struct Expansion {
    /// The driver and the programs that it runs.
    pub tool: Tool,
    /// The program of the first command.
    pub compiler: String,
    /// The arguments of all commands, with this machine's paths.
    pub words: Vec<String>,
    /// Such as `gcc 12.2.0`.
    pub version: String,
}

impl Expansion {
    pub fn is_clang(&self) -> bool {
        self.has("-cc1")
    }

    pub fn has(&self, flag: &str) -> bool {
        self.words.iter().any(|word| word == flag)
    }

    /// The word after each use of a flag.
    pub fn operands<'a>(&'a self, flag: &'a str) -> impl Iterator<Item = &'a str> {
        self.words.windows(2).filter(move |pair| pair[0] == flag).map(|pair| pair[1].as_str())
    }

    /// The arguments as one line for a key.
    pub fn portable(&self, roots: &Roots) -> String {
        let mut words = Vec::new();
        for (position, word) in self.words.iter().enumerate() {
            // A path in a macro can reach the code, so it must stay as it is.
            let is_macro = word.starts_with("-D") || (position > 0 && self.words[position - 1] == "-D");
            let as_root = roots.portable(word);
            words.push(match word {
                _ if is_macro => word.clone(),
                _ if word.starts_with("-fcoverage-compilation-dir=") => continue,
                _ if as_root != *word => as_root,
                _ => roots.conceal(word),
            });
        }
        shell::join(&words)
    }
}

impl Prober<'_> {
    /// Expands portable arguments. They should name `-` as the source, so that all units can share the answer.
    pub fn expand(&mut self, driver: &Path, args: &[String], roots: &Roots) -> Result<Expansion> {
        // The driver looks only into the toolchain's folders.
        let place = |name: &str| match roots.get(name) {
            Some(folder) if [roots::CUDA, roots::CLANG, roots::LIBCLC].contains(&name) => folder.to_owned(),
            _ => format!("/kdump-root/{name}"),
        };
        let args: Vec<_> = args.iter().map(|arg| roots::substitute(arg, place)).chain(["-###".to_owned()]).collect();
        let answer = self.ask(driver, &args)?;

        let is_command = |line: &&str| line.starts_with(' ') && !line.starts_with(" (");
        let commands =
            answer.text.lines().filter(is_command).filter_map(shell::split).filter(|words| !words.is_empty());
        let commands: Vec<_> = commands.collect();
        let errors: Vec<_> = answer.text.lines().filter(|line| !is_command(line) && line.contains("error: ")).collect();
        if !answer.success || !errors.is_empty() || commands.is_empty() {
            let said = if errors.is_empty() { answer.text.trim().to_owned() } else { errors.join("\n") };
            bail!("{} does not accept this build's options:\n{said}", driver.display());
        }

        let mut tool = self.tool(driver)?;
        for command in &commands {
            if let Some(program) = self.locate(Path::new(&command[0]), &[]) {
                tool.merge(self.tool(&program)?);
            }
        }
        let version = |name: &str| {
            let (_, rest) = answer.text.split_once(&format!("{name} version "))?;
            Some(format!("{name} {}", rest.split_whitespace().next()?))
        };
        Ok(Expansion {
            tool,
            compiler: commands[0][0].clone(),
            words: commands.iter().flat_map(|command| command[1..].to_vec()).collect(),
            version: version("clang").or_else(|| version("gcc")).unwrap_or_else(|| driver.display().to_string()),
        })
    }
}
