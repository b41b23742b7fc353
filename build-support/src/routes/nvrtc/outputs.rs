//! Bringing what NVRTC makes and says into the form that is stored.

use std::cell::RefCell;
use std::path::Path;

use crate::model::action::{Findings, Finishing, SortedMessages};
use crate::model::roots;
use crate::model::stage::Stage;
use crate::model::step::{Output, Step};
use crate::os::paths::RealPath;
use crate::os::process::Status;
use crate::vendors::nvidia::{images, ptx, ptx_output, sass};

/// NVRTC puts the current folder before a relative name, so a generated source's has a slash before its label.
fn without_slash_before_label(text: &str) -> String {
    text.replace(&format!("/${}/", roots::OUT_DIR), &format!("${}/", roots::OUT_DIR))
}

pub fn sort_messages(step: &Step, printed: String, status: &Status) -> SortedMessages {
    let mut sorted = images::take_resource_report(step, without_slash_before_label(&printed), status);
    if sorted.for_people.trim().is_empty() {
        sorted.for_people.clear();
    }
    sorted
}

pub fn finish(finishing: &Finishing<'_>, output: &Output, bytes: Vec<u8>, findings: &mut Findings) -> Vec<u8> {
    if output.stage != Some(Stage::Ptx) {
        return bytes;
    }
    let mut text = without_slash_before_label(&String::from_utf8_lossy(&bytes));
    // It spells the current folder as the shell does, which may be through a link.
    let package = &finishing.roots.package;
    if let Ok(spelled) = std::env::var("PWD")
        && Path::new(&spelled).real_path().is_ok_and(|real| real == *package)
    {
        text = text.replace(&format!("\"{spelled}/"), &format!("\"{}/", package.display()));
    }
    // Nothing keeps a header's path out of `__FILE__`. PTX writes a string as the numbers of its bytes.
    for (name, folder) in &finishing.roots.named {
        if text.contains(&folder.bytes().map(|byte| byte.to_string()).collect::<Vec<_>>().join(", ")) {
            findings.spelled_roots.push(roots::root(name));
        }
    }
    ptx_output::finish(finishing, output, text.into_bytes(), findings)
}

/// The cubin names files as they were on the machine that compiled it. They get the portable names of the PTX.
pub fn name_files_as_in_ptx(finishing: &Finishing<'_>, _: &Output, text: Vec<u8>, _: &mut Findings) -> Vec<u8> {
    let [_cubin, code] = finishing.inputs else { return text };
    let labels = RefCell::new(Vec::new());
    ptx::rename_files(&String::from_utf8_lossy(code.blob.bytes()), |label| {
        labels.borrow_mut().push(label.to_owned());
        String::new()
    });
    let labels = labels.into_inner();
    let below_root = |label: &str| match label.strip_prefix('$').and_then(|rest| rest.split_once('/')) {
        Some((_, rest)) => format!("/{rest}"),
        None => format!("/{}", label.trim_start_matches('/')),
    };
    let portable = |path: &str| {
        let fitting = labels.iter().filter(|label| path.ends_with(&below_root(label)));
        fitting.max_by_key(|label| below_root(label).len()).cloned()
    };
    sass::with_files_renamed(&String::from_utf8_lossy(&text), portable).into_bytes()
}
