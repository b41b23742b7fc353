use anyhow::Result;
use clap::Args;
use kdump_build::internal::printable;
use kdump_cache::{Fault, Findings};
use serde_json::json;

use super::Verdict;
use crate::catalog;
use crate::context::Context;
use crate::select::BUILD_FIRST;
use crate::view::format::{count, size};

/// Check every entry of the cache against its hash, and exit with 1 if any is damaged
///
/// Builds never use a damaged entry in any case. To check that hits equal fresh compiles, build with
/// KDUMP_CACHE=verify.
#[derive(Args)]
#[command(after_help = "Examples:\n  cargo kdump verify\n  cargo kdump verify --repair")]
pub struct Verify {
    /// Remove what is damaged or incomplete; the next build makes it again
    #[arg(long)]
    repair: bool,
}

impl Verify {
    pub fn run(self, context: &Context) -> Result<Verdict> {
        let (terminal, store) = (context.terminal, context.store_to_change()?);
        let (mut findings, mut faults) = (Findings::default(), Vec::new());
        if let Some(store) = &store {
            findings = store.verify();
            let describe = |fault: &Fault| match *fault {
                Fault::Damaged(link) => ("damaged", store.path(link), None),
                Fault::Incomplete { unit, needs } => ("incomplete", store.path(unit), Some(store.path(needs))),
                _ => ("unsound", store.root().to_owned(), None),
            };
            faults = findings.faults.iter().map(describe).collect();
            if self.repair {
                store.create()?;
                store.repair(&findings.faults)?;
                catalog::remove(store);
            }
        }

        if context.global.json {
            let faults = faults.iter().map(|(fault, path, needs)| {
                json!({ "fault": fault, "path": path.to_string_lossy(), "needs": needs.as_ref().map(|path| path.to_string_lossy()) })
            });
            terminal.json(&json!({ "entries": findings.entries, "size": findings.bytes, "faults": faults.collect::<Vec<_>>(), "repaired": self.repair }))?;
        } else {
            for (fault, path, needs) in &faults {
                let needs = needs.as_ref().map(|path| format!(", which needs {}", path.display())).unwrap_or_default();
                terminal.report(&printable(&format!("{fault}: {}{needs}\n", path.display())))?;
            }
        }
        let ending = match faults.len() {
            0 if findings.entries == 0 => format!("the cache is empty. {BUILD_FIRST} to fill it"),
            0 => "all are sound".to_owned(),
            faults if self.repair => format!("{} removed", count(faults, "fault")),
            faults => format!("{}; `cargo kdump verify --repair` removes them", count(faults, "fault")),
        };
        terminal.status(
            "Verified",
            &format!("{}, {}: {ending}", count(findings.entries as usize, "file"), size(findings.bytes)),
        );
        Ok(Verdict::good_if(faults.is_empty() || self.repair))
    }
}
