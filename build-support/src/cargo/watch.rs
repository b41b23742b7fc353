//! Telling Cargo when to run the build script again: whenever an input changes, and otherwise never.
//!
//! Cargo compares modification times, walks a watched folder through symlinks, and takes a missing path for a
//! change. So it is never given a missing path, a folder that holds a build folder, or a file in `OUT_DIR`.

use std::collections::BTreeSet;
use std::fs::{self, File};
use std::path::{Path, PathBuf};

use super::directive::{tell, warn};
use crate::Result;
use crate::engine::Inputs;
use crate::environment::Environment;
use crate::error::At;
use crate::record::BuildRecord;
use crate::record::{Stamp, backdate};
use crate::request::{Key, Request};
use crate::tree::Tree;

/// Holds a dangling symlink for each missing path. Cargo skips those until their target appears.
const MISSING_FOLDER: &str = "missing";
/// The most files that Cargo is made to walk in every build for the sake of one symlink.
const MOST_BEHIND_A_LINK: usize = 10_000;

struct Watch<'a> {
    out_dir: &'a Path,
    real_out_dir: PathBuf,
    sought: &'a BTreeSet<String>,
    present: BTreeSet<PathBuf>,
    missing: BTreeSet<PathBuf>,
}

pub fn tell_cargo(record: &BuildRecord, inputs: &Inputs, environment: &Environment) -> Result<()> {
    let stamp = Stamp::of(&record.request);
    stamp.write(record)?;
    tell_path(&stamp.path, &record.request);
    tell_inputs(&record.request, inputs, environment)
}

/// For a build that compiled nothing: only the set of sources matters.
pub fn tell_cargo_of_sources(request: &Request, environment: &Environment) -> Result<()> {
    let folder = |dir| (request.root.join(dir), Tree::read(&request.root.join(dir)).unwrap_or_default().skipped);
    let _ = fs::remove_file(Stamp::of(request).path);
    tell_inputs(
        request,
        &Inputs { folders: request.values(Key::Dir).map(folder).collect(), ..Inputs::default() },
        environment,
    )
}

/// Makes the script run in every build.
pub fn always(request: &Request) {
    tell("rerun-if-changed", &format!("kdump-reruns-{}-until-it-can-watch-all-inputs", request.name));
}

fn tell_inputs(request: &Request, inputs: &Inputs, environment: &Environment) -> Result<()> {
    let mut watch = Watch {
        out_dir: &request.out_dir,
        real_out_dir: request.out_dir.canonicalize().at("read", &request.out_dir)?,
        sought: &inputs.sought,
        present: BTreeSet::new(),
        missing: BTreeSet::new(),
    };
    inputs.folders.iter().for_each(|(folder, build_folders)| watch.add_folder(folder, build_folders));
    inputs.folders.keys().for_each(|folder| watch.add_links_above(folder));
    inputs.files.iter().filter(|file| file.is_file() || !file.exists()).for_each(|file| watch.add(file));

    // Sorted paths follow the folder that holds them.
    let mut holder: Option<&Path> = None;
    for path in &watch.present {
        if !holder.is_some_and(|holder| is_inside(path, holder)) {
            tell_path(path, request);
            holder = Some(path);
        }
    }
    watch
        .missing
        .retain(|path| !path.ancestors().any(|folder| watch.present.contains(folder) && is_inside(path, folder)));
    watch_missing(&watch.missing, request)?;
    for dir in request.values(Key::Dir) {
        let folder = request.root.join(dir);
        if inputs.folders.get(&folder).is_some_and(|build_folders| !build_folders.is_empty())
            || watch.holds_out_dir(&folder)
        {
            warn(&format!(
                "Cargo cannot watch the source folder `{dir}` for new kernels, because it holds a build folder, so this script \
                 runs in every build. Move the kernels into a folder of their own, or name them with .files()"
            ));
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

fn is_inside(path: &Path, folder: &Path) -> bool {
    path.strip_prefix(folder).is_ok_and(|rest| rest.iter().all(|part| part != ".."))
}

fn tell_path(path: &Path, request: &Request) {
    if !path.to_str().is_some_and(|path| tell("rerun-if-changed", path)) {
        always(request);
    }
}

impl Watch<'_> {
    fn add(&mut self, path: &Path) {
        match path.canonicalize() {
            Ok(real) if real.starts_with(&self.real_out_dir) => {}
            // The script made the symlink that leads out of OUT_DIR, and will make it anew.
            Ok(real) if is_inside(path, self.out_dir) => drop(self.present.insert(real)),
            Ok(_) => drop(self.present.insert(path.to_owned())),
            Err(_) if is_inside(path, self.out_dir) => {}
            Err(_) => drop(self.missing.insert(path.to_owned())),
        }
    }

    /// Cargo sees a symlink being pointed elsewhere only if it watches that link, and so walks all that is behind it.
    fn add_links_above(&mut self, folder: &Path) {
        for link in folder.ancestors().skip(1).filter(|step| step.is_symlink() && !self.out_dir.starts_with(step)) {
            let is_modest = |tree: Tree| tree.is_complete() && tree.skipped.is_empty();
            if !self.holds_out_dir(link) && Tree::read_at_most(link, MOST_BEHIND_A_LINK).is_ok_and(is_modest) {
                self.add(link);
            }
        }
    }

    fn holds_out_dir(&self, folder: &Path) -> bool {
        folder.canonicalize().is_ok_and(|real| self.real_out_dir.starts_with(real))
    }

    /// `build_folders` are relative to `folder`.
    fn add_folder(&mut self, folder: &Path, build_folders: &[PathBuf]) {
        if folder.canonicalize().is_ok_and(|real| real.starts_with(&self.real_out_dir)) {
            // Only the folders that its symlinks lead to can change.
            for link in Tree::read(folder).unwrap_or_default().folders.iter().filter(|inner| inner.is_symlink()) {
                let real = link.canonicalize().ok().filter(|real| !real.starts_with(&self.real_out_dir));
                real.iter().for_each(|real| self.add_folder(real, &Tree::read(real).unwrap_or_default().skipped));
            }
            return;
        }
        if build_folders.is_empty() && !self.holds_out_dir(folder) {
            return self.add(folder);
        }
        // Watch its other folders whole, and in itself the names that may be looked for.
        for entry in fs::read_dir(folder).into_iter().flatten().flatten() {
            let (name, path) = (entry.file_name(), entry.path());
            let below: Vec<_> =
                build_folders.iter().filter_map(|build| build.strip_prefix(&name).ok()).map(Path::to_owned).collect();
            if path.is_dir()
                && !name.as_encoded_bytes().starts_with(b".")
                && below.iter().all(|rest| rest.iter().next().is_some())
            {
                self.add_folder(&path, &below);
            }
        }
        for path in self.sought.iter().map(|name| folder.join(name)).filter(|path| !path.is_dir()) {
            self.add(&path);
        }
    }
}

fn watch_missing(paths: &BTreeSet<PathBuf>, request: &Request) -> Result<()> {
    let folder = request.delivery_folder().join(MISSING_FOLDER);
    let _ = fs::remove_dir_all(&folder);
    fs::create_dir_all(&folder).at("create the folder", &folder)?;
    #[cfg(unix)]
    let linked = paths
        .iter()
        .enumerate()
        .all(|(index, path)| std::os::unix::fs::symlink(path, folder.join(index.to_string())).is_ok());
    #[cfg(not(unix))]
    let linked = paths.is_empty();
    if linked && backdate(File::open(&folder)).is_ok() {
        tell_path(&folder, request);
    } else {
        always(request);
    }
    Ok(())
}
