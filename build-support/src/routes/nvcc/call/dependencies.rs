//! The dependency file that nvcc writes for `-MD`. It makes that from the line markers of its preprocessors.

use std::collections::HashSet;

use crate::model::action::Action;
use crate::model::graph::Handover;
use crate::model::made::{Made, Transformed};
use crate::model::request::{Request, SettingKey};
use crate::model::roots::label;
use crate::model::stage::Stage;
use crate::model::step::{Output, Step};
use crate::model::target::Branch;
use crate::tools::draft::Draft;
use crate::tools::gnu::preprocessed::{LineMarker, stretches};
use crate::tools::words;

static LIST_DEPENDENCIES: Action = Action::in_process("list-dependencies", list);

pub const FILE: &str = "unit.d";
/// These are the values of [`SettingKey::DependencyFlag`].
const WITHOUT_SYSTEM_HEADERS: &str = "-MMD";
const WITH_EMPTY_RULES: &str = "-MP";

/// Plans the file, if the call asks for one.
pub fn plan(draft: &mut Draft<'_, '_>, request: &Request) {
    let Some(path) = request.values(SettingKey::DependencyFile).next() else { return };
    let target = request.values(SettingKey::DependencyTarget).next().unwrap_or_default();
    let mut args = words![label(&draft.graph.roots.portable(target)), label(&draft.graph.source)];
    args.extend(request.values(SettingKey::DependencyFlag).map(str::to_owned));

    let mut step = Step::in_process(&LIST_DEPENDENCIES, &Branch::host(), args);
    // For this file, nvcc runs the host's preprocessor last.
    let mut preprocessors: Vec<_> =
        draft.graph.steps.iter().filter(|step| step.stage() == Some(Stage::Preprocessed)).collect();
    preprocessors.sort_by_key(|step| step.branch == Branch::host());
    step.inputs = preprocessors.iter().flat_map(|step| &step.outputs).map(|text| text.file.clone()).collect();
    draft.add(step.with_output(Output::new(FILE)));
    let path = request.working_folder().join(path);
    draft.graph.handovers.push(Handover { file: FILE.to_owned(), path, names_roots: true });
}

fn list(args: &[String], preprocessed: &[&str]) -> Transformed {
    let [target, source, flags @ ..] = args else { return Err(Made::misplanned()) };
    let has_flag = |wanted: &str| flags.iter().any(|flag| flag == wanted);
    let headers = entered_headers(preprocessed, has_flag(WITHOUT_SYSTEM_HEADERS));

    let mut text = format!("{target} : {}", escaped(source));
    for header in &headers {
        text += &format!(" \\\n    {}", escaped(header));
    }
    text.push('\n');
    if has_flag(WITH_EMPTY_RULES) {
        for header in &headers {
            text += &format!("\n{}:\n", escaped(header));
        }
    }
    Ok(Made::from(text))
}

/// Each comes once, in the order in which they were first entered.
fn entered_headers(preprocessed: &[&str], skips_system_headers: bool) -> Vec<String> {
    let mut seen = HashSet::new();
    let mut headers = Vec::new();
    for stretch in preprocessed.iter().flat_map(|text| stretches(text.as_bytes())) {
        let Some(marker) = LineMarker::parse(stretch.marker) else { continue };
        // The flag 1 marks a file that is entered, and 3 a system header.
        let is_listed = marker.flags.starts_with(b" 1") && !(skips_system_headers && marker.flags.contains(&b'3'));
        let name = String::from_utf8_lossy(&marker.file).into_owned();
        if is_listed && !name.starts_with('<') && seen.insert(name.clone()) {
            headers.push(name);
        }
    }
    headers
}

fn escaped(path: &str) -> String {
    path.replace(' ', "\\ ")
}
