//! `cargo kdump build`.

use std::ffi::{OsStr, OsString};
use std::path::PathBuf;
use std::sync::Arc;

use anyhow::Result;
use clap::Args;
use kdump_build::internal::building::Caller;
use kdump_build::internal::records::now;
use serde_json::json;

use super::Verdict;
use crate::broker::Broker;
use crate::cargo_build;
use crate::context::Context;
use crate::options::Global;
use crate::packing;
use crate::query::staleness;
use crate::render::progress::Progress;
use crate::stand_in::Setup;
use crate::workspace::Workspace;

/// Run `cargo build`, with the kernels' progress and diagnostics shown live
///
/// kdump stands in for nvcc meanwhile, so any crate that compiles CUDA gets the cache and the views.
/// It also rebuilds what Cargo cannot see to be stale: a backdated file, a compiler swapped in place, a purged unit.
/// If KDUMP_REMOTE is set it pulls first, and with KDUMP_REMOTE_WRITE=1 it pushes afterwards.
/// If KDUMP_EXECUTOR is set, a build farm runs the code generators.
#[derive(Args)]
#[command(after_help = "Examples:\n  cargo kdump build\n  cargo kdump build --release -p my-kernels")]
pub struct Build {
    /// Leave the calls of nvcc in other crates' build scripts alone
    #[arg(long)]
    no_stand_in: bool,
    /// Any options of `cargo build`
    #[arg(trailing_var_arg = true, allow_hyphen_values = true, value_name = "CARGO OPTIONS")]
    options: Vec<OsString>,
}

impl Build {
    pub fn run(self, context: &Context) -> Result<Verdict> {
        // If the manifest is bad, Cargo will say so in a moment.
        let workspace = Workspace::read(context).unwrap_or_default();
        let progress = Arc::new(Progress::new(context.terminal));
        let broker = Broker::start(context, Some(&workspace), &progress);
        if let Some(folder) = &workspace.build_folder {
            staleness::mark_stale(folder, &workspace, context);
        }
        let mut setup = Setup::default();
        if !self.no_stand_in {
            staleness::undo_stale_calls(&workspace, context);
            setup = Setup::prepare(context);
        }

        let started = now();
        let mut variables = setup.for_command(context)?;
        variables.extend(broker.as_ref().map(Broker::variable));
        let success = cargo_build::run(&self.options, variables, context, &progress)?;
        let units = progress.finish();
        if units.is_empty() && success {
            context.terminal.status("Kernels", "none needed compiling");
        }
        if let Some(broker) = broker {
            broker.finish();
        }
        if !units.is_empty() {
            pack_builds_of_scripts(started, &workspace, context);
        }
        if context.global.json {
            context.terminal.json(&json!({ "success": success, "units": units }))?;
        }
        Ok(Verdict::good_if(success))
    }

    /// Makes Cargo and kdump both see the options that they share. The parser gives kdump those that come before the
    /// first option of Cargo's own, and leaves all that follow to Cargo.
    pub fn share_options(&mut self, global: &mut Global) {
        self.pass_to_cargo(global);
        self.take_from_cargo(global);
    }

    fn pass_to_cargo(&mut self, global: &Global) {
        for _ in 0..global.verbose {
            self.options.push("--verbose".into());
        }
        if global.quiet {
            self.options.push("--quiet".into());
        }
        if let Some(when) = global.color {
            self.options.push(format!("--color={when}").into());
        }
        if let Some(path) = &global.manifest_path {
            self.options.push("--manifest-path".into());
            self.options.push(path.into());
        }
    }

    fn take_from_cargo(&mut self, global: &mut Global) {
        // Cargo does not know these two.
        if self.has_any(&["--no-stand-in"]) {
            self.no_stand_in = true;
            self.options.retain(|word| word != "--no-stand-in");
        }
        if self.has_any(&["--json"]) {
            global.json = true;
            self.options.retain(|word| word != "--json");
        }
        global.quiet = self.has_any(&["-q", "--quiet"]);
        global.verbose = u8::from(self.has_any(&["-v", "-vv", "--verbose"]));
        global.color = self.value_of("--color").and_then(|when| when.to_str()?.parse().ok());
        global.manifest_path = self.value_of("--manifest-path").or(self.value_of("-m")).map(PathBuf::from);
        global.target_dir = self.value_of("--target-dir").map(PathBuf::from);
        global.cargo_config = self.values_of("--config").iter().map(|value| value.display().to_string()).collect();
    }

    fn has_any(&self, flags: &[&str]) -> bool {
        self.options.iter().any(|word| flags.iter().any(|flag| word == flag))
    }

    fn value_of(&self, flag: &str) -> Option<&OsStr> {
        self.values_of(flag).first().copied()
    }

    /// Finds both `--flag VALUE` and `--flag=VALUE`.
    fn values_of(&self, flag: &str) -> Vec<&OsStr> {
        let prefix = format!("{flag}=");
        let mut values = Vec::new();
        for (position, word) in self.options.iter().enumerate() {
            if word == flag {
                if let Some(value) = self.options.get(position + 1) {
                    values.push(value.as_os_str());
                }
            } else if let Some(value) = word.to_str().and_then(|word| word.strip_prefix(&prefix)) {
                values.push(OsStr::new(value));
            }
        }
        values
    }
}

/// The stand-in has packed its own.
fn pack_builds_of_scripts(since: u64, workspace: &Workspace, context: &Context) {
    let Ok(store) = context.store() else { return };
    for build in workspace.builds(&store) {
        if build.started >= since && build.request.caller == Caller::BuildScript {
            packing::pack_after(&build, &[], &context.environment);
        }
    }
}

#[cfg(test)]
#[test]
fn cargo_and_kdump_see_each_others_options() {
    let options = ["--release", "--json", "--target-dir", "out", "--config=a=1", "--config", "b=2"];
    let mut build = Build { no_stand_in: false, options: options.map(OsString::from).to_vec() };
    let mut global = Global { quiet: true, ..Global::default() };
    build.share_options(&mut global);

    assert_eq!(build.options, ["--release", "--target-dir", "out", "--config=a=1", "--config", "b=2", "--quiet"]);
    assert!(global.json && global.quiet);
    assert_eq!(global.target_dir, Some(PathBuf::from("out")));
    assert_eq!(global.cargo_config, ["a=1", "b=2"]);
}
