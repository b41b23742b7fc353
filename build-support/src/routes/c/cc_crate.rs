//! Asking the `cc` crate for its compiler, with the flags that it and the usual variables give that.

use super::C;
use crate::Result;
use crate::error::utf8;
use crate::model::environment::Environment;
use crate::model::language::Language;
use crate::model::request::{Request, Setting, SettingKey};
use crate::os::platform;

/// The variables that the crate reads, also with the target before or after them.
const VARIABLES: [&str; 4] = ["CC", "CXX", "CFLAGS", "CXXFLAGS"];
const SWITCHES: [&str; 2] = ["CC_SHELL_ESCAPED_FLAGS", "CRATE_CC_NO_DEFAULTS"];

/// What differs between C and C++.
pub struct Names {
    /// The settings that hold the command.
    pub key: SettingKey,
    /// The variable for the compiler.
    pub program: &'static str,
    /// The variable for its flags.
    pub flags: &'static str,
}

impl Names {
    pub fn of(language: &Language) -> Self {
        if *language == C {
            Self { key: SettingKey::Cc, program: "CC", flags: "CFLAGS" }
        } else {
            Self { key: SettingKey::Cxx, program: "CXX", flags: "CXXFLAGS" }
        }
    }
}

/// The crate reads this process's variables, so its answer becomes a part of the request, which can be recorded.
pub fn add_command(request: &mut Request, language: &Language, environment: &Environment) -> Result<Vec<String>> {
    let target = triple_in("TARGET", request, environment);
    let key = Names::of(language).key;
    let mut finder = cc::Build::new();
    finder.cpp(key == SettingKey::Cxx).target(&target).host(&triple_in("HOST", request, environment));
    finder.opt_level(3).debug(false).inherit_rustflags(false).cargo_metadata(false).cargo_warnings(false);
    // If there is none, the route says so once it is needed.
    if let Ok(compiler) = finder.try_get_compiler() {
        request.settings.push(Setting::new(key, utf8(compiler.path())?));
        let mut flags = flags_of(&compiler);
        // The crate turns these on by itself, unless a variable gives flags.
        if forms_of(Names::of(language).flags, &target).iter().all(|name| environment.value(name).is_none()) {
            flags.retain(|flag| flag != "-Wall" && flag != "-Wextra");
        }
        request.settings.extend(flags.iter().map(|flag| Setting::new(key, flag)));
    }
    let variables = VARIABLES.into_iter().flat_map(|name| forms_of(name, &target));
    Ok(variables.chain(SWITCHES.map(String::from)).collect())
}

/// Only the whole command has the flags in `CC="gcc -m32"`. A launcher such as ccache is left out.
fn flags_of(compiler: &cc::Tool) -> Vec<String> {
    let command = compiler.to_command();
    let words = [command.get_program()].into_iter().chain(command.get_args());
    let after_program = words.skip_while(|&word| word != compiler.path()).skip(1);
    after_program.map(|flag| flag.to_string_lossy().into_owned()).collect()
}

/// Only a build script has Cargo's variables.
fn triple_in(variable: &str, request: &Request, environment: &Environment) -> String {
    match environment.text(variable) {
        Some(triple) if request.cargo_out_dir().is_some() => triple,
        _ => platform::own_triple(),
    }
}

/// The names under which the crate looks for a variable, the first to count first.
pub fn forms_of(name: &str, target: &str) -> [String; 5] {
    let plain_target = target.replace(['-', '.'], "_");
    [
        format!("{name}_{target}"),
        format!("{name}_{plain_target}"),
        format!("TARGET_{name}"),
        format!("HOST_{name}"),
        name.to_owned(),
    ]
}
