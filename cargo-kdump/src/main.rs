//! `cargo kdump`: builds kernels, and shows what they became.

mod budget;
mod cargo_build;
mod catalog;
mod cli;
mod commands;
mod compare;
mod context;
mod explain;
mod extraction;
mod inspect;
mod names;
mod options;
mod page;
mod progress;
mod select;
mod share;
mod stages;
mod staleness;
mod summary;
mod terminal;
mod view;
mod workspace;

fn main() -> std::process::ExitCode {
    cli::run()
}
