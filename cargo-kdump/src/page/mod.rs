//! The report: one page that holds its script and all its data. `page.js` describes the data.

use std::collections::HashMap;
use std::io::Write;

use anyhow::Result;
use base64::Engine;
use flate2::Compression;
use flate2::write::DeflateEncoder;
use kdump_build::internal::{Kind, Line, Listing, Stage, now};
use serde::Serialize;
use serde_json::{Value, json};

use crate::compare::Normalizer;
use crate::inspect::Branch;
use crate::names;
use crate::select::Entry;
use crate::view::code::way_to;

/// A branch's part of the page.
#[derive(Serialize)]
pub struct Gathered {
    pub kernels: Vec<Value>,
    /// Pairs of a name and, if the file is the user's and available, its packed lines.
    files: Vec<(String, Option<String>)>,
}

/// Numbers things in the order in which they are met.
struct Numbering<T>(HashMap<T, usize>, Vec<T>);

impl<T: Clone + Eq + std::hash::Hash> Numbering<T> {
    fn new() -> Self {
        Self(HashMap::new(), Vec::new())
    }

    fn of(&mut self, item: T) -> usize {
        *self.0.entry(item).or_insert_with_key(|item| {
            self.1.push(item.clone());
            self.1.len() - 1
        })
    }
}

/// Also gives a warning if there is no machine code.
pub fn gather(branch: &mut Branch<'_>, kernels: &[&str]) -> Result<(Gathered, Option<String>)> {
    let (measured, warning) = branch.measure_anyhow(kernels)?;
    let mut texts = Vec::new();
    for stage in [Stage::OptIr, Stage::Ptx, Stage::Sass, Stage::Asm] {
        if branch.has(stage) && (stage != Stage::Sass || warning.is_none()) {
            texts.push((stage, branch.text(stage)?));
        }
    }
    let listings: Vec<_> = texts
        .iter()
        .filter_map(|(stage, text)| Some((*stage, Listing::read(text, *stage)?, Normalizer::new("", *stage))))
        .collect();

    let (mut files, mut rows) = (Numbering::new(), Vec::new());
    for kernel in measured {
        let (mut origins, mut panes) = (Numbering::new(), Vec::new());
        origins.of(Vec::new());
        for (stage, listing, normalizer) in &listings {
            let mut lines = listing.kernel_lines(&kernel.kernel);
            lines.retain(|line| is_shown(line, *stage));
            let mut origin = |line: &Line<'_>| {
                let way = way_to(&line.origin).into_iter().filter(|_| line.is_code());
                origins.of(way.map(|position| (files.of(position.file.clone()), position.line)).collect())
            };
            let indent = |line: &Line<'_>| if line.is_code() { "  " } else { "" };
            let text: Vec<_> = lines
                .iter()
                .map(|line| format!("{}{}", indent(line), names::within(&normalizer.code(line.text))))
                .collect();
            panes.push(json!({ "stage": stage.name(), "text": text.join("\n"), "origins": lines.iter().map(&mut origin).collect::<Vec<_>>() }));
        }
        let spills: Vec<_> = kernel
            .lines
            .iter()
            .filter(|line| line.spill_bytes > 0)
            .map(|line| (files.of(line.file.as_str().into()), line.line))
            .collect();
        let mut row = json!(kernel);
        row["name"] = kernel.short_name().into();
        row["code"] = pack(&json!({ "origins": origins.1, "panes": panes, "spills": spills }))?.into();
        row.as_object_mut().map(|fields| fields.remove("opcodes"));
        rows.push(row);
    }

    let sources = branch.inspector.sources(&branch.unit);
    let file = |name: &std::rc::Rc<str>| {
        let lines = sources.file(name).filter(|_| !kdump_build::internal::is_system_label(name));
        Ok((name.to_string(), lines.map(|lines| pack(&json!(*lines))).transpose()?))
    };
    Ok((Gathered { kernels: rows, files: files.1.iter().map(file).collect::<Result<_>>()? }, warning))
}

fn is_shown(line: &Line<'_>, stage: Stage) -> bool {
    match line.kind {
        Kind::Position | Kind::Blank => false,
        Kind::Label(label) => {
            ![".text.", "$L__func_", ".Lfunc_", ".Ltmp", ".LFB", ".LBE"].iter().any(|start| label.starts_with(start))
        }
        Kind::Directive => matches!(stage, Stage::OptIr | Stage::Ptx),
        _ => true,
    }
}

/// Each kernel is packed apart, so that the page unpacks only what is looked at.
fn pack(value: &Value) -> Result<String> {
    let mut packer = DeflateEncoder::new(Vec::new(), Compression::default());
    packer.write_all(&serde_json::to_vec(value)?)?;
    Ok(base64::engine::general_purpose::STANDARD.encode(packer.finish()?))
}

pub fn render(units: &[&Entry], branches: &[Gathered]) -> Result<String> {
    let unit = |entry: &&Entry| {
        let (summary, listed) = (&entry.summary, entry.build.as_ref().map(|(_, listed)| listed));
        json!({
            "package": summary.package,
            "name": summary.name,
            "outcome": entry.described().outcome,
            "run": entry.build.as_ref().map(|(build, _)| &build.process),
            "started": listed.map_or(0, |listed| listed.started),
            "millis": listed.map_or(0, |listed| listed.millis),
        })
    };
    let data = json!({ "created": now(), "units": units.iter().map(unit).collect::<Vec<_>>(), "branches": branches });
    // With no `<` in it, no name can end the element that holds it.
    let data = serde_json::to_string(&data)?.replace('<', "\\u003c");
    let page = include_str!("page.html").replacen("/* style */", include_str!("page.css"), 1).replacen(
        "/* script */",
        include_str!("page.js"),
        1,
    );
    Ok(page.replacen("/* data */", &data, 1))
}
