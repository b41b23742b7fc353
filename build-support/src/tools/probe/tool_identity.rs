//! Finding the files whose content decides what a program does.

use std::path::{Path, PathBuf};

use super::{Prober, loader};
use crate::Result;
use crate::model::step::Tool;
use crate::os::platform::{MAY_HAVE_GLIBC, first_bytes};

/// A shared library with one of these in its name is a part of a compiler, and not of the system.
const COMPILER_LIBRARIES: [&str; 9] =
    ["LLVM", "MLIR", "clang", "nvvm", "nvptx", "libbfd", "rustc_driver", "c1xx.dll", "c2.dll"];

pub(super) fn identify(prober: &mut Prober<'_>, program: &Path) -> Result<Tool> {
    let start = first_bytes(program);
    let is_script = start.starts_with(b"#!");
    let mut answer = String::new();
    if is_script || MAY_HAVE_GLIBC {
        // glibc's loader says which libraries a program gets, where it looked for them, and which programs it starts.
        let mut command = prober.environment.command(program);
        command.arg("--version").env("LD_DEBUG", "libs");
        answer = prober.run(command)?.text;
    }
    let report = loader::read(&answer);
    for path in &report.searched {
        prober.trail.visit(&prober.folder.join(path));
    }

    let starts_another = report.programs.iter().any(|started| Path::new(started) != program);
    let is_wrapper = is_script || starts_another || report.programs.len() > 1;
    // A wrapper may choose otherwise with no file of its own changing, and an untraced program may be a wrapper.
    if is_wrapper || report.programs.is_empty() || !loader::is_dynamically_linked(&start) {
        prober.trail.mark_gap();
    }

    let mut behind = if report.programs.is_empty() {
        libraries_installed_with(prober, program)
    } else {
        report.libraries.iter().map(|library| prober.folder.join(library)).collect()
    };
    behind.retain(|library| is_compiler_library(library));
    behind.extend(report.programs.iter().filter_map(|started| prober.locate(Path::new(started), &[])));
    // The processes of a pipeline start in any order.
    behind.sort_by_key(|path| path.file_name().map(ToOwned::to_owned));

    let mut tool = Tool { files: vec![program.to_owned()], ..Tool::default() };
    for file in behind {
        tool.add_file(file);
    }
    if is_wrapper {
        tool.wrappers.push(program.to_owned());
        let lines = report.own_output.iter().filter(|line| !line.starts_with("InstalledDir"));
        tool.report = lines.map(|line| format!("{line}\n")).collect();
    }
    Ok(tool)
}

/// The shared libraries that a program may use, for where no loader says which it does use.
fn libraries_installed_with(prober: &Prober<'_>, program: &Path) -> Vec<PathBuf> {
    let Ok(real) = prober.trail.real_path(program) else { return Vec::new() };
    let mut libraries = prober.trail.list(&real.with_file_name("../lib"));
    libraries.retain(|path| path.extension().is_some_and(|ending| ending != "a"));
    // Windows looks beside the program.
    let neighbours = prober.trail.list(&real.with_file_name(""));
    libraries.extend(neighbours.into_iter().filter(|path| path.extension().is_some_and(|ending| ending == "dll")));
    libraries
}

fn is_compiler_library(path: &Path) -> bool {
    let name = path.file_name().unwrap_or_default().to_string_lossy();
    COMPILER_LIBRARIES.iter().any(|part| name.contains(part)) && path.is_file()
}
