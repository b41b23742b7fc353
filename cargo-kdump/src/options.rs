//! The options that every command takes.

use std::path::PathBuf;

use clap::{ArgAction, Args, ColorChoice};

#[derive(Args, Clone, Debug, Default)]
#[command(next_help_heading = "Common options")]
pub struct Global {
    /// Report as JSON on standard output
    #[arg(long, global = true)]
    pub json: bool,
    /// Path to Cargo.toml
    #[arg(long, global = true, value_name = "PATH")]
    pub manifest_path: Option<PathBuf>,
    /// When to use colour
    #[arg(long, global = true, value_name = "WHEN")]
    pub color: Option<ColorChoice>,
    /// Print no progress and no notes
    #[arg(short, long, global = true, conflicts_with = "verbose")]
    pub quiet: bool,
    /// Say more
    #[arg(short, long, global = true, action = ArgAction::Count)]
    pub verbose: u8,
    /// Print kernels' full signatures, not shortened names
    #[arg(long, global = true)]
    pub full_names: bool,
    /// Cargo's `--config` options, which `build` takes.
    #[arg(skip)]
    pub cargo_config: Vec<String>,
    /// Cargo's `--target-dir`, which `build` takes.
    #[arg(skip)]
    pub target_dir: Option<PathBuf>,
}
