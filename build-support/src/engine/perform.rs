//! Performing one step: describing it, looking for its result, and storing the result if it had to run.

use kdump_cache::{Hash, Kind};

use super::cache::{Blob, Cache};
use super::observer::{Aspect, Moment};
use super::{Session, execute};
use crate::Result;
use crate::environment::Mode;
use crate::event::Event;
use crate::record::{Fact, Run, Subject, key_of};
use crate::roots::{self, Roots};
use crate::step::Step;
use crate::tag::Tagging;
use crate::toolchain::Tool;

/// How many earlier runs of a preprocessor are checked against the disk before it is simply run again.
pub const MOST_CANDIDATES: usize = 16;

/// A step with all that it needs.
pub struct Job<'a> {
    pub step: &'a Step,
    pub roots: &'a Roots,
    /// The portable name of the unit's source, and the text that names the unit to people.
    pub source: &'a str,
    pub title: &'a str,
    pub inputs: Vec<(&'a str, Blob)>,
    /// For a step that reads the sources again, what their preprocessor discovered.
    pub discovered: Vec<Fact>,
    pub tagging: Tagging,
    pub options_files: &'a [String],
    pub uncacheable: Option<String>,
    pub expected_bytes: u64,
    pub attempt: Attempt,
}

/// A unit starts over when something that a step read has changed under it.
#[derive(Clone, Copy, PartialEq)]
pub enum Attempt {
    First,
    Later,
    /// Its result is delivered in any case, uncached if need be.
    Last,
}

#[derive(Clone)]
pub struct Done {
    pub run: Run,
    /// The content of the run's outputs, in their order.
    pub blobs: Vec<Blob>,
    /// Whether it did not come from the cache.
    pub ran: bool,
    /// Whether something that it read changed while it ran. Another try may be cacheable.
    pub disturbed: bool,
}

