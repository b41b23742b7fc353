//! The request of a build script, from the variables that Cargo sets.

use super::library;
use crate::Result;
use crate::error::{bail, error, utf8};
use crate::model::environment::Environment;
use crate::model::request::{Caller, Request, Setting, SettingKey};
use crate::model::stage::Stage;

/// It has the settings that follow from the package and the target, and no others yet.
pub fn new(name: &str, emit: Vec<Stage>, environment: &Environment) -> Result<Request> {
    let has_good_letters = name.chars().all(|c| c.is_alphanumeric() || "_-.".contains(c));
    if name.is_empty() || name.starts_with(['-', '.']) || !has_good_letters {
        bail!("`{name}` cannot name a build's output; use letters, digits, `_` and `-`, as in \"kernels\"");
    }
    let mut request = Request {
        caller: Caller::BuildScript,
        out_dir: variable(environment, "OUT_DIR")?.into(),
        package: variable(environment, "CARGO_PKG_NAME")?,
        version: variable(environment, "CARGO_PKG_VERSION")?,
        package_dir: variable(environment, "CARGO_MANIFEST_DIR")?.into(),
        name: name.to_owned(),
        settings: Vec::new(),
        emit,
    };
    library::add_host_settings(&mut request, environment)?;
    if request.wants_objects() {
        let namespace = format!("{}-{}/{name}", request.package, compatible_part(&request.version));
        request.settings.push(Setting::new(SettingKey::Namespace, namespace));
    }
    Ok(request)
}

/// A version up to its first number that is not 0. Cargo lets two versions of a crate into one program if this differs.
fn compatible_part(version: &str) -> &str {
    let first_digit = version.find(|c| c != '0' && c != '.').unwrap_or(version.len());
    let length = version[first_digit..].find('.').map_or(version.len(), |dot| first_digit + dot);
    &version[..length]
}

/// One of the variables that Cargo sets for every build script.
pub fn variable(environment: &Environment, name: &str) -> Result<String> {
    let missing = || {
        error!(
            "{name} is not set: .compile() and .compile_lib() work in a build script. Elsewhere, use \
             .compile_in_memory(), or `cargo kdump compile`"
        )
    };
    Ok(utf8(environment.path(name).ok_or_else(missing)?)?.to_owned())
}

#[cfg(test)]
#[test]
fn versions_that_cargo_unifies_share_their_compatible_part() {
    assert_eq!(["10.2.3", "0.11.1", "0.0.4", "0.0.0"].map(compatible_part), ["10", "0.11", "0.0.4", "0.0.0"]);
}
