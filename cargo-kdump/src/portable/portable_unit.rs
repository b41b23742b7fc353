//! A unit's records in the form that other machines get: without this machine's paths, and without anything that
//! kdump would run.

use std::io::Read;

use anyhow::{Context as _, Result, bail, ensure};
use kdump_build::internal::code::preprocessed;
use kdump_build::internal::os::is_absolute;
use kdump_build::internal::records::{Making, Roots, Run, Stored, Unit, lineage};
use kdump_cache::{Hash, Kind, Record, Store};

use crate::portable::format::{FORMAT, MAX_FILE, MAX_TOTAL, require_format};
use crate::text::quantities::size;

/// A decoded field takes far more memory than its separator takes space, so fields are limited as well as bytes. A unit
/// of 5,000 kernels has a fiftieth of this number.
const MAX_FIELDS: usize = 2_000_000;
/// Preprocessed text is held in memory to be cut into pieces. Above this size it is streamed and stored whole.
const MAX_SIZE_IN_PIECES: u64 = 16 << 20;
const UNREADABLE: &str = "a unit's record is unreadable";

/// A unit with the records of its steps.
pub struct PortableUnit {
    pub unit: Unit,
    pub runs: Vec<Run>,
}

impl PortableUnit {
    /// Includes the stages that were made on request. They are put in a fixed order, and measurements are left out, so
    /// that the result is the same whenever it is made.
    pub fn for_archive(unit: &Unit, store: &Store) -> Self {
        let mut runs = unit.runs(store);
        runs.sort_by_key(|run| unit.recipe_position(run));
        for run in &mut runs {
            clear_measurements(run);
        }
        let mut artifacts = unit.artifacts.clone();
        artifacts.sort_by_key(|artifact| unit.recipes.iter().position(|recipe| recipe.makes(&artifact.file.name)));
        Self::new(Unit { artifacts, ..unit.clone() }, runs)
    }

    /// Includes only what a build needs, and not the stages that were made on request.
    pub fn for_remote(unit: &Unit, store: &Store) -> Self {
        let mut runs = unit.runs(store);
        runs.retain(|run| unit.recipe_position(run).is_none());
        let mut artifacts = unit.artifacts.clone();
        artifacts.retain(|artifact| unit.recipe(&artifact.file.name).is_none());
        Self::new(Unit { artifacts, ..unit.clone() }, runs)
    }

    /// Removes all that is not portable. Units that arrive pass through here too, since their sender is not trusted.
    fn new(mut unit: Unit, mut runs: Vec<Run>) -> Self {
        for run in &mut runs {
            make_portable(run);
        }
        unit.steps = runs.iter().map(Run::key).collect();
        unit.recipes.clear();
        unit.roots = Roots::default();
        unit.created = 0;
        unit.is_imported = true;
        Self { unit, runs }
    }

    pub fn encode(&self) -> Vec<u8> {
        let mut record = Record::new();
        record.set("format", FORMAT);
        record.set("id", self.unit.id);
        record.nest("unit", &self.unit.to_record());
        for run in &self.runs {
            record.nest("step", &run.to_record());
        }
        record.encode().into_bytes()
    }

