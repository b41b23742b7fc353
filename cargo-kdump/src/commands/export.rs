//! `cargo kdump export`.

use std::collections::BTreeSet;
use std::fs::File;
use std::io::BufWriter;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Context as _, Result};
use clap::Args;
use kdump_build::internal::records::{Stage, Stored, Unit};
use kdump_cache::{Hash, Kind, Store};
use serde_json::json;

use super::Verdict;
use crate::context::Context;
use crate::portable::{Archive, PortableUnit, pack};
use crate::query::inspect::Inspector;
use crate::query::select::{Choice, Entry, SELECTOR_HELP, Scope};
use crate::render::extraction::{Extraction, is_optional};
use crate::text::quantities::{count, size};
use crate::text::terminal::write_json;

const FIGURES_FILE: &str = "kdump-stats.json";

/// Write one archive with every stage of the latest builds, to upload, read or import elsewhere
///
/// The same units give the same bytes. Most commands read it with --from, and need no toolchain for that.
#[derive(Args)]
#[command(after_help = "Examples:
  cargo kdump export --out kernels.tar.zst
  cargo kdump export -p candle-kernels --out candle.tar.zst
  cargo kdump show saxpy --stage sass --from kernels.tar.zst")]
pub struct Export {
    #[arg(help = SELECTOR_HELP)]
    selector: Option<String>,
    /// The archive to write
    #[arg(long, value_name = "FILE.tar.zst")]
    out: PathBuf,
    #[command(flatten)]
    scope: Scope,
}

impl Export {
    pub fn run(self, context: &Context) -> Result<Verdict> {
        let inspector = Inspector::open(context)?;
        let selector = self.selector.as_deref();
        let entries = self.scope.entries(context, &inspector.store, selector)?;
        let choices = self.scope.require(&entries, selector, &context.folder)?;
        let mut units: Vec<_> = choices.iter().map(|choice| choice.entry).collect();
        units.sort_by_key(|entry| &entry.summary.id);
        units.dedup_by_key(|entry| &entry.summary.id);
        // Making one unit's stages may trim the cache, which must not remove the units that are still to come.
        for entry in &units {
            inspector.reader.hold(entry.id());
        }

        let mut archive = Archive::empty()?;
        let mut warnings = BTreeSet::new();
        for copied in inspector.on_all_cores(&units, |entry| copy_unit(entry, &inspector, &archive.store))? {
            archive.add(&copied.portable, 0)?;
            warnings.extend(copied.warnings);
        }
        drop(inspector);
        for warning in &warnings {
            context.terminal.warning(warning);
        }

        let archive = Arc::new(archive);
        let readable = tempfile::tempdir().context("cannot make a temporary folder")?;
        write_readable_files(&context.reading(archive.clone()), readable.path())?;
        pack(&archive, readable.path(), &self.out)?;

        let bytes = self.out.metadata()?.len();
        let path = self.out.to_string_lossy();
        context.terminal.status("Exported", &format!("{} to {path} ({})", count(units.len(), "unit"), size(bytes)));
        if context.global.json {
            let ids: Vec<_> = archive.units.iter().map(Hash::to_string).collect();
            context.terminal.json(&json!({ "path": path, "size": bytes, "units": ids }))?;
        }
        Ok(Verdict::Good)
    }
}

struct CopiedUnit {
    portable: PortableUnit,
    /// Why any of its stages could not be made.
    warnings: Vec<String>,
}

/// Copies all of a unit's files to `target`, with every stage that can be made.
fn copy_unit(entry: &Entry, inspector: &Inspector<'_>, target: &Store) -> Result<CopiedUnit> {
    let mut unit = inspector.load(entry)?;
    let warnings = copy_stages(&mut unit, inspector, target)?;
    let other_files: Vec<Stored> =
        unit.files().filter(|file| target.entry(Kind::Blob.link(file.blob)).is_none()).cloned().collect();
    for file in other_files {
        let bytes = inspector.reader.file(&mut unit, &file.name)?;
        target.put_blob(Hash::of(&bytes), &bytes)?;
    }
    Ok(CopiedUnit { portable: PortableUnit::for_archive(&unit, &inspector.store), warnings })
}

/// Copies each stage, making it first if the unit lacks it. Returns the warnings for those that cannot be made.
fn copy_stages(unit: &mut Unit, inspector: &Inspector<'_>, target: &Store) -> Result<Vec<String>> {
    let mut warnings = Vec::new();
    for &stage in Stage::ALL {
        let files: Vec<String> = unit.offers(stage).into_iter().map(|(_arch, file)| file.to_owned()).collect();
        for file in files {
            match inspector.reader.file(unit, &file) {
                Ok(bytes) => target.put_blob(Hash::of(&bytes), &bytes)?,
                Err(_) if is_optional(stage) => {}
                Err(cause) => warnings.push(cause.to_string()),
            }
        }
    }
    Ok(warnings)
}

/// Writes what `extract` and `stats` give. They read the archive, which has none of this machine's paths and times.
fn write_readable_files(archive: &Context, out: &Path) -> Result<()> {
    let inspector = Inspector::open(archive)?;
    let scope = Scope::default();
    let entries = scope.entries(archive, &inspector.store, None)?;
    let mut choices: Vec<_> = entries.iter().map(Choice::unit).collect();
    Extraction { out, stages: &[], scope: &scope }.write(&choices, &inspector)?;

    choices.retain(|choice| choice.entry.summary.failure.is_none());
    let branches = inspector.each_branch(&choices, &scope, |branch, names| branch.measure_anyhow(names))?;
    let kernels: Vec<_> = branches.into_iter().flat_map(|(kernels, _warning)| kernels).collect();
    let file = BufWriter::new(File::create(out.join(FIGURES_FILE))?);
    write_json(file, &json!({ "kernels": kernels }))?;
    Ok(())
}
