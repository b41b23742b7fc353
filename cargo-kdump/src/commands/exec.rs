//! `cargo kdump exec`.

use std::ffi::OsString;
use std::process::Command;

use anyhow::{Result, anyhow};
use clap::Args;
use kdump_build::internal::os::replace_this_process;

use super::Verdict;
use crate::context::Context;
use crate::stand_in::Setup;

/// Run any command with kdump standing in for nvcc, and exit as it does
#[derive(Args)]
#[command(after_help = "Examples:\n  cargo kdump exec -- cargo test\n  cargo kdump exec -- cmake --build build")]
pub struct Exec {
    /// The program and its arguments
    #[arg(required = true, trailing_var_arg = true, value_name = "COMMAND")]
    command: Vec<OsString>,
}

impl Exec {
    pub fn run(self, context: &Context) -> Result<Verdict> {
        let mut command = Command::new(&self.command[0]);
        command.args(&self.command[1..]).envs(Setup::prepare(context).for_command(context)?);
        let cause = replace_this_process(&mut command);
        Err(anyhow!("cannot run {}: {cause}", self.command[0].display()))
    }
}
