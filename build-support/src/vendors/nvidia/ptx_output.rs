//! PTX as a step's output, whichever compiler writes it: how it is finished, checked and delivered.

use std::sync::Arc;

use super::arch::Arch;
use super::ptx::{self, version_text};
use super::toolkit::GET_TOOLKIT;
use super::{moves, toolkit};
use crate::model::action::{Action, Findings, Finishing, Input, Surroundings};
use crate::model::made::Made;
use crate::model::options::LineTables;
use crate::model::roots;
use crate::model::stage::Stage;
use crate::model::step::Output;
use crate::model::target::Branch;
use crate::os::paths::{below, with_slashes};
use crate::os::platform::CURRENT_FOLDER;
use crate::tools::draft::Draft;

/// The lines that say what a PTX file is for stand within this many bytes of its start.
const HEADER_SIZE: usize = 1 << 14;

/// Takes PTX that an earlier step has finished as a branch's `ptx` stage.
pub static ADOPT: Action = Action { finish: note_kernels, ..Action::in_process("adopt", Made::copy) };

/// The output that holds a branch's `ptx` stage.
pub fn new(draft: &mut Draft<'_, '_>, branch: &Branch, file: &str) -> Output {
    let gpu = &draft.spec.options.gpu;
    // The branch of a cubin holds the PTX that it is made from, though that may be an older one's.
    let own = Arch::among(&draft.spec.targets).into_iter().find(|arch| arch.to_string() == branch.name());
    let expected = Expected {
        arch: own.map_or(branch.to_string(), |arch| format!("sm_{}", arch.ptx_code())),
        allows_debug: gpu.debug,
        // CUDA's compilers find undefined functions themselves.
        allows_undefined: draft.spec.language.mixes_sides || gpu.relocatable,
        has_toolkit: toolkit::find_if_sound(draft.prober).is_some(),
        max_version: gpu.max_ptx,
    };
    let output = Output::of_stage(Stage::Ptx, file).movable(moves::move_lines);
    Output { check: Some(Arc::new(move |text| expected.objection(text))), ..output }
}

/// Makes the names of its source files portable.
pub fn finish(finishing: &Finishing<'_>, output: &Output, text: Vec<u8>, findings: &mut Findings) -> Vec<u8> {
    let portable = ptx::tidy(&String::from_utf8_lossy(&text), portable_name(finishing));
    note_kernels(finishing, output, portable.into_bytes(), findings)
}

/// Gives a function from a file's name in a compiler's PTX to its portable one.
pub fn portable_name<'a>(finishing: &Finishing<'a>) -> impl Fn(&str) -> String + 'a {
    let roots = finishing.roots_as_run;
    // cicc puts the folder that it runs in before every relative name.
    let here =
        if finishing.step.command.in_package { roots.package.clone() } else { roots.locate(&roots::work_file("")) };
    move |name| {
        let name = with_slashes(name);
        let name = below(&name, &here).or_else(|| below(&name, CURRENT_FOLDER.as_ref())).unwrap_or(&name);
        roots::label(&roots.portable(roots::without_leading_dots(name)))
    }
}

/// The kernels of a part count only once the parts are joined.
pub fn note_kernels(_: &Finishing<'_>, output: &Output, text: Vec<u8>, findings: &mut Findings) -> Vec<u8> {
    if output.stage == Some(Stage::Ptx) {
        findings.kernels = ptx::kernels(&String::from_utf8_lossy(&text));
    }
    text
}

/// PTX with the line tables that were asked for. Images are made from it in this form too.
pub fn as_delivered(code: &Input, unit: &Surroundings<'_>) -> Option<Vec<u8>> {
    if code.stage != Some(Stage::Ptx) {
        return None;
    }
    let text = || String::from_utf8_lossy(code.blob.bytes());
    let absolute = |name: &str| unit.roots.package.join(unit.roots.reveal(name)).display().to_string();
    match unit.line_tables {
        LineTables::Relative => None,
        LineTables::Absolute => Some(ptx::rename_files(&text(), absolute).into_bytes()),
        LineTables::Stripped => Some(ptx::without_line_tables(&text()).into_bytes()),
    }
}

/// Both versions are times ten.
pub fn objection_to_version(version: u32, cap: Option<u32>) -> Option<String> {
    let cap = cap.filter(|&cap| version > cap)?;
    Some(format!(
        "the compiler writes PTX {}, but the PTX version is capped at {}; use an older toolkit, or clang, which can \
         write any version",
        version_text(version),
        version_text(cap),
    ))
}

/// What PTX must be like in order to be delivered.
struct Expected {
    arch: String,
    allows_debug: bool,
    allows_undefined: bool,
    has_toolkit: bool,
    max_version: Option<u32>,
}

impl Expected {
    fn objection(&self, text: &[u8]) -> Option<String> {
        let Some(header) = ptx::header(&String::from_utf8_lossy(&text[..text.len().min(HEADER_SIZE)])) else {
            return Some("the compiler's output is not PTX".into());
        };
        if header.debug && !self.allows_debug {
            return Some(
                "its PTX is marked `debug`, which stops ptxas from optimizing. A wrapper, a variable or an options file \
                 must have turned on device debugging; remove that, or ask for it with .device_debug(true) or the flag -G"
                    .into(),
            );
        }
        if header.arch != self.arch {
            return Some(format!(
                "its PTX is for {} and not for {}; choose architectures with .arch() or KDUMP_ARCH alone",
                header.arch, self.arch
            ));
        }
        if !self.allows_undefined
            && let Some(objection) = self.objection_to_calls(&String::from_utf8_lossy(text))
        {
            return Some(objection);
        }
        objection_to_version(header.version, self.max_version)
    }

    fn objection_to_calls(&self, text: &str) -> Option<String> {
        let undefined = ptx::undefined_functions(text);
        if undefined.is_empty() {
            return None;
        }
        match undefined.iter().find(|name| name.starts_with("__nv_")) {
            Some(name) if !self.has_toolkit => {
                Some(format!("it calls {name}, which is in the toolkit's libdevice. {GET_TOOLKIT}"))
            }
            _ => Some(format!(
                "it calls what nothing defines, so no driver would load it: {}. If another module does, say so with \
                 .relocatable(true)",
                undefined.join(", ")
            )),
        }
    }
}
