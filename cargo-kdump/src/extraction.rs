//! Writing stages as files, with a manifest.

use std::collections::HashMap;
use std::path::Path;

use anyhow::{Context as _, Result};
use kdump_build::internal::{Listing, Stage, file_safe, write_if_changed};
use kdump_cache::Hash;
use serde::Serialize;

use crate::inspect::{Inspector, absence};
use crate::select::{Choice, Described, Scope};
use crate::stages;
use crate::terminal::write_json;

const MANIFEST: &str = "kdump-manifest.json";

pub struct Extraction<'a> {
    pub out: &'a Path,
    /// With none, all that the installed tools can make.
    pub stages: &'a [Stage],
    pub scope: &'a Scope,
}

#[derive(Serialize)]
pub struct Manifest<'a> {
    pub units: Vec<Extracted<'a>>,
}

#[derive(Serialize)]
pub struct Extracted<'a> {
    #[serde(flatten)]
    unit: Described<'a>,
    kernel: Option<&'a str>,
    pub files: Vec<Written>,
    pub missing: Vec<Missing>,
}

#[derive(Serialize)]
pub struct Written {
    path: String,
    pub stage: &'static str,
    arch: String,
    size: usize,
    blake3: String,
}

#[derive(Serialize)]
pub struct Missing {
    stage: &'static str,
    pub reason: String,
    /// It was asked for by name or should have been in the cache, and the unit's route has it.
    #[serde(skip)]
    pub is_error: bool,
}

/// A fatbin only repeats other stages, and not all code has a loop to mark.
pub fn is_optional(stage: Stage) -> bool {
    matches!(stage, Stage::Fatbin | Stage::MarkedAsm | Stage::Analysis)
}

impl Extraction<'_> {
    pub fn write<'a>(&self, choices: &[Choice<'a>], inspector: &Inspector<'_>) -> Result<Manifest<'a>> {
        choices.iter().for_each(|choice| inspector.reader.hold(choice.entry.id()));
        let jobs: Vec<_> = choices.iter().copied().zip(stems(choices)).collect();
        let units = inspector.on_all_cores(&jobs, |(choice, stem)| self.extract(*choice, stem, inspector))?;
        let (manifest, mut text) = (Manifest { units }, Vec::new());
        write_json(&mut text, &manifest).context("cannot write the manifest")?;
        write_if_changed(&self.out.join(MANIFEST), &text)?;
        Ok(manifest)
    }

    fn extract<'a>(&self, choice: Choice<'a>, stem: &str, inspector: &Inspector<'_>) -> Result<Extracted<'a>> {
        let mut unit = inspector.load(choice.entry)?;
        let kernel = choice.part();
        let mut extracted =
            Extracted { unit: choice.entry.described(), kernel, files: Vec::new(), missing: Vec::new() };
        for &stage in Stage::ALL {
            let (is_named, is_stored) = (self.stages.contains(&stage), unit.stored_archs(stage).next().is_some());
            let is_default = (kernel.is_none() || Listing::can_read(stage)) && (!is_optional(stage) || is_stored);
            let is_wanted = if self.stages.is_empty() { is_default } else { is_named };
            if !is_wanted {
                continue;
            }
            let pieces = stages::pieces(&unit, choice, stage, self.scope);
            if pieces.is_empty() && is_named {
                extracted.missing.push(Missing {
                    stage: stage.name(),
                    reason: absence(&unit, stage).to_string(),
                    is_error: unit.failure.is_some(),
                });
            }
            for piece in pieces {
                match inspector.content(&piece, &mut unit, choice, None) {
                    Ok(bytes) => {
                        let path = unit.file_name(stage, stem, &file_safe(&piece.branch));
                        write_if_changed(&self.out.join(&path), &bytes)?;
                        let blake3 = Hash::of(&bytes).to_string();
                        extracted.files.push(Written {
                            path,
                            stage: stage.name(),
                            arch: piece.branch,
                            size: bytes.len(),
                            blake3,
                        });
                    }
                    Err(cause) => {
                        let is_error = is_named || !piece.has_recipe(&unit);
                        extracted.missing.push(Missing { stage: stage.name(), reason: cause.to_string(), is_error });
                    }
                }
            }
        }
        Ok(extracted)
    }
}

/// The start of each choice's file names: the unit's name, and where units share one, what tells them apart.
fn stems(choices: &[Choice<'_>]) -> Vec<String> {
    let variants: [fn(&Choice<'_>) -> String; 5] = [
        |_| String::new(),
        |choice| choice.entry.summary.package.clone(),
        |choice| choice.entry.summary.compiler.clone(),
        |choice| choice.entry.build.as_ref().map(|(build, _)| build.request.name.clone()).unwrap_or_default(),
        |choice| choice.entry.summary.id.chars().take(16).collect(),
    ];
    let mut namesakes: HashMap<String, Vec<usize>> = HashMap::new();
    choices
        .iter()
        .enumerate()
        .for_each(|(index, choice)| namesakes.entry(choice.entry.summary.name.to_lowercase()).or_default().push(index));

    let mut stems = vec![String::new(); choices.len()];
    for group in namesakes.values() {
        let brief = |text: String| text.chars().take(20).collect::<String>();
        let tells_apart = |variant: &&fn(&Choice<'_>) -> String| {
            let names = group.iter().map(|&index| file_safe(&brief(variant(&choices[index]))).to_lowercase());
            names.collect::<std::collections::HashSet<_>>().len() == group.len()
        };
        let variant = variants.iter().find(tells_apart).unwrap_or(&variants[4]);
        for &index in group {
            let entry = choices[index].entry;
            let kernel = choices[index].part().map(|name| name.chars().take(64).collect()).unwrap_or_default();
            let parts = [entry.summary.name.clone(), brief(variant(&choices[index])), kernel];
            stems[index] =
                parts.iter().filter(|part| !part.is_empty()).map(|part| file_safe(part)).collect::<Vec<_>>().join(".");
        }
    }
    stems
}
