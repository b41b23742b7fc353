//! `cargo kdump advise`.

use anyhow::{Result, bail};
use clap::Args;
use serde_json::json;

use super::Verdict;
use crate::context::Context;
use crate::query::advice::{self, Finding, Level, Levels, Rule};
use crate::query::inspect::Inspector;
use crate::query::inspect::occupancy::Launch;
use crate::query::select::{Origin, SELECTOR_HELP, Scope, tags_no_kernel, without_failed};
use crate::render;
use crate::text::quantities::count;
use crate::workspace::Workspace;
use kdump_build::internal::os::RealPath;

/// Point at source lines whose machine code usually costs speed, and say what helps
///
/// It exits with 1 if a rule that is denied finds something. Rules are allowed or denied in Cargo.toml:
///
///   [package.metadata.kdump.advice]
///   spills = "deny"
///   narrow-loads = "allow"
#[derive(Args)]
#[command(
    verbatim_doc_comment,
    after_help = "Examples:
  cargo kdump advise
  cargo kdump advise softmax_f32 --block-size 128
  cargo kdump advise --github --deny spills        As annotations on a pull request"
)]
pub struct Advise {
    #[arg(help = SELECTOR_HELP)]
    selector: Option<String>,
    /// Turn these rules off
    #[arg(long, value_name = "RULE", value_delimiter = ',')]
    allow: Vec<Rule>,
    /// Fail if one of these rules finds something
    #[arg(long, value_name = "RULE", value_delimiter = ',', hide_possible_values = true)]
    deny: Vec<Rule>,
    /// Write annotations for GitHub Actions
    #[arg(long, conflicts_with = "json")]
    github: bool,
    #[command(flatten)]
    launch: Launch,
    #[command(flatten)]
    scope: Scope,
    #[command(flatten)]
    origin: Origin,
}

impl Advise {
    pub fn run(self, context: &Context) -> Result<Verdict> {
        let context = &self.origin.open(context)?;
        let mut levels = Levels::of_workspace(&Workspace::read(context)?)?;
        levels.set(&self.allow, Level::Allow);
        levels.set(&self.deny, Level::Deny);
        let findings = self.find(&levels, context)?;

        let denied = findings.iter().filter(|finding| finding.level == Level::Deny).count();
        if context.global.json {
            context.terminal.json(&json!({ "success": denied == 0, "findings": findings }))?;
        } else if self.github {
            let root = context.environment.path("GITHUB_WORKSPACE").unwrap_or(&context.folder);
            let root = root.real_path().unwrap_or_else(|_| root.to_owned());
            let lines = findings.iter().map(|finding| render::advice::annotation(finding, &root));
            context.terminal.report(&lines.collect::<String>())?;
        } else {
            context.terminal.report(&render::advice::text(&findings))?;
        }
        context.terminal.status("Advised", &format!("{}, {denied} denied", count(findings.len(), "finding")));
        Ok(Verdict::good_if(denied == 0))
    }

    fn find(&self, levels: &Levels, context: &Context) -> Result<Vec<Finding>> {
        let inspector = Inspector::open(context)?.with_launch(self.launch);
        let selector = self.selector.as_deref();
        let entries = self.scope.entries(context, &inspector.store, selector)?;
        let choices = without_failed(self.scope.require(&entries, selector, &context.folder)?, context);
        if let Some(tag) = selector.filter(|_| tags_no_kernel(&choices)) {
            bail!("`{tag}` tags no kernel; name a kernel or a unit");
        }
        let branches = inspector.each_branch(&choices, &self.scope, |branch, names| {
            if !branch.is_nvidia() {
                return Ok(None);
            }
            let kernels = branch.measure(names)?;
            advice::examine(branch, &kernels, levels).map(Some)
        })?;
        if branches.iter().all(Option::is_none) {
            bail!("the rules are for the code of NVIDIA's GPUs, and the selected units have none");
        }
        Ok(advice::merged(branches.into_iter().flatten().flatten().collect()))
    }
}
