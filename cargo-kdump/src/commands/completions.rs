//! `cargo kdump completions`.

use anyhow::Result;
use clap::{Args, Command};
use clap_complete::{Shell, generate};

use super::Verdict;
use crate::context::Context;

/// Print a script that completes `cargo kdump` in a shell
#[derive(Args)]
#[command(after_help = "Examples:
  cargo kdump completions bash    For ~/.bashrc: source <(cargo kdump completions bash)
  cargo kdump completions zsh     Save it as _cargo-kdump in a folder of $fpath
  cargo kdump completions fish    Save it as ~/.config/fish/conf.d/cargo-kdump.fish

In PowerShell and Elvish it completes the program's own name, cargo-kdump.")]
pub struct Completions {
    shell: Shell,
}

impl Completions {
    pub fn run(self, context: &Context, mut parser: Command) -> Result<Verdict> {
        let mut script = Vec::new();
        match self.shell {
            // Fish merges all completions for one program, so these can be added to those for `cargo`.
            Shell::Fish => {
                let mut cargo = Command::new("cargo")
                    .disable_help_flag(true)
                    .disable_help_subcommand(true)
                    .subcommand(parser.name("kdump"));
                generate(self.shell, &mut cargo, "cargo", &mut script);
            }
            // The generator for Bash mishandles a hyphen in the name. Cargo's own script does not call those of other
            // subcommands, so a wrapper around it is added.
            Shell::Bash => {
                generate(self.shell, &mut parser, "cargo_kdump", &mut script);
                script.extend(include_bytes!("completions.bash"));
            }
            // For Zsh, Cargo's own script calls this one.
            shell => generate(shell, &mut parser, "cargo-kdump", &mut script),
        }
        context.terminal.raw(&script)?;
        Ok(Verdict::Good)
    }
}
