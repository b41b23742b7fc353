//! `cargo kdump env`.

use std::ffi::OsStr;
use std::fs::File;
use std::io::Write;

use anyhow::{Context as _, Result, ensure};
use clap::{Args, ValueEnum};
use kdump_build::internal::text::shell;
use serde_json::{Map, Value};

use super::Verdict;
use crate::context::Context;
use crate::stand_in::Setup;

/// Print the settings that make kdump stand in for nvcc in a whole shell or CI job
#[derive(Args)]
#[command(
    after_help = "Examples:\n  cargo kdump env\n  cargo kdump env --shell fish | source\n  cargo kdump env --shell github

In bash or zsh: eval \"$(cargo kdump env)\"
In PowerShell: cargo kdump env --shell powershell | Invoke-Expression"
)]
pub struct Env {
    /// The shell to print for; `github` appends to the files that GITHUB_ENV and GITHUB_PATH name
    #[arg(long, value_enum, default_value = "sh")]
    shell: Shell,
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
enum Shell {
    #[value(aliases = ["bash", "zsh"])]
    Sh,
    Fish,
    #[value(alias = "pwsh")]
    Powershell,
    Github,
}

impl Env {
    pub fn run(self, context: &Context) -> Result<Verdict> {
        let setup = Setup::prepare(context);
        let variables = setup.all_variables()?;
        if variables.is_empty() {
            context.terminal.note("there is no nvcc to stand in for, so nothing is set");
        }
        if self.shell == Shell::Github {
            append_for_github(&setup, context)?;
        }
        let mut lines = String::new();
        let mut values = Map::new();
        for (name, value) in &variables {
            let value = text_of(value)?;
            lines += &self.assignment(name, value);
            values.insert((*name).to_owned(), Value::from(value));
        }
        if context.global.json {
            context.terminal.json(&values)?;
        } else {
            context.terminal.report(&lines)?;
        }
        Ok(Verdict::Good)
    }

    fn assignment(&self, name: &str, value: &str) -> String {
        match self.shell {
            Shell::Sh => format!("export {name}={}\n", shell::quote(value)),
            Shell::Fish => format!("set -gx {name} '{}'\n", value.replace('\\', "\\\\").replace('\'', "\\'")),
            // PowerShell takes the typographic quotes for plain ones.
            Shell::Powershell => {
                let quotes = ['\'', '‘', '’', '‚', '‛'];
                let doubled = quotes
                    .iter()
                    .fold(value.to_owned(), |text, &quote| text.replace(quote, &format!("{quote}{quote}")));
                format!("$env:{name} = '{doubled}'\n")
            }
            Shell::Github => String::new(),
        }
    }
}

fn append_for_github(setup: &Setup, context: &Context) -> Result<()> {
    let mut assignments = String::new();
    for (name, value) in &setup.variables {
        assignments += &format!("{name}={}\n", text_of(value)?);
    }
    append(&assignments, "GITHUB_ENV", context)?;
    match &setup.path_entry {
        Some(folder) => append(&format!("{}\n", text_of(folder.as_os_str())?), "GITHUB_PATH", context),
        None => Ok(()),
    }
}

fn append(text: &str, variable: &str, context: &Context) -> Result<()> {
    let path = context
        .environment
        .path(variable)
        .with_context(|| format!("{variable} is not set, as it is in GitHub Actions"))?;
    let appended =
        File::options().append(true).create(true).open(path).and_then(|mut file| file.write_all(text.as_bytes()));
    appended.with_context(|| format!("cannot write {}", path.display()))
}

fn text_of(value: &OsStr) -> Result<&str> {
    let text = value.to_str().with_context(|| format!("{} is not valid UTF-8", value.display()))?;
    ensure!(!text.contains(char::is_control), "{text:?} holds a control character, and cannot be printed as a setting");
    Ok(text)
}
