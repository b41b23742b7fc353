//! Fetching the content of a unit's stages.

use anyhow::{Result, bail};
use kdump_build::internal::{Listing, Run, Stage, Tag, Unit, log};

use crate::inspect::{Inspector, into_text};
use crate::select::{Choice, Scope};
use crate::view::code::comment_mark;
use crate::view::{excerpt, tagged};

/// One stage of one branch.
pub struct Piece {
    pub stage: Stage,
    pub branch: String,
    /// The unit's name for the file.
    file: String,
}

impl Piece {
    /// Whether it is made on request, by a tool that may be lacking.
    pub fn has_recipe(&self, unit: &Unit) -> bool {
        unit.recipe(&self.file).is_some()
    }
}

/// The branches in scope that have this stage, and the kernel if one is chosen.
pub fn pieces(unit: &Unit, choice: Choice<'_>, stage: Stage, scope: &Scope) -> Vec<Piece> {
    let has_kernel = |branch: &str| {
        choice.kernel.is_none_or(|kernel| branch.split('+').any(|part| kernel.archs.iter().any(|arch| arch == part)))
    };
    // A CUDA object holds host code, under the name of its GPUs.
    let is_in_scope = |branch: &str| scope.admits_branch(branch) || (stage == Stage::Object && !unit.has(Stage::Asm));
    let is_wanted =
        |branch: &str| matches!(stage, Stage::Source | Stage::Log) || (is_in_scope(branch) && has_kernel(branch));
    unit.pieces(stage)
        .into_iter()
        .filter(|(branch, _)| is_wanted(branch))
        .map(|(branch, file)| Piece { stage, branch, file })
        .collect()
}

/// Whether a stage has a part for each kernel.
pub fn is_divisible(stage: Stage) -> bool {
    stage.is_text() && stage != Stage::Log
}

/// The functions that bear the chosen tag.
pub fn tags(unit: &Unit, choice: Choice<'_>) -> Vec<Tag> {
    unit.tags.iter().filter(|tag| Some(tag.name.as_str()) == choice.tag).cloned().collect()
}

impl Inspector<'_> {
    /// All of a stage. The chosen function and `line` say which loop is to be marked.
    pub fn whole(&self, piece: &Piece, unit: &mut Unit, choice: Choice<'_>, line: Option<&str>) -> Result<Vec<u8>> {
        match piece.stage {
            Stage::Log => {
                let runs: Vec<_> = unit.steps.iter().map(|&key| Run::load(&self.store, key)).collect();
                let ran = choice.entry.build.as_ref().map(|(_, listed)| listed.ran.as_slice());
                Ok(log::render(unit, &runs, ran).into_bytes())
            }
            Stage::MarkedAsm | Stage::Analysis if choice.part().is_some() || line.is_some() => {
                let tagged =
                    tags(unit, choice).into_iter().find_map(|tag| tag.symbols.into_iter().chain([tag.function]).next());
                let function = choice.kernel.map(|kernel| kernel.name.clone()).or(tagged);
                Ok(self.reader.for_loop(unit, piece.stage, &piece.branch, function.as_deref(), line)?.to_vec())
            }
            _ => Ok(std::sync::Arc::unwrap_or_clone(self.reader.file(unit, &piece.file)?)),
        }
    }

    /// The same, or the part of the chosen kernel or tag where the stage has parts. It is empty for an unused tag.
    pub fn content(&self, piece: &Piece, unit: &mut Unit, choice: Choice<'_>, line: Option<&str>) -> Result<Vec<u8>> {
        let (bytes, stage) = (self.whole(piece, unit, choice, line)?, piece.stage);
        let Some(name) = choice.part().filter(|_| is_divisible(stage) && stage != Stage::Analysis) else {
            return Ok(bytes);
        };
        let (text, tags) = (into_text(bytes), tags(unit, choice));
        let part: String = match Listing::read(
            if choice.kernel.is_some() { near(&text, stage, name) } else { &text },
            stage,
        ) {
            Some(listing) if choice.kernel.is_some() => {
                listing.parts_of(name).iter().map(|function| function.text).collect()
            }
            Some(listing) => {
                let render = |site: &tagged::Site<'_>| {
                    let heading = tagged::heading(name, site, &unit.name).replace(char::is_control, " ");
                    let lines: String = site.lines.iter().flat_map(|line| [line.text, "\n"]).collect();
                    format!("{} {heading}\n{lines}", comment_mark(stage))
                };
                tagged::sites(&listing, &tags, stage == Stage::Ir).iter().map(render).collect::<Vec<_>>().join("\n")
            }
            None if stage == Stage::Lowered => tags
                .iter()
                .map(|tag| tag.function.as_str())
                .chain([name])
                .map(|name| excerpt::of_mlir(&text, name))
                .collect(),
            None => {
                let mut spans: Vec<_> = tags.iter().map(|tag| (tag.file.clone(), tag.first..=tag.last)).collect();
                if let Some(kernel) = choice.kernel {
                    let mut branch = self.branch(choice.entry, &kernel.archs[0])?;
                    let (code, last) = (branch.text(branch.final_stage())?, branch.final_stage());
                    spans.extend(
                        Listing::read(&code, last).and_then(|listing| excerpt::span(&listing.kernel_lines(name))),
                    );
                }
                let sources = self.sources(unit);
                let cut = |(file, span): &(String, _)| match stage {
                    Stage::Source => {
                        sources.file(file).map(|lines| excerpt::of_source(&lines, span)).unwrap_or_default()
                    }
                    _ => excerpt::of_preprocessed(&text, file, span),
                };
                let part: String = spans.iter().map(cut).collect();
                if part.is_empty() {
                    bail!(
                        "the source of {name} is not available; `cargo kdump show {} --stage {stage}` gives the unit's",
                        unit.id.short()
                    );
                }
                part
            }
        };
        if part.is_empty() && choice.kernel.is_some() {
            bail!("the `{stage}` stage of `{}` has no function named {name}; show the whole unit", unit.name);
        }
        Ok(part.into_bytes())
    }
}

/// A stretch of PTX that holds a kernel, found without reading the megabytes around it.
fn near<'a>(text: &'a str, stage: Stage, kernel: &str) -> &'a str {
    let find = |within: &str, words: &str| memchr::memmem::find(within.as_bytes(), words.as_bytes());
    let stretch = || {
        let heading = find(text, &format!(".entry {kernel}("))?;
        let (start, after) = (text[..heading].rfind('\n')? + 1, heading + ".entry".len());
        let stretch = &text[start..find(&text[after..], " .entry ").map_or(text.len(), |next| after + next)];
        let is_whole = find(stretch, kdump_build::internal::OPENCL_BODY).is_none()
            && !Listing::read(stretch, stage)?.parts_of(kernel).is_empty();
        is_whole.then_some(stretch)
    };
    (stage == Stage::Ptx).then(stretch).flatten().unwrap_or(text)
}
