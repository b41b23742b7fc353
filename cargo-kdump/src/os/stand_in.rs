//! The program that bears nvcc's name, and the links that make its folder look like a toolkit.

#[cfg(unix)]
pub use unix::*;
#[cfg(windows)]
pub use windows::*;

/// On Unix the stand-in starts kdump with this, the real nvcc, and the caller's arguments. Folders outlive upgrades, so
/// every release must take that.
pub const FIRST_ARGUMENT: &str = "--stand-in-for";

#[cfg(unix)]
mod unix {
    use std::fs::{self, Permissions};
    use std::io;
    use std::os::unix::fs::PermissionsExt;
    use std::path::Path;

    use kdump_build::internal::records::millis_since_epoch;
    use kdump_build::internal::text::shell;

    use super::FIRST_ARGUMENT;

    /// Writes a script. If kdump is ever uninstalled, that runs the real nvcc.
    pub fn write_program(path: &Path, real: &str, kdump: &str) -> io::Result<()> {
        // ccache and sccache know a compiler by its own file, so this one must change when the real one does.
        let file = fs::metadata(real)?;
        let age = format!("{} bytes, changed at {}", file.len(), millis_since_epoch(file.modified()?));
        let [real, kdump] = [real, kdump].map(shell::quote);
        let script = format!(
            "#!/bin/sh\n# kdump stands in for an nvcc of {age}.\n\
             [ -x {kdump} ] && exec {kdump} {FIRST_ARGUMENT} {real} \"$@\"\nexec {real} \"$@\"\n"
        );
        if fs::read(path).is_ok_and(|old| old == script.as_bytes()) {
            return Ok(());
        }
        // Another build may be running the script, and must never meet one that cannot be run.
        let fresh = path.with_extension(std::process::id().to_string());
        fs::write(&fresh, script)?;
        fs::set_permissions(&fresh, Permissions::from_mode(0o755))?;
        fs::rename(&fresh, path)
    }

    pub fn link(target: &Path, link: &Path) -> io::Result<()> {
        match std::os::unix::fs::symlink(target, link) {
            // Another build has just made it.
            Err(_) if link.is_symlink() => Ok(()),
            outcome => outcome,
        }
    }
}

#[cfg(windows)]
mod windows {
    use std::fs;
    use std::io;
    use std::path::Path;

    /// Copies kdump, which knows by its name that it stands in. Callers look for a program, and would not run a script.
    pub fn write_program(path: &Path, _real: &str, kdump: &str) -> io::Result<()> {
        let original = fs::metadata(kdump)?;
        let is_current =
            |copy: fs::Metadata| copy.len() == original.len() && copy.modified().ok() == original.modified().ok();
        if fs::metadata(path).is_ok_and(is_current) {
            return Ok(());
        }
        let fresh = path.with_extension(std::process::id().to_string());
        fs::copy(kdump, &fresh)?;
        // A running program can be renamed, but not replaced.
        let retired = path.with_extension("old");
        let _ = fs::rename(path, &retired);
        let _ = fs::remove_file(&retired);
        fs::rename(&fresh, path)
    }

    /// A junction needs no privilege, but leads only to a local folder, and only from NTFS. Anything else is left out:
    /// nvcc itself does not need it.
    pub fn link(target: &Path, link: &Path) -> io::Result<()> {
        if target.is_dir() && junction::create(target, link).is_err() && !link.is_symlink() {
            let _ = fs::remove_dir(link);
        }
        Ok(())
    }
}
