use std::io::{Seek, Write};
use std::path::PathBuf;

use anyhow::{Context as _, Result, anyhow, bail};
use clap::Args;
use kdump_build::internal::flow::Flow;
use kdump_build::internal::{Listing, Stage, dot, own_position, write_if_changed};
use serde_json::json;

use super::{Verdict, stage_parser};
use crate::context::Context;
use crate::inspect::{Inspector, into_text};
use crate::select::{Origin, SELECTOR_HELP, Scope};

/// Draw a kernel's control flow, with source lines on the blocks and loops marked
#[derive(Args)]
#[command(after_help = "Examples:
  cargo kdump graph softmax_f32                              In Graphviz's DOT language
  cargo kdump graph softmax_f32 --stage sass --out flow.svg  As a picture, if Graphviz is installed")]
pub struct Graph {
    #[arg(help = SELECTOR_HELP)]
    kernel: String,
    /// The stage to draw [default: ptx or asm]
    #[arg(long, value_parser = stage_parser(|&stage| Listing::can_read(stage) && stage != Stage::MarkedAsm))]
    stage: Option<Stage>,
    /// Put the instructions on the blocks too
    #[arg(long)]
    code: bool,
    /// Give SVG, as an --out that ends in .svg does
    #[arg(long)]
    svg: bool,
    /// Write to this file
    #[arg(long, value_name = "FILE")]
    out: Option<PathBuf>,
    #[command(flatten)]
    scope: Scope,
    #[command(flatten)]
    origin: Origin,
}

impl Graph {
    pub fn run(self, context: &Context) -> Result<Verdict> {
        let context = &self.origin.open(context)?;
        let inspector = Inspector::open(context)?;
        let entries = self.scope.entries(context, &inspector.store, Some(&self.kernel))?;
        let choice = self.scope.require_one(&entries, &self.kernel, &context.folder)?;
        let mut branch = inspector.branch(choice.entry, self.scope.only_arch(choice, &entries)?)?;
        let (kernel, stage) = (self.scope.only_kernel(choice, &entries)?, self.stage.unwrap_or(branch.final_stage()));
        let text = branch.text(stage)?;
        let lines =
            Listing::read(&text, stage).and_then(|listing| Some(listing.lines(listing.parts_of(&kernel.name).pop()?)));
        let lines = lines.ok_or_else(|| {
            anyhow!("the `{stage}` stage of `{}` has no function named {}", branch.unit.name, kernel.name)
        })?;

        let title = format!("{} ({}, {} {stage})", kernel.short_name(), branch.unit.name, branch.arch);
        let mut drawing = dot::render(&title, &lines, &inspector.sources(&branch.unit), self.code);
        if self.svg
            || self
                .out
                .as_ref()
                .and_then(|file| file.extension())
                .is_some_and(|ending| ending.eq_ignore_ascii_case("svg"))
        {
            drawing = to_svg(&drawing)?;
        }
        if let Some(file) = &self.out {
            write_if_changed(&context.folder.join(file), drawing.as_bytes())?;
            context.terminal.status("Wrote", &file.display().to_string());
        }
        if context.global.json {
            let flow = Flow::of(&lines);
            let blocks = flow.blocks.iter().map(|block| {
                let code = || lines[block.lines.clone()].iter().filter(|line| line.instruction().is_some());
                let places: std::collections::BTreeSet<_> = code().filter_map(|line| own_position(&line.origin)).collect();
                let places: Vec<_> = places.into_iter().map(ToString::to_string).collect();
                json!({ "label": block.label, "instructions": code().count(), "lines": places, "successors": block.successors })
            });
            let loops: Vec<_> =
                flow.loops.iter().map(|found| json!({ "header": found.header, "blocks": found.blocks })).collect();
            let blocks: Vec<_> = blocks.collect();
            context.terminal.json(&json!({ "kernel": kernel.name, "arch": branch.arch, "stage": stage.name(), "blocks": blocks, "loops": loops, "text": drawing }))?;
        } else if self.out.is_none() {
            context.terminal.report(&drawing)?;
        }
        Ok(Verdict::Good)
    }
}

fn to_svg(graph: &str) -> Result<String> {
    let mut input = tempfile::tempfile().context("cannot make a temporary file")?;
    input.write_all(graph.as_bytes()).and_then(|()| input.rewind()).context("cannot write a temporary file")?;
    let output = std::process::Command::new("dot").arg("-Tsvg").stdin(input).output();
    let output =
        output.context("SVG needs Graphviz's `dot` (on Debian: apt install graphviz); without it, ask for DOT")?;
    if !output.status.success() {
        bail!("dot failed: {}", into_text(output.stderr).trim());
    }
    Ok(into_text(output.stdout))
}
