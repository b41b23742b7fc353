//! Describing a step by the facts that are known before it runs.

use kdump_cache::Hash;

use super::job::Job;
use super::observer::{Observer, Query};
use crate::format::fact::{Fact, Subject, facts_of_command, facts_of_tagging};
use crate::model::step::Tool;

/// These facts are a step's whole key, unless the step discovers its sources. Then they name a list of candidates.
pub fn describe(job: &Job<'_>, observer: &Observer) -> Vec<Fact> {
    let step = job.step;
    let mut facts = match &step.tool {
        Some(tool) => facts_of_tool(tool, observer),
        None => Vec::new(),
    };
    facts.extend(facts_of_command(step.action.name, &step.command, step.expansion.as_deref()));
    facts.extend(facts_of_tagging(&job.tagging));
    for input in &job.inputs {
        facts.push(Fact::new(Subject::Input, &input.file, input.blob.hash));
    }
    facts.extend(job.discovered.iter().filter(|fact| !fact.subject.is_circumstantial()).cloned());
    facts
}

/// One fact for each of a tool's files, in their order. It has the file's bare name, since a tool is the same wherever
/// it is installed.
pub fn facts_of_tool(tool: &Tool, observer: &Observer) -> Vec<Fact> {
    let mut facts = Vec::new();
    for (position, file) in tool.files.iter().enumerate() {
        // A wrapper is often named like the program behind it.
        let namesakes = tool.files[..position].iter().filter(|other| other.file_name() == file.file_name()).count();
        let name = format!("{}{}", file.file_name().unwrap_or_default().display(), " (wrapped)".repeat(namesakes));
        facts.push(Fact::new(Subject::Tool, &name, &observer.observe(&Query::content(file)).value));
    }
    if !tool.report.is_empty() {
        facts.push(Fact::new(Subject::Tool, "--version", Hash::of(tool.report.as_bytes())));
    }
    facts
}
