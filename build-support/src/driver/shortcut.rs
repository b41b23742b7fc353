//! Repeating a whole build in which nothing has changed, with no plan made and no tool started.
//!
//! Only the very program that wrote a note reads it, so its rows are no part of the stored format.

use std::cmp::Reverse;
use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::sync::{Arc, OnceLock};

use kdump_cache::{Hash, Kind, Link, Record, Store};

use super::built::{Built, Results};
use super::deliver::{Delivery, copy_if_changed};
use super::evidence::{Evidence, Verdict};
use super::inputs::Inputs;
use super::prepare::Prepared;
use crate::engine::cache::Cache;
use crate::engine::observer::Observer;
use crate::format::build::Listed;
use crate::format::rows;
use crate::format::time::now;
use crate::format::unit::Unit;
use crate::model::blob::Blob;
use crate::model::environment::Environment;
use crate::model::environment::variables::{FINDING, FOR_AMD_GPUS};
use crate::model::event::Outcome;
use crate::model::request::{Caller, Request, Source};
use crate::model::stage::Stage;
use crate::os::threads::in_parallel;
use crate::os::{platform, search};

pub struct Shortcut<'a> {
    note: Link,
    request: &'a Request,
    cache: &'a Arc<Cache>,
}

impl<'a> Shortcut<'a> {
    pub fn of(prepared: &'a Prepared, environment: &Environment, cache: &'a Arc<Cache>) -> Option<Self> {
        let request = &prepared.request;
        Some(Self { note: Kind::Note.link(key_of(request, &prepared.sources, environment)?), request, cache })
    }

    /// Leaves the note from which the next build can repeat this one.
    pub fn leave(&self, evidence: Evidence, results: &Results) {
        let mut note = Record::new();
        note.set("variant", &results.variant);
        note.push("warnings", &results.warnings);
        note.push("runtime", results.runtime_folders.iter().map(|folder| folder.to_string_lossy()));
        results.inputs.write(&mut note);
        for built in &results.units {
            note.nest("unit", &unit_note(built, &self.request.delivery_folder()));
        }
        self.store(note, evidence);
    }

    /// Delivers what the last build did, if all that it depended on is as it was, and all that it stored is there.
    pub fn take(&self) -> Option<Results> {
        let store = self.cache.store()?;
        let note = self.cache.record(self.note)?;
        let evidence = self.cache.blob(Hash::parse(note.get("evidence")?)?)?;
        let evidence = Evidence(String::from_utf8(evidence.bytes().to_vec()).ok()?);
        let newer_evidence = match evidence.check(&Observer::new(self.cache.clone())) {
            Verdict::Holds => None,
            Verdict::HoldsAs(newer) => Some(newer),
            Verdict::Broken => return None,
        };

        let unit_notes: Vec<_> = note.nested("unit").collect::<Option<_>>()?;
        // Counting the CPUs takes several reads, which a call with one unit need not wait for.
        let threads =
            if unit_notes.len() > 1 { std::thread::available_parallelism().map_or(1, usize::from) } else { 1 };
        let mut units = in_parallel(&unit_notes, threads, |unit| self.recall_unit(unit, store).ok_or(())).ok()?;
        let mut files: Vec<_> = units.iter().flat_map(|built| &built.deliveries).collect();
        files.sort_by_cached_key(|file| Reverse(store.entry(Kind::Blob.link(file.blob)).map(|entry| entry.size)));
        in_parallel(&files, threads, |file| copy_if_changed(self.cache, file.blob, &file.path)).ok()?;
        for built in &mut units {
            built.listed.millis = now().saturating_sub(built.listed.started);
        }

        let results = Results {
            units,
            inputs: Inputs::read(&note)?,
            variant: note.get("variant")?.to_owned(),
            warnings: note.row("warnings")?.to_vec(),
            runtime_folders: note.row("runtime")?.iter().map(PathBuf::from).collect(),
        };
        if let Some(evidence) = newer_evidence {
            self.store(note, evidence);
        }
        Some(results)
    }

