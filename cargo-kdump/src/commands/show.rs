use std::io::{self, IsTerminal, Write};

use anyhow::{Result, anyhow, bail};
use clap::Args;
use kdump_build::internal::{HOST, LineName, Reader, Stage, Unit, label, printable};
use kdump_cache::Store;
use serde_json::json;

use super::{Verdict, stage_parser};
use crate::context::Context;
use crate::select::{Choice, Entry, SELECTOR_HELP, Scope};
use crate::stages::{self, Piece};

/// Print a stage of a unit, or the part of one kernel or tagged function
///
/// Stages that the build did not need, such as SASS, are made now and cached.
#[derive(Args)]
#[command(after_help = "Examples:
  cargo kdump show saxpy                       The PTX of the unit saxpy.cu
  cargo kdump show softmax_f32 --stage sass    One kernel's machine code
  cargo kdump show reduce:sum --stage opt-ir   The kernel `sum` of the unit `reduce`
  cargo kdump show reciprocal --stage sass     A tagged function, wherever it was inlined
  cargo kdump show dot --stage analysis        The throughput of a host kernel's hot loop
  cargo kdump show saxpy --stage log | sh      Run its steps again by hand
  cargo kdump show saxpy --file common.cuh     A header, as the build read it")]
pub struct Show {
    #[arg(help = SELECTOR_HELP)]
    selector: String,
    /// The stage to print [default: ptx or asm, or after a failure the log]
    #[arg(long, value_parser = stage_parser(|_| true))]
    stage: Option<Stage>,
    /// For marked-asm and analysis, take the loop at this source line
    #[arg(long, value_name = "[FILE:]N", value_parser = LineName::parse)]
    line: Option<LineName>,
    /// Print any file stored with the unit: a header, or an intermediate that the log names
    #[arg(long, value_name = "NAME", conflicts_with_all = ["stage", "line"])]
    file: Option<String>,
    #[command(flatten)]
    scope: Scope,
}

/// What is shown of one unit.
struct Shown {
    unit: Unit,
    piece: Option<Piece>,
    bytes: Vec<u8>,
}

impl Show {
    pub fn run(self, context: &Context) -> Result<Verdict> {
        let store = context.store()?;
        let entries = self.scope.entries(context, &store, Some(&self.selector))?;
        let choices = self.choose(&entries, context)?;
        let reader = Reader::open(&context.environment, &context.folder, &|_| {})?;
        let shown = choices.iter().map(|&choice| self.fetch(choice, &entries, &reader, &store));
        let mut shown = shown.collect::<Result<Vec<_>>>()?;
        // A pager may keep this process for hours, and must not keep the cache from being trimmed.
        reader.close();

        let parts: Vec<_> =
            shown.iter_mut().map(|one| std::mem::take(&mut one.bytes)).filter(|part| !part.is_empty()).collect();
        let (bytes, choice, Shown { unit, piece, .. }) = (parts.join(&b'\n'), choices[0], &shown[0]);
        match (choice.part(), piece.as_ref().map(|piece| piece.stage)) {
            (Some(_), Some(stage)) if !stages::is_divisible(stage) => {
                context
                    .terminal
                    .note(&format!("the `{stage}` stage is not divided by kernel; this is all of `{}`", unit.name));
            }
            (Some(tag), Some(stage)) if bytes.is_empty() => {
                bail!(
                    "no instruction in the `{stage}` stage comes from `{tag}`: nothing calls it, or it was optimized away"
                )
            }
            _ => {}
        }
        let is_text = piece.as_ref().map_or_else(|| !bytes.contains(&0), |piece| unit.is_text(piece.stage));
        if context.global.json {
            context.terminal.json(&json!({
                "id": choice.entry.summary.id,
                "package": unit.package,
                "name": unit.name,
                "kernel": choice.kernel.map(|kernel| &kernel.name),
                "tag": choice.tag,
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
            bail!("that is not text; send it to a file with `> FILE`, or read the `sass` or `asm` stage");
        }
        Ok(Verdict::Good)
    }

    /// One choice, or a tag in all the units that have it.
    fn choose<'a>(&self, entries: &'a [Entry], context: &Context) -> Result<Vec<Choice<'a>>> {
        let mut choices = self.scope.require(entries, Some(&self.selector), &context.folder)?;
        // Of an nvcc and a clang build of one source, only one has IR.
        let has_stage = |choice: &Choice<'_>| self.stage.is_none_or(|stage| choice.entry.summary.has(stage));
        if choices.iter().any(has_stage) {
            choices.retain(has_stage);
        }
        let spans_units = self.file.is_none()
            && self.stage.is_none_or(|stage| stage < Stage::MarkedAsm && stages::is_divisible(stage));
        if choices.len() > 1 && !(spans_units && choices[0].tag.is_some()) {
            let candidates: Vec<_> = choices.iter().map(|&choice| (choice, None)).collect();
            return Err(self.scope.ambiguity(&self.selector, &candidates, entries));
        }
        Ok(choices)
    }

    fn fetch(&self, choice: Choice<'_>, entries: &[Entry], reader: &Reader<'_>, store: &Store) -> Result<Shown> {
        reader.hold(choice.entry.id());
        let mut unit = choice.entry.load(store)?;
        if let Some(name) = &self.file {
            let name = stored_file(name, &unit)?;
            return Ok(Shown { bytes: reader.file(&mut unit, &name)?.to_vec(), unit, piece: None });
        }
        let (piece, line) = (self.piece(&unit, choice, entries)?, self.line.as_ref().map(LineName::to_string));
        let bytes = stages::content(&piece, &mut unit, choice, line.as_deref(), reader, store)?;
        Ok(Shown { unit, piece: Some(piece), bytes })
    }

    fn piece(&self, unit: &Unit, choice: Choice<'_>, entries: &[Entry]) -> Result<Piece> {
        let is_there =
            |&stage: &Stage| unit.failure.is_none() && !stages::pieces(unit, choice, stage, &self.scope).is_empty();
        let last = [Stage::Ptx, Stage::Asm, Stage::Sass].into_iter().find(is_there);
        let stage = self.stage.or(last).unwrap_or(if unit.failure.is_some() { Stage::Log } else { Stage::Ptx });
        let mut pieces = stages::pieces(unit, choice, stage, &self.scope);
        // CUDA's host pass is shown when it is asked for.
        if pieces.len() > 1 && !unit.has(Stage::Asm) {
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
