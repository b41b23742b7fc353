//! Small things that differ between systems.

use std::io::{self, Read};
use std::path::{Path, PathBuf};
use std::process::Command;

/// Whether code for a library must be compiled with `-fPIC`.
pub const NEEDS_PIC: bool = !cfg!(windows);

/// Whether a file's identity includes the time of its last change, which no program can set back.
pub const HAS_CHANGE_TIMES: bool = cfg!(unix);

pub const HAS_SYMLINKS: bool = cfg!(unix);

/// The one spelling of a variable's name. Windows ignores its case.
pub fn variable_name(name: String) -> String {
    if cfg!(windows) { name.to_uppercase() } else { name }
}

/// The usual target triple of this kind of machine.
pub fn own_triple() -> String {
    let system = match std::env::consts::OS {
        "macos" => "apple-darwin",
        "windows" => "pc-windows-msvc",
        _ => "unknown-linux-gnu",
    };
    format!("{}-{system}", std::env::consts::ARCH)
}

/// Where a program with this name would be in a folder.
pub fn program_file(folder: &Path, name: &str) -> PathBuf {
    folder.join(format!("{name}{}", std::env::consts::EXE_SUFFIX))
}

#[cfg(unix)]
pub fn is_program(path: &Path) -> bool {
    use std::os::unix::fs::MetadataExt;
    path.metadata().is_ok_and(|metadata| metadata.is_file() && metadata.mode() & 0o111 != 0)
}

#[cfg(not(unix))]
pub fn is_program(path: &Path) -> bool {
    path.is_file()
}

/// The start of a program's file, which tells what kind it is. Empty if it cannot be read.
pub fn first_bytes(program: &Path) -> Vec<u8> {
    let mut start = Vec::new();
    if let Ok(file) = std::fs::File::open(program) {
        let _ = file.take(4096).read_to_end(&mut start);
    }
    start
}

#[cfg(unix)]
pub fn make_runnable(script: &Path) -> io::Result<()> {
    std::fs::set_permissions(script, std::os::unix::fs::PermissionsExt::from_mode(0o755))
}

#[cfg(not(unix))]
pub fn make_runnable(_: &Path) -> io::Result<()> {
    Err(io::ErrorKind::Unsupported.into())
}

/// Runs a command in this process's place, with its streams and signals. It returns only if that cannot be started.
#[cfg(unix)]
pub fn replace_this_process(command: &mut Command) -> io::Error {
    std::os::unix::process::CommandExt::exec(command)
}

#[cfg(not(unix))]
pub fn replace_this_process(command: &mut Command) -> io::Error {
    match command.status() {
        Ok(status) => std::process::exit(status.code().unwrap_or(1)),
        Err(cause) => cause,
    }
}
