//! The folder that holds a stand-in. It is shaped like a toolkit, because build scripts find headers and libraries from
//! nvcc's path. It lasts, because Cargo and CMake remember those paths.

use std::ffi::OsString;
use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context as _, Result};
use kdump_build::internal::building::STAND_IN_FOLDER;
use kdump_build::internal::compilers::toolkit::{STAND_IN_MARK, behind_stand_in};
use kdump_build::internal::os::{platform, write_if_changed};
use kdump_cache::{Hash, Store};

use crate::os::stand_in;

/// The folder is first on `PATH`, so it has only those neighbours of nvcc that belong to the toolkit.
const NEIGHBOURS: [&str; 9] =
    ["bin2c", "crt", "cu++filt", "cudafe++", "cuobjdump", "fatbinary", "nvdisasm", "nvlink", "ptxas"];

/// The folder in the cache that holds all stand-ins.
pub fn all_in(store: &Store) -> PathBuf {
    store.root().join(STAND_IN_FOLDER)
}

/// Makes or renews the stand-in for an nvcc, and gives its path.
pub fn make(real: &Path, store: &Store) -> Result<PathBuf> {
    let kdump = std::env::current_exe().context("cannot tell where this program is")?;
    let [real_text, kdump_text] = [real, &kdump].map(|path| path.to_str().context("a path is not valid UTF-8"));
    let (real_text, kdump_text) = (real_text?, kdump_text?);
    store.create()?;
    let folder = all_in(store).join(Hash::of_parts([real_text, kdump_text]).short());
    let bin = folder.join("bin");
    write_if_changed(&bin.join(STAND_IN_MARK), real_text.as_bytes())?;

    let real_bin = real.parent().context("nvcc is in no folder")?;
    for name in NEIGHBOURS {
        link(&real_bin.join(name), &bin.join(name))?;
    }
    for entry in
        fs::read_dir(real_bin.parent().unwrap_or(real_bin))?.flatten().filter(|entry| entry.file_name() != "bin")
    {
        link(&entry.path(), &folder.join(entry.file_name()))?;
    }
    let program = platform::program_file(&bin, "nvcc");
    stand_in::write_program(&program, real_text, kdump_text)
        .with_context(|| format!("cannot write {}", program.display()))?;
    Ok(program)
}

fn link(target: &Path, link: &Path) -> Result<()> {
    if !target.exists() || link.is_symlink() {
        return Ok(());
    }
    stand_in::link(target, link).with_context(|| format!("cannot create {}", link.display()))
}

/// The real nvcc and the caller's arguments, if this process was started as a stand-in.
pub fn called_for(arguments: &[OsString]) -> Option<(PathBuf, &[OsString])> {
    if let [_, first, real, rest @ ..] = arguments
        && first == stand_in::FIRST_ARGUMENT
    {
        return Some((real.into(), rest));
    }
    let program = std::env::current_exe().ok().filter(|program| platform::is_named(program, "nvcc"))?;
    Some((behind_stand_in(&program)?, arguments.get(1..)?))
}
