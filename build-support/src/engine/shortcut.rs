//! Repeating a whole build in which nothing has changed, with no plan made and no tool started.

use std::fs::File;
use std::io::Read;
use std::path::{Path, PathBuf};

use kdump_cache::{Hash, Kind, Link, Record};

use super::cache::{Blob, Cache};
use super::deliver::{Delivery, copy_if_changed};
use super::evidence::Evidence;
use super::{Built, Inputs, in_parallel};
use crate::Stage;
use crate::environment::Environment;
use crate::record::{self, Listed, Outcome, Unit};
use crate::request::{Caller, Request, Source};
use crate::roots::Roots;
use crate::toolchain::Prober;

/// What a build came to, beside its record.
pub struct Results {
    pub units: Vec<Built>,
    pub inputs: Inputs,
    pub variant: String,
    /// The folders that may hold the CUDA runtime.
    pub runtime_folders: Vec<PathBuf>,
}

pub struct Shortcut<'a> {
    note: Link,
    request: &'a Request,
    cache: &'a Cache,
}

impl<'a> Shortcut<'a> {
    /// Its name holds all that decides a plan and is no file.
    pub fn of(request: &'a Request, sources: &[Source], prober: &Prober<'_>, cache: &'a Cache) -> Option<Self> {
        let (environment, mut name) = (prober.environment, Record::new());
        // Wherever the command is to write, it writes the same.
        let out_dir = if request.caller == Caller::BuildScript { request.out_dir.clone() } else { PathBuf::new() };
        Request { out_dir, ..request.clone() }.write(&mut name);
        sources.iter().for_each(|source| name.push("source", [&*source.name, &source.path.to_string_lossy()]));
        environment.deciding().ok()?.iter().for_each(|(variable, value)| name.push("variable", [variable, value]));
        for variable in Environment::UNKEYED_BUT_FINDING.iter().chain(&["KDUMP_JOBS", "KDUMP_MAX_MEMORY"]) {
            name.push(variable, environment.path(variable).map(Path::to_string_lossy));
        }
        name.push(
            "nvcc",
            (!environment.names_toolkit())
                .then(|| prober.searched_nvcc())
                .flatten()
                .map(|nvcc| nvcc.path.display().to_string()),
        );
        name.set("program", this_program()?);
        Some(Self { note: Kind::Note.link(Hash::of(name.encode().as_bytes())), request, cache })
    }

    pub fn leave(&self, evidence: Evidence, results: &Results) {
        let mut record = Record::new();
        record.set("variant", &results.variant);
        record.push("runtime", results.runtime_folders.iter().map(|folder| folder.to_string_lossy()));
        results.inputs.write(&mut record);
        for built in &results.units {
            let mut inner = Record::new();
            inner.push(
                "unit",
                [built.unit.id.to_string(), built.title.clone(), built.messages.clone(), built.cost_millis.to_string()],
            );
            built.unit.roots.write(&mut inner);
            for Delivery { stage, arch, blob, .. } in &built.deliveries {
                inner.push("delivery", [stage.name(), arch, &blob.to_string()]);
            }
            record.nest("unit", &inner);
        }
        self.put(record, evidence);
    }

    fn put(&self, results: Record, evidence: Evidence) {
        let (evidence, mut note) = (Blob::new(evidence.0.into_bytes()), results);
        self.cache.put_blob(&evidence);
        note.remove("evidence");
        note.set("evidence", evidence.hash);
        self.cache.put_record(self.note, note, &[]);
    }

    /// Delivers what the last build did, if all that it depended on is as it was, and all that it stored is there.
    pub fn take(&self) -> Option<Results> {
        let (store, note) = (self.cache.store()?, self.cache.record(self.note)?);
        let evidence = self.cache.blob(Hash::parse(note.get("evidence")?)?)?;
        let newer = Evidence(String::from_utf8(evidence.bytes.to_vec()).ok()?).check(self.cache)?;

        let listed: Vec<_> = note.nested("unit").collect::<Option<_>>()?;
        let threads = std::thread::available_parallelism().map_or(1, usize::from);
        let mut units = in_parallel(&listed, threads, |inner| self.unit(inner).ok_or(())).ok()?;
        let mut files: Vec<_> = units.iter().flat_map(|built| &built.deliveries).collect();
        files.sort_by_cached_key(|file| {
            std::cmp::Reverse(store.entry(Kind::Blob.link(file.blob)).map(|entry| entry.size))
        });
        in_parallel(&files, threads, |file| copy_if_changed(store, file.blob, &file.path)).ok()?;

        units.iter_mut().for_each(|built| built.listed.millis = record::now().saturating_sub(built.listed.started));
        let runtime_folders = note.row("runtime")?.iter().map(PathBuf::from).collect();
        let results =
            Results { units, inputs: Inputs::read(&note)?, variant: note.get("variant")?.to_owned(), runtime_folders };
        newer.into_iter().for_each(|evidence| self.put(note.clone(), evidence));
        Some(results)
    }

    fn unit(&self, inner: &Record) -> Option<Built> {
        let [id, title, messages, cost] = inner.row("unit")? else { return None };
        let (store, id) = (self.cache.store()?, Hash::parse(id)?);
        let record = self.cache.record(Kind::Unit.link(id))?;
        let unit =
            Unit { roots: Roots::read(inner)?, ..Unit::from_record(id, &record).filter(|unit| !unit.is_imported)? };
        // Its other stages are not read. Whoever finds one damaged removes it, and the next build then makes it again.
        record.links().all(|link| store.entry(link).is_some()).then_some(())?;
        unit.indexes().into_iter().for_each(|index| self.cache.add_to_index(index, Kind::Unit.link(id)));

        let delivery = |row: &[String]| {
            let (stage, arch) = (Stage::from_name(row.first()?)?, row.get(1)?.clone());
            let path = self.request.delivery_folder().join(stage.file_name(&unit.name, &arch));
            Some(Delivery { stage, arch, path, blob: Hash::parse(row.get(2)?)? })
        };
        let (name, roots, started) = (unit.name.clone(), unit.roots.clone(), record::now());
        Some(Built {
            listed: Listed { id, name, roots, outcome: Outcome::Hit, started, millis: 0, ran: Vec::new() },
            title: title.clone(),
            runs: Vec::new(),
            cost_millis: cost.parse().ok()?,
            messages: messages.clone(),
            deliveries: inner.rows("delivery").map(delivery).collect::<Option<_>>()?,
            files: Default::default(),
            unit,
        })
    }
}

/// Another kdump may plan otherwise. A linker's build id, near the start of the file, saves reading all of it.
fn this_program() -> Option<Hash> {
    const BUILD_ID: &[u8] = b"\x03\0\0\0GNU\0";
    let (path, mut start) = (std::env::current_exe().ok()?, Vec::new());
    File::open(&path).ok()?.take(4096).read_to_end(&mut start).ok()?;
    if crate::parse::search::find(&start, BUILD_ID).is_some() {
        Some(Hash::of(&start))
    } else {
        Hash::of_file(&path).ok()
    }
}
