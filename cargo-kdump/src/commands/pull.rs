//! `cargo kdump pull`.

use anyhow::Result;
use clap::Args;

use super::Verdict;
use crate::context::Context;
use crate::share::{Needs, Remote, pull};
use crate::workspace::Workspace;

/// Fetch what this workspace is likely to need from the shared cache that KDUMP_REMOTE names
///
/// It works before any build. Whoever can write to that cache supplies the code of your builds.
#[derive(Args)]
#[command(after_help = "Examples:
  cargo kdump pull
  cargo kdump pull -p candle-kernels --toolchain nvcc")]
pub struct Pull {
    /// Only this package's units [default: the workspace's and its dependencies']
    #[arg(short, long, value_name = "NAME[@VERSION]")]
    package: Vec<String>,
    /// Only units from this compiler, such as `clang` or `nvcc 13`, installed or not [default: those installed]
    #[arg(long, value_name = "NAME")]
    toolchain: Option<String>,
}

impl Pull {
    pub fn run(self, context: &Context) -> Result<Verdict> {
        let remote = Remote::open(&context.environment)?;
        let workspace = Workspace::read(context)?;
        let needs = Needs::of(&workspace).narrowed(&self.package, self.toolchain);

        let pulled = pull(&remote, &needs, context)?;
        pulled.require_complete(&remote)?;
        context.terminal.status("Pulled", &format!("{} from {remote}", pulled.moved));
        if let Some(advice) = &pulled.advice {
            context.terminal.note(advice);
        }
        if context.global.json {
            context.terminal.json(&pulled.moved)?;
        }
        Ok(Verdict::Good)
    }
}
