use std::ffi::OsString;
use std::path::PathBuf;

use anyhow::Result;
use clap::Args;
use serde_json::json;

use super::Verdict;
use crate::context::Context;
use crate::options::Global;
use crate::progress::Progress;
use crate::share::Exchange;
use crate::workspace::Workspace;
use crate::{cargo_build, staleness};

/// Run `cargo build`, with the kernels' progress and diagnostics shown live
///
/// It also rebuilds what Cargo cannot see to be stale: a backdated file, a compiler swapped in place, a purged unit.
/// If KDUMP_REMOTE is set it pulls first, and with KDUMP_REMOTE_WRITE=1 it pushes afterwards.
#[derive(Args)]
#[command(after_help = "Examples:\n  cargo kdump build\n  cargo kdump build --release -p my-kernels")]
pub struct Build {
    /// Any options of `cargo build`
    #[arg(trailing_var_arg = true, allow_hyphen_values = true, value_name = "CARGO OPTIONS")]
    options: Vec<OsString>,
}

impl Build {
    /// Makes Cargo and kdump both see the options that they share, wherever on the line those stand.
    pub fn share_options(&mut self, global: &mut Global) {
        let mut ours: Vec<OsString> = vec!["--verbose".into(); global.verbose.into()];
        ours.extend(global.quiet.then(|| "--quiet".into()));
        ours.extend(global.color.map(|when| format!("--color={when}").into()));
        ours.extend(global.manifest_path.iter().flat_map(|path| ["--manifest-path".into(), path.into()]));
        self.options.extend(ours);

        global.json |= self.has(&["--json"]);
        self.options.retain(|word| word != "--json");
        global.quiet = self.has(&["-q", "--quiet"]);
        global.verbose = self.has(&["-v", "-vv", "--verbose"]).into();
        global.color = self.value_of("--color").and_then(|when| when.to_str()?.parse().ok());
        global.manifest_path = self.value_of("--manifest-path");
    }

    fn has(&self, flags: &[&str]) -> bool {
        self.options.iter().any(|word| flags.iter().any(|flag| word == flag))
    }

    fn value_of(&self, flag: &str) -> Option<PathBuf> {
        let joined = self.options.iter().find_map(|word| word.to_str()?.strip_prefix(flag)?.strip_prefix('='));
        joined
            .map(PathBuf::from)
            .or_else(|| self.options.windows(2).find(|pair| pair[0] == flag).map(|pair| (&pair[1]).into()))
    }

    pub fn run(self, context: &Context) -> Result<Verdict> {
        // If the manifest is bad, Cargo will say so in a moment.
        let workspace = Workspace::read(context).unwrap_or_default();
        let exchange = Exchange::begin(context, &workspace);
        let build_folder = self.value_of("--target-dir").or(workspace.build_folder.clone());
        build_folder.iter().for_each(|folder| staleness::mark_stale(folder, &workspace, context));

        let progress = Progress::new(context.terminal);
        let success = cargo_build::run(&self.options, context, &progress)?;
        let units = progress.finish();
        if units.is_empty() && success {
            context.terminal.status("Kernels", "none were compiled");
        }
        exchange.into_iter().for_each(Exchange::finish);
        if context.global.json {
            context.terminal.json(&json!({ "success": success, "units": units }))?;
        }
        Ok(Verdict::good_if(success))
    }
}
