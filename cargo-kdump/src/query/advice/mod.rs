//! Advice: what in a kernel's machine code usually costs speed, by source line.
//!
//! A rule is kept only if it is nearly always right, so each says what it leaves alone, and why.
//!
//! It may import the rest of `query`, and the layers below.

mod kernel;
mod levels;
mod narrow_loads;
mod rules;

use std::collections::BTreeMap;
use std::path::PathBuf;

use anyhow::Result;
use kdump_build::internal::code::{Position, read_listing};
use kdump_build::internal::records::Stage;
use serde::Serialize;

use self::kernel::KernelCode;
pub use self::levels::{Level, Levels};
pub use self::rules::Rule;
use super::inspect::Branch;
use super::inspect::figures::Measured;

/// What one rule found at one source line, in all the kernels that have that line.
#[derive(Clone, Serialize)]
pub struct Finding {
    pub rule: Rule,
    pub level: Level,
    pub package: String,
    /// Both are `None` in code without line tables.
    pub file: Option<String>,
    pub line: Option<u32>,
    /// The text of that line.
    pub source: Option<String>,
    /// It and the evidence are those of the first kernel.
    pub message: String,
    /// Instructions of the machine code.
    pub evidence: Vec<String>,
    pub cure: &'static str,
    pub kernels: Vec<Affected>,
    /// Where the file is on this machine.
    #[serde(skip)]
    pub path: Option<PathBuf>,
}

#[derive(Clone, Serialize)]
pub struct Affected {
    pub unit: String,
    pub kernel: String,
    pub short: String,
    pub arch: String,
}

/// What a rule sees in one kernel.
struct Observation {
    position: Option<Position>,
    message: String,
    evidence: Vec<String>,
}

/// One finding for each rule, line and kernel. Rules that are allowed are not tried.
pub fn examine(branch: &mut Branch<'_>, kernels: &[Measured], levels: &Levels) -> Result<Vec<Finding>> {
    // Code for the debugger is slow throughout, and inlines nothing.
    let is_for_debugger = branch.unit.built_with.flags.iter().flatten().any(|flag| flag == "-G");
    if is_for_debugger || !kernels.iter().any(|kernel| kernel.stage == Stage::Sass.name()) {
        return Ok(Vec::new());
    }
    let code = branch.machine_code(&kernels.iter().map(|kernel| kernel.kernel.as_str()).collect::<Vec<_>>())?;
    let ptx = if branch.has(Stage::Ptx) { branch.text(Stage::Ptx)? } else { String::new() };
    let (Some(sass), Some(ptx)) = (read_listing(&code.sass, Stage::Sass), read_listing(&ptx, Stage::Ptx)) else {
        return Ok(Vec::new());
    };
    let sources = branch.inspector.sources(&branch.unit);

    let mut findings = Vec::new();
    for kernel in kernels {
        let code =
            KernelCode::new(kernel, sass.kernel_lines(&kernel.kernel), ptx.kernel_lines(&kernel.kernel), &sources);
        for rule in Rule::ALL {
            let level = levels.of(rule, &kernel.package);
            let observations = if level == Level::Allow { Vec::new() } else { rule.observe(&code) };
            for Observation { position, message, evidence } in observations {
                let roots = &branch.unit.roots;
                findings.push(Finding {
                    rule,
                    level,
                    package: kernel.package.clone(),
                    file: position.as_ref().map(|position| position.file.to_string()),
                    line: position.as_ref().map(|position| position.line),
                    source: code.source_at(position.as_ref()),
                    message,
                    evidence,
                    cure: rule.cure(),
                    kernels: vec![Affected::of(kernel)],
                    path: position.map(|position| roots.package.join(roots.reveal(&position.file))),
                });
            }
        }
    }
    Ok(findings)
}

impl Affected {
    fn of(kernel: &Measured) -> Self {
        Self {
            unit: kernel.unit.clone(),
            kernel: kernel.kernel.clone(),
            short: kernel.short.clone(),
            arch: kernel.arch.clone(),
        }
    }
}

/// Makes one finding of all that have the same rule and line, and sorts them by their lines.
pub fn merged(findings: Vec<Finding>) -> Vec<Finding> {
    let mut by_place: BTreeMap<_, Finding> = BTreeMap::new();
    for finding in findings {
        let kernel = finding.file.is_none().then(|| finding.kernels[0].kernel.clone());
        let place = (finding.package.clone(), finding.file.clone(), finding.line, kernel, finding.rule);
        match by_place.get_mut(&place) {
            Some(first) => first.kernels.extend(finding.kernels),
            None => {
                by_place.insert(place, finding);
            }
        }
    }
    by_place.into_values().collect()
}
