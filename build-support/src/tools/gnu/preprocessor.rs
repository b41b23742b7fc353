//! The actions of gcc's and clang's preprocessors.

use super::{moves, preprocessed, scanner, tags};
use crate::model::action::{Action, Findings, Finishing, Reads, Uncacheable};
use crate::model::graph::Relocation;
use crate::model::roots::{self, Roots};
use crate::model::scan::Scanner;
use crate::model::step::Output;
use crate::os::platform;

/// PTX has no directive that reads a file. The assembly of a CPU and of AMD's GPUs has.
pub static PREPROCESS_FOR_PTX: Action = Action { finish: normalize, ..preprocessor("preprocess") };
pub static PREPROCESS_FOR_ASM: Action = preprocessor("preprocess");

/// How lines are moved in C and its kin.
pub static RELOCATION: Relocation = Relocation {
    map_lines: |old, new| moves::line_map(old, new, false),
    map_quoted_lines: |old, new| moves::line_map(old, new, true),
    explains: moves::explains,
    move_messages: moves::move_messages,
};

/// The action of a preprocessor whose output may hold inline assembly that reads a file.
pub const fn preprocessor(name: &'static str) -> Action {
    Action {
        reads: Reads::Discovers(Scanner {
            scan: scanner::scan,
            searches_for_headers: true,
            accepts_byte_order_mark: true,
        }),
        finds_tags: true,
        sort_messages: scanner::take_search_list,
        finish: check_and_normalize,
        // Most of its output is the same headers in every unit.
        piece_ends: preprocessed::piece_ends,
        ..Action::tool(name)
    }
}

/// An assembler can read a file that the code only names, and that no key would cover.
pub fn object_to_assembler_includes(code: &[u8], findings: &mut Findings) {
    if preprocessed::has_assembler_include(code) {
        let reason = "its code reads a file with the assembler's .incbin or .include".to_owned();
        findings.uncacheable = Some(Uncacheable { reason, spreads: true });
    }
}

fn check_and_normalize(finishing: &Finishing<'_>, output: &Output, text: Vec<u8>, findings: &mut Findings) -> Vec<u8> {
    object_to_assembler_includes(&text, findings);
    normalize(finishing, output, text, findings)
}

/// Makes the line markers portable, and takes out the marks of tags.
pub fn normalize(finishing: &Finishing<'_>, _: &Output, text: Vec<u8>, findings: &mut Findings) -> Vec<u8> {
    if findings.uncacheable.is_none() {
        findings.uncacheable = objection_to_clock(&text, &finishing.step.command.variables);
    }
    let renamed = preprocessed::rename_files(&text, |name| label_if_in_root(name, finishing.roots_as_run));
    let (text, tags, warnings) = tags::take_marks(renamed, finishing.tagging);
    findings.tags = tags;
    findings.warnings += &warnings;
    text
}

fn label_if_in_root(path: &str, roots: &Roots) -> Option<String> {
    let portable = roots.portable(path);
    portable.starts_with('\0').then(|| roots::label(&portable))
}

pub fn objection_to_clock(text: &[u8], variables: &[(String, String)]) -> Option<Uncacheable> {
    // cl does not know the variable.
    let can_be_fixed = !platform::USES_MSVC;
    let is_fixed =
        can_be_fixed && variables.iter().any(|(name, value)| name == "SOURCE_DATE_EPOCH" && !value.is_empty());
    let name = preprocessed::clock_macro(text, is_fixed)?;
    let cure = if can_be_fixed && !is_fixed { "; with SOURCE_DATE_EPOCH set, it can be" } else { "" };
    Some(Uncacheable::because(format!("it uses {name}, or a string that looks like it{cure}")))
}
