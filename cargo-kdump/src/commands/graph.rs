//! `cargo kdump graph`.

use std::collections::BTreeSet;
use std::io::{Seek, Write};
use std::path::PathBuf;
use std::process::Command;

use anyhow::{Context as _, Result, bail};
use clap::Args;
use kdump_build::internal::code::flow::{Block, Flow};
use kdump_build::internal::code::{Line, dot, own_position, read_listing};
use kdump_build::internal::records::Stage;
use serde_json::{Value, json};

use super::{Verdict, has_whole_functions, stage_parser};
use crate::context::Context;
use crate::os::named_file;
use crate::query::inspect::Inspector;
use crate::query::select::{Origin, SELECTOR_HELP, Scope};

/// Draw a kernel's control flow, with source lines on the blocks and loops marked
#[derive(Args)]
#[command(after_help = "Examples:
  cargo kdump graph softmax_f32                              In Graphviz's DOT language
  cargo kdump graph softmax_f32 --stage sass --out flow.svg  As a picture, if Graphviz is installed")]
pub struct Graph {
    #[arg(help = SELECTOR_HELP)]
    kernel: String,
    /// The stage to draw [default: ptx or asm]
    #[arg(long, value_parser = stage_parser(has_whole_functions))]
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
        let kernel = self.scope.only_kernel(choice, &entries)?;
        branch.narrow_to(&[&kernel.name]);
        let stage = self.stage.unwrap_or(branch.final_stage());
        let text = branch.text(stage)?;
        let Some(lines) = kernel_body(&text, stage, &kernel.name) else {
            bail!("the `{stage}` stage of `{}` has no function named {}", branch.unit.name, kernel.name);
        };

        let title =
            format!("{} ({}, {} {stage})", kernel.title(context.global.full_names), branch.unit.name, branch.arch);
        let mut drawing = dot::render(&title, &lines, &inspector.sources(&branch.unit), self.code);
        if self.wants_svg() {
            drawing = to_svg(&drawing)?;
        }
        if let Some(file) = &self.out {
            named_file::write(&context.folder.join(file), drawing.as_bytes())?;
            context.terminal.status("Wrote", &file.display().to_string());
        }

        if context.global.json {
            let flow = Flow::of(&lines);
            let blocks: Vec<_> = flow.blocks.iter().map(|block| block_to_json(block, &lines)).collect();
            let loops: Vec<_> =
                flow.loops.iter().map(|found| json!({ "header": found.header, "blocks": found.blocks })).collect();
            context.terminal.json(&json!({
                "kernel": kernel.name,
                "arch": branch.arch,
                "stage": stage.name(),
                "blocks": blocks,
                "loops": loops,
                "text": drawing,
            }))?;
        } else if self.out.is_none() {
            context.terminal.report(&drawing)?;
        }
        Ok(Verdict::Good)
    }

    fn wants_svg(&self) -> bool {
        let ending = self.out.as_ref().and_then(|file| file.extension());
        self.svg || ending.is_some_and(|ending| ending.eq_ignore_ascii_case("svg"))
    }
}

/// The lines of a kernel. clang splits an OpenCL kernel into a wrapper and a body, of which the body comes last.
fn kernel_body<'a>(text: &'a str, stage: Stage, name: &str) -> Option<Vec<Line<'a>>> {
    let listing = read_listing(text, stage)?;
    let function = listing.parts_of(name).pop()?;
    Some(listing.lines(function))
}

fn block_to_json(block: &Block<'_>, function_lines: &[Line<'_>]) -> Value {
    let instructions: Vec<_> =
        function_lines[block.lines.clone()].iter().filter(|line| line.instruction().is_some()).collect();
    let positions: BTreeSet<_> = instructions.iter().filter_map(|line| own_position(&line.origin)).collect();
    let source_lines: Vec<_> = positions.iter().map(ToString::to_string).collect();
    json!({
        "label": block.label,
        "instructions": instructions.len(),
        "lines": source_lines,
        "successors": block.successors,
    })
}

fn to_svg(graph: &str) -> Result<String> {
    const CANNOT_WRITE: &str = "cannot write a temporary file";
    let mut input = tempfile::tempfile().context("cannot make a temporary file")?;
    input.write_all(graph.as_bytes()).context(CANNOT_WRITE)?;
    input.rewind().context(CANNOT_WRITE)?;
    let output = Command::new("dot")
        .arg("-Tsvg")
        .stdin(input)
        .output()
        .context("SVG needs Graphviz's `dot` (on Debian: apt install graphviz); without it, ask for DOT")?;
    if !output.status.success() {
        bail!("dot failed: {}", String::from_utf8_lossy(&output.stderr).trim());
    }
    Ok(String::from_utf8_lossy(&output.stdout).into_owned())
}
