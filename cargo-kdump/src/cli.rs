//! The command line, and the exit status.

use std::process::ExitCode;

use clap::{CommandFactory, Parser, Subcommand};

use crate::commands::*;
use crate::context::Context;
use crate::options::Global;
use crate::terminal::Terminal;

const EXAMPLES: &str = "\
Examples:
  cargo kdump init                       Give this crate a build script and a first kernel
  cargo kdump build                      Build, with the kernels' progress shown
  cargo kdump list                       See what was built
  cargo kdump show saxpy --stage sass    Print one unit's or kernel's machine code
  cargo kdump why                        Learn why something was compiled again

A unit is one source with one set of options; a kernel is an entry function in it.
Exit status: 0 done, 1 failed or found what it checks for, 2 wrong usage.";

/// Compiles a project's kernels through a cache, and shows what they became
#[derive(Parser)]
#[command(name = "cargo-kdump", bin_name = "cargo kdump", version, after_help = EXAMPLES)]
#[command(styles = clap_cargo::style::CLAP_STYLING, max_term_width = 120)]
struct Cli {
    #[command(subcommand)]
    command: Command,
    #[command(flatten)]
    global: Global,
}

#[derive(Subcommand)]
enum Command {
    Init(init::Init),
    Build(build::Build),
    Compile(compile::Compile),
    List(list::List),
    Show(show::Show),
    Stats(stats::Stats),
    Diff(diff::Diff),
    Check(check::Check),
    Graph(graph::Graph),
    Report(report::Report),
    Extract(extract::Extract),
    Export(export::Export),
    Import(import::Import),
    Push(push::Push),
    Pull(pull::Pull),
    Clean(clean::Clean),
    Why(why::Why),
    Status(status::Status),
    Verify(verify::Verify),
    Doctor(doctor::Doctor),
    Completions(completions::Completions),
}

pub fn run() -> ExitCode {
    // Cargo passes the subcommand's name first.
    let words = std::env::args_os().enumerate().filter(|(position, word)| *position != 1 || word != "kdump");
    let Cli { mut command, mut global } = Cli::parse_from(words.map(|(_, word)| word));
    if let Command::Build(build) = &mut command {
        build.share_options(&mut global);
    }
    let terminal = Terminal::new(&global);
    let result = Context::new(global, terminal).and_then(|context| match command {
        Command::Init(command) => command.run(&context),
        Command::Build(command) => command.run(&context),
        Command::Compile(command) => command.run(&context),
        Command::List(command) => command.run(&context),
        Command::Show(command) => command.run(&context),
        Command::Extract(command) => command.run(&context),
        Command::Export(command) => command.run(&context),
        Command::Import(command) => command.run(&context),
        Command::Push(command) => command.run(&context),
        Command::Pull(command) => command.run(&context),
        Command::Clean(command) => command.run(&context),
        Command::Why(command) => command.run(&context),
        Command::Status(command) => command.run(&context),
        Command::Verify(command) => command.run(&context),
        Command::Stats(command) => command.run(&context),
        Command::Diff(command) => command.run(&context),
        Command::Check(command) => command.run(&context),
        Command::Graph(command) => command.run(&context),
        Command::Report(command) => command.run(&context),
        Command::Doctor(command) => command.run(&context),
        Command::Completions(command) => command.run(&context, Cli::command()),
    });
    match result {
        Ok(Verdict::Good) => ExitCode::SUCCESS,
        Ok(Verdict::Bad) => ExitCode::FAILURE,
        Err(error) => {
            terminal.error(&format!("{error:#}"));
            ExitCode::FAILURE
        }
    }
}

#[cfg(test)]
#[test]
fn the_parser_is_consistent_and_accepts_every_example_in_the_help() {
    let parser = Cli::command();
    parser.clone().debug_assert();
    for command in parser.get_subcommands().chain([&parser]) {
        let help = command.get_after_help().unwrap_or_else(|| panic!("{command} has no examples")).to_string();
        let examples: Vec<_> =
            help.lines().filter_map(|line| line.strip_prefix("  cargo ")?.split("  ").next()).collect();
        assert!(!examples.is_empty(), "{command} has no examples");
        for example in examples {
            let words = kdump_build::internal::shell::split(example.split(" | ").next().unwrap()).unwrap();
            assert!(Cli::try_parse_from(words).is_ok(), "{example}");
        }
    }
}