impl Session<'_> {
    pub(super) fn perform(&self, job: &Job<'_>) -> Result<Done> {
        let facts = self.describe(job);
        let key = key_of(&facts);
        let verifying = self.cache.mode == Mode::Verify;
        let cached = self.look_up(job, key);
        if !verifying && let Some(done) = cached {
            return Ok(done);
        }
        if self.only_checking && !job.step.action.discovers_sources() && !job.step.action.is_built_in() {
            let run = Run { failure: Some("would run".into()), ..Run::new(job.step, facts) };
            return Ok(Done { run, blobs: Vec::new(), ran: true, disturbed: false });
        }

        let waiting = || (self.listener)(Event::Waiting { unit: job.title.to_owned() });
        let _lock = if job.uncacheable.is_none() { self.cache.lock(key, waiting)? } else { None };
        if !verifying && let Some(done) = self.look_up(job, key) {
            return Ok(done);
        }

        let mut done = self.run(job, facts)?;
        if let Some(cached) = cached.filter(|_| done.run.is_reusable())
            && cached.run.outputs != done.run.outputs
        {
            done.run.failure =
                Some("made other bytes than the cache holds for the same inputs (KDUMP_CACHE=verify)".into());
        }
        if done.disturbed && job.attempt != Attempt::Last {
            return Ok(done);
        }
        self.store(job, &done, key);
        Ok(done)
    }

    /// `key` is that of the job's description.
    pub(super) fn store(&self, job: &Job<'_>, done: &Done, key: Hash) {
        let put = if job.step.action.is_preprocessor() { Cache::put_preprocessed } else { Cache::put_blob };
        done.blobs.iter().for_each(|blob| put(&self.cache, blob));
        let is_candidate = job.step.action.discovers_sources() && done.run.is_reusable();
        self.cache.put_record(
            Kind::Step.link(done.run.key()),
            done.run.to_record(),
            is_candidate.then_some(key).as_slice(),
        );
    }

    /// The facts of a tool, under its files' names, since it is the same tool wherever it is installed.
    pub(super) fn tool_facts(&self, tool: &Tool) -> Vec<Fact> {
        let fact = |(position, file): (usize, &std::path::PathBuf)| {
            // A wrapper is often named like the program behind it.
            let namesakes = tool.files[..position].iter().filter(|other| other.file_name() == file.file_name()).count();
            let name = format!("{}{}", file.file_name().unwrap_or_default().display(), " (wrapped)".repeat(namesakes));
            Fact::new(Subject::Tool, &name, &self.look(Aspect::Content, file).value)
        };
        let report =
            (!tool.report.is_empty()).then(|| Fact::new(Subject::Tool, "--version", Hash::of(tool.report.as_bytes())));
        tool.files.iter().enumerate().map(fact).chain(report).collect()
    }

    /// All that is known of a step before it runs. For any but a preprocessor, that is its whole key.
    pub(super) fn describe(&self, job: &Job<'_>) -> Vec<Fact> {
        let mut facts = self.tool_facts(&job.step.tool);
        facts.extend(job.step.settings());
        facts.extend(job.tagging.facts());
        facts.extend(job.inputs.iter().map(|(file, blob)| Fact::new(Subject::Input, file, blob.hash)));
        facts.extend(job.discovered.iter().filter(|fact| !fact.subject.is_circumstantial()).cloned());
        facts
    }

    pub(super) fn look_up(&self, job: &Job<'_>, key: Hash) -> Option<Done> {
        let store = self.cache.store().filter(|_| job.uncacheable.is_none())?;
        let load = |key: Hash| {
            let mut run = Run::load(store, key).filter(|run| run.key() == key)?;
            let discovered = || run.facts.iter().filter(|fact| fact.subject.is_discovered());
            // Another machine's preprocessor says nothing of which headers could be found here.
            if run.is_imported && job.step.action.is_preprocessor() {
                return None;
            }
            if job.step.action.discovers_sources() && !discovered().all(|fact| self.holds(fact, job.roots)) {
                return None;
            }
            self.cache.touch(Kind::Step.link(key));
            let blobs = run.outputs.iter().map(|output| self.cache.blob(output.blob)).collect::<Option<_>>()?;
            run.command = job.step.command.clone();
            if std::mem::take(&mut run.is_imported) {
                self.cache.put_record(Kind::Step.link(key), run.to_record(), &[]);
            }
            Some(Done { run, blobs, ran: false, disturbed: false })
        };
        if !job.step.action.discovers_sources() {
            return load(key);
        }
        let candidates = store.index(key).members(Kind::Step).into_iter().take(MOST_CANDIDATES);
        let is_ours = |done: &Done| done.run.command_key() == key;
        let done = candidates.filter_map(|(candidate, _)| load(candidate)).find(is_ours)?;
        self.cache.add_to_index(key, Kind::Step.link(done.run.key()));
        Some(done)
    }

    fn run(&self, job: &Job<'_>, facts: Vec<Fact>) -> Result<Done> {
        let action = job.step.action;
        if action.is_built_in() {
            return Ok(execute::built_in(job, Run::new(job.step, facts)));
        }
        if action.discovers_sources() {
            // What is seen before the run and after it counts as steady, however new it is.
            self.look(Aspect::Content, &job.roots.locate(job.source));
        }
        let slot = self.slots.acquire(if action.is_preprocessor() { 0 } else { job.expected_bytes })?;
        if action.is_compiling() {
            (self.listener)(Event::Compiling { unit: job.title.to_owned() });
        }
        let start = Moment::now();
        let mut done = execute::execute(self, job, Run::new(job.step, facts), start, slot)?;

        // Every fact is looked at, so that the next try starts from what is true now.
        let tools = job.step.tool.files.iter().zip(done.run.facts_about(Subject::Tool));
        let held = |file| self.observer.held_since(start, Aspect::Content, file, &self.cache);
        let tools = tools.filter(|(file, fact)| held(file).as_ref() != Some(&fact.value)).map(|(_, fact)| fact);
        let sources = job
            .discovered
            .iter()
            .filter(|fact| !fact.subject.is_about_names() && !self.has_held(fact, job.roots, start));
        if let Some(name) = tools.chain(sources).last().map(|fact| roots::label(&fact.name)) {
            done.disturb(&name);
        }
        let unread =
            done.run.facts.iter().find(|fact| {
                matches!(fact.subject, Subject::Tool | Subject::File) && Hash::parse(&fact.value).is_none()
            });
        let unread = unread.map(|fact| format!("kdump cannot read {}", roots::label(&fact.name)));
        done.run.uncacheable = job.uncacheable.clone().or(done.run.uncacheable).or(unread);
        Ok(done)
    }
}

impl Done {
    pub(super) fn disturb(&mut self, by: &str) {
        self.disturbed = true;
        self.run.uncacheable = Some(format!("{by} changed while it was compiled"));
    }
}
