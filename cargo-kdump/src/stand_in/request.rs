//! The requests that a call becomes: one for each source, or one for its link.

use std::path::{Path, PathBuf};

use kdump_build::internal::building::{Caller, Request, Setting, SettingKey};
use kdump_build::internal::settings::Environment;

use super::call::Call;
use super::setup::PROJECT_VARIABLE;

/// Where a call was made.
#[derive(Clone, Copy)]
pub struct Place<'a> {
    /// The real nvcc.
    pub real: &'a Path,
    /// The current folder.
    pub folder: &'a Path,
    pub environment: &'a Environment,
}

/// For a source whose result the caller gets.
pub fn for_source(call: &Call, source: &str, place: Place<'_>) -> Request {
    let mut request = new(call, &call.output_for(source), place);
    request.settings.push(Setting::new(SettingKey::File, source));
    if call.dependencies.are_wanted() {
        request.settings.push(Setting::new(SettingKey::DependencyFile, call.dependency_file_for(source)));
        request.settings.push(Setting::new(SettingKey::DependencyTarget, call.dependency_target_for(source)));
        let flags = call.dependencies.flags.iter();
        request.settings.extend(flags.map(|flag| Setting::new(SettingKey::DependencyFlag, flag)));
    }
    request
}

/// For a source whose temporary object goes into a library or a link.
pub fn for_member(call: &Call, source: &str, object: &Path, place: Place<'_>) -> Request {
    let mut request = for_source(call, source, place);
    request.name += &format!("({source})");
    for setting in request.settings.iter_mut().filter(|setting| setting.key == SettingKey::Output) {
        setting.key = SettingKey::FinalOutput;
    }
    request.settings.push(Setting::new(SettingKey::Output, object.display()));
    request
}

/// For the device link of objects and libraries.
pub fn for_link(call: &Call, place: Place<'_>) -> Request {
    let mut request = new(call, call.output.as_deref().unwrap_or_default(), place);
    request.settings.extend(call.inputs.iter().map(|input| Setting::new(SettingKey::LinkInput, input)));
    request
}

fn new(call: &Call, output: &str, Place { real, folder, environment }: Place<'_>) -> Request {
    let mut settings = vec![
        Setting::new(SettingKey::Program, real.display()),
        Setting::new(SettingKey::WorkingFolder, folder.display()),
        Setting::new(SettingKey::Output, output),
    ];
    settings.extend(call.flags.iter().map(|flag| Setting::new(SettingKey::NvccFlag, flag)));

    let owner = Owner::from_cargo(environment).unwrap_or_else(|| Owner::outside_cargo(folder, environment));
    let output = folder.join(output);
    Request {
        caller: Caller::StandIn,
        // The name is the same in every profile, so that a later build takes the place of an earlier one.
        name: output.strip_prefix(&owner.out_dir).unwrap_or(&output).display().to_string(),
        package: owner.package,
        version: owner.version,
        package_dir: owner.package_dir,
        out_dir: owner.out_dir,
        settings,
        emit: call.stage.into_iter().collect(),
    }
}

/// Whose unit it is.
struct Owner {
    package: String,
    version: String,
    package_dir: PathBuf,
    out_dir: PathBuf,
}

impl Owner {
    /// The package whose build script is running. Its variables reach nvcc through make and CMake too.
    fn from_cargo(environment: &Environment) -> Option<Self> {
        Some(Self {
            package: environment.text("CARGO_PKG_NAME")?,
            version: environment.text("CARGO_PKG_VERSION")?,
            package_dir: environment.path("CARGO_MANIFEST_DIR")?.to_owned(),
            out_dir: environment.path("OUT_DIR")?.to_owned(),
        })
    }

    fn outside_cargo(folder: &Path, environment: &Environment) -> Self {
        let project = environment.path(PROJECT_VARIABLE).unwrap_or(folder);
        Self {
            package: project.file_name().unwrap_or(project.as_os_str()).display().to_string(),
            version: String::new(),
            package_dir: project.to_owned(),
            out_dir: project.to_owned(),
        }
    }
}
