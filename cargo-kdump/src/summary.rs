//! What listings and selectors need to know of a unit.

use kdump_build::internal::{Stage, Unit, label};
use serde::{Deserialize, Serialize};

use crate::names;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Kernel {
    /// As the driver knows it.
    pub name: String,
    pub demangled: String,
    pub archs: Vec<String>,
    pub tags: Vec<String>,
}

impl Kernel {
    pub fn short_name(&self) -> String {
        names::short(&self.name)
    }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Tagged {
    pub name: String,
    pub function: String,
    pub file: String,
    pub line: u32,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Summary {
    pub id: String,
    pub package: String,
    pub version: String,
    pub name: String,
    pub source: String,
    pub archs: Vec<String>,
    pub compiler: String,
    pub compiler_version: String,
    pub kernel_count: usize,
    pub kernels: Vec<Kernel>,
    pub tags: Vec<Tagged>,
    pub stages: Vec<String>,
    pub stages_on_request: Vec<String>,
    pub size: u64,
    pub created: u64,
    pub failure: Option<String>,
    pub uncacheable: Option<String>,
}

impl Summary {
    pub fn of(unit: &Unit) -> Self {
        let mut kernels: Vec<Kernel> = Vec::new();
        let mut positions = std::collections::HashMap::new();
        for (arch, name) in &unit.kernels {
            let position = *positions.entry(name).or_insert_with(|| {
                let tags =
                    unit.tags.iter().filter(|tag| names::is_tagged(tag, name)).map(|tag| tag.name.clone()).collect();
                kernels.push(Kernel { name: name.clone(), demangled: names::demangled(name), archs: Vec::new(), tags });
                kernels.len() - 1
            });
            kernels[position].archs.push(arch.clone());
        }
        // Optimized IR is stored, and only tidied on request.
        let is_stored = |&&stage: &&Stage| {
            matches!(stage, Stage::Source | Stage::OptIr | Stage::Log) || unit.stored_archs(stage).next().is_some()
        };
        let (stored, on_request): (Vec<_>, Vec<_>) =
            Stage::ALL.iter().filter(|&&stage| unit.has(stage)).partition(is_stored);
        let names = |stages: Vec<&Stage>| stages.into_iter().map(Stage::to_string).collect();
        Self {
            id: unit.id.to_string(),
            package: unit.package.clone(),
            version: unit.version.clone(),
            name: unit.name.clone(),
            source: label(&unit.source),
            archs: unit.archs.clone(),
            compiler: unit.compiler.to_string(),
            compiler_version: unit.compiler_version.clone(),
            kernel_count: kernels.len(),
            kernels,
            tags: unit
                .tags
                .iter()
                .map(|tag| Tagged {
                    name: tag.name.clone(),
                    function: tag.function.clone(),
                    file: tag.file.clone(),
                    line: tag.first,
                })
                .collect(),
            stages: names(stored),
            stages_on_request: names(on_request),
            size: unit.size(),
            created: unit.created,
            failure: unit.failure.clone(),
            uncacheable: unit.uncacheable.clone(),
        }
    }

    /// It joins the code of other units, and has none of its own to look into.
    pub fn is_device_link(&self) -> bool {
        self.source.is_empty()
    }

    pub fn short_id(&self) -> &str {
        self.id.get(..10).unwrap_or(&self.id)
    }

    /// Such as `nvcc 13.2.86`. The `cc` crate's compiler goes by its own name.
    pub fn toolchain(&self) -> String {
        if self.compiler == "cc" {
            self.compiler_version.clone()
        } else {
            format!("{} {}", self.compiler, self.compiler_version)
        }
    }

    pub fn has(&self, stage: Stage) -> bool {
        self.stages.iter().chain(&self.stages_on_request).any(|name| name == stage.name())
    }
}
