//! Collecting the page's data for one branch: its kernels' figures, their code, and the sources that it came from.

use std::io::Write;
use std::rc::Rc;

use anyhow::Result;
use base64::Engine;
use flate2::Compression;
use flate2::write::DeflateEncoder;
use kdump_build::internal::code::{Kind, Line, Listing, Position, Sources, read_listing};
use kdump_build::internal::records::{Stage, is_system_label};
use serde::{Serialize, Serializer};
use serde_json::Value;

use super::numbering::Numbering;
use crate::query::compare::Normalizer;
use crate::query::inspect::Branch;
use crate::query::inspect::figures::Measured;
use crate::query::names;
use crate::render::code::call_chain;

/// The stages that the page shows side by side, where a branch has them.
const STAGES: [Stage; 4] = [Stage::OptIr, Stage::Ptx, Stage::Sass, Stage::Asm];
/// These labels mark sections and debug data, and are never jumped to.
const HIDDEN_LABELS: [&str; 6] = [".text.", "$L__func_", ".Lfunc_", ".Ltmp", ".LFB", ".LBE"];

/// One branch's part of the page.
#[derive(Serialize)]
pub struct Gathered {
    pub kernels: Vec<Value>,
    files: Vec<SourceFile>,
}

/// In JSON it is an array of its two fields.
struct SourceFile {
    name: String,
    /// It is `None` if the file is a toolchain's, or is not available.
    packed_lines: Option<String>,
}

impl SourceFile {
    fn read(name: &str, sources: &Sources<'_>) -> Result<Self> {
        let mut file = Self { name: name.to_owned(), packed_lines: None };
        if !is_system_label(name)
            && let Some(lines) = sources.file(name)
        {
            file.packed_lines = Some(pack(&*lines)?);
        }
        Ok(file)
    }
}

impl Serialize for SourceFile {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        (&self.name, &self.packed_lines).serialize(serializer)
    }
}

/// A source line, with its file given as an index into [`Gathered::files`]. In JSON it is an array of its two fields.
#[derive(Clone, PartialEq, Eq, Hash)]
struct Place {
    file: usize,
    line: u32,
}

impl Place {
    fn of(position: &Position, files: &mut FileNumbers) -> Self {
        Self { file: files.number(position.file.clone()), line: position.line }
    }
}

impl Serialize for Place {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        (self.file, self.line).serialize(serializer)
    }
}

type FileNumbers = Numbering<Rc<str>>;

/// One kernel's code in all stages.
#[derive(Serialize)]
struct Code {
    /// The distinct call chains of its lines. The first is the empty one.
    origins: Vec<Vec<Place>>,
    panes: Vec<Pane>,
    /// The source lines that spill.
    spills: Vec<Place>,
}

/// One kernel's code in one stage.
#[derive(Serialize)]
struct Pane {
    stage: &'static str,
    text: String,
    /// For each line of the text, an index into [`Code::origins`].
    origins: Vec<usize>,
}

struct StageListing<'a> {
    stage: Stage,
    listing: Listing<'a>,
    normalizer: Normalizer<'a>,
}

/// Collects the data of these kernels. It also returns a warning if there is no machine code.
pub fn gather(branch: &mut Branch<'_>, kernels: &[&str]) -> Result<(Gathered, Option<String>)> {
    let (measured, warning) = branch.measure_anyhow(kernels)?;
    let mut texts = Vec::new();
    for stage in STAGES {
        let cannot_be_made = stage == Stage::Sass && warning.is_some();
        if branch.has(stage) && !cannot_be_made {
            texts.push((stage, branch.text(stage)?));
        }
    }
    let mut listings = Vec::new();
    for &(stage, ref text) in &texts {
        if let Some(listing) = read_listing(text, stage) {
            listings.push(StageListing { stage, listing, normalizer: Normalizer::new("", stage) });
        }
    }

    let mut file_numbers = FileNumbers::new();
    let mut rows = Vec::new();
    for kernel in &measured {
        let code = kernel_code(kernel, &listings, &mut file_numbers);
        rows.push(kernel_row(kernel, &code)?);
    }

    let sources = branch.inspector.sources(&branch.unit);
    let mut files = Vec::new();
    for name in file_numbers.into_items() {
        files.push(SourceFile::read(&name, &sources)?);
    }
    Ok((Gathered { kernels: rows, files }, warning))
}

/// The kernel as `stats --json` gives it, with its short name and its code, and without its opcodes.
fn kernel_row(kernel: &Measured, code: &Code) -> Result<Value> {
    let mut row = serde_json::to_value(kernel)?;
    if let Some(fields) = row.as_object_mut() {
        fields.insert("name".to_owned(), kernel.short_name().into());
        fields.insert("code".to_owned(), pack(code)?.into());
        fields.remove("opcodes");
    }
    Ok(row)
}

fn kernel_code(kernel: &Measured, listings: &[StageListing<'_>], files: &mut FileNumbers) -> Code {
    let mut origins = Numbering::new();
    // Number 0 is for the lines that have no origin.
    origins.number(Vec::new());
    let mut panes = Vec::new();
    for listing in listings {
        panes.push(pane(&kernel.kernel, listing, &mut origins, files));
    }
    let mut spills = Vec::new();
    for line in &kernel.lines {
        if line.spill_bytes > 0 {
            spills.push(Place::of(&line.position(), files));
        }
    }
    Code { origins: origins.into_items(), panes, spills }
}

fn pane(kernel: &str, from: &StageListing<'_>, origins: &mut Numbering<Vec<Place>>, files: &mut FileNumbers) -> Pane {
    let mut texts = Vec::new();
    let mut line_origins = Vec::new();
    for line in from.listing.kernel_lines(kernel) {
        if !is_shown(&line, from.stage) {
            continue;
        }
        let code = names::within(&from.normalizer.code(line.text));
        let mut places = Vec::new();
        if line.is_code() {
            texts.push(format!("  {code}"));
            for position in call_chain(&line.origin) {
                places.push(Place::of(position, files));
            }
        } else {
            texts.push(code);
        }
        line_origins.push(origins.number(places));
    }
    Pane { stage: from.stage.name(), text: texts.join("\n"), origins: line_origins }
}

fn is_shown(line: &Line<'_>, stage: Stage) -> bool {
    match line.kind {
        Kind::Position | Kind::Blank => false,
        Kind::Label(label) => !HIDDEN_LABELS.iter().any(|start| label.starts_with(start)),
        Kind::Directive => matches!(stage, Stage::OptIr | Stage::Ptx),
        _ => true,
    }
}

/// Compresses a value's JSON and encodes it in Base64.
///
/// Each kernel and each file is packed on its own, so that the page unpacks only what is being looked at.
fn pack(value: &(impl Serialize + ?Sized)) -> Result<String> {
    let mut encoder = DeflateEncoder::new(Vec::new(), Compression::default());
    encoder.write_all(&serde_json::to_vec(value)?)?;
    Ok(base64::engine::general_purpose::STANDARD.encode(encoder.finish()?))
}
