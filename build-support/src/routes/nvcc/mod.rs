//! CUDA through nvcc.
//!
//! nvcc is asked what it would run (`plan`, `dryrun`), and each of its sub-commands becomes a step (`replay`). If kdump
//! does not know them all, nvcc runs as a whole (`whole`). Its flags are in `vendors/nvidia/flags.rs`, since clang takes
//! them too. This may import what `routes` may.

pub mod call;
mod command_line;
mod dryrun;
mod host;
mod host_steps;
mod incremental;
mod module_id;
mod msvc_steps;
mod plan;
mod replay;
mod stubs;
mod sub_commands;
pub mod whole;

use std::path::PathBuf;

use self::plan::Manner;
use super::{Finding, Route, Search, Toolchain, Trial, standards};
use crate::Result;
use crate::model::environment::Environment;
use crate::model::language::{Language, Placement};
use crate::model::options::Options;
use crate::model::request::SettingKey;
use crate::model::stage::Stage;
use crate::model::target::Side;
use crate::tools::draft::Draft;
use crate::tools::probe::Prober;
use crate::vendors::Vendors;
use crate::vendors::nvidia::flags::DIALECT;
use crate::vendors::nvidia::toolkit::{self, GET_TOOLKIT, Toolkit};

/// nvcc also takes flags from these.
pub const FLAG_VARIABLES: [&str; 2] = ["NVCC_PREPEND_FLAGS", "NVCC_APPEND_FLAGS"];

pub static CUDA: Language = Language {
    has_preprocessor: true,
    mixes_sides: true,
    placement: |_| Placement::Only(Side::Gpu),
    has_standard: standards::is_of_cpp,
    ..Language::new("CUDA", &["cu"])
};

pub const CUDA_TRIAL: Trial = Trial {
    text: "extern \"C\" __global__ void probe(float *x) { x[threadIdx.x] += 1; }\n",
    stages: &[Stage::Ptx],
    later_stages: &[Stage::Sass, Stage::Object],
};

pub static ROUTE: Route = Route {
    dialect: DIALECT,
    own_settings: &[SettingKey::NvccFlag],
    trial: CUDA_TRIAL,
    actions_on_request: &[&whole::ASSEMBLE],
    ..Route::new("nvcc", &[&CUDA], find)
};

fn find(prober: &mut Prober<'_>, search: &Search<'_>) -> Result<Finding> {
    match toolkit::find(prober)?.and_then(Nvcc::of) {
        Some(nvcc) => Finding::of(nvcc),
        None if search.is_only_choice => {
            Ok(Finding::Missing(format!("nvcc was asked for, but none was found. {GET_TOOLKIT}")))
        }
        None => Ok(Finding::Missing(GET_TOOLKIT.to_owned())),
    }
}

/// What kdump would make of the flags in a build of its own. It is for nvcc to object to them.
fn options_in(flags: &[&str]) -> Options {
    let mut options = Options::default();
    for argument in DIALECT.scan(flags) {
        let _ = DIALECT.apply(argument.words, &CUDA, &mut options);
    }
    options
}

pub struct Nvcc {
    program: PathBuf,
    toolkit: Toolkit,
}

impl Nvcc {
    pub fn of(toolkit: Toolkit) -> Option<Self> {
        Some(Self { program: toolkit.nvcc.clone()?, toolkit })
    }
}

impl Toolchain for Nvcc {
    fn version(&self) -> &str {
        &self.toolkit.version
    }

    fn plan(&self, draft: &mut Draft<'_, '_>, _: Vendors) -> Result<()> {
        plan::plan(draft, self, Manner::BySteps)
    }

    /// The tools of a newer toolkit may need something of nvcc's that its dry run does not show.
    fn plan_fallback(&self, draft: &mut Draft<'_, '_>) -> Option<Result<()>> {
        if self.toolkit.is_untested() { Some(plan::plan(draft, self, Manner::Whole)) } else { None }
    }

    fn added_archs(&self, environment: &Environment) -> Vec<String> {
        let texts: Vec<_> = FLAG_VARIABLES.iter().filter_map(|name| environment.text(name)).collect();
        let words: Vec<_> = texts.iter().flat_map(|text| text.split_whitespace()).collect();
        let mut options = options_in(&words);
        options.arch_lists.extend(options.gpu.unpaired_flag.and_then(|flag| flag.generic_ptx));
        options.arch_lists
    }

    /// nvcc is found with the toolkit, and the vendor's own `is_named_in` says whether a variable names that.
    fn is_named_in(&self, _: &Environment) -> bool {
        true
    }

    fn runtime_folders(&self, triple: Option<&str>, prober: &Prober<'_>) -> Vec<PathBuf> {
        self.toolkit.library_folders_for(triple, prober)
    }
}
