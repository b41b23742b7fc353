//! The folder that holds a stand-in. It is shaped like a toolkit, because build scripts find headers and libraries from
//! nvcc's path. It lasts, because Cargo and CMake remember those paths.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context as _, Result};
use kdump_build::internal::building::STAND_IN_FOLDER;
use kdump_build::internal::compilers::toolkit::STAND_IN_MARK;
use kdump_build::internal::os::{make_runnable, symlink, write_if_changed};
use kdump_build::internal::records::millis_since_epoch;
use kdump_build::internal::text::shell;
use kdump_cache::{Hash, Store};

/// The stand-in starts kdump with this, the real nvcc, and the caller's arguments. Folders outlive upgrades, so every
/// release must take that.
pub const FIRST_ARGUMENT: &str = "--stand-in-for";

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
    let stand_in = bin.join("nvcc");
    write_script(&stand_in, &script(real_text, kdump_text)?)?;
    Ok(stand_in)
}

/// If kdump is ever uninstalled, the script runs the real nvcc.
fn script(real: &str, kdump: &str) -> Result<String> {
    // ccache and sccache know a compiler by its own file, so this one must change when the real one does.
    let file = fs::metadata(real).with_context(|| format!("cannot read {real}"))?;
    let age = format!("{} bytes, changed at {}", file.len(), millis_since_epoch(file.modified()?));
    let [real, kdump] = [real, kdump].map(shell::quote);
    Ok(format!(
        "#!/bin/sh\n# kdump stands in for an nvcc of {age}.\n\
         [ -x {kdump} ] && exec {kdump} {FIRST_ARGUMENT} {real} \"$@\"\nexec {real} \"$@\"\n"
    ))
}

/// Another build may be running the script, and must never meet one that cannot be run.
fn write_script(path: &Path, text: &str) -> Result<()> {
    if fs::read(path).is_ok_and(|old| old == text.as_bytes()) {
        return Ok(());
    }
    let fresh = path.with_extension(std::process::id().to_string());
    fs::write(&fresh, text)
        .and_then(|()| make_runnable(&fresh))
        .and_then(|()| fs::rename(&fresh, path))
        .with_context(|| format!("cannot write {}", path.display()))
}

fn link(target: &Path, link: &Path) -> Result<()> {
    if !target.exists() || link.is_symlink() {
        return Ok(());
    }
    match symlink(target, link) {
        Err(cause) if !link.is_symlink() => Err(cause).with_context(|| format!("cannot create {}", link.display())),
        _ => Ok(()),
    }
}
