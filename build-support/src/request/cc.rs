//! The C and C++ compilers of the `cc` crate, with the flags that it and the usual variables give them.

use super::{Compiler, Key, Request, Setting};
use crate::Result;
use crate::environment::Environment;
use crate::error::utf8;
use crate::language::Language;

/// The variables that the crate reads, also with the target before or after them.
const VARIABLES: [&str; 4] = ["CC", "CXX", "CFLAGS", "CXXFLAGS"];

impl Request {
    /// Adds the commands that its sources may need, and gives the variables that decided them.
    ///
    /// The crate reads this process's variables, so its answer becomes a part of the request, which can be recorded.
    pub fn add_cc_commands(&mut self, environment: &Environment) -> Result<Vec<String>> {
        if self.compiler(environment)? == Some(Compiler::Clang) {
            return Ok(Vec::new());
        }
        let sources = self.sources(environment)?;
        let in_cargo = |name| self.cargo_out_dir().and_then(|_| environment.text(name)).unwrap_or_else(own_target);
        let (target, host) = (in_cargo("TARGET"), in_cargo("HOST"));
        let mut variables = Vec::new();
        for (language, key) in [(Language::C, Key::Cc), (Language::Cpp, Key::Cxx)] {
            if sources.iter().all(|source| source.language != language) {
                continue;
            }
            let mut finder = cc::Build::new();
            finder.cpp(key == Key::Cxx).target(&target).host(&host).opt_level(3).debug(false).inherit_rustflags(false);
            // If there is none, the route that needs one says so.
            if let Ok(found) = finder.cargo_metadata(false).cargo_warnings(false).try_get_compiler() {
                let flags = found.args().iter().map(|flag| flag.to_string_lossy());
                let flags = flags.filter(|flag| !["-Wall", "-Wextra"].contains(&&**flag));
                self.settings.push(Setting::new(key, utf8(found.path())?));
                self.settings.extend(flags.map(|flag| Setting::new(key, flag)));
            }
            variables = VARIABLES.into_iter().flat_map(|name| forms_of(name, &target)).collect();
            variables.extend(["CC_SHELL_ESCAPED_FLAGS", "CRATE_CC_NO_DEFAULTS"].map(String::from));
        }
        Ok(variables)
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

fn own_target() -> String {
    let system = match std::env::consts::OS {
        "macos" => "apple-darwin",
        "windows" => "pc-windows-msvc",
        _ => "unknown-linux-gnu",
    };
    format!("{}-{system}", std::env::consts::ARCH)
}