    fn store(&self, mut note: Record, evidence: Evidence) {
        let evidence = Blob::new(evidence.0.into_bytes());
        self.cache.put_blob(&evidence);
        note.remove("evidence");
        note.set("evidence", evidence.hash);
        self.cache.put_record(self.note, note);
    }

    fn recall_unit(&self, note: &Record, store: &Store) -> Option<Built> {
        let id = Hash::parse(note.get("id")?)?;
        let record = self.cache.record(Kind::Unit.link(id))?;
        let unit = Unit { roots: rows::read_roots(note)?, ..Unit::from_record(id, &record)? };
        // Its other stages are not read. Whoever finds one damaged removes it, and the next build then makes it again.
        if unit.is_imported || !record.links().all(|link| store.has(link)) {
            return None;
        }
        for index in unit.indexes() {
            self.cache.add_to_index(index, Kind::Unit.link(id));
        }
        let listed = Listed {
            id,
            name: unit.name.clone(),
            roots: unit.roots.clone(),
            outcome: Outcome::Hit,
            started: now(),
            millis: 0,
            ran: Vec::new(),
            elsewhere: Vec::new(),
        };
        Some(Built {
            listed,
            title: note.get("title")?.to_owned(),
            runs: Vec::new(),
            cost_millis: note.parsed("cost")?,
            messages: note.get("messages")?.to_owned(),
            deliveries: note.rows("delivery").map(|row| self.recall_delivery(row)).collect::<Option<_>>()?,
            files: HashMap::new(),
            unit,
        })
    }

    fn recall_delivery(&self, row: &[String]) -> Option<Delivery> {
        let [stage, arch, path, blob] = row else { return None };
        let path = self.request.delivery_folder().join(path);
        Some(Delivery { stage: Stage::from_name(stage), arch: arch.clone(), path, blob: Hash::parse(blob)? })
    }
}

/// A note's key covers every input to planning except files: the request, the variables and this very kdump.
pub fn key_of(request: &Request, sources: &[Source], environment: &Environment) -> Option<Hash> {
    static THIS_PROGRAM: OnceLock<Option<Hash>> = OnceLock::new();
    let mut key = Record::new();
    // The command's `--out` does not change the bytes, so it is left out of the key.
    let out_dir = if request.caller == Caller::Command { PathBuf::new() } else { request.out_dir.clone() };
    rows::write_request(&Request { out_dir, ..request.clone() }, &mut key);
    for source in sources {
        key.push("source", [&*source.name, &source.path.to_string_lossy()]);
    }
    for (variable, value) in environment.deciding().ok()? {
        key.push("variable", [variable, value]);
    }
    // A bad limit must be reported even if the build would otherwise be repeated.
    for variable in FINDING.iter().chain(FOR_AMD_GPUS).chain(&["KDUMP_JOBS", "KDUMP_MAX_MEMORY"]) {
        key.push(variable, environment.path(variable).map(Path::to_string_lossy));
    }
    key.set("program", (*THIS_PROGRAM.get_or_init(this_program))?);
    Some(Hash::of(key.encode().as_bytes()))
}

/// `folder` is the one that the build delivered to.
fn unit_note(built: &Built, folder: &Path) -> Record {
    let mut note = Record::new();
    note.set("id", built.unit.id);
    note.set("title", &built.title);
    note.set("messages", &built.messages);
    note.set("cost", built.cost_millis);
    rows::write_roots(&built.unit.roots, &mut note);
    for Delivery { stage, arch, path, blob } in &built.deliveries {
        let path = path.strip_prefix(folder).unwrap_or(path).to_string_lossy();
        note.push("delivery", [stage.map_or("", Stage::name), arch, &path, &blob.to_string()]);
    }
    note
}

/// Another kdump may plan otherwise. A linker's build id, near the start of the file, saves reading all of it.
fn this_program() -> Option<Hash> {
    const BUILD_ID: &[u8] = b"\x03\0\0\0GNU\0";
    let path = std::env::current_exe().ok()?;
    let start = platform::first_bytes(&path);
    if search::find(&start, BUILD_ID).is_some() { Some(Hash::of(&start)) } else { Hash::of_file(&path).ok() }
}
