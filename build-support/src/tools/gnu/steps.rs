//! Steps that run gcc's or clang's driver as the user's own command would: in the package, with all its flags.

use std::path::Path;

use super::driver::{self, Expansion};
use super::flags::DIALECT;
use crate::Result;
use crate::error::utf8;
use crate::model::action::{Action, Role};
use crate::model::roots::{self, WORK};
use crate::model::scan::READ_LIST;
use crate::model::step::Step;
use crate::model::target::Branch;
use crate::os::platform;
use crate::tools::draft::Draft;
use crate::tools::words;

/// For a step that lists what it reads. gcc would list a header by its real path, and so hide a symlink that may be
/// pointed elsewhere.
pub const GCC_READING_SOURCES: &[&str] = &["-fno-canonical-system-headers", "-fno-working-directory"];

pub struct DriverCommand<'a> {
    pub action: &'static Action,
    pub branch: &'a Branch,
    pub driver: &'a Path,
    /// They are portable, and do not name the input.
    pub args: Vec<String>,
    /// They are added if the driver turns out not to be clang.
    pub gcc_flags: &'a [&'a str],
    pub input: &'a str,
}

/// Gives the step, which has no inputs or outputs yet, and what the driver makes of its command.
pub fn driver_step(draft: &mut Draft<'_, '_>, command: DriverCommand<'_>) -> Result<(Step, Expansion)> {
    let DriverCommand { action, branch, driver, args, gcc_flags, input } = command;
    draft.note_options_files(&args);
    let mut expansion =
        driver::expand(draft.prober, driver, &[args.clone(), words!["-"]].concat(), &draft.graph.roots)?;
    draft.check_cacheability(&expansion.words, DIALECT);
    // clang names the folder that it was asked in.
    expansion.words.retain(|word| !word.starts_with("-fdebug-compilation-dir="));

    let mut variables = draft.prober.environment.keyed()?;
    let mut all_args = Vec::new();
    if action.role() != Role::Preprocessor {
        // Debug data names the folder that the compiler ran in, which the compiler takes from this variable.
        let here = platform::alias_of_current_folder().unwrap_or(utf8(draft.prober.folder)?);
        variables.push(("PWD".to_owned(), here.to_owned()));
        all_args.push(format!("-fdebug-prefix-map={here}=."));
        all_args.push(format!("-fdebug-prefix-map={}=.", roots::root(WORK)));
    }
    all_args.extend(args);
    if !expansion.is_clang() {
        all_args.extend(gcc_flags.iter().map(|&flag| flag.to_owned()));
    }
    all_args.push(input.to_owned());

    let mut step = draft.tool_step(action, branch, driver, all_args)?;
    step.command.in_package = true;
    step.command.variables = variables;
    step.expansion = Some(expansion.portable(&draft.graph.roots));
    step.add_tool(expansion.tool.clone());
    Ok((step, expansion))
}

/// The flags that make gcc or clang list the files that it read, and a preprocessor the folders that it searched.
pub fn reporting_flags(action: &Action) -> Vec<String> {
    let mut flags = words!["-MD", "-MT", "unit", "-MF", roots::work_file(READ_LIST)];
    if action.role() == Role::Preprocessor {
        flags.push("-Wp,-v".into());
    }
    flags
}
