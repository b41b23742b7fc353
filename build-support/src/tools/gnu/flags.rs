//! The flags of gcc and clang. See [`crate::tools::flags`].

use crate::Result;
use crate::model::options::{Options, PathFlag};
use crate::tools::flags::Form::{Family, Glued, Operand};
use crate::tools::flags::Property::{
    AccountedOperand, ForPreprocessor, ForcesHeader, HandedOn, InputLanguage, Macro, RedirectsDriver, Unaccountable,
};
use crate::tools::flags::scan::Dialect;
use crate::tools::flags::{Flag, Given, Table};

pub const DIALECT: Dialect = Dialect::of(&[FLAGS]);

pub const FLAGS: Table = &[
    Flag::new(Glued, &["-I"]).taken(AS_INCLUDE, add_include).with(&[ForPreprocessor, HandedOn]),
    Flag::new(Operand, &["--include-directory", "--include-path"]).taken(AS_INCLUDE, add_include),
    Flag::new(Glued, &["-isystem"]).taken(AS_PATH, add_system_include).with(&[ForPreprocessor, HandedOn]),
    Flag::new(Operand, &["--system-include"]).taken(AS_PATH, add_system_include),
    Flag::new(Glued, &["-include"]).taken(AS_PATH, add_forced_include).with(&[
        ForPreprocessor,
        ForcesHeader,
        AccountedOperand,
    ]),
    Flag::new(Operand, &["--pre-include"]).taken(AS_PATH, add_forced_include),
    Flag::new(Operand, &["-std", "-cl-std"]).taken("counts as `std`", set_standard),
    Flag::new(Glued, &["-D"]).with(&[ForPreprocessor, HandedOn, AccountedOperand, Macro]),
    Flag::new(Glued, &["-U"]).with(&[ForPreprocessor, HandedOn, AccountedOperand]),
    Flag::new(Glued, &["-imacros"]).with(&[ForPreprocessor, HandedOn, ForcesHeader, AccountedOperand]),
    Flag::new(Glued, &["-isystem-after"]).with(&[ForPreprocessor, HandedOn]),
    Flag::new(Glued, &["-idirafter", "-iquote"]).with(&[HandedOn]),
    Flag::new(Glued, &["-x"]).with(&[InputLanguage, AccountedOperand]),
    Flag::new(Operand, &["-dumpbase", "-mlink-bitcode-file", "-mlink-builtin-bitcode"]).with(&[AccountedOperand]),
    Flag::new(Family, &["--config", "--gcc-", "-gcc-", "-ccc-", "--prefix", "-B"]).with(&[RedirectsDriver]),
    Flag::new(Family, &["--sysroot", "-isysroot", "-resource-dir"]).with(&[RedirectsDriver]),
    Flag::new(Family, &["-fplugin", "-fpass-plugin", "-add-plugin", "-load"]).with(&[Unaccountable]),
    Flag::new(Family, &["-fprofile-", "-fauto-profile", "-fbranch-probabilities"]).with(&[Unaccountable]),
    Flag::new(Family, &["-fmodules", "-fmodule-", "-fimplicit-module", "-fprebuilt-module"]).with(&[Unaccountable]),
    Flag::new(Family, &["-include-pch", "-fpch-preprocess", "-ivfsoverlay"]).with(&[Unaccountable]),
];

pub const AS_INCLUDE: &str = "counts as `include`";
pub const AS_PATH: &str = "is passed on, with its path made portable";

fn add_include(options: &mut Options, given: &Given<'_>) -> Result<()> {
    add_folder(PathFlag::Include, options, given)
}

fn add_system_include(options: &mut Options, given: &Given<'_>) -> Result<()> {
    add_folder(PathFlag::SystemInclude, options, given)
}

fn add_folder(flag: PathFlag, options: &mut Options, given: &Given<'_>) -> Result<()> {
    // Only the compiler knows what this word stands for.
    if given.operand.starts_with("$SYSROOT") {
        given.pass_on(options);
    } else {
        options.paths.push((flag, given.operand.to_owned()));
    }
    Ok(())
}

fn add_forced_include(options: &mut Options, given: &Given<'_>) -> Result<()> {
    options.paths.push((PathFlag::ForcedInclude, given.operand.to_owned()));
    Ok(())
}

fn set_standard(options: &mut Options, given: &Given<'_>) -> Result<()> {
    options.set_standard(given.operand, given.language);
    Ok(())
}
