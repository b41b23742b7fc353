use std::io::{self, IsTerminal};

use anyhow::{Result, anyhow, bail};
use clap::Args;
use kdump_build::internal::{HOST, Line, LineName, Listing, Stage, Unit, is_system_label, label, printable};
use serde_json::{Value, json};

use super::{Verdict, stage_parser};
use crate::context::Context;
use crate::inspect::{Inspector, absence, into_text};
use crate::names;
use crate::select::{Choice, Entry, Origin, SELECTOR_HELP, Scope};
use crate::stages::{self, Piece};
use crate::view::code::{self, HEADING, comment_mark, paint};
use crate::view::format::count;
use crate::view::{optimizer, tagged};

/// Print a stage of a unit, or the part of one kernel or tagged function
///
/// Stages that the build did not need, such as SASS, are made now and cached.
#[derive(Args)]
#[command(after_help = "Examples:
  cargo kdump show saxpy                               The PTX of the unit saxpy.cu
  cargo kdump show softmax_f32 --stage sass --source   One kernel's machine code, under its source lines
  cargo kdump show --line reduce.cu:12                 What one line became
  cargo kdump show reduce:sum --passes                 How LLVM optimized the kernel `sum` of the unit `reduce`
  cargo kdump show reciprocal --stage sass             A tagged function, wherever it was inlined
  cargo kdump show dot --stage analysis                The throughput of a host kernel's hot loop
  cargo kdump show saxpy --stage log | sh              Run its steps again by hand
  cargo kdump show saxpy --file common.cuh             A header, as the build read it")]
pub struct Show {
    #[arg(help = SELECTOR_HELP, required_unless_present = "line")]
    selector: Option<String>,
    /// The stage to print [default: ptx or asm, or after a failure the log]
    #[arg(long, value_parser = stage_parser(|_| true))]
    stage: Option<Stage>,
    /// Put each source line above what it became
    #[arg(long)]
    source: bool,
    /// Only what this source line became; for marked-asm and analysis, its loop
    #[arg(long, value_name = "[FILE:]N", value_parser = LineName::parse)]
    line: Option<LineName>,
    /// List the LLVM passes that changed the kernel, with the difference that each made
    #[arg(long, conflicts_with_all = ["stage", "source", "line", "remarks"])]
    passes: bool,
    /// Give the optimizer's remarks by source line; with -v, also those on toolchains' headers
    #[arg(long, conflicts_with_all = ["stage", "source"])]
    remarks: bool,
    /// Print any file stored with the unit: a header, or an intermediate that the log names
    #[arg(long, value_name = "NAME", conflicts_with_all = ["stage", "source", "line", "passes", "remarks"])]
    file: Option<String>,
    #[command(flatten)]
    scope: Scope,
    #[command(flatten)]
    origin: Origin,
}

/// What is shown of one unit.
#[derive(Default)]
struct Shown {
    piece: Option<Piece>,
    bytes: Vec<u8>,
    is_text: bool,
    /// It is a view with colours in it, and not the stage's own bytes.
    is_painted: bool,
    /// A further field for JSON.
    data: Option<(&'static str, Value)>,
}

impl Shown {
    fn view(piece: Piece, text: String) -> Self {
        Self { piece: Some(piece), bytes: text.into_bytes(), is_text: true, is_painted: true, data: None }
    }
}

impl Show {
    pub fn run(self, context: &Context) -> Result<Verdict> {
        let context = &self.origin.open(context)?;
        let entries = self.scope.entries(context, &context.store()?, self.selector.as_deref())?;
        let choices = self.choose(&entries, context)?;
        let inspector = Inspector::open(context)?;
        let all = choices.iter().map(|&choice| Ok((choice, self.fetch(choice, &entries, &inspector, context)?)));
        let mut all = all.collect::<Result<Vec<_>>>()?;
        drop(inspector);

        all.sort_by_key(|(_, shown)| shown.bytes.is_empty());
        let mut parts =
            all.iter_mut().map(|(_, shown)| std::mem::take(&mut shown.bytes)).filter(|part| !part.is_empty());
        let first = parts.next().unwrap_or_default();
        let bytes = parts.fold(first, |so_far, part| [so_far, part].join(&b'\n'));
        let (choice, shown) = all.swap_remove(0);
        let (summary, stage) = (&choice.entry.summary, shown.piece.as_ref().map(|piece| piece.stage));
        match (stage, &self.line, choice.part()) {
            (Some(stage), _, Some(_)) if !stages::is_divisible(stage) => {
                context
                    .terminal
                    .note(&format!("the `{stage}` stage is not divided by kernel; this is all of `{}`", summary.name));
            }
            _ if !bytes.is_empty() => {}
            _ if self.remarks || self.passes => context.terminal.note("the optimizer has nothing to say of that"),
            (Some(stage), Some(line), _) => bail!(
                "no instruction in the `{stage}` stage comes from line {line}; check the name, or try a line near it"
            ),
            (Some(stage), _, Some(tag)) => {
                bail!(
                    "no instruction in the `{stage}` stage comes from `{tag}`: nothing calls it, or it was optimized away"
                )
            }
            _ => {}
        }

        if context.global.json {
            let text = shown.is_text.then(|| into_text(bytes.clone()));
            let text =
                text.map(|text| if shown.is_painted { anstream::adapter::strip_str(&text).to_string() } else { text });
            let mut report = json!({
                "id": summary.id,
                "package": summary.package,
                "name": summary.name,
                "kernel": choice.kernel.map(|kernel| &kernel.name),
                "tag": choice.tag,
                "stage": stage.map(Stage::name),
                "arch": shown.piece.as_ref().map(|piece| &piece.branch),
                "size": text.as_ref().filter(|_| shown.is_painted).map_or(bytes.len(), String::len),
                "text": text,
            });
            shown.data.into_iter().for_each(|(field, value)| report[field] = value);
            context.terminal.json(&report)?;
        } else if shown.is_painted {
            context.terminal.report(&into_text(bytes))?;
        } else if !io::stdout().is_terminal() {
            context.terminal.raw(&bytes)?;
        } else if shown.is_text {
            context.terminal.report(&printable(&into_text(bytes)))?;
        } else {
            bail!("that is not text; send it to a file with `> FILE`, or read the `sass` or `asm` stage");
        }
        Ok(Verdict::Good)
    }

