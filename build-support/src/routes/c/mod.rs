//! C and C++ for the host: through clang and LLVM, or through the `cc` crate's compiler.
//!
//! This may import what `routes` may.

pub mod cc;
pub mod cc_crate;
pub mod clang;

use super::{Trial, standards};
use crate::model::language::{InFolders, Language, Placement};
use crate::model::stage::Stage;
use crate::model::target::Side;
use crate::tools::draft::Spec;
use crate::tools::words;

pub static C: Language = Language { has_standard: standards::is_of_c, ..for_host("C", &["c"]) };
pub static CPP: Language =
    Language { has_standard: standards::is_of_cpp, ..for_host("C++", &["cc", "cpp", "cxx", "C"]) };

const TRIAL: Trial = Trial { text: "void probe(float *x) { *x += 1; }\n", stages: &[Stage::Asm], later_stages: &[] };

const fn for_host(name: &'static str, endings: &'static [&'static str]) -> Language {
    Language {
        has_preprocessor: true,
        in_folders: InFolders::ForHostCode,
        placement: |_| Placement::Only(Side::Host),
        ..Language::new(name, endings)
    }
}

fn language_flags(spec: &Spec) -> Vec<String> {
    words!["-x", if *spec.language == C { "c" } else { "c++" }]
}

/// The flags that say what the source means.
fn meaning_flags(spec: &Spec) -> Vec<String> {
    let code = &spec.options.code;
    // The compilers' own defaults differ, and change between versions.
    let default = if *spec.language == C { "gnu17" } else { "gnu++17" };
    let mut args = words![format!("-std={}", code.standard.as_deref().unwrap_or(default))];
    if code.fast_math {
        args.push("-ffast-math".into());
    }
    args
}
