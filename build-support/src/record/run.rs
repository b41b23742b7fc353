//! The step record: what one run of a tool was given, and what came of it.

use kdump_cache::{Hash, Kind, Record, Store};

use crate::fact::{FIRST_KEY_VERSION, Fact, KEY_VERSION, Subject, key_in};
use crate::named::named_enum;
use crate::step::{Action, Command, Step};
use crate::tag::Tag;

/// A named file whose content is a blob.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Stored {
    pub name: String,
    pub blob: Hash,
    pub size: u64,
}

impl Stored {
    pub(super) fn fields(&self) -> [String; 3] {
        [self.name.clone(), self.blob.to_string(), self.size.to_string()]
    }

    pub(super) fn from_fields(fields: &[String]) -> Option<Self> {
        let [name, blob, size, ..] = fields else { return None };
        Some(Self { name: name.clone(), blob: Hash::parse(blob)?, size: size.parse().ok()? })
    }
}

named_enum! {
    /// How a run's outputs came to be.
    pub enum Making {
        Tool = "tool",
        // From an earlier run, whose sources had other comments.
        Copied = "copied",
        // The same, with the lines moved.
        Moved = "moved",
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Run {
    /// A run from another release keeps its own keys, and so is never taken for what this one would make.
    pub key_version: String,
    pub making: Making,
    pub action: Action,
    pub arch: String,
    pub command: Command,
    pub facts: Vec<Fact>,
    pub outputs: Vec<Stored>,
    /// What the tool printed, with roots in place of this machine's paths.
    pub messages: String,
    /// How it ended, if not well.
    pub failure: Option<String>,
    /// Why its facts do not determine its outputs, if they do not.
    pub uncacheable: Option<String>,
    pub millis: u64,
    pub peak_bytes: u64,
    /// The kernels in the PTX that it made, or the global functions in the assembly.
    pub kernels: Vec<String>,
    pub tags: Vec<Tag>,
    /// The parts of the header names that a preprocessor may have looked for.
    pub sought: Vec<String>,
    /// It came from an archive or a remote, and no build here has vouched for its command.
    pub is_imported: bool,
}

impl Run {
    /// A run that has not begun.
    pub fn new(step: &Step, facts: Vec<Fact>) -> Self {
        Self {
            key_version: KEY_VERSION.to_owned(),
            making: Making::Tool,
            action: step.action,
            arch: step.arch.clone(),
            command: step.command.clone(),
            facts,
            outputs: Vec::new(),
            messages: String::new(),
            failure: None,
            uncacheable: None,
            millis: 0,
            peak_bytes: 0,
            kernels: Vec::new(),
            tags: Vec::new(),
            sought: Vec::new(),
            is_imported: false,
        }
    }

    pub fn is_reusable(&self) -> bool {
        self.failure.is_none() && self.uncacheable.is_none()
    }

    /// An archive leaves out times and memory, so that it is the same whenever it is made.
    pub fn is_measured(&self) -> bool {
        self.action.is_built_in() || self.millis > 0 || self.peak_bytes > 0
    }

    /// Whether it, or a process under it, ended the way that those do which the system kills for memory.
    pub fn was_killed(&self) -> bool {
        self.failure
            .as_ref()
            .is_some_and(|failure| failure.contains("SIGKILL") || self.messages.contains("Killed signal"))
    }

    /// The name of its record. A run that must not be reused gets one that no lookup asks for.
    pub fn key(&self) -> Hash {
        let key = key_in(&self.key_version, &self.facts);
        if self.is_reusable() { key } else { self.with_result(key) }
    }

    /// The key of what was known before it ran. It names the index of a preprocessor's runs.
    pub fn command_key(&self) -> Hash {
        key_in(&self.key_version, self.facts.iter().filter(|fact| !fact.subject.is_discovered()))
    }

    /// What stays the same for as long as it reads the same and writes the same.
    pub fn fingerprint(&self) -> Hash {
        self.with_result(key_in(&self.key_version, self.facts.iter().filter(|fact| !fact.subject.is_circumstantial())))
    }

    fn with_result(&self, key: Hash) -> Hash {
        let ending = format!("{key} {:?} {:?}", self.failure, self.uncacheable);
        Hash::of_parts(self.outputs.iter().map(|output| output.blob.to_string()).chain([ending]))
    }

    pub fn facts_about(&self, subject: Subject) -> impl Iterator<Item = &Fact> {
        self.facts.iter().filter(move |fact| fact.subject == subject)
    }

    pub fn load(store: &Store, key: Hash) -> Option<Self> {
        Self::from_record(&store.record(Kind::Step.link(key)).ok()?)
    }

    pub fn to_record(&self) -> Record {
        let mut record = Record::new();
        record.push("step", [self.action.name(), &self.arch]);
        self.command.write(&mut record);
        self.facts.iter().for_each(|fact| record.push("fact", [fact.subject.name(), &fact.name, &fact.value]));
        self.outputs.iter().for_each(|output| record.push("output", output.fields()));
        record.set("key-version", &self.key_version);
        record.set("making", self.making);
        record.set("messages", &self.messages);
        record.push("failure", &self.failure);
        record.push("uncacheable", &self.uncacheable);
        record.set("millis", self.millis);
        record.set("peak-bytes", self.peak_bytes);
        record.push("kernels", &self.kernels);
        self.tags.iter().for_each(|tag| record.push("tag", tag.fields()));
        record.push("sought", &self.sought);
        record.push("imported", self.is_imported.then_some("true"));
        record
    }

    pub fn from_record(record: &Record) -> Option<Self> {
        let fact = |row: &[String]| Some(Fact::new(Subject::from_name(row.first()?)?, row.get(1)?, row.get(2)?));
        let [action, arch] = record.row("step")? else { return None };
        Some(Self {
            key_version: record.get("key-version").unwrap_or(FIRST_KEY_VERSION).to_owned(),
            making: Making::from_name(record.get("making")?)?,
            action: Action::from_name(action)?,
            arch: arch.clone(),
            command: Command::read(record)?,
            facts: record.rows("fact").map(fact).collect::<Option<_>>()?,
            outputs: record.rows("output").map(Stored::from_fields).collect::<Option<_>>()?,
            messages: record.get("messages")?.to_owned(),
            failure: record.get("failure").map(str::to_owned),
            uncacheable: record.get("uncacheable").map(str::to_owned),
            millis: record.parsed("millis")?,
            peak_bytes: record.parsed("peak-bytes")?,
            kernels: record.row("kernels")?.to_vec(),
            tags: record.rows("tag").map(Tag::from_fields).collect::<Option<_>>()?,
            sought: record.row("sought")?.to_vec(),
            is_imported: record.get("imported").is_some(),
        })
    }
}
