//! `cargo kdump compile-commands`.

use std::path::{Component, Path, PathBuf};

use anyhow::{Result, ensure};
use clap::Args;
use kdump_build::internal::os::write_if_changed;
use kdump_build::internal::records::{Run, Unit, WORK};
use kdump_cache::{Hash, Store};
use serde::Serialize;
use serde_json::json;

use super::Verdict;
use crate::context::Context;
use crate::os::named_file;
use crate::query::editor;
use crate::query::select::Scope;
use crate::text::quantities::count;
use crate::workspace::Workspace;

const FILE: &str = "compile_commands.json";
/// The folder in the cache that holds the headers which kdump gives a compiler in place of a toolkit's.
const HEADERS_FOLDER: &str = "editor";

/// Write compile_commands.json, so that clangd understands the kernels of the latest builds
///
/// The commands are clang's, whichever compiler built the kernels. A GPU's source is read as for its first architecture.
#[derive(Args)]
#[command(
    after_help = "Examples:\n  cargo kdump compile-commands\n  cargo kdump compile-commands --arch 90 --out build/compile_commands.json",
    mut_arg("all", |all| all.hide(true))
)]
pub struct CompileCommands {
    /// The file to write [default: compile_commands.json in the workspace's root]
    #[arg(long, value_name = "FILE")]
    out: Option<PathBuf>,
    #[command(flatten)]
    scope: Scope,
}

/// An entry of clang's JSON compilation database.
#[derive(PartialEq, Serialize)]
struct CompileCommand {
    directory: PathBuf,
    file: PathBuf,
    arguments: Vec<String>,
}

impl CompileCommands {
    pub fn run(self, context: &Context) -> Result<Verdict> {
        let store = context.store()?;
        // Only the latest builds say where their sources are.
        let scope = Scope { all: false, ..self.scope };
        let entries = scope.entries(context, &store, None)?;
        let mut commands = Vec::new();
        for choice in scope.require(&entries, None, &context.folder)? {
            if let Some(command) = command_for(choice.entry.load(&store)?, &scope, &store)?
                && !commands.contains(&command)
            {
                commands.push(command);
            }
        }
        ensure!(!commands.is_empty(), "the latest builds have no source in a language that clangd reads");

        let path = match self.out {
            Some(file) => context.folder.join(file),
            None => Workspace::find(context)?.top_folder().join(FILE),
        };
        named_file::write(&path, (serde_json::to_string_pretty(&commands)? + "\n").as_bytes())?;
        if context.global.json {
            context.terminal.json(&json!({ "path": path, "commands": commands.len() }))?;
        } else {
            context.terminal.status("Wrote", &format!("{} to {}", count(commands.len(), "command"), path.display()));
        }
        Ok(Verdict::Good)
    }
}

fn command_for(mut unit: Unit, scope: &Scope, store: &Store) -> Result<Option<CompileCommand>> {
    let mut runs = unit.runs(store);
    runs.retain(|run| reads_source(run, &unit));
    // A library's host pass comes first, but the GPU's shows more.
    runs.sort_by_key(|run| (!scope.admits_branch(&run.arch), run.arch == "host"));
    let Some(arguments) = runs.first().and_then(|run| editor::arguments(&unit, run)) else { return Ok(None) };

    let headers = write_supplied_headers(&unit, store)?;
    unit.roots.add(WORK, &headers);
    let file = unit.roots.locate(&unit.source);
    let mut words = vec!["clang".to_owned()];
    words.extend(arguments.iter().map(|argument| unit.roots.resolve(argument)));
    words.push(file.display().to_string());
    Ok(Some(CompileCommand { directory: unit.roots.package, file, arguments: words }))
}

fn reads_source(run: &Run, unit: &Unit) -> bool {
    // NVRTC gets its source as text, and not as an argument.
    run.action.name() == "nvrtc" || (run.action.discovers_sources() && run.command.args.contains(&unit.source))
}

/// A build has these in a temporary folder. Gives a lasting one that stands for that.
fn write_supplied_headers(unit: &Unit, store: &Store) -> Result<PathBuf> {
    let supplied = unit.artifacts.iter().filter(|artifact| artifact.arch.is_empty()).map(|artifact| &artifact.file);
    let headers: Vec<_> = supplied.filter(|file| is_header_name(&file.name)).collect();
    let name = Hash::of_parts(headers.iter().map(|file| file.blob.to_string())).short();
    let folder = store.root().join(HEADERS_FOLDER).join(name);
    for header in headers {
        if let Ok(text) = store.blob(header.blob) {
            write_if_changed(&folder.join(&header.name), &text)?;
        }
    }
    Ok(folder)
}

fn is_header_name(name: &str) -> bool {
    let path = Path::new(name);
    // A unit may have come from elsewhere, so its names must not lead out of the folder.
    let stays_inside = path.components().all(|part| matches!(part, Component::Normal(_)));
    stays_inside && (path.starts_with("include") || name.ends_with(".h"))
}
