//! `cargo kdump verify`.

use std::path::PathBuf;

use anyhow::Result;
use clap::Args;
use kdump_build::internal::text::printable;
use kdump_cache::{Fault, Findings, Store};
use serde_json::{Value, json};

use super::Verdict;
use crate::context::Context;
use crate::query::catalog;
use crate::query::select::BUILD_FIRST;
use crate::text::quantities::{count, size};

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
        let terminal = context.terminal;
        let mut findings = Findings::default();
        let mut faults = Vec::new();
        if let Some(store) = context.store_to_change()? {
            findings = store.verify();
            faults = findings.faults.iter().map(|fault| FaultReport::of(fault, &store)).collect();
            if self.repair {
                store.create()?;
                store.repair(&findings.faults)?;
                catalog::remove(&store);
            }
        }

        if context.global.json {
            let faults: Vec<_> = faults.iter().map(FaultReport::to_json).collect();
            terminal.json(&json!({
                "entries": findings.entries,
                "size": findings.bytes,
                "faults": faults,
                "repaired": self.repair,
            }))?;
        } else {
            for fault in &faults {
                terminal.report(&printable(&fault.to_line()))?;
            }
        }
        let files = count(findings.entries as usize, "file");
        terminal.status("Verified", &format!("{files}, {}: {}", size(findings.bytes), self.conclusion(&findings)));
        Ok(Verdict::good_if(faults.is_empty() || self.repair))
    }

    fn conclusion(&self, findings: &Findings) -> String {
        match findings.faults.len() {
            0 if findings.entries == 0 => format!("the cache is empty. {BUILD_FIRST} to fill it"),
            0 => "all are sound".to_owned(),
            faults if self.repair => format!("{} removed", count(faults, "fault")),
            faults => format!("{}; `cargo kdump verify --repair` removes them", count(faults, "fault")),
        }
    }
}

/// A fault, with the paths of the files that it concerns.
struct FaultReport {
    kind: &'static str,
    path: PathBuf,
    /// The missing file that an incomplete unit needs.
    needs: Option<PathBuf>,
}

impl FaultReport {
    fn of(fault: &Fault, store: &Store) -> Self {
        match *fault {
            Fault::Damaged(link) => Self { kind: "damaged", path: store.path(link), needs: None },
            Fault::Incomplete { unit, needs } => {
                Self { kind: "incomplete", path: store.path(unit), needs: Some(store.path(needs)) }
            }
            _ => Self { kind: "unsound", path: store.root().to_owned(), needs: None },
        }
    }

    fn to_json(&self) -> Value {
        let needs = self.needs.as_ref().map(|path| path.to_string_lossy());
        json!({ "fault": self.kind, "path": self.path.to_string_lossy(), "needs": needs })
    }

    fn to_line(&self) -> String {
        match &self.needs {
            Some(needs) => format!("{}: {}, which needs {}\n", self.kind, self.path.display(), needs.display()),
            None => format!("{}: {}\n", self.kind, self.path.display()),
        }
    }
}
