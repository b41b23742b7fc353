//! The report: one web page that holds its style, its script and all its data. `page.js` describes the data.
//!
//! Like the rest of `render`, it may import `query` and `text`.

mod gather;
mod numbering;

use anyhow::Result;
use kdump_build::internal::records::now;
use serde::Serialize;

pub use self::gather::{Gathered, gather};
use crate::query::select::Entry;

#[derive(Serialize)]
struct PageData<'a> {
    created: u64,
    units: Vec<TimelineUnit<'a>>,
    branches: &'a [Gathered],
}

/// A unit in the build's timeline.
#[derive(Serialize)]
struct TimelineUnit<'a> {
    package: &'a str,
    name: &'a str,
    outcome: &'static str,
    /// The process that built it. If no build of this workspace did, it is `None` and the times are 0.
    run: Option<&'a str>,
    started: u64,
    millis: u64,
}

impl<'a> TimelineUnit<'a> {
    fn of(entry: &'a Entry) -> Self {
        Self {
            package: &entry.summary.package,
            name: &entry.summary.name,
            outcome: entry.described().outcome,
            run: entry.build_record().map(|build| build.process.as_str()),
            started: entry.listed().map_or(0, |listed| listed.started),
            millis: entry.listed().map_or(0, |listed| listed.millis),
        }
    }
}

/// The HTML of the page.
pub fn render(units: &[&Entry], branches: &[Gathered]) -> Result<String> {
    let units = units.iter().map(|entry| TimelineUnit::of(entry)).collect();
    let data = serde_json::to_string(&PageData { created: now(), units, branches })?;
    // With every `<` escaped, no name in the data can end the element that holds it.
    let data = data.replace('<', "\\u003c");

    let page = include_str!("page.html");
    let page = page.replacen("/* style */", include_str!("page.css"), 1);
    let page = page.replacen("/* script */", include_str!("page.js"), 1);
    Ok(page.replacen("/* data */", &data, 1))
}
