//! The budgets that `Cargo.toml` sets under `metadata.kdump`.

use anyhow::{Context as _, Result, bail};
use glob::Pattern;
use serde::Deserialize;
use serde::de::IgnoredAny;

use super::Excess;
use crate::query::inspect::figures::{Figure, Measured};
use crate::query::inspect::occupancy::{BLOCK_SIZES, Launch, Occupancy};
use crate::query::names;
use crate::query::predecessors::KernelKey;
use crate::query::select::{Entry, parse_branch};

/// The `metadata.kdump` table.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Table {
    #[serde(default)]
    budget: Vec<Budget>,
    /// It is for `advise`.
    #[serde(default, rename = "advice")]
    _advice: IgnoredAny,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields, rename_all = "kebab-case")]
pub struct Budget {
    /// A glob pattern for the kernel's name, mangled or not.
    kernel: String,
    /// A glob pattern for the unit's name.
    unit: Option<String>,
    pub arch: Option<String>,
    max_registers: Option<u64>,
    max_sgprs: Option<u64>,
    max_agprs: Option<u64>,
    max_vgpr_spills: Option<u64>,
    max_sgpr_spills: Option<u64>,
    max_spill_bytes: Option<u64>,
    max_stack_bytes: Option<u64>,
    max_shared_bytes: Option<u64>,
    max_constant_bytes: Option<u64>,
    max_instructions: Option<u64>,
    /// From 0 to 1, for the launch that the next two describe.
    min_occupancy: Option<f64>,
    block_size: Option<u64>,
    dynamic_shared_bytes: Option<u64>,
    /// `None` for a budget of the workspace, which applies to every package.
    #[serde(skip)]
    pub package: Option<String>,
}

impl Budget {
    /// Reads the budgets in the `metadata` of a package, or of the workspace if `package` is `None`.
    pub fn all_in(metadata: &serde_json::Value, package: Option<&str>) -> Result<Vec<Self>> {
        let Some(table) = metadata.get("kdump") else { return Ok(Vec::new()) };
        let place = match package {
            Some(name) => format!("[package.metadata.kdump] of {name}"),
            None => "[workspace.metadata.kdump]".to_owned(),
        };
        let mut budgets = Table::deserialize(table).with_context(|| format!("cannot use {place}"))?.budget;
        for budget in &mut budgets {
            if Figure::ALL.iter().all(|&figure| budget.limit(figure).is_none()) && budget.min_occupancy.is_none() {
                bail!(
                    "the budget for `{}` in {place} sets no limit; add one such as max-registers = 64",
                    budget.kernel
                );
            }
            if budget.min_occupancy.is_some_and(|share| !(0.0..=1.0).contains(&share)) {
                bail!("min-occupancy for `{}` in {place} must be from 0 to 1; write 0.5 for 50%", budget.kernel);
            }
            if budget.block_size.is_some_and(|threads| !BLOCK_SIZES.contains(&threads)) {
                bail!("block-size for `{}` in {place} must be from 1 to {}", budget.kernel, BLOCK_SIZES.end());
            }
            if let Some(arch) = &mut budget.arch {
                *arch = parse_branch(arch).with_context(|| format!("cannot use {place}"))?;
            }
            budget.package = package.map(str::to_owned);
        }
        Ok(budgets)
    }

    /// The figures that are over this budget.
    ///
    /// It is an error if the budget matches no kernel, unless `may_match_none` says that its kernels were left out.
    pub fn excesses(&self, kernels: &[Measured], may_match_none: bool, launch: Launch) -> Result<Vec<Excess>> {
        let kernels = self.matching(kernels)?;
        if kernels.is_empty() {
            if may_match_none {
                return Ok(Vec::new());
            }
            bail!("{}", self.describe_no_match());
        }

        let mut excesses = Vec::new();
        for figure in Figure::ALL {
            let Some(limit) = self.limit(figure) else { continue };
            if kernels.iter().all(|kernel| !kernel.should_have(figure) && figure.of(&kernel.figures).is_none()) {
                bail!(
                    "the budget for `{}` limits {}, which the tools do not report for its kernels",
                    self.kernel,
                    figure.noun()
                );
            }
            for kernel in &kernels {
                let value = figure.of(&kernel.figures);
                if value.map_or(kernel.should_have(figure), |value| value > limit) {
                    excesses.push(Excess::new(kernel, figure, value, limit, Some(self.kernel.clone())));
                }
            }
        }
        excesses.extend(self.lacking_occupancy(&kernels, launch)?);
        Ok(excesses)
    }

