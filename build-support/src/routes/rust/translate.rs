//! rustc's action: what it depends on, and how its IR is made portable.

use crate::model::action::{Action, Findings, Finishing, Reads};
use crate::model::environment::variables::UNKEYED;
use crate::model::roots;
use crate::model::scan::{Dependency, Disk, READ_LIST, Scan, Scanner, ToolReport};
use crate::model::step::Output;
use crate::tools::gnu::{depfile, scanner};
use crate::tools::llvm::ir;
use crate::tools::llvm::metadata::{Metadata, field, node, number_field};
use crate::tools::messages::compiler_tool;

pub static TRANSLATE: Action = Action {
    reads: Reads::Discovers(Scanner { scan, searches_for_headers: false, accepts_byte_order_mark: true }),
    finish,
    ..compiler_tool("translate")
};

/// rustc lists what it read. It looks for modules in the folders of those files.
fn scan(report: &ToolReport<'_>, disk: &dyn Disk) -> Scan {
    let rule = report.text(READ_LIST).unwrap_or_default();
    let listed = depfile::rustc_prerequisites(&rule).unwrap_or_default();
    let is_incomplete = listed.is_empty();
    let read = report.with_named_files(listed);
    let folders = scanner::list_folders(&read, &[], report.roots, disk);

    let mut scan = Scan { is_incomplete, ..Scan::of_files(read) };
    scan.dependencies.extend(folders.0.into_keys().map(Dependency::Folder));
    let mut variables = rule.lines().filter_map(|line| line.strip_prefix("# env-dep:")?.split('=').next());
    if let Some(name) = variables.find(|name| UNKEYED.contains(name)) {
        scan.uncacheable = Some(format!("it reads the variable {name}, which is no part of a key"));
    }
    scan
}

fn finish(finishing: &Finishing<'_>, _: &Output, text: Vec<u8>, _: &mut Findings) -> Vec<u8> {
    let text = ir::without_unreadable_lines(text);
    ir::tidy(&without_working_folder(&String::from_utf8_lossy(&text)), &roots::label(finishing.source)).into_bytes()
}

/// rustc names the folder that it ran in beside every relative path.
fn without_working_folder(ir: &str) -> String {
    let metadata = Metadata::read(ir);
    let file = metadata.all("!DICompileUnit").find_map(|(_, unit)| number_field(unit, "file"));
    let Some(folder) = file.and_then(|file| field(metadata.get(file), "directory")) else { return ir.to_owned() };
    let named = format!("directory: {folder}");
    let mut result = String::with_capacity(ir.len());
    for line in ir.split_inclusive('\n') {
        if node(line).is_some_and(|(_, text)| text.starts_with("!DIFile")) {
            result += &line.replace(&named, "directory: \".\"");
        } else {
            result += line;
        }
    }
    result
}