    pub fn decode(bytes: &[u8]) -> Result<Self> {
        let record = decode_record(bytes)?;
        let unit = decode_unit(&record).context(UNREADABLE)?;
        let runs = decode_runs(&record).context(UNREADABLE)?;
        let keys: Vec<Hash> = runs.iter().map(Run::key).collect();
        ensure!(keys == unit.steps, "a step of `{}` does not match its key", unit.name);

        let portable = Self::new(unit, runs);
        portable.require_within_limits()?;
        Ok(portable)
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

    /// Adds the records to a store that has the unit's blobs, and returns whether the unit is new there. Nothing that
    /// the store has is replaced.
    pub fn add_to(&self, store: &Store, created: u64) -> Result<bool> {
        for run in &self.runs {
            add_run(run, store)?;
        }
        let link = Kind::Unit.link(self.unit.id);
        if let Some(mut existing) = Unit::load(store, self.unit.id) {
            self.add_missing_stages_to(&mut existing);
            store.put_record(link, existing.to_record())?;
            return Ok(false);
        }
        let unit = Unit { created, ..self.unit.clone() };
        store.put_record(link, unit.to_record())?;
        store.index(lineage(&unit.package, &unit.source)).add(link)?;
        Ok(true)
    }

    /// Gives a stored copy of this unit the stages that it could have made on request and has not.
    fn add_missing_stages_to(&self, existing: &mut Unit) {
        for run in &self.runs {
            if run.outputs.iter().any(|file| is_missing_stage(existing, file)) {
                existing.steps.push(run.key());
            }
        }
        let mut missing = self.unit.artifacts.clone();
        missing.retain(|artifact| is_missing_stage(existing, &artifact.file));
        existing.artifacts.extend(missing);
    }
}

/// One of a portable unit's steps, as a record of its own.
pub fn encode_step(run: &Run) -> Vec<u8> {
    let mut record = Record::new();
    record.set("format", FORMAT);
    record.nest("step", &run.to_record());
    record.encode().into_bytes()
}

pub fn decode_step(bytes: &[u8]) -> Option<Run> {
    let mut run = decode_runs(&decode_record(bytes).ok()?)?.pop()?;
    make_portable(&mut run);
    Some(run)
}

fn decode_record(bytes: &[u8]) -> Result<Record> {
    let fields = memchr::memchr3_iter(b'\t', b'\n', b'\\', bytes).count();
    ensure!(fields <= MAX_FIELDS, "a unit's record has more than {MAX_FIELDS} fields");
    let record = Record::decode(bytes).context(UNREADABLE)?;
    require_format(record.parsed("format").context(UNREADABLE)?)?;
    Ok(record)
}

fn make_portable(run: &mut Run) {
    run.is_imported = true;
    run.making = Making::Tool;
    let mut next = Some(&mut run.command);
    while let Some(command) = next {
        if is_absolute(&command.program) {
            command.program = command.tool_name().to_owned();
        }
        next = command.before.as_deref_mut();
    }
    // Every machine runs its own preprocessor. This record is only kept so that a build can tell how lines have moved.
    if run.action.is_preprocessor() {
        run.facts.retain(|fact| !fact.subject.is_circumstantial());
        run.sought.clear();
        run.parts_of_places = None;
        clear_measurements(run);
    }
}

fn clear_measurements(run: &mut Run) {
    run.millis = 0;
    run.peak_bytes = 0;
}

fn decode_unit(record: &Record) -> Option<Unit> {
    let id = Hash::parse(record.get("id")?)?;
    let unit_record = record.nested("unit").next().flatten()?;
    Unit::from_record(id, &unit_record)
}

fn decode_runs(record: &Record) -> Option<Vec<Run>> {
    let mut runs = Vec::new();
    for step_record in record.nested("step") {
        runs.push(Run::from_record(&step_record?)?);
    }
    Some(runs)
}

/// Stores a step's record, unless the store has a readable one.
fn add_run(run: &Run, store: &Store) -> Result<()> {
    let link = Kind::Step.link(run.key());
    if store.touch(link) && Run::load(store, link.hash).is_some() {
        return Ok(());
    }
    store.put_record(link, run.to_record())?;
    if run.action.discovers_sources() && run.is_reusable() {
        store.index(run.command_key()).add(link)?;
    }
    Ok(())
}

/// Whether `unit` lacks this file and could make it on request. An imported unit has no recipes, so any file counts.
fn is_missing_stage(unit: &Unit, file: &Stored) -> bool {
    unit.artifact(&file.name).is_none() && (unit.is_imported || unit.recipe(&file.name).is_some())
}

/// Stores one of a unit's files if `content` has the hash that the unit gives for it, and returns whether it has.
pub fn store_file(store: &Store, file: &Stored, content: impl Read) -> Result<bool> {
    // One more byte is enough to make the hash of a longer stream differ.
    let mut content = content.take(file.size + 1);
    let is_preprocessed = file.name.ends_with(".ii");
    if !is_preprocessed || file.size > MAX_SIZE_IN_PIECES {
        return Ok(store.put_blob_from(file.blob, &mut content)?);
    }

    let mut text = Vec::new();
    content.read_to_end(&mut text)?;
    if Hash::of(&text) != file.blob {
        return Ok(false);
    }
    let piece_ends = preprocessed::piece_ends(&text);
    if piece_ends.is_empty() {
        store.put_blob(file.blob, &text)?;
    } else {
        store.put_blob_in_pieces(file.blob, &text, &piece_ends)?;
    }
    Ok(true)
}
