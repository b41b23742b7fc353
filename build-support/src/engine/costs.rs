//! What a package's units took last time, for starting the slowest first and holding back the largest.

use std::collections::BTreeMap;

use kdump_cache::{Hash, Kind, Link, Record};

use super::cache::Cache;
use crate::record::Run;
use crate::route::Plan;

/// What a unit is expected to need until it has been measured: about what a large one of candle's does.
const UNMEASURED_BYTES: u64 = 512 << 20;

#[derive(Clone, Copy, PartialEq)]
struct Cost {
    millis: u64,
    peak_bytes: u64,
}

pub struct Costs {
    note: Link,
    by_source: BTreeMap<String, Cost>,
}

impl Costs {
    pub fn load(cache: &Cache, package: &str) -> Self {
        let note = Kind::Note.link(Hash::of_parts(["costs", package]));
        let cost = |row: &[String]| {
            Some((
                row.first()?.clone(),
                Cost { millis: row.get(1)?.parse().ok()?, peak_bytes: row.get(2)?.parse().ok()? },
            ))
        };
        Self { note, by_source: cache.record(note).unwrap_or_default().rows("cost").filter_map(cost).collect() }
    }

    /// Larger for a unit that should start sooner. A unit never measured could be the slowest of all.
    pub fn urgency(&self, plan: &Plan) -> (u64, u64) {
        (self.by_source.get(&plan.source).map_or(u64::MAX, |cost| cost.millis), plan.source_size)
    }

    pub fn peak_bytes(&self, plan: &Plan) -> u64 {
        let largest = || self.by_source.values().map(|cost| cost.peak_bytes).fold(UNMEASURED_BYTES, u64::max);
        self.by_source.get(&plan.source).map_or_else(largest, |cost| cost.peak_bytes)
    }

    pub fn save<'a>(mut self, cache: &Cache, units: impl Iterator<Item = (&'a str, &'a [Run])>) {
        for (source, runs) in units {
            let millis = runs.iter().fold(0, |sum: u64, run| sum.saturating_add(run.millis));
            let mut cost = Cost { millis, peak_bytes: runs.iter().map(|run| run.peak_bytes).max().unwrap_or(0) };
            if runs.iter().any(|run| run.failure.is_some() || !run.is_measured()) {
                // It stopped early or was compiled elsewhere, so it needs at least this much.
                let Some(old) =
                    self.by_source.get(source).copied().or(runs.iter().any(Run::was_killed).then_some(cost))
                else {
                    continue;
                };
                cost = Cost { millis: old.millis.max(millis), peak_bytes: old.peak_bytes.max(cost.peak_bytes) };
            }
            self.by_source.insert(source.to_owned(), cost);
        }
        let mut record = Record::new();
        for (source, cost) in &self.by_source {
            record.push("cost", [source, &cost.millis.to_string(), &cost.peak_bytes.to_string()]);
        }
        cache.put_record(self.note, record, &[]);
    }
}
