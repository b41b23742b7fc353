//! The command line, and the exit status.

use std::ffi::OsString;
use std::process::ExitCode;

use anyhow::Result;
use clap::{CommandFactory, Parser, Subcommand};

use crate::commands::*;
use crate::context::Context;
use crate::options::Global;
use crate::stand_in;
use crate::text::terminal::Terminal;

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
    Exec(exec::Exec),
    Env(env::Env),
    Compile(compile::Compile),
    List(list::List),
    Show(show::Show),
    Stats(stats::Stats),
    Diff(diff::Diff),
    Check(check::Check),
    Advise(advise::Advise),
    Profile(profile::Profile),
    Graph(graph::Graph),
    Report(report::Report),
    CompileCommands(compile_commands::CompileCommands),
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

impl Command {
    fn run(self, context: &Context) -> Result<Verdict> {
        match self {
            Self::Init(command) => command.run(context),
            Self::Build(command) => command.run(context),
            Self::Exec(command) => command.run(context),
            Self::Env(command) => command.run(context),
            Self::Compile(command) => command.run(context),
            Self::List(command) => command.run(context),
            Self::Show(command) => command.run(context),
            Self::Stats(command) => command.run(context),
            Self::Diff(command) => command.run(context),
            Self::Check(command) => command.run(context),
            Self::Advise(command) => command.run(context),
            Self::Profile(command) => command.run(context),
            Self::Graph(command) => command.run(context),
            Self::Report(command) => command.run(context),
            Self::CompileCommands(command) => command.run(context),
            Self::Extract(command) => command.run(context),
            Self::Export(command) => command.run(context),
            Self::Import(command) => command.run(context),
            Self::Push(command) => command.run(context),
            Self::Pull(command) => command.run(context),
            Self::Clean(command) => command.run(context),
            Self::Why(command) => command.run(context),
            Self::Status(command) => command.run(context),
            Self::Verify(command) => command.run(context),
            Self::Doctor(command) => command.run(context),
            Self::Completions(command) => command.run(context, Cli::command()),
        }
    }
}

pub fn run() -> ExitCode {
    crate::os::child::keep_exit_statuses();
    let arguments = arguments();
    if let Some((real, arguments)) = stand_in::called_for(&arguments) {
        return stand_in::serve(&real, arguments);
    }
    let Cli { mut command, mut global } = Cli::parse_from(arguments);
    if let Command::Build(build) = &mut command {
        build.share_options(&mut global);
    }
    Terminal::choose_colour(global.color);
    let terminal = Terminal {
        quiet: global.quiet,
        json: global.json,
        verbose: global.verbose > 0,
        has_colour_option: global.color == Some(clap::ColorChoice::Always),
    };
    match run_command(command, global, terminal) {
        Ok(Verdict::Good) => ExitCode::SUCCESS,
        Ok(Verdict::Bad) => ExitCode::FAILURE,
        Err(error) => {
            terminal.error(&format!("{error:#}"));
            ExitCode::FAILURE
        }
    }
}

/// The program's arguments, without the subcommand's name that Cargo passes first.
fn arguments() -> Vec<OsString> {
    let mut arguments: Vec<_> = std::env::args_os().collect();
    if arguments.get(1).is_some_and(|argument| argument == "kdump") {
        arguments.remove(1);
    }
    arguments
}

fn run_command(command: Command, global: Global, terminal: Terminal) -> Result<Verdict> {
    let context = Context::new(global, terminal)?;
    command.run(&context)
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The command line of an example in the help, without its explanation and without what it is piped into.
    fn example_in(line: &str) -> Option<&str> {
        let example = line.strip_prefix("  cargo ")?.split("  ").next()?;
        example.split(" | ").next()
    }

    #[test]
    fn the_parser_is_consistent_and_accepts_every_example_in_the_help() {
        let parser = Cli::command();
        parser.clone().debug_assert();
        for command in parser.get_subcommands().chain([&parser]) {
            let help = command.get_after_help().map(ToString::to_string).unwrap_or_default();
            let examples: Vec<_> = help.lines().filter_map(example_in).collect();
            assert!(!examples.is_empty(), "{command} has no examples");
            for example in examples {
                let words = kdump_build::internal::text::shell::split(example).unwrap();
                assert!(Cli::try_parse_from(words).is_ok(), "{example}");
            }
        }
    }
}
