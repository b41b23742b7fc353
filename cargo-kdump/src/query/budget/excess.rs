//! A figure that is over its limit.

use serde::Serialize;

use crate::query::inspect::figures::{Figure, Measured};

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
    /// The kernel pattern of the budget that sets the limit, or `None` if the baseline sets it.
    pub budget: Option<String>,
    /// The `FILE:LINE` to look at.
    pub source: Option<String>,
}

impl Excess {
    pub(super) fn new(kernel: &Measured, figure: Figure, value: u64, limit: u64, budget: Option<String>) -> Self {
        Self {
            package: kernel.package.clone(),
            unit: kernel.unit.clone(),
            kernel: kernel.kernel.clone(),
            demangled: kernel.short_name(),
            arch: kernel.arch.clone(),
            figure: figure.noun(),
            value,
            limit,
            budget,
            source: kernel.line_for(figure),
        }
    }
}
