//! What listings and selectors need to know of a unit.

use kdump_build::internal::{Stage, Unit, label};
use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Kernel {
    /// As the driver knows it.
    pub name: String,
    pub demangled: String,
    pub archs: Vec<String>,
}

impl Kernel {
    /// The demangled name without return type and parameters, such as `ops::scale<float>`.
    pub fn short_name(&self) -> String {
        demangle(&self.name, &cpp_demangle::DemangleOptions::new().no_params().no_return_type())
    }
}

fn demangle(name: &str, options: &cpp_demangle::DemangleOptions) -> String {
    // A plain name such as `f` would pass for a mangled type.
    let symbol = name.starts_with("_Z").then(|| cpp_demangle::Symbol::new(name).ok()).flatten();
    symbol.and_then(|symbol| symbol.demangle_with_options(options).ok()).unwrap_or_else(|| name.to_owned())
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
                let demangled = demangle(name, &cpp_demangle::DemangleOptions::new());
                kernels.push(Kernel { name: name.clone(), demangled, archs: Vec::new() });
                kernels.len() - 1
            });
            kernels[position].archs.push(arch.clone());
        }
        // Optimized IR is stored as bitcode, and only printed on request.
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
            stages: names(stored),
            stages_on_request: names(on_request),
            size: unit.size(),
            created: unit.created,
            failure: unit.failure.clone(),
            uncacheable: unit.uncacheable.clone(),
        }
    }

    pub fn short_id(&self) -> &str {
        self.id.get(..10).unwrap_or(&self.id)
    }

    /// Such as `nvcc 13.2.86`.
    pub fn toolchain(&self) -> String {
        format!("{} {}", self.compiler, self.compiler_version)
    }

    pub fn has(&self, stage: Stage) -> bool {
        self.stages.iter().chain(&self.stages_on_request).any(|name| name == stage.name())
    }
}
