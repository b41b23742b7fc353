//! The budgets that `Cargo.toml` sets under `metadata.kdump`.

use anyhow::{Context as _, Result, bail};
use glob::Pattern;
use serde::Deserialize;

use super::Excess;
use crate::query::inspect::figures::{Figure, Measured};
use crate::query::select::parse_branch;

/// The `metadata.kdump` table.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Table {
    #[serde(default)]
    budget: Vec<Budget>,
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
    max_spill_bytes: Option<u64>,
    max_stack_bytes: Option<u64>,
    max_shared_bytes: Option<u64>,
    max_constant_bytes: Option<u64>,
    max_instructions: Option<u64>,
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
            if Figure::ALL.iter().all(|&figure| budget.limit(figure).is_none()) {
                bail!(
                    "the budget for `{}` in {place} sets no limit; add one such as max-registers = 64",
                    budget.kernel
                );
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
    /// It is an error if the budget matches no kernel, unless `is_narrowed` says that some kernels were left out.
    pub fn excesses(&self, kernels: &[Measured], is_narrowed: bool) -> Result<Vec<Excess>> {
        let kernels = self.matching(kernels)?;
        if kernels.is_empty() {
            if is_narrowed {
                return Ok(Vec::new());
            }
            bail!(
                "the budget for `{}` matches no kernel{}; `cargo kdump list --kernels` shows them all",
                self.kernel,
                self.describe_conditions()
            );
        }

        let mut excesses = Vec::new();
        for figure in Figure::ALL {
            let Some(limit) = self.limit(figure) else { continue };
            if kernels.iter().all(|kernel| figure.of(&kernel.figures).is_none()) {
                bail!(
                    "the budget for `{}` limits {}, which the tools do not report for its kernels",
                    self.kernel,
                    figure.noun()
                );
            }
            for kernel in &kernels {
                if let Some(value) = figure.of(&kernel.figures)
                    && value > limit
                {
                    excesses.push(Excess::new(kernel, figure, value, limit, Some(self.kernel.clone())));
                }
            }
        }
        Ok(excesses)
    }

    fn limit(&self, figure: Figure) -> Option<u64> {
        match figure {
            Figure::Registers => self.max_registers,
            Figure::Spill => self.max_spill_bytes,
            Figure::Stack => self.max_stack_bytes,
            Figure::Shared => self.max_shared_bytes,
            Figure::Constant => self.max_constant_bytes,
            Figure::Instructions => self.max_instructions,
        }
    }

    /// The kernels that this budget applies to.
    fn matching<'a>(&self, kernels: &'a [Measured]) -> Result<Vec<&'a Measured>> {
        let kernel_pattern = parse_pattern(&self.kernel)?;
        let unit_pattern = parse_pattern(self.unit.as_deref().unwrap_or("*"))?;
        let mut matching = Vec::new();
        for kernel in kernels {
            let is_in_package = self.package.as_ref().is_none_or(|package| *package == kernel.package);
            let is_for_arch = self.arch.as_ref().is_none_or(|arch| *arch == kernel.arch);
            if is_in_package && is_for_arch && unit_pattern.matches(&kernel.unit) && is_named(kernel, &kernel_pattern) {
                matching.push(kernel);
            }
        }
        Ok(matching)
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

fn is_named(kernel: &Measured, pattern: &Pattern) -> bool {
    pattern.matches(&kernel.kernel) || pattern.matches(&kernel.demangled) || pattern.matches(&kernel.short_name())
}
