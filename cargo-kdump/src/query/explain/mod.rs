//! Explaining why each step of a build ran, by comparing it with the same step of an earlier build.
//!
//! It may import `select` and `text`.

mod difference;
mod earlier;
mod facts;
mod reasons;

use std::collections::BTreeSet;

use anyhow::Result;
use kdump_build::internal::records::{BuildRecord, Listed, Run, Unit};
use kdump_cache::Store;
use serde::Serialize;

pub use self::difference::Difference;
pub use self::earlier::counterpart;
pub use self::facts::differences;
use self::reasons::Explainer;
use super::select::Entry;
use super::summary::Summary;
use crate::text::quantities::age;

/// What one build did for one unit, and why.
#[derive(Serialize)]
pub struct Explained<'a> {
    pub id: &'a str,
    pub package: &'a str,
    pub name: &'a str,
    pub outcome: &'static str,
    /// The id of the nearest earlier unit.
    pub compared_with: Option<String>,
    pub steps: Vec<Step>,
    /// What kdump's own steps decided, such as that an incremental build compiles the whole file.
    pub remarks: Vec<String>,
    #[serde(skip)]
    pub heading: String,
}

#[derive(Serialize)]
pub struct Step {
    pub step: &'static str,
    pub arch: String,
    pub ran: bool,
    /// Why it ran, where `differences` does not say.
    pub reason: Option<String>,
    pub differences: Vec<Difference>,
}

pub fn explain<'a>(entry: &'a Entry, build: &BuildRecord, listed: &Listed, store: &Store) -> Result<Explained<'a>> {
    let summary = &entry.summary;
    let unit = entry.load(store)?;
    // Stages that were made on request afterwards were not part of the build.
    let mut runs = unit.runs(store);
    runs.retain(|run| unit.recipe_position(run).is_none());

    let existed_before = unit.created < build.started;
    let nearest = if existed_before || listed.ran.is_empty() {
        None
    } else {
        earlier::nearest_version(&unit, &runs, build, store)
    };
    let nearest_unit = nearest.as_ref().map(|version| &version.unit);
    let explainer = Explainer { unit: &unit, build, listed, existed_before, nearest: nearest.as_ref(), store };

    Ok(Explained {
        id: &summary.id,
        package: &summary.package,
        name: &summary.name,
        outcome: listed.outcome.name(),
        compared_with: nearest_unit.map(|earlier| earlier.id.to_string()),
        steps: runs.iter().map(|run| explainer.explain(run)).collect(),
        remarks: remarks(&runs),
        heading: heading(summary, listed, &unit, nearest_unit),
    })
}

/// Each comes once, though every architecture may have it.
fn remarks(runs: &[Run]) -> Vec<String> {
    let own_runs = runs.iter().filter(|run| run.action.is_built_in());
    let remarks: BTreeSet<_> = own_runs.filter_map(|run| run.remark.clone()).collect();
    remarks.into_iter().collect()
}

fn heading(summary: &Summary, listed: &Listed, unit: &Unit, earlier: Option<&Unit>) -> String {
    let mut text = format!("{} ({}, {}): {}", summary.name, summary.package, summary.archs.join("+"), listed.outcome);
    if let Some(earlier) = earlier {
        text += &format!("; compared with {}, from {} ago", earlier.id.short(), age(earlier.created));
        if earlier.compiler != unit.compiler || earlier.compiler_version != unit.compiler_version {
            text += &format!("\n  the compiler changed: {} -> {}", earlier.toolchain(), summary.toolchain());
        }
    }
    text
}
