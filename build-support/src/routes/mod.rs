//! Routes: each takes one or more languages through one compiler. A route only plans steps, and runs nothing but probes.
//!
//! To add a compiler, write a module with a static [`Route`], and name it in `driver/registry.rs`. Caching, `why` and
//! `show` follow from the actions of its steps. `tests/toy/toy.rs` is a whole route in one page.
//!
//! A route may import other routes, `vendors`, `tools`, `model`, `text` and `os`.

pub mod c;
pub mod cuda_clang;
pub mod hip;
pub mod llvm_ir;
pub mod mlir;
pub mod nvcc;
#[cfg(feature = "nvrtc")]
pub mod nvrtc;
pub mod opencl;
pub mod ptx;
pub mod rust;
mod standards;
// This keeps the example under the eyes of rustfmt and clippy.
#[cfg(test)]
#[allow(dead_code)]
#[path = "../../../tests/toy/toy.rs"]
mod toy_example;

use std::path::PathBuf;
use std::sync::Arc;

use crate::Result;
use crate::model::action::Action;
use crate::model::environment::Environment;
use crate::model::language::Language;
use crate::model::request::{Request, SettingKey};
use crate::model::roots::Roots;
use crate::model::stage::Stage;
use crate::tools::draft::Draft;
use crate::tools::flags::scan::Dialect;
use crate::tools::probe::Prober;
use crate::vendors::Vendors;

pub struct Route {
    /// It is stored with each unit, and people choose between the routes of a language by it.
    pub compiler: &'static str,
    pub languages: &'static [&'static Language],
    pub find: Find,
    /// The tables by which a user's flags are read.
    pub dialect: Dialect,
    /// Of the settings that are meant for one compiler alone, those that it takes.
    pub own_settings: &'static [SettingKey],
    /// Adds to a request what only the calling process can find out, for the sources of a language. Gives the
    /// variables that decided it.
    pub complete_request: fn(&mut Request, &Language, &Environment) -> Result<Vec<String>>,
    /// Its own actions that a build may leave until their stage is asked for.
    pub actions_on_request: &'static [&'static Action],
    pub trial: Trial,
}

pub type Find = fn(&mut Prober<'_>, &Search<'_>) -> Result<Finding>;

/// What `cargo kdump doctor` compiles to see that a route works.
pub struct Trial {
    /// A source in the route's first language.
    pub text: &'static str,
    pub stages: &'static [Stage],
    /// They are tried only if the others could be made.
    pub later_stages: &'static [Stage],
}

impl Route {
    /// A route that passes all flags on, and that `doctor` does not try.
    pub const fn new(compiler: &'static str, languages: &'static [&'static Language], find: Find) -> Self {
        Self {
            compiler,
            languages,
            find,
            dialect: Dialect::of(&[]),
            own_settings: &[],
            complete_request: |_, _, _| Ok(Vec::new()),
            actions_on_request: &[],
            trial: Trial { text: "", stages: &[], later_stages: &[] },
        }
    }

    pub fn compiles(&self, language: &Language) -> bool {
        self.languages.contains(&language)
    }
}

/// What a route's tools are wanted for.
pub struct Search<'a> {
    pub request: &'a Request,
    pub language: &'static Language,
    /// No other route will be tried after this one.
    pub is_only_choice: bool,
}

pub enum Finding {
    Found(Arc<dyn Toolchain>),
    /// The text says how to get the tools. Unlike an error, this lets the language's next route be tried.
    Missing(String),
}

impl Finding {
    pub fn of(toolchain: impl Toolchain + 'static) -> Result<Self> {
        Ok(Self::Found(Arc::new(toolchain)))
    }
}

/// The tools of a route, as they were found on this machine.
pub trait Toolchain: Send + Sync {
    /// The compiler's version, for people.
    fn version(&self) -> &str;

    /// Adds the steps of every stage that it can make. The driver puts off those that the build does not need.
    fn plan(&self, draft: &mut Draft<'_, '_>, vendors: Vendors) -> Result<()>;

    /// Plans another way to the same stages, which is taken if the first one fails. `None` if it has none.
    fn plan_fallback(&self, _: &mut Draft<'_, '_>) -> Option<Result<()>> {
        None
    }

    /// The architectures that the compiler's own variables add to every object.
    fn added_archs(&self, _: &Environment) -> Vec<String> {
        Vec::new()
    }

    /// Names the folders of its own files, so that no key holds their paths.
    fn add_roots(&self, _: &mut Roots) {}

    /// Whether variables say where its tools are. If not, Cargo must watch `PATH` too.
    fn is_named_in(&self, _: &Environment) -> bool {
        false
    }

    /// The words that set its files apart from those of the language's usual compiler.
    fn variant_words(&self, _: &Environment) -> Vec<String> {
        Vec::new()
    }

    /// The folders that may hold the runtime that its objects must be linked with. `triple` is that of a cross build.
    fn runtime_folders(&self, _triple: Option<&str>, _: &Prober<'_>) -> Vec<PathBuf> {
        Vec::new()
    }
}
