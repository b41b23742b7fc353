//! Deciding why one step ran.

use kdump_build::internal::records::WHOLE_PREPROCESSOR;
use kdump_build::internal::records::{BuildRecord, Listed, Making, Run, Subject, Unit, label};
use kdump_cache::Store;

use super::earlier::{EarlierVersion, counterpart, equivalent_run};
use super::{Difference, Step, differences};

/// Explains the steps of one unit in one build.
pub struct Explainer<'a> {
    pub unit: &'a Unit,
    pub build: &'a BuildRecord,
    pub listed: &'a Listed,
    /// Whether this very unit was in the cache before the build started.
    pub existed_before: bool,
    pub nearest: Option<&'a EarlierVersion>,
    pub store: &'a Store,
}

impl Explainer<'_> {
    pub fn explain(&self, run: &Run) -> Step {
        let mut step = Step {
            step: run.action.name(),
            arch: run.arch.clone(),
            ran: self.ran_in_this_build(run),
            reason: None,
            differences: Vec::new(),
        };
        if !step.ran {
            return step;
        }

        // Between two compilers everything differs, and listing it all would hide the cause.
        if let Some(nearest) = self.nearest
            && nearest.unit.compiler != self.unit.compiler
        {
            step.reason = Some(format!("the earlier build used {}", nearest.unit.compiler));
            return step;
        }

        let earlier = self.earlier_run(run);
        if let Some(earlier) = &earlier {
            if earlier.is_imported && earlier.fingerprint() == run.fingerprint() {
                step.reason = Some("its earlier result came from elsewhere, and had to be proved here".into());
                return step;
            }
            if run.making == Making::Tool {
                step.differences = differences(earlier, run, self.store);
            }
        }
        step.reason = self.reason(run, earlier.as_ref(), &step.differences);
        step
    }

    fn ran_in_this_build(&self, run: &Run) -> bool {
        if self.listed.ran.contains(&run.key()) {
            return true;
        }
        // Since the build, another checkout may have proved the same unit with its own run of the preprocessor. That
        // run then replaces ours among the unit's steps.
        run.action.discovers_sources() && self.listed.ran.iter().any(|key| !self.unit.steps.contains(key))
    }

    fn earlier_run(&self, run: &Run) -> Option<Run> {
        if let Some(nearest) = self.nearest {
            counterpart(run, &nearest.runs).cloned()
        } else if self.existed_before {
            Some(equivalent_run(run, self.store).unwrap_or_else(|| run.clone()))
        } else {
            None
        }
    }

    /// Why a step ran, or `None` if its differences say it all.
    fn reason(&self, run: &Run, earlier: Option<&Run>, differences: &[Difference]) -> Option<String> {
        match run.making {
            Making::Moved => {
                return Some(
                    "only lines had moved, so kdump renumbered them in the cached result, with no compiler".into(),
                );
            }
            Making::Copied => return Some("only comments had changed, so the cached result was taken".into()),
            Making::Tool | Making::Unknown(_) => {}
        }
        if self.build.verifying {
            return Some("KDUMP_CACHE=verify runs every step".into());
        }
        if let Some(reason) = &run.uncacheable {
            return Some(format!("it cannot be cached: {reason}"));
        }
        if !differences.is_empty() {
            return None;
        }

        if run.action.name() == WHOLE_PREPROCESSOR {
            return Some("nvcc runs as a whole here, so its preprocessors run in every build".to_owned());
        }
        let files: Vec<_> = run.facts_about(Subject::ComputedName).map(|fact| label(&fact.name)).collect();
        if !files.is_empty() {
            return Some(format!("macros make up a header's name in {}, so it runs in every build", files.join(", ")));
        }
        let reason = match earlier {
            Some(earlier) if earlier.failure.is_some() => "it failed before, and failures are not cached",
            Some(earlier) if earlier.uncacheable.is_some() => "its earlier result could not be cached",
            Some(_) => "nothing differs, but its result was purged or damaged",
            None if self.nearest.is_some() => "the earlier build did not have this step",
            None => "the cache holds no earlier build of this source",
        };
        Some(reason.into())
    }
}