    /// What the budget says of the launch beats the command line.
    fn lacking_occupancy(&self, kernels: &[&Measured], launch: Launch) -> Result<Vec<Excess>> {
        let Some(least) = self.min_occupancy else { return Ok(Vec::new()) };
        if !kernels.iter().any(|kernel| kernel.is_for_gpu()) {
            bail!("the budget for `{}` limits occupancy, which only code for a GPU has", self.kernel);
        }
        let launch = Launch {
            block_size: self.block_size.or(launch.block_size),
            dynamic_shared: self.dynamic_shared_bytes.or(launch.dynamic_shared),
        };
        let mut excesses = Vec::new();
        for kernel in kernels.iter().filter(|kernel| kernel.is_for_gpu()) {
            let share = match kernel.demand {
                Some(demand) => Occupancy::of(demand, &kernel.arch, launch).map(|occupancy| occupancy.share),
                // AMD's compiler gives it for the launch bounds, and for no other launch.
                None => kernel.figures.occupancy.filter(|_| launch.dynamic_shared.unwrap_or(0) == 0),
            };
            if share.is_none_or(|share| share < least) {
                excesses.push(Excess::of_occupancy(kernel, share, least, Some(self.kernel.clone())));
            }
        }
        Ok(excesses)
    }

    fn limit(&self, figure: Figure) -> Option<u64> {
        match figure {
            Figure::Registers => self.max_registers,
            Figure::Sgprs => self.max_sgprs,
            Figure::Agprs => self.max_agprs,
            Figure::VgprSpills => self.max_vgpr_spills,
            Figure::SgprSpills => self.max_sgpr_spills,
            Figure::Spill => self.max_spill_bytes,
            Figure::Stack => self.max_stack_bytes,
            Figure::Shared => self.max_shared_bytes,
            Figure::Constant => self.max_constant_bytes,
            Figure::Instructions => self.max_instructions,
        }
    }

    /// The kernels that this budget applies to.
    fn matching<'a>(&self, kernels: &'a [Measured]) -> Result<Vec<&'a Measured>> {
        let matcher = Matcher::of(self)?;
        Ok(kernels.iter().filter(|kernel| matcher.matches(kernel.key(), [&kernel.demangled, &kernel.short])).collect())
    }

    /// Whether it applies to a kernel of these units, which need not be measured.
    pub fn applies_to_any(&self, entries: &[Entry]) -> Result<bool> {
        let matcher = Matcher::of(self)?;
        for Entry { summary, .. } in entries {
            for kernel in &summary.kernels {
                let key =
                    |arch| KernelKey { package: &summary.package, unit: &summary.name, kernel: &kernel.name, arch };
                if kernel.archs.iter().any(|arch| matcher.matches(key(arch), [&kernel.demangled, &kernel.short])) {
                    return Ok(true);
                }
            }
        }
        Ok(false)
    }

    pub fn describe_no_match(&self) -> String {
        let conditions = self.describe_conditions();
        format!(
            "the budget for `{}` matches no kernel{conditions}; `cargo kdump list --kernels` shows them all",
            self.kernel
        )
    }

    /// What the budget asks for besides the kernel's name, such as ` in reduce for sm_80`.
    fn describe_conditions(&self) -> String {
        let mut text = String::new();
        if let Some(unit) = &self.unit {
            text += &format!(" in {unit}");
        }
        if let Some(arch) = &self.arch {
            text += &format!(" for {arch}");
        }
        if let Some(package) = &self.package {
            text += &format!(" of {package}");
        }
        text
    }
}

fn parse_pattern(text: &str) -> Result<Pattern> {
    Pattern::new(text).with_context(|| format!("`{text}` in a budget is not a pattern"))
}

/// A budget with its patterns parsed.
struct Matcher<'a> {
    budget: &'a Budget,
    kernel: Pattern,
    unit: Pattern,
}

impl<'a> Matcher<'a> {
    fn of(budget: &'a Budget) -> Result<Self> {
        let kernel = parse_pattern(&budget.kernel)?;
        let unit = parse_pattern(budget.unit.as_deref().unwrap_or("*"))?;
        Ok(Self { budget, kernel, unit })
    }

    /// `other_names` are the kernel's demangled name and the one in tables.
    fn matches(&self, key: KernelKey<'_>, other_names: [&str; 2]) -> bool {
        let is_in_package = self.budget.package.as_ref().is_none_or(|package| package == key.package);
        let is_for_arch = self.budget.arch.as_ref().is_none_or(|arch| arch == key.arch);
        is_in_package && is_for_arch && self.unit.matches(key.unit) && self.names(key.kernel, other_names)
    }

    fn names(&self, symbol: &str, other_names: [&str; 2]) -> bool {
        self.kernel.matches(symbol)
            || other_names.iter().any(|name| self.kernel.matches(name))
            || self.kernel.matches(&names::short(symbol))
    }
}
