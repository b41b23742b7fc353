use anyhow::Result;
use clap::Args;
use kdump_cache::Kind;
use serde_json::json;

use super::Verdict;
use crate::context::Context;
use crate::select::BUILD_FIRST;
use crate::view::format::{duration, size};
use crate::view::table::Table;

/// Give the cache's size, its hits and misses, and the compile time that it has saved
#[derive(Args)]
#[command(after_help = "Examples:\n  cargo kdump stats --cache")]
pub struct Stats {
    /// Report on the cache
    #[arg(long, required = true)]
    cache: bool,
}

impl Stats {
    pub fn run(self, context: &Context) -> Result<Verdict> {
        let (store, max_size) = (context.store()?, context.environment.max_size()?);
        let (usage, bytes, units) = (store.usage(), store.measure(), store.entries(Kind::Unit).count());
        if context.global.json {
            context.terminal.json(&json!({
                "path": store.root().to_string_lossy(),
                "size": bytes,
                "max_size": max_size,
                "units": units,
                "hits": usage.hits,
                "misses": usage.misses,
                "saved_millis": usage.saved_millis,
            }))?;
        } else {
            let asked = usage.hits.saturating_add(usage.misses);
            let share =
                if asked == 0 { String::new() } else { format!(" ({:.0}%)", usage.hits as f64 * 100.0 / asked as f64) };
            let mut table = Table::new(&[]);
            table.row(["cache", &store.root().to_string_lossy()]);
            table.row(["size", &format!("{} of at most {}", size(bytes), size(max_size))]);
            table.row(["units", &units.to_string()]);
            table.row(["hits", &format!("{}{share}", usage.hits)]);
            table.row(["misses", &usage.misses.to_string()]);
            table.row(["compile time saved", &duration(usage.saved_millis)]);
            context.terminal.report(&table.render())?;
        }
        if units == 0 {
            context.terminal.note(&format!("the cache is empty. {BUILD_FIRST} to fill it"));
        }
        Ok(Verdict::Good)
    }
}
