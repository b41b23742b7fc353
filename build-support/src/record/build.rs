//! The build record: which units one package's build asked for, and what became of each.

use kdump_cache::{Hash, Kind, Record, Store};

use super::hashes;
use crate::named::named_enum;
use crate::request::Request;
use crate::roots::Roots;

named_enum! {
    /// What a build had to do for a unit.
    pub enum Outcome {
        Hit = "hit",
        // Only lines had moved, and were moved in the cached code.
        Moved = "moved",
        Compiled = "compiled",
        Uncacheable = "uncacheable",
        Failed = "failed",
    }
}

impl Outcome {
    /// Whether no compiler ran.
    pub fn is_served(self) -> bool {
        matches!(self, Outcome::Hit | Outcome::Moved)
    }
}

/// A unit as one build met it.
#[derive(Clone, Debug)]
pub struct Listed {
    pub id: Hash,
    pub name: String,
    pub roots: Roots,
    pub outcome: Outcome,
    pub started: u64,
    pub millis: u64,
    /// The keys of the steps that ran. The others came from the cache.
    pub ran: Vec<Hash>,
}

#[derive(Clone, Debug)]
pub struct BuildRecord {
    pub request: Request,
    /// What tells it from other compiles of the same sources for the host.
    pub variant: String,
    /// The variables that decided what it delivered.
    pub variables: Vec<(String, String)>,
    /// The same for all builds of one run of a build script.
    pub process: String,
    pub started: u64,
    /// Every step was made to run, to be compared with the cache.
    pub verifying: bool,
    pub units: Vec<Listed>,
}

impl BuildRecord {
    /// A later build with the same name and output folder replaces this one.
    pub fn id(&self) -> Hash {
        let [root, folder] =
            [&self.request.root, &self.request.delivery_folder()].map(|path| path.display().to_string());
        Hash::of_parts([&root, &folder, &self.request.name, &self.variant])
    }

    pub fn load(store: &Store, id: Hash) -> Option<Self> {
        Self::from_record(&store.record(Kind::Build.link(id)).ok()?)
    }

    pub fn to_record(&self) -> Record {
        let mut record = Record::new();
        self.request.write(&mut record);
        self.variables.iter().for_each(|(name, value)| record.push("variable", [name, value]));
        record.set("variant", &self.variant);
        record.set("process", &self.process);
        record.set("started", self.started);
        record.set("verifying", self.verifying);
        for unit in &self.units {
            let mut inner = Record::new();
            inner.set("id", unit.id);
            inner.set("name", &unit.name);
            unit.roots.write(&mut inner);
            inner.set("outcome", unit.outcome);
            inner.set("started", unit.started);
            inner.set("millis", unit.millis);
            inner.push("ran", unit.ran.iter().map(Hash::to_string));
            record.nest("unit", &inner);
        }
        record
    }

    pub fn from_record(record: &Record) -> Option<Self> {
        let listed = |inner: Record| {
            Some(Listed {
                id: Hash::parse(inner.get("id")?)?,
                name: inner.get("name")?.to_owned(),
                roots: Roots::read(&inner)?,
                outcome: Outcome::from_name(inner.get("outcome")?)?,
                started: inner.parsed("started")?,
                millis: inner.parsed("millis")?,
                ran: hashes(inner.row("ran")?)?,
            })
        };
        Some(Self {
            request: Request::read(record)?,
            variables: record.pairs("variable")?,
            variant: record.get("variant")?.to_owned(),
            process: record.get("process")?.to_owned(),
            started: record.parsed("started")?,
            verifying: record.parsed("verifying")?,
            units: record.nested("unit").map(|inner| listed(inner?)).collect::<Option<_>>()?,
        })
    }
}
