//! What differs between two builds.

use serde::Serialize;

use super::figures::Figures;
use crate::compare::Change;
use crate::summary::Summary;

/// One side of a comparison.
#[derive(Serialize)]
pub struct Side {
    pub id: String,
    pub unit: String,
    pub arch: String,
    pub compiler: String,
}

/// A kernel, another function, or the data outside all functions.
#[derive(Serialize)]
pub struct Part {
    pub name: String,
    pub demangled: String,
    /// `kernel`, `function` or `data`.
    pub kind: &'static str,
    /// `changed`, `added` or `removed`.
    pub status: &'static str,
    pub old: Option<Figures>,
    pub new: Option<Figures>,
    pub changes: Vec<Change>,
}

#[derive(Serialize)]
pub struct Comparison {
    pub package: String,
    pub stage: &'static str,
    pub old: Side,
    pub new: Side,
    pub unchanged: usize,
    pub parts: Vec<Part>,
}

/// The architectures of a unit that only one side has.
#[derive(Serialize)]
pub struct Lone {
    pub package: String,
    pub unit: String,
    id: String,
    pub archs: Vec<String>,
    pub kernel_count: usize,
}

impl Lone {
    pub fn of(Summary { package, name, id, kernel_count, .. }: &Summary, archs: Vec<String>) -> Self {
        Self { package: package.clone(), unit: name.clone(), id: id.clone(), archs, kernel_count: *kernel_count }
    }
}

#[derive(Default, Serialize)]
pub struct Differences {
    pub different: bool,
    pub units: Vec<Comparison>,
    pub added: Vec<Lone>,
    pub removed: Vec<Lone>,
}
