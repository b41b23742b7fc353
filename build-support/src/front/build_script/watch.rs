//! Telling Cargo when to run the build script again: whenever an input changes, and otherwise never.

use std::fs::{self, File};
use std::io;
use std::path::Path;

use super::directive::{tell, warn};
use super::watched_paths::WatchedPaths;
use crate::Result;
use crate::driver::inputs::Inputs;
use crate::error::At;
use crate::format::build::BuildRecord;
use crate::format::stamp::{Stamp, backdate};
use crate::model::environment::Environment;
use crate::model::request::{Request, SettingKey};
use crate::os::links::symlink;
use crate::os::tree::Tree;

/// Holds a dangling symlink for each missing path. Cargo skips those until their target appears.
const MISSING_FOLDER: &str = "missing";

/// Makes Cargo watch the build's stamp and all its inputs.
pub fn tell_cargo(record: &BuildRecord, inputs: &Inputs, environment: &Environment) -> Result<()> {
    let stamp = Stamp::of(&record.request);
    stamp.write(record)?;
    watch_path(&stamp.path, &record.request);
    watch_inputs(&record.request, inputs, environment)
}

/// Makes Cargo watch the source folders. For a build that compiled nothing, only the set of sources matters.
pub fn tell_cargo_of_sources(request: &Request, environment: &Environment) -> Result<()> {
    let _ = fs::remove_file(Stamp::of(request).path);
    let mut inputs = Inputs::default();
    for dir in request.values(SettingKey::Dir) {
        let folder = request.package_dir.join(dir);
        let build_folders = Tree::read(&folder).unwrap_or_default().skipped;
        inputs.folders.insert(folder, build_folders);
    }
    watch_inputs(request, &inputs, environment)
}

/// Makes the script run in every build, by having Cargo watch a path that does not exist.
pub fn always(request: &Request) {
    let name = format!("kdump-reruns-{}-until-it-can-watch-all-inputs", request.name);
    // Cargo takes all within a package from a registry or from git never to change, so the path must lie outside.
    let is_told = request.out_dir.join(&name).to_str().is_some_and(|path| tell("rerun-if-changed", path));
    if !is_told {
        tell("rerun-if-changed", &name);
    }
}

fn watch_inputs(request: &Request, inputs: &Inputs, environment: &Environment) -> Result<()> {
    let paths = WatchedPaths::for_inputs(inputs, &request.out_dir)?;
    for path in paths.present() {
        watch_path(path, request);
    }
    watch_missing(&paths.missing(), request)?;

    for dir in request.values(SettingKey::Dir) {
        let folder = request.package_dir.join(dir);
        let holds_build_folder = inputs.folders.get(&folder).is_some_and(|build_folders| !build_folders.is_empty());
        if holds_build_folder || paths.holds_out_dir(&folder) {
            warn_of_unwatchable_source_folder(dir);
            always(request);
        }
    }
    if inputs.is_incomplete {
        always(request);
    }
    for name in environment.watched(inputs.was_searched_for).iter().chain(&inputs.variables) {
        tell("rerun-if-env-changed", name);
    }
    Ok(())
}

fn warn_of_unwatchable_source_folder(dir: &str) {
    warn(&format!(
        "Cargo cannot watch the source folder `{dir}` for new kernels, because it holds a build folder, so this script \
         runs in every build. Move the kernels into a folder of their own, or name them with .files()"
    ));
}

/// If no directive can hold the path, the script runs in every build instead.
fn watch_path(path: &Path, request: &Request) {
    let is_watched = match path.to_str() {
        Some(path) => tell("rerun-if-changed", path),
        None => false,
    };
    if !is_watched {
        always(request);
    }
}

/// Makes the script run again once one of these paths exists.
fn watch_missing(paths: &[&Path], request: &Request) -> Result<()> {
    let folder = request.delivery_folder().join(MISSING_FOLDER);
    let _ = fs::remove_dir_all(&folder);
    fs::create_dir_all(&folder).at("create the folder", &folder)?;
    // The folder is backdated, since Cargo would take one that is newer than the script's start for a change.
    if create_numbered_links(paths, &folder).is_ok() && backdate(File::open(&folder)).is_ok() {
        watch_path(&folder, request);
    } else {
        always(request);
    }
    Ok(())
}

fn create_numbered_links(targets: &[&Path], folder: &Path) -> io::Result<()> {
    for (index, target) in targets.iter().enumerate() {
        symlink(target, &folder.join(index.to_string()))?;
    }
    Ok(())
}
