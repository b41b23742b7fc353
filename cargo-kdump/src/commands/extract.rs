use std::collections::HashMap;
use std::path::PathBuf;

use anyhow::{Context as _, Result};
use clap::Args;
use kdump_build::internal::{Listing, Stage, file_safe, in_parallel, write_if_changed};
use kdump_cache::Hash;
use serde::Serialize;

use super::list::Described;
use super::{Verdict, stage_parser};
use crate::context::Context;
use crate::inspect::Inspector;
use crate::select::{Choice, SELECTOR_HELP, Scope};
use crate::stages;
use crate::terminal::write_json;
use crate::view::format::count;

const MANIFEST: &str = "kdump-manifest.json";

/// Write stages as files, with a JSON manifest beside them
#[derive(Args)]
#[command(after_help = "Examples:
  cargo kdump extract --out artifacts                    Every stage of every unit
  cargo kdump extract --out artifacts --stage ptx,sass   Only these stages
  cargo kdump extract softmax_f32 --out one-kernel       One kernel's parts")]
pub struct Extract {
    #[arg(help = SELECTOR_HELP)]
    selector: Option<String>,
    /// The folder to write to
    #[arg(long, value_name = "DIR")]
    out: PathBuf,
    /// The stages to write [default: all that the installed tools can make]
    #[arg(long, value_delimiter = ',', value_parser = stage_parser(|_| true))]
    stage: Vec<Stage>,
    #[command(flatten)]
    scope: Scope,
}

#[derive(Serialize)]
struct Manifest<'a> {
    units: Vec<Extracted<'a>>,
}

#[derive(Serialize)]
struct Extracted<'a> {
    #[serde(flatten)]
    unit: Described<'a>,
    kernel: Option<&'a str>,
    files: Vec<Written>,
    missing: Vec<Missing>,
}

#[derive(Serialize)]
struct Written {
    path: String,
    stage: &'static str,
    arch: String,
    size: usize,
    blake3: String,
}

#[derive(Serialize)]
struct Missing {
    stage: &'static str,
    reason: String,
    /// It was asked for by name or should have been in the cache, and the unit's route has it.
    #[serde(skip)]
    is_error: bool,
}

impl Extract {
    pub fn run(self, context: &Context) -> Result<Verdict> {
        let (store, selector) = (context.store()?, self.selector.as_deref());
        let entries = self.scope.entries(context, &store, selector)?;
        let choices = self.scope.require(&entries, selector, &context.folder)?;
        if let Some(selector) = selector.filter(|_| choices.len() > 1) {
            return Err(self.scope.ambiguity(
                selector,
                &choices.iter().map(|&choice| (choice, None)).collect::<Vec<_>>(),
                &entries,
            ));
        }
        let inspector = Inspector::open(context)?;
        choices.iter().for_each(|choice| inspector.reader.hold(choice.entry.id()));
        let jobs: Vec<_> = choices.iter().copied().zip(stems(&choices)).collect();
        let threads = std::thread::available_parallelism().map_or(1, usize::from);
        let units = inspector
            .reader
            .uninterrupted(|| in_parallel(&jobs, threads, |(choice, stem)| self.extract(*choice, stem, &inspector)))?;
        inspector.reader.close();

        let manifest = Manifest { units };
        let mut text = Vec::new();
        write_json(&mut text, &manifest).context("cannot write the manifest")?;
        write_if_changed(&context.folder.join(&self.out).join(MANIFEST), &text)?;

        let mut missing: Vec<&Missing> = manifest.units.iter().flat_map(|unit| &unit.missing).collect();
        missing.sort_by_key(|missing| &missing.reason);
        missing.dedup_by_key(|missing| &missing.reason);
        for missing in &missing {
            if missing.is_error {
                context.terminal.error(&missing.reason)
            } else {
                context.terminal.warning(&missing.reason)
            }
        }
        let files = manifest.units.iter().map(|unit| unit.files.len()).sum();
        context.terminal.status(
            "Extracted",
            &format!("{} of {} to {}", count(files, "file"), count(choices.len(), "unit"), self.out.display()),
        );
        if context.global.json {
            context.terminal.json(&manifest)?;
        }
        let was_written =
            |stage: &Stage| manifest.units.iter().flat_map(|unit| &unit.files).any(|file| file.stage == stage.name());
        Ok(Verdict::good_if(missing.iter().all(|missing| !missing.is_error) && self.stage.iter().all(was_written)))
    }

    fn extract<'a>(&self, choice: Choice<'a>, stem: &str, inspector: &Inspector<'_>) -> Result<Extracted<'a>> {
        let mut unit = inspector.load(choice.entry)?;
        let kernel = choice.part();
        let mut extracted =
            Extracted { unit: choice.entry.described(), kernel, files: Vec::new(), missing: Vec::new() };
        for &stage in Stage::ALL {
            let (is_named, is_stored) = (self.stage.contains(&stage), unit.stored_archs(stage).next().is_some());
            // A fatbin only repeats other stages, and not all code has a loop to mark.
            let is_optional = matches!(stage, Stage::Fatbin | Stage::MarkedAsm | Stage::Analysis);
            let is_default = (kernel.is_none() || Listing::can_read(stage)) && (!is_optional || is_stored);
            let is_wanted = if self.stage.is_empty() { is_default } else { is_named };
            if !is_wanted {
                continue;
            }
            let pieces = stages::pieces(&unit, choice, stage, &self.scope);
            if pieces.is_empty() && is_named {
                extracted.missing.push(Missing {
                    stage: stage.name(),
                    reason: stages::absence(&unit, stage).to_string(),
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
