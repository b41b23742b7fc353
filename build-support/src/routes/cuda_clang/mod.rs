//! CUDA through clang: a device pass for each architecture, and for libraries a host pass.
//!
//! Without a toolkit, `bare_cuda.h` stands in for its headers. This may import what `routes` may.

mod advice;
mod passes;

use std::path::PathBuf;

use super::nvcc::{CUDA, CUDA_TRIAL, Nvcc};
use super::{Finding, Route, Search, Toolchain};
use crate::Result;
use crate::error::{bail, error};
use crate::model::environment::Environment;
use crate::model::request::SettingKey;
use crate::model::roots::Roots;
use crate::tools::draft::{Draft, Product};
use crate::tools::gnu::preprocessor::RELOCATION;
use crate::tools::llvm::find::{self, Llvm};
use crate::tools::probe::Prober;
use crate::vendors::nvidia::Nvidia;
use crate::vendors::nvidia::flags::DIALECT_OF_CLANG;
use crate::vendors::nvidia::toolkit::{self, GET_TOOLKIT, Toolkit};
use crate::vendors::{Vendor, Vendors};

pub static ROUTE: Route = Route {
    dialect: DIALECT_OF_CLANG,
    own_settings: &[SettingKey::ClangFlag],
    trial: CUDA_TRIAL,
    ..Route::new("clang", &[&CUDA], find)
};

fn find(prober: &mut Prober<'_>, _: &Search<'_>) -> Result<Finding> {
    let toolkit = toolkit::find_if_sound(prober);
    match find::find(prober) {
        Ok(llvm) => Finding::of(CudaClang { llvm, toolkit }),
        Err(cause) => Ok(Finding::Missing(cause.to_string())),
    }
}

struct CudaClang {
    llvm: Llvm,
    toolkit: Option<Toolkit>,
}

impl CudaClang {
    /// clang cannot link device code by itself.
    fn linker(&self) -> Option<Nvcc> {
        Nvcc::of(self.toolkit.clone()?)
    }
}

impl Toolchain for CudaClang {
    fn version(&self) -> &str {
        &self.llvm.version
    }

    fn plan(&self, draft: &mut Draft<'_, '_>, vendors: Vendors) -> Result<()> {
        let spec = draft.spec;
        if spec.product == Product::Link {
            let nvcc =
                self.linker().ok_or_else(|| error!("linking relocatable device code needs nvcc. {GET_TOOLKIT}"))?;
            return nvcc.plan(draft, vendors);
        }
        if self.toolkit.is_none() {
            if spec.product == Product::Object {
                bail!("objects and libraries need the CUDA toolkit, with clang too. {GET_TOOLKIT}");
            }
            passes::supply_bare_headers(&mut draft.graph);
        }
        if !spec.options.gpu.debug {
            draft.graph.relocation = Some(&RELOCATION);
        }
        advice::add(draft, self);

        for target in &spec.targets {
            let ir = passes::plan_device_pass(draft, self, target)?;
            Nvidia.plan_code(draft, &self.llvm, target, &ir)?;
        }
        Nvidia.plan_images(draft)?;
        if spec.product == Product::Object {
            passes::plan_host_pass(draft, self)?;
        }
        Ok(())
    }

    fn plan_fallback(&self, draft: &mut Draft<'_, '_>) -> Option<Result<()>> {
        if draft.spec.product == Product::Link { self.linker()?.plan_fallback(draft) } else { None }
    }

    fn add_roots(&self, roots: &mut Roots) {
        self.llvm.add_root(roots);
    }

    fn is_named_in(&self, environment: &Environment) -> bool {
        find::is_named_in(environment)
    }

    fn runtime_folders(&self, triple: Option<&str>, prober: &Prober<'_>) -> Vec<PathBuf> {
        self.toolkit.as_ref().map(|toolkit| toolkit.library_folders_for(triple, prober)).unwrap_or_default()
    }
}