    /// One choice; or a tag or a line, in all the units that have it.
    fn choose<'a>(&self, entries: &'a [Entry], context: &Context) -> Result<Vec<Choice<'a>>> {
        let mut choices = self.scope.require(entries, self.selector.as_deref(), &context.folder)?;
        // Of an nvcc and a clang build of one source, only one has IR.
        let needed = self.stage.or((self.passes || self.remarks).then_some(Stage::Ir));
        let has_stage = |choice: &Choice<'_>| needed.is_none_or(|stage| choice.entry.summary.has(stage));
        if choices.iter().any(has_stage) {
            choices.retain(has_stage);
        }
        let is_search = self.selector.is_none() || choices[0].tag.is_some();
        let has_instructions = self.stage.is_none_or(|stage| stage < Stage::MarkedAsm && Listing::can_read(stage));
        if choices.len() > 1 && !(is_search && has_instructions && self.file.is_none() && !self.passes) {
            return Err(self.scope.ambiguous(self.selector.as_deref().unwrap_or("--line"), &choices, entries));
        }
        Ok(choices)
    }

    fn fetch(
        &self,
        choice: Choice<'_>,
        entries: &[Entry],
        inspector: &Inspector<'_>,
        context: &Context,
    ) -> Result<Shown> {
        let mut unit = inspector.load(choice.entry)?;
        if let Some(name) = &self.file {
            let name = stored_file(name, &unit)?;
            let bytes = inspector.reader.file(&mut unit, &name)?.to_vec();
            return Ok(Shown { is_text: !bytes.contains(&0), bytes, ..Shown::default() });
        }
        let (piece, line) = (self.piece(&unit, choice, entries)?, self.line.as_ref().map(LineName::to_string));
        if self.passes || self.remarks {
            return self.optimizer(piece, choice, entries, inspector, context);
        }
        let (stage, is_loop) = (piece.stage, matches!(piece.stage, Stage::MarkedAsm | Stage::Analysis));
        let is_view = self.source || (self.line.is_some() && !is_loop);
        if is_view && !Listing::can_read(stage) && self.selector.is_some() {
            bail!("the `{stage}` stage has no line tables; --source and --line work on ir, opt-ir, ptx, sass and asm");
        }
        if is_view || (Listing::can_read(stage) && context.terminal.is_for_people() && !context.global.json) {
            let text = into_text(inspector.whole(&piece, &mut unit, choice, line.as_deref())?);
            let view = self.listing(&text, stage, &unit, choice, inspector);
            return Ok(Shown::view(piece, view));
        }
        let mut bytes = inspector.content(&piece, &mut unit, choice, line.as_deref())?;
        if let Some(kernel) = choice.kernel.filter(|kernel| kernel.demangled != kernel.name && Listing::can_read(stage))
        {
            bytes.splice(0..0, format!("{} {}\n", comment_mark(stage), kernel.demangled).bytes());
        }
        Ok(Shown { is_text: unit.is_text(stage), piece: Some(piece), bytes, ..Shown::default() })
    }

    fn listing(&self, text: &str, stage: Stage, unit: &Unit, choice: Choice<'_>, inspector: &Inspector<'_>) -> String {
        let Some(listing) = Listing::read(text, stage) else { return String::new() };
        let (sources, line) = (inspector.sources(unit), self.line.as_ref().filter(|_| stage != Stage::MarkedAsm));
        let render = |lines: &[Line<'_>]| match self.source || line.is_some() {
            true => code::with_source(lines, stage, &sources),
            false => lines.iter().map(|line| code::line(line, stage)).collect(),
        };
        if choice.part().is_none() && line.is_none() {
            return listing.with_functions(text, printable, |function| render(&listing.lines(function)));
        }
        let titled = |name: &str| format!("{} of {}", names::demangled(name), unit.name);
        let parts: Vec<(String, Vec<Line<'_>>)> = match (choice.kernel, choice.tag) {
            (Some(kernel), _) => vec![(titled(&kernel.name), listing.kernel_lines(&kernel.name))],
            (_, Some(tag)) => {
                let sites = tagged::sites(&listing, &stages::tags(unit, choice), stage == Stage::Ir);
                sites.into_iter().map(|site| (tagged::heading(tag, &site, &unit.name), site.lines)).collect()
            }
            _ => listing.functions.iter().map(|function| (titled(function.name), listing.lines(function))).collect(),
        };
        let show = |(mut title, mut lines): (String, Vec<Line<'_>>)| {
            if let Some(line) = line {
                lines.retain(|code| code.is_code() && code.origin.iter().any(|position| line.names(position)));
                title += &format!(
                    ": {} from this line",
                    count(lines.iter().filter_map(Line::instruction).count(), "instruction")
                );
            }
            let title = format!("{} {}", comment_mark(stage), title.replace('\n', " "));
            (!lines.is_empty()).then(|| format!("{}\n{}", paint(HEADING, &title), render(&lines)))
        };
        parts.into_iter().filter_map(show).collect::<Vec<_>>().join("\n")
    }

    fn optimizer(
        &self,
        piece: Piece,
        choice: Choice<'_>,
        entries: &[Entry],
        inspector: &Inspector<'_>,
        context: &Context,
    ) -> Result<Shown> {
        let mut branch = inspector.branch(choice.entry, &piece.branch)?;
        let tagged = stages::tags(&branch.unit, choice).into_iter().find_map(|tag| tag.symbols.into_iter().next());
        let function = choice.kernel.map(|kernel| kernel.name.clone()).or(tagged);
        let (text, data) = if self.passes {
            let kernel = function
                .map_or_else(|| self.scope.only_kernel(choice, entries).map(|kernel| kernel.name.clone()), Ok)?;
            let passes = branch.passes(&kernel)?;
            (optimizer::passes(&passes), ("passes", json!(passes)))
        } else {
            let mut remarks = branch.remarks(function.as_deref())?;
            remarks.retain(|remark| {
                let is_at = |line: &LineName| {
                    line.names(&kdump_build::internal::Position {
                        file: remark.file.as_str().into(),
                        line: remark.line,
                    })
                };
                self.line
                    .as_ref()
                    .map_or(context.terminal.verbose || (remark.line > 0 && !is_system_label(&remark.file)), is_at)
            });
            (optimizer::remarks(&remarks, &inspector.sources(&branch.unit)), ("remarks", json!(remarks)))
        };
        Ok(Shown { data: Some(data), ..Shown::view(piece, text) })
    }

    fn piece(&self, unit: &Unit, choice: Choice<'_>, entries: &[Entry]) -> Result<Piece> {
        let is_there =
            |&stage: &Stage| unit.failure.is_none() && !stages::pieces(unit, choice, stage, &self.scope).is_empty();
        let last = [Stage::Ptx, Stage::Asm, Stage::Sass].into_iter().find(is_there);
        let stage = self
            .stage
            .or((self.passes || self.remarks).then_some(Stage::Ir))
            .or(last)
            .unwrap_or(if unit.failure.is_some() { Stage::Log } else { Stage::Ptx });
        let mut pieces = stages::pieces(unit, choice, stage, &self.scope);
        // CUDA's host pass is shown when it is asked for.
        if pieces.len() > 1 && !unit.has(Stage::Asm) {
            pieces.retain(|piece| piece.branch != HOST);
        }
        if pieces.len() > 1 {
            let candidates: Vec<_> = pieces.iter().map(|piece| (choice, Some(piece.branch.as_str()))).collect();
            return Err(self.scope.ambiguity(self.selector.as_deref().unwrap_or("--line"), &candidates, entries));
        }
        pieces.pop().ok_or_else(|| absence(unit, stage))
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
