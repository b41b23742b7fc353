use std::io::{self, IsTerminal, Write};

use anyhow::{Result, anyhow, bail};
use clap::Args;
use kdump_build::internal::{HOST, Reader, Stage, Unit, label, printable};
use serde_json::json;

use super::{Verdict, stage_parser};
use crate::context::Context;
use crate::select::{Choice, Entry, SELECTOR_HELP, Scope};
use crate::stages::{self, Piece};
use crate::view::part;

/// Print a stage of a unit, or one kernel's part of it
///
/// Stages that the build did not need, such as SASS, are made now and cached.
#[derive(Args)]
#[command(after_help = "Examples:
  cargo kdump show saxpy                       The PTX of the unit saxpy.cu
  cargo kdump show softmax_f32 --stage sass    One kernel's machine code
  cargo kdump show reduce:sum --stage opt-ir   The kernel `sum` of the unit `reduce`
  cargo kdump show saxpy --stage log | sh      Run its steps again by hand
  cargo kdump show saxpy --file common.cuh     A header, as the build read it")]
pub struct Show {
    #[arg(help = SELECTOR_HELP)]
    selector: String,
    /// The stage to print [default: ptx, or after a failure the log]
    #[arg(long, value_parser = stage_parser(|_| true))]
    stage: Option<Stage>,
    /// Print any file stored with the unit: a header, or an intermediate that the log names
    #[arg(long, value_name = "NAME", conflicts_with = "stage")]
    file: Option<String>,
    #[command(flatten)]
    scope: Scope,
}

impl Show {
    pub fn run(self, context: &Context) -> Result<Verdict> {
        let store = context.store()?;
        let entries = self.scope.entries(context, &store, Some(&self.selector))?;
        let choice = self.choose(&entries, context)?;
        let reader = Reader::open(&context.environment, &context.folder, &|_| {})?;
        reader.hold(choice.entry.id());
        let mut unit = choice.entry.load(&store)?;

        let (piece, bytes) = match &self.file {
            Some(name) => {
                (None, stored_file(name, &unit).and_then(|name| Ok(reader.file(&mut unit, &name)?.to_vec()))?)
            }
            None => {
                let piece = self.piece(&unit, choice, &entries)?;
                if choice.kernel.is_some() && !part::is_divisible(piece.stage) {
                    context.terminal.note(&format!(
                        "the `{}` stage is not divided by kernel; this is all of `{}`",
                        piece.stage, unit.name
                    ));
                }
                let bytes = stages::content(&piece, &mut unit, choice, &reader, &store)?;
                (Some(piece), bytes)
            }
        };
        // A pager may keep this process for hours, and must not keep the cache from being trimmed.
        reader.close();

        let is_text = piece.as_ref().map_or_else(|| !bytes.contains(&0), |piece| piece.stage.is_text());
        if context.global.json {
            context.terminal.json(&json!({
                "id": choice.entry.summary.id,
                "package": unit.package,
                "name": unit.name,
                "kernel": choice.kernel.map(|kernel| &kernel.name),
                "stage": piece.as_ref().map(|piece| piece.stage.name()),
                "arch": piece.as_ref().map(|piece| &piece.branch),
                "size": bytes.len(),
                "text": is_text.then(|| String::from_utf8_lossy(&bytes)),
            }))?;
        } else if !io::stdout().is_terminal() {
            io::stdout().write_all(&bytes).and_then(|()| io::stdout().flush())?;
        } else if is_text {
            context.terminal.report(&printable(&String::from_utf8_lossy(&bytes)))?;
        } else {
            bail!("that is not text; send it to a file with `> FILE`, or read the `sass` stage");
        }
        Ok(Verdict::Good)
    }

    fn choose<'a>(&self, entries: &'a [Entry], context: &Context) -> Result<Choice<'a>> {
        let mut choices = self.scope.require(entries, Some(&self.selector), &context.folder)?;
        // Of an nvcc and a clang build of one source, only one has IR.
        let has_stage = |choice: &Choice<'_>| self.stage.is_none_or(|stage| choice.entry.summary.has(stage));
        if choices.iter().any(has_stage) {
            choices.retain(has_stage);
        }
        match choices[..] {
            [only] => Ok(only),
            _ => Err(self.scope.ambiguity(
                &self.selector,
                &choices.iter().map(|&choice| (choice, None)).collect::<Vec<_>>(),
                entries,
            )),
        }
    }

    fn piece(&self, unit: &Unit, choice: Choice<'_>, entries: &[Entry]) -> Result<Piece> {
        let last = [Stage::Ptx, Stage::Sass].into_iter().find(|&stage| unit.failure.is_none() && unit.has(stage));
        let stage = self.stage.or(last).unwrap_or(Stage::Log);
        let mut pieces = stages::pieces(unit, choice, stage, &self.scope);
        // Host code is shown when it is asked for.
        if pieces.len() > 1 {
            pieces.retain(|piece| piece.branch != HOST);
        }
        if pieces.len() > 1 {
            let candidates: Vec<_> = pieces.iter().map(|piece| (choice, Some(piece.branch.as_str()))).collect();
            return Err(self.scope.ambiguity(&self.selector, &candidates, entries));
        }
        pieces.pop().ok_or_else(|| stages::absence(unit, stage))
    }
}

/// The unit's own name for the file that this name, or end of a path, stands for.
fn stored_file(name: &str, unit: &Unit) -> Result<String> {
    let exact = unit.files().find(|file| label(&file.name) == name);
    let ends_so: Vec<_> =
        unit.files().filter(|file| std::path::Path::new(&label(&file.name)).ends_with(name)).collect();
    exact.or(ends_so.first().copied().filter(|_| ends_so.len() == 1)).map(|file| file.name.clone()).ok_or_else(|| {
        let names: String = unit.files().map(|file| format!("\n  {}", label(&file.name))).collect();
        anyhow!("`{name}` does not name one of the files stored with `{}`:{names}", unit.name)
    })
}
