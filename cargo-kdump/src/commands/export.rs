use std::collections::BTreeSet;
use std::fs::File;
use std::io::BufWriter;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Context as _, Result};
use clap::Args;
use kdump_build::internal::Stage;
use kdump_cache::{Hash, Kind, Store};
use serde_json::json;

use super::Verdict;
use crate::context::Context;
use crate::extraction::{Extraction, is_optional};
use crate::inspect::Inspector;
use crate::select::{Choice, Entry, SELECTOR_HELP, Scope};
use crate::share::{Archive, Parcel, pack};
use crate::terminal::write_json;
use crate::view::format::{count, size};

const FIGURES: &str = "kdump-stats.json";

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
        let (inspector, selector) = (Inspector::open(context)?, self.selector.as_deref());
        let entries = self.scope.entries(context, &inspector.store, selector)?;
        let choices = self.scope.require(&entries, selector, &context.folder)?;
        let mut units: Vec<_> = choices.iter().map(|choice| choice.entry).collect();
        units.sort_by_key(|entry| &entry.summary.id);
        units.dedup_by_key(|entry| &entry.summary.id);
        units.iter().for_each(|entry| inspector.reader.hold(entry.id()));

        let (mut archive, mut warnings) = (Archive::empty()?, BTreeSet::new());
        for (parcel, lacking) in inspector.on_all_cores(&units, |entry| gather(entry, &inspector, &archive.store))? {
            archive.add(&parcel, 0)?;
            warnings.extend(lacking);
        }
        drop(inspector);
        warnings.iter().for_each(|warning| context.terminal.warning(warning));

        let (archive, readable) = (Arc::new(archive), tempfile::tempdir().context("cannot make a temporary folder")?);
        write_readable(&context.reading(archive.clone()), readable.path())?;
        pack(&archive, readable.path(), &self.out)?;

        let (bytes, path) = (self.out.metadata()?.len(), self.out.to_string_lossy());
        context.terminal.status("Exported", &format!("{} to {path} ({})", count(units.len(), "unit"), size(bytes)));
        if context.global.json {
            let ids: Vec<_> = archive.units.iter().map(Hash::to_string).collect();
            context.terminal.json(&json!({ "path": path, "size": bytes, "units": ids }))?;
        }
        Ok(Verdict::Good)
    }
}

/// Makes the stages that a unit lacks, and copies all its files. Also says why any could not be made.
fn gather(entry: &Entry, inspector: &Inspector<'_>, copy: &Store) -> Result<(Parcel, Vec<String>)> {
    let (mut unit, mut lacking) = (inspector.load(entry)?, Vec::new());
    let keep = |bytes: &[u8]| copy.put_blob(Hash::of(bytes), bytes);
    for &stage in Stage::ALL {
        for file in unit.offers(stage).into_iter().map(|(_, file)| file.to_owned()).collect::<Vec<_>>() {
            match inspector.reader.file(&mut unit, &file) {
                Ok(bytes) => keep(&bytes)?,
                Err(cause) => lacking.extend((!is_optional(stage)).then(|| cause.to_string())),
            }
        }
    }
    for file in
        unit.files().filter(|file| copy.entry(Kind::Blob.link(file.blob)).is_none()).cloned().collect::<Vec<_>>()
    {
        keep(&inspector.reader.file(&mut unit, &file.name)?)?;
    }
    Ok((Parcel::for_archive(&unit, &inspector.store), lacking))
}

/// What `extract` and `stats` give. They read the copy, which has none of this machine's paths and times.
fn write_readable(copy: &Context, out: &Path) -> Result<()> {
    let (inspector, scope) = (Inspector::open(copy)?, Scope::default());
    let entries = scope.entries(copy, &inspector.store, None)?;
    let mut choices: Vec<_> = entries.iter().map(Choice::unit).collect();
    Extraction { out, stages: &[], scope: &scope }.write(&choices, &inspector)?;
    choices.retain(|choice| choice.entry.summary.failure.is_none());
    let kernels = inspector.each_branch(&choices, &scope, |branch, names| Ok(branch.measure_anyhow(names)?.0))?;
    Ok(write_json(BufWriter::new(File::create(out.join(FIGURES))?), &json!({ "kernels": kernels.concat() }))?)
}
