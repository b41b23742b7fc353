//! The harness of the end-to-end tests and the benchmark.
//!
//! Every project has its own home, cache and temporary folder. The compilers are the real ones, behind wrappers that
//! note each run in that home, and let a test pause or break them.

mod browser;
mod cargo;
mod project;
pub mod samples;
mod servers;
mod story;
pub mod tools;

pub use browser::Browser;
pub use cargo::Crate;
pub use project::{Files, Project, Ran, Route, files_in, kernel, wait_until};
pub use servers::{Mishap, Protocol, Server};
pub use story::Story;

/// Makes a test for each CUDA route out of each function.
///
/// After `bare:`, clang goes without the toolkit, whose headers take it most of a second in every compile.
#[macro_export]
macro_rules! on_both_routes {
    (bare: $($name:ident),* $(,)?) => { $crate::on_both_routes!(@Bare $($name)*); };
    ($($name:ident),* $(,)?) => { $crate::on_both_routes!(@Clang $($name)*); };
    (@$clang:ident $($name:ident)*) => {$(
        mod $name {
            #[test]
            fn nvcc() {
                super::$name($crate::Route::Nvcc)
            }

            #[test]
            fn clang() {
                super::$name($crate::Route::$clang)
            }
        }
    )*};
}
