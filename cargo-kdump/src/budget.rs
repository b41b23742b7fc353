//! Limits on kernels' figures: those in a manifest, and those of a baseline. Nothing here does I/O.

use std::collections::{BTreeMap, HashMap};

use anyhow::{Context as _, Result, bail};
use glob::Pattern;
use serde::{Deserialize, Serialize};

use crate::inspect::figures::{Figure, Figures, Measured};
use crate::select::parse_branch;

/// The version of a baseline's format.
const FORMAT: u32 = 1;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Table {
    #[serde(default)]
    budget: Vec<Budget>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields, rename_all = "kebab-case")]
pub struct Budget {
    kernel: String,
    unit: Option<String>,
    pub arch: Option<String>,
    max_registers: Option<u64>,
    max_spill_bytes: Option<u64>,
    max_stack_bytes: Option<u64>,
    max_shared_bytes: Option<u64>,
    max_constant_bytes: Option<u64>,
    max_instructions: Option<u64>,
    /// `None` for one of the workspace's, which holds for every package.
    #[serde(skip)]
    pub package: Option<String>,
}

/// A figure that is too high.
#[derive(Serialize)]
pub struct Excess {
    pub package: String,
    pub unit: String,
    pub kernel: String,
    pub demangled: String,
    pub arch: String,
    pub figure: &'static str,
    pub value: u64,
    pub limit: u64,
    /// The budget's pattern; none for the baseline.
    pub budget: Option<String>,
    pub source: Option<String>,
}

fn excess(kernel: &Measured, figure: Figure, limit: u64, budget: Option<&String>) -> Option<Excess> {
    Some(Excess {
        value: figure.of(&kernel.figures).filter(|&value| value > limit)?,
        package: kernel.package.clone(),
        unit: kernel.unit.clone(),
        kernel: kernel.kernel.clone(),
        demangled: kernel.short_name(),
        arch: kernel.arch.clone(),
        figure: figure.noun(),
        limit,
        budget: budget.cloned(),
        source: kernel.line_for(figure),
    })
}

impl Budget {
    /// Those in the `metadata` of a package, or with no package, of the workspace.
    pub fn all_in(metadata: &serde_json::Value, package: Option<&str>) -> Result<Vec<Self>> {
        let Some(table) = metadata.get("kdump") else { return Ok(Vec::new()) };
        let place = || {
            package
                .map_or("[workspace.metadata.kdump]".to_owned(), |name| format!("[package.metadata.kdump] of {name}"))
        };
        let mut budgets = Table::deserialize(table).with_context(|| format!("cannot use {}", place()))?.budget;
        for budget in &mut budgets {
            if budget.limits().next().is_none() {
                bail!(
                    "the budget for `{}` in {} sets no limit; add one such as max-registers = 64",
                    budget.kernel,
                    place()
                );
            }
            budget.arch = budget
                .arch
                .as_deref()
                .map(parse_branch)
                .transpose()
                .with_context(|| format!("cannot use {}", place()))?;
            budget.package = package.map(str::to_owned);
        }
        Ok(budgets)
    }

    fn limits(&self) -> impl Iterator<Item = (Figure, u64)> + use<> {
        let limits = [
            self.max_registers,
            self.max_spill_bytes,
            self.max_stack_bytes,
            self.max_shared_bytes,
            self.max_constant_bytes,
            self.max_instructions,
        ];
        Figure::ALL.into_iter().zip(limits).filter_map(|(figure, limit)| Some((figure, limit?)))
    }

    /// A budget that holds for no kernel is an error, unless only some of the kernels were chosen.
    pub fn excesses(&self, kernels: &[Measured], is_narrowed: bool) -> Result<Vec<Excess>> {
        let pattern = |text: &str| Pattern::new(text).with_context(|| format!("`{text}` in a budget is not a pattern"));
        let (name, unit) = (pattern(&self.kernel)?, pattern(self.unit.as_deref().unwrap_or("*"))?);
        let holds_for = |kernel: &&Measured| {
            self.package.as_ref().is_none_or(|package| *package == kernel.package)
                && self.arch.as_ref().is_none_or(|arch| *arch == kernel.arch)
                && unit.matches(&kernel.unit)
                && [&kernel.kernel, &kernel.demangled, &kernel.short_name()].iter().any(|own| name.matches(own))
        };
        let kernels: Vec<_> = kernels.iter().filter(holds_for).collect();
        if kernels.is_empty() && !is_narrowed {
            let narrowing: String = [("in", &self.unit), ("for", &self.arch), ("of", &self.package)]
                .iter()
                .filter_map(|(word, part)| Some(format!(" {word} {}", part.as_ref()?)))
                .collect();
            bail!(
                "the budget for `{}` matches no kernel{narrowing}; `cargo kdump list --kernels` shows them all",
                self.kernel
            );
        }
        let mut excesses = Vec::new();
        for (figure, limit) in self.limits() {
            if !kernels.is_empty() && kernels.iter().all(|kernel| figure.of(&kernel.figures).is_none()) {
                bail!(
                    "the budget for `{}` limits {}, which the tools do not report for its kernels",
                    self.kernel,
                    figure.noun()
                );
            }
            excesses.extend(kernels.iter().filter_map(|kernel| excess(kernel, figure, limit, Some(&self.kernel))));
        }
        Ok(excesses)
    }
}

