//! HIP through clang, for AMD's GPUs: a device pass for each architecture, and for libraries a host pass.
//!
//! Without ROCm, `bare_hip.h` stands in for its headers. This may import what `routes` may.

mod flags;
mod passes;

use std::path::PathBuf;

use super::{Finding, Route, Search, Toolchain, Trial, standards};
use crate::Result;
use crate::error::bail;
use crate::model::environment::Environment;
use crate::model::language::{Language, Placement};
use crate::model::request::SettingKey;
use crate::model::roots::Roots;
use crate::model::stage::Stage;
use crate::model::target::Side;
use crate::os::platform;
use crate::tools::advice::Failure;
use crate::tools::draft::{Draft, Product};
use crate::tools::gnu::preprocessor::RELOCATION;
use crate::tools::llvm::find::{self, Llvm};
use crate::tools::probe::Prober;
use crate::vendors::amd::rocm::{self, GET_ROCM, Rocm};
use crate::vendors::amd::{self, Amd};
use crate::vendors::{Vendor, Vendors};

pub static HIP: Language = Language {
    has_preprocessor: true,
    mixes_sides: true,
    placement: |_| Placement::Only(Side::Gpu),
    only_vendor: |_| Some(amd::NAME),
    has_standard: standards::is_of_cpp,
    ..Language::new("HIP", &["hip"])
};

pub static ROUTE: Route = Route {
    dialect: flags::DIALECT,
    own_settings: &[SettingKey::ClangFlag],
    trial: Trial {
        text: "#include <hip/hip_runtime.h>\nextern \"C\" __global__ void probe(float *x) { x[threadIdx.x] += 1; }\n",
        stages: &[Stage::Asm],
        later_stages: &[Stage::CodeObject, Stage::Object],
    },
    ..Route::new("clang", &[&HIP], find)
};

/// What clang says when a kernel uses something that no header has declared.
const UNDECLARED: [&str; 5] =
    ["file not found", "no matching function", "reference to __host__", "undeclared identifier", "unknown type name"];

fn find(prober: &mut Prober<'_>, _: &Search<'_>) -> Result<Finding> {
    Finding::of(HipClang { rocm: rocm::find(prober)?, llvm: rocm::find_llvm(prober)? })
}

struct HipClang {
    llvm: Llvm,
    rocm: Option<Rocm>,
}

impl HipClang {
    /// HIP's headers are of no use without the device libraries.
    fn has_whole_rocm(&self) -> bool {
        self.rocm.as_ref().is_some_and(|rocm| rocm.hip_version.is_some() && rocm.device_libraries.is_some())
    }
}

impl Toolchain for HipClang {
    fn version(&self) -> &str {
        &self.llvm.version
    }

    fn plan(&self, draft: &mut Draft<'_, '_>, _: Vendors) -> Result<()> {
        let spec = draft.spec;
        draft.advise(advise_on_cuda_headers);
        if !self.has_whole_rocm() {
            if spec.product != Product::Code {
                bail!("objects and libraries need HIP's headers and ROCm's device libraries. {GET_ROCM}");
            }
            passes::supply_bare_header(&mut draft.graph);
            draft.advise(advise_without_rocm);
        }
        if !spec.options.gpu.debug {
            draft.graph.relocation = Some(&RELOCATION);
        }
        for target in &spec.targets {
            let ir = passes::plan_device_pass(draft, self, target)?;
            Amd.plan_code(draft, &self.llvm, target, &ir)?;
        }
        Amd.plan_images(draft)?;
        if spec.product == Product::Object {
            passes::plan_host_pass(draft, self)?;
        }
        Ok(())
    }

    fn add_roots(&self, roots: &mut Roots) {
        self.llvm.add_root(roots);
    }

    fn is_named_in(&self, environment: &Environment) -> bool {
        find::is_named_in(environment)
    }

    fn runtime_folders(&self, triple: Option<&str>, _: &Prober<'_>) -> Vec<PathBuf> {
        let is_for_this_machine = triple.is_none_or(|triple| triple.starts_with(platform::PROCESSOR));
        self.rocm.iter().filter(|_| is_for_this_machine).flat_map(|rocm| rocm.library_folders.clone()).collect()
    }
}

fn advise_on_cuda_headers(failure: &Failure<'_>) -> Option<String> {
    let lacks_header = failure.messages.lines().any(|line| line.contains("'cuda") && line.ends_with("file not found"));
    let advice = "For AMD's GPUs a source is HIP, which has headers of its own, such as <hip/hip_fp16.h>. Choose between \
                  them with `#ifdef __HIP__`.";
    lacks_header.then(|| advice.to_owned())
}

fn advise_without_rocm(failure: &Failure<'_>) -> Option<String> {
    let advice = "ROCm was not found with both its headers and its device libraries, so only kdump's small built-in header \
                  was available. If this kernel needs more:";
    UNDECLARED.iter().any(|words| failure.says(words)).then(|| format!("{advice} {GET_ROCM}"))
}
