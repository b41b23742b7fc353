//! The step record: what one run of a tool was given, and what came of it.

use kdump_cache::{Hash, Kind, Record, Store};

use super::action_name::ActionName;
use super::fact::{Fact, Subject, key_in};
use super::frozen::{self, FIRST_KEY_VERSION, KEY_VERSION};
use super::rows::{self, Stored};
use crate::model::named::named_enum;
use crate::model::step::{Command, Step};
use crate::model::tag::Tag;

named_enum! {
    /// How a run's outputs came to be.
    pub enum Making {
        Tool = "tool",
        // kdump copied them from an earlier run, whose sources had other comments.
        Copied = "copied",
        // kdump derived them from an earlier run, by moving line numbers.
        Moved = "moved",
    } else Unknown
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Run {
    /// A run from another release keeps its own keys, and so is never taken for what this one would make.
    pub key_version: String,
    pub making: Making,
    pub action: ActionName,
    /// The name of its branch.
    pub arch: String,
    pub command: Command,
    pub facts: Vec<Fact>,
    pub outputs: Vec<Stored>,
    /// What the tool printed, with roots in place of this machine's paths.
    pub messages: String,
    /// What it decided and why, for those who ask.
    pub remark: Option<String>,
    /// How it ended, if not well.
    pub failure: Option<String>,
    /// Why its facts do not determine its outputs, if they do not.
    pub uncacheable: Option<String>,
    /// How long the tool took. A derived run keeps the time of the run that it came from, which is the time saved.
    pub millis: u64,
    pub peak_bytes: u64,
    /// The kernels in the code that it made, or the global functions of code for the host.
    pub kernels: Vec<String>,
    pub tags: Vec<Tag>,
    /// The parts of the header names that a preprocessor may have looked for.
    pub sought: Vec<String>,
    /// If it is known: the parts of all the paths that it may have looked at in its folders.
    pub parts_of_places: Option<Vec<String>>,
    /// It came from an archive or a remote, and no build here has vouched for its command.
    pub is_imported: bool,
}

impl Run {
    /// A run that has not begun.
    pub fn new(step: &Step, facts: Vec<Fact>) -> Self {
        Self {
            key_version: KEY_VERSION.to_owned(),
            making: Making::Tool,
            action: ActionName::of(step.action),
            arch: step.branch.to_string(),
            command: step.command.clone(),
            facts,
            outputs: Vec::new(),
            messages: String::new(),
            remark: None,
            failure: None,
            uncacheable: None,
            millis: 0,
            peak_bytes: 0,
            kernels: Vec::new(),
            tags: Vec::new(),
            sought: Vec::new(),
            parts_of_places: None,
            is_imported: false,
        }
    }

    pub fn is_reusable(&self) -> bool {
        self.failure.is_none() && self.uncacheable.is_none()
    }

    /// An archive leaves out times and memory, so that it is the same whenever it is made.
    pub fn is_measured(&self) -> bool {
        self.command.is_built_in() || self.millis > 0 || self.peak_bytes > 0
    }

    /// Whether it, or a process under it, ended as those do that the system kills for memory.
    pub fn was_killed(&self) -> bool {
        let Some(failure) = &self.failure else { return false };
        failure.contains(frozen::KILL_SIGNAL) || self.messages.contains("Killed signal")
    }

    pub fn differs_from_cache(&self) -> bool {
        self.failure.as_deref() == Some(frozen::DIFFERS_FROM_CACHE)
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

    /// The key by which a build asks a remote for it: that of all that the build knows beforehand.
    pub fn published_key(&self) -> Hash {
        if self.action.discovers_sources() { self.command_key() } else { self.key() }
    }

    /// A hash that stays the same for as long as the step reads the same and writes the same.
    pub fn fingerprint(&self) -> Hash {
        let lasting = self.facts.iter().filter(|fact| !fact.subject.is_circumstantial());
        self.with_result(key_in(&self.key_version, lasting))
    }

    fn with_result(&self, key: Hash) -> Hash {
        let failure = frozen::optional_text(self.failure.as_deref());
        let uncacheable = frozen::optional_text(self.uncacheable.as_deref());
        let mut parts: Vec<_> = self.outputs.iter().map(|output| output.blob.to_string()).collect();
        parts.push(format!("{key} {failure} {uncacheable}"));
        Hash::of_parts(parts)
    }

    pub fn facts_about(&self, subject: Subject) -> impl Iterator<Item = &Fact> {
        self.facts.iter().filter(move |fact| fact.subject == subject)
    }

    pub fn discovered_facts(&self) -> impl Iterator<Item = &Fact> {
        self.facts.iter().filter(|fact| fact.subject.is_discovered())
    }

    pub fn load(store: &Store, key: Hash) -> Option<Self> {
        Self::from_record(&store.record(Kind::Step.link(key)).ok()?)
    }

    pub fn to_record(&self) -> Record {
        let mut record = Record::new();
        self.action.write(&self.arch, &mut record);
        rows::write_command(&self.command, &mut record);
        for fact in &self.facts {
            record.push("fact", [fact.subject.name(), &fact.name, &fact.value]);
        }
        for output in &self.outputs {
            record.push("output", output.fields());
        }
        record.set("key-version", &self.key_version);
        record.set("making", self.making);
        record.set("messages", &self.messages);
        if let Some(remark) = &self.remark {
            record.set("remark", remark);
        }
        record.push("failure", &self.failure);
        record.push("uncacheable", &self.uncacheable);
        record.set("millis", self.millis);
        record.set("peak-bytes", self.peak_bytes);
        record.push("kernels", &self.kernels);
        rows::write_tags(&self.tags, &mut record);
        record.push("sought", &self.sought);
        if let Some(parts) = &self.parts_of_places {
            record.push("parts-of-places", parts);
        }
        rows::write_imported(self.is_imported, &mut record);
        record
    }

    pub fn from_record(record: &Record) -> Option<Self> {
        let (action, arch) = ActionName::read(record)?;
        Some(Self {
            key_version: record.get("key-version").unwrap_or(FIRST_KEY_VERSION).to_owned(),
            making: Making::from_stored(record.get("making")?),
            action,
            arch,
            command: rows::read_command(record)?,
            facts: record.rows("fact").map(read_fact).collect::<Option<_>>()?,
            outputs: record.rows("output").map(Stored::from_fields).collect::<Option<_>>()?,
            messages: record.get("messages")?.to_owned(),
            remark: record.get("remark").map(str::to_owned),
            failure: record.get("failure").map(str::to_owned),
            uncacheable: record.get("uncacheable").map(str::to_owned),
            millis: record.parsed("millis")?,
            peak_bytes: record.parsed("peak-bytes")?,
            kernels: record.row("kernels")?.to_vec(),
            tags: rows::read_tags(record)?,
            sought: record.row("sought")?.to_vec(),
            parts_of_places: record.row("parts-of-places").map(<[_]>::to_vec),
            is_imported: record.get("imported").is_some(),
        })
    }
}

fn read_fact(fields: &[String]) -> Option<Fact> {
    let [subject, name, value, ..] = fields else { return None };
    Some(Fact::new(Subject::from_stored(subject), name, value))
}