#[derive(Serialize, Deserialize)]
struct Saved {
    package: String,
    unit: String,
    kernel: String,
    arch: String,
    compiler: String,
    /// Only where a package builds the kernel in several ways.
    #[serde(skip_serializing_if = "Option::is_none")]
    variant: Option<String>,
    #[serde(flatten)]
    figures: Figures,
}

#[derive(Deserialize)]
pub struct Baseline {
    kernels: Vec<Saved>,
}

/// How the kernels stand to a baseline.
#[derive(Default, Serialize)]
pub struct Drift {
    pub compared: usize,
    pub added: usize,
    pub removed: usize,
    pub improved: usize,
    pub by_other_compilers: usize,
}

impl Baseline {
    pub fn of(kernels: &[Measured]) -> Self {
        let name = |kernel: &Measured| {
            [&kernel.package, &kernel.unit, &kernel.kernel, &kernel.arch, &kernel.compiler].map(String::clone)
        };
        let mut namesakes: BTreeMap<_, BTreeMap<_, _>> = BTreeMap::new();
        for kernel in kernels {
            namesakes.entry(name(kernel)).or_default().insert(&kernel.variant, kernel.figures);
        }
        let mut kernels = Vec::new();
        for (name, variants) in &namesakes {
            for (&variant, &figures) in variants {
                let ([package, unit, kernel, arch, compiler], variant) =
                    (name.clone(), (variants.len() > 1).then(|| variant.clone()));
                kernels.push(Saved { package, unit, kernel, arch, compiler, variant, figures });
            }
        }
        Self { kernels }
    }

    /// One sorted line for each kernel, so that changes are easy to review.
    pub fn write(&self) -> Result<String> {
        let lines = self.kernels.iter().map(serde_json::to_string).collect::<Result<Vec<_>, _>>()?;
        Ok(format!("{{\"format\":{FORMAT},\"kernels\":[\n{}\n]}}\n", lines.join(",\n")))
    }

    pub fn read(text: &str) -> Result<Self> {
        let value: serde_json::Value = serde_json::from_str(text.trim_start_matches('\u{feff}'))?;
        match value["format"].as_u64() {
            Some(format) if format == u64::from(FORMAT) => Ok(Self::deserialize(value)?),
            Some(format) => bail!("its format is {format}, and this kdump reads {FORMAT}; update kdump"),
            None => bail!("it has no `format`; write one with `cargo kdump check --save FILE`"),
        }
    }

    /// No resource may grow, and the instructions only by `tolerance` percent.
    pub fn regressions(&self, kernels: &[Measured], tolerance: f64) -> (Vec<Excess>, Drift) {
        let mut saved: HashMap<_, Vec<&Saved>> = HashMap::new();
        self.kernels
            .iter()
            .for_each(|old| saved.entry((&old.package, &old.unit, &old.kernel, &old.arch)).or_default().push(old));
        let (mut excesses, mut drift) = (Vec::new(), Drift::default());
        for kernel in kernels {
            let Some(olds) = saved.get(&(&kernel.package, &kernel.unit, &kernel.kernel, &kernel.arch)) else {
                drift.added += 1;
                continue;
            };
            let distance =
                |old: &&&Saved| (old.compiler != kernel.compiler, old.variant.as_ref() != Some(&kernel.variant));
            let old = olds.iter().min_by_key(distance).unwrap_or(&olds[0]);
            let figures = Figure::ALL.into_iter().filter_map(|figure| Some((figure, figure.of(&old.figures)?)));
            drift.compared += 1;
            drift.by_other_compilers += usize::from(old.compiler != kernel.compiler);
            let is_better = figures.clone().any(|(figure, was)| figure.of(&kernel.figures).is_some_and(|is| is < was));
            let so_far = excesses.len();
            for (figure, was) in figures {
                let allowed =
                    if figure == Figure::Instructions { (was as f64 * (1.0 + tolerance / 100.0)) as u64 } else { was };
                excesses.extend(excess(kernel, figure, allowed, None).map(|excess| Excess { limit: was, ..excess }));
            }
            drift.improved += usize::from(is_better && excesses.len() == so_far);
        }
        drift.removed = self.kernels.len().saturating_sub(drift.compared);
        (excesses, drift)
    }
}
