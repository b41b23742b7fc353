//! Taking this machine's paths out of a step's outputs, and noting what the outputs show.

use super::perform::Job;
use crate::arch::Arch;
use crate::listing::Listing;
use crate::parse::metadata::{Metadata, field, node, number_field};
use crate::parse::search::as_text;
use crate::parse::{ir, preprocessed, ptx};
use crate::record::Run;
use crate::rewrite::{own_lines, sass};
use crate::roots::{self, Roots};
use crate::step::{Action, Output};
use crate::{Stage, tag};

/// Why a unit cannot be cached. It holds for all later steps too, which see only the file's name.
pub const READS_BY_ASSEMBLER: &str = "its host code reads a file with the assembler's .incbin or .include";

/// `source` is the path at which the tool found the unit's source.
pub fn tidy(job: &Job<'_>, output: &Output, bytes: Vec<u8>, roots: &Roots, source: &str, run: &mut Run) -> Vec<u8> {
    let (action, name) = (job.step.action, roots::label(job.source));
    let has_host_code = Arch::parse(&job.step.arch).is_err() || action == Action::PreprocessStubs;
    if (action.is_preprocessor() || action == Action::Adapt)
        && has_host_code
        && preprocessed::has_assembler_include(&bytes)
    {
        run.uncacheable = Some(READS_BY_ASSEMBLER.into());
    }
    if action.is_preprocessor() {
        return preprocessed_text(job, &bytes, roots, run);
    }
    let bytes = if output.file.ends_with(".ll") { ir::without_unreadable_lines(bytes) } else { bytes };
    let text = || as_text(&bytes);
    let tidied = match (output.stage, action) {
        (_, Action::Import) => {
            let written = std::fs::read(roots.package.join(source)).unwrap_or_default();
            ir::tidy(&own_lines::point_into(&String::from_utf8_lossy(&written), &name, &text()), &name)
        }
        (_, Action::Translate) => ir::tidy(&without_working_folder(&text()), &name),
        (Some(Stage::Lowered), _) => {
            text().replace(&format!("\"{}\":", ir::escape(source)), &format!("\"{}\":", ir::escape(&name)))
        }
        (Some(Stage::Ir), _) => {
            let annotated;
            (annotated, run.tags) = tag::annotate(ir::tidy(&text(), &name), &job.tagging);
            annotated
        }
        (_, Action::Join) => {
            run.kernels = ptx::kernels(&text());
            return bytes;
        }
        (stage, _) if output.file.ends_with(".ptx") => {
            // cicc puts the folder that it runs in before every relative name.
            let here = match job.step.command.in_package {
                true => roots.package.display().to_string(),
                false => roots.resolve(&roots::root(roots::WORK)),
            };
            let rename = |name: &str| {
                let name = name.strip_prefix(&here).and_then(|rest| rest.strip_prefix('/')).unwrap_or(name);
                roots::label(&roots.portable(roots::without_leading_dots(name)))
            };
            let text = ptx::tidy(&text(), rename);
            run.kernels = stage.map(|_| ptx::kernels(&text)).unwrap_or_default();
            text
        }
        (Some(Stage::Sass), _) if job.inputs.len() > 1 => {
            sass::with_inlined_calls(&text(), &String::from_utf8_lossy(&job.inputs[1].1.bytes))
        }
        (Some(Stage::Asm), _) => {
            let text = text();
            let functions = Listing::read(&text, Stage::Asm).map(|listing| listing.functions).unwrap_or_default();
            run.kernels = functions
                .iter()
                .filter(|function| function.is_kernel)
                .map(|function| function.name.to_owned())
                .collect();
            return bytes;
        }
        _ => return bytes,
    };
    tidied.into_bytes()
}

fn preprocessed_text(job: &Job<'_>, bytes: &[u8], roots: &Roots, run: &mut Run) -> Vec<u8> {
    let date_is_fixed =
        job.step.command.variables.iter().any(|(name, value)| name == "SOURCE_DATE_EPOCH" && !value.is_empty());
    let reads_clock = preprocessed::clock_macro(bytes, date_is_fixed).map(|name| match date_is_fixed {
        true => format!("it uses {name}, or a string that looks like it"),
        false => format!("it uses {name}, or a string that looks like it; with SOURCE_DATE_EPOCH set, it can be"),
    });
    run.uncacheable = run.uncacheable.take().or(reads_clock);
    let portable =
        |name: &str| Some(roots.portable(name)).filter(|name| name.starts_with('\0')).map(|name| roots::label(&name));
    let (text, tags, warnings) = tag::take_marks(preprocessed::rename_files(bytes, portable), &job.tagging);
    run.tags = tags;
    run.messages += &warnings;
    text
}

/// rustc names the folder that it ran in beside every relative path.
fn without_working_folder(ir: &str) -> String {
    let metadata = Metadata::read(ir);
    let file = metadata.all("!DICompileUnit").find_map(|(_, unit)| number_field(unit, "file"));
    let Some(folder) = file.and_then(|file| field(metadata.get(file), "directory")) else { return ir.to_owned() };
    let moved = |line: &str| match node(line) {
        Some((_, file)) if file.starts_with("!DIFile") => {
            line.replace(&format!("directory: {folder}"), "directory: \".\"")
        }
        _ => line.to_owned(),
    };
    ir.split_inclusive('\n').map(moved).collect()
}
