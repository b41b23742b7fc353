//! A unit's records as they travel: without this machine's paths, and without anything that kdump would run.

use std::io::Read;

use anyhow::{Context as _, Result, bail, ensure};
use kdump_build::internal::{Making, Roots, Run, Stored, Unit, lineage, preprocessed};
use kdump_cache::{Hash, Kind, Record, Store};

use super::{Digest, FORMAT, MAX_FILE, MAX_TOTAL, require_format};
use crate::view::format::size;

/// A field takes far more memory than its separator takes space. A unit of 5,000 kernels has a fiftieth of these.
const MOST_FIELDS: usize = 2_000_000;
/// Larger preprocessed text is not held in memory to be cut into pieces.
const LARGEST_IN_PIECES: u64 = 16 << 20;

pub struct Parcel {
    pub unit: Unit,
    runs: Vec<Run>,
}

impl Parcel {
    /// With the stages that were made on request, and with no times, so that it is the same whenever it is made.
    pub fn for_archive(unit: &Unit, store: &Store) -> Self {
        let (mut runs, mut artifacts) = (unit.runs(store), unit.artifacts.clone());
        runs.sort_by_key(|run| unit.recipe_position(run));
        runs.iter_mut().for_each(|run| (run.millis, run.peak_bytes) = (0, 0));
        artifacts.sort_by_key(|artifact| unit.recipes.iter().position(|recipe| recipe.step.makes(&artifact.file.name)));
        Self::new(Unit { artifacts, ..unit.clone() }, runs)
    }

    /// With only what a build needs.
    pub fn for_remote(unit: &Unit, store: &Store) -> Self {
        let (mut runs, mut artifacts) = (unit.runs(store), unit.artifacts.clone());
        runs.retain(|run| unit.recipe_position(run).is_none());
        artifacts.retain(|artifact| unit.recipe(&artifact.file.name).is_none());
        Self::new(Unit { artifacts, ..unit.clone() }, runs)
    }

    /// What arrives passes through here too, whatever its sender did.
    fn new(unit: Unit, mut runs: Vec<Run>) -> Self {
        for run in &mut runs {
            (run.is_imported, run.making) = (true, Making::Tool);
            if run.command.program.starts_with('/') {
                run.command.program = run.command.tool_name().to_owned();
            }
            // Every machine runs its own preprocessor. This one's record only lets lines be moved.
            if run.action.is_preprocessor() {
                run.facts.retain(|fact| !fact.subject.is_circumstantial());
                (run.millis, run.peak_bytes, run.sought) = (0, 0, Vec::new());
            }
        }
        let (steps, recipes, roots) = (runs.iter().map(Run::key).collect(), Vec::new(), Roots::default());
        Self { unit: Unit { steps, recipes, roots, created: 0, is_imported: true, ..unit }, runs }
    }

    pub fn encode(&self) -> Vec<u8> {
        let mut record = Record::new();
        record.set("format", FORMAT);
        record.set("id", self.unit.id);
        record.nest("unit", &self.unit.to_record());
        self.runs.iter().for_each(|run| record.nest("step", &run.to_record()));
        record.encode().into_bytes()
    }

    pub fn decode(bytes: &[u8]) -> Result<Self> {
        const UNREADABLE: &str = "a unit's record is unreadable";
        let fields = memchr::memchr3_iter(b'\t', b'\n', b'\\', bytes).count();
        ensure!(fields <= MOST_FIELDS, "a unit's record has more than {MOST_FIELDS} fields");
        let record = Record::decode(bytes).context(UNREADABLE)?;
        require_format(record.parsed("format").context(UNREADABLE)?)?;
        let unit = || Unit::from_record(Hash::parse(record.get("id")?)?, &record.nested("unit").next()??);
        let runs = record.nested("step").map(|run| Run::from_record(&run?)).collect::<Option<_>>();
        let (unit, runs): (_, Vec<_>) = unit().zip(runs).context(UNREADABLE)?;
        if !runs.iter().map(Run::key).eq(unit.steps.iter().copied()) {
            bail!("a step of `{}` does not match its key", unit.name);
        }
        let parcel = Self::new(unit, runs);
        parcel.require_within_limits().map(|()| parcel)
    }

    pub fn require_within_limits(&self) -> Result<()> {
        if self.unit.files().any(|file| file.size > MAX_FILE) || self.unit.size() > MAX_TOTAL {
            bail!(
                "`{}` is past the limit of {} for a file or {} in all",
                self.unit.name,
                size(MAX_FILE),
                size(MAX_TOTAL)
            );
        }
        Ok(())
    }

    /// Adds its records to a store that has its blobs. Nothing that is there is replaced. Says whether the unit is new.
    pub fn add_to(&self, store: &Store, created: u64) -> Result<bool> {
        for run in &self.runs {
            let link = Kind::Step.link(run.key());
            if !store.touch(link) || Run::load(store, link.hash).is_none() {
                store.put_record(link, run.to_record())?;
                if run.action.discovers_sources() && run.is_reusable() {
                    store.index(run.command_key()).add(link)?;
                }
            }
        }
        let (link, known) = (Kind::Unit.link(self.unit.id), Unit::load(store, self.unit.id));
        let is_new = known.is_none();
        let unit = known.map_or_else(|| Unit { created, ..self.unit.clone() }, |known| self.complete(known));
        store.put_record(link, unit.to_record())?;
        if is_new {
            store.index(lineage(&unit.package, &unit.source)).add(link)?;
        }
        Ok(is_new)
    }

    /// Gives a unit the stages that it could have made on request and has not.
    fn complete(&self, mut known: Unit) -> Unit {
        let lacks = |file: &Stored| {
            known.artifact(&file.name).is_none() && (known.is_imported || known.recipe(&file.name).is_some())
        };
        let artifacts: Vec<_> = self.unit.artifacts.iter().filter(|artifact| lacks(&artifact.file)).cloned().collect();
        let steps: Vec<_> = self.runs.iter().filter(|run| run.outputs.iter().any(lacks)).map(Run::key).collect();
        known.artifacts.extend(artifacts);
        known.steps.extend(steps);
        known
    }
}

impl From<&Stored> for Digest {
    fn from(file: &Stored) -> Self {
        Self { size: file.size, blake3: file.blob }
    }
}

/// Stores one of a unit's files. Says whether it had the content that the unit names.
pub(super) fn receive(store: &Store, file: &Stored, content: impl Read) -> Result<bool> {
    let mut content = content.take(file.size + 1);
    if !file.name.ends_with(".ii") || file.size > LARGEST_IN_PIECES {
        return Ok(store.put_blob_from(file.blob, &mut content)?);
    }
    let mut text = Vec::new();
    content.read_to_end(&mut text)?;
    let is_sound = Hash::of(&text) == file.blob;
    match preprocessed::piece_ends(&text) {
        _ if !is_sound => {}
        ends if ends.is_empty() => store.put_blob(file.blob, &text)?,
        ends => store.put_blob_in_pieces(file.blob, &text, &ends)?,
    }
    Ok(is_sound)
}
