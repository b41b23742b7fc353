//! Small things that differ between systems.

use std::ffi::CStr;
use std::io::Read;
use std::path::{Path, PathBuf};

/// Whether code for a library must be compiled with `-fPIC`.
pub const NEEDS_PIC: bool = !cfg!(windows);

/// Whether a file's identity includes the time of its last change, which no program can set back.
pub const HAS_CHANGE_TIMES: bool = cfg!(unix);

pub const HAS_SYMLINKS: bool = cfg!(unix);

/// Whether nvcc's host compiler is Microsoft's cl, and its shell is cmd.
pub const USES_MSVC: bool = cfg!(windows);

/// Whether tools end their lines in CRLF.
pub const WRITES_CRLF: bool = cfg!(windows);

/// Whether programs may be loaded by glibc, whose loader can be asked about them.
pub const MAY_HAVE_GLIBC: bool = cfg!(target_os = "linux");

/// The endings that compilers give objects and static libraries.
pub const OBJECT_ENDING: &str = if cfg!(windows) { "obj" } else { "o" };
pub const LIBRARY_ENDING: &str = if cfg!(windows) { "lib" } else { "a" };

/// The variables from which tools take their temporary folder.
pub const TEMPORARY_VARIABLES: &[&str] = if cfg!(windows) { &["TEMP", "TMP"] } else { &["TMPDIR"] };

/// The library of NVIDIA's driver.
pub const CUDA_DRIVER: &CStr = if cfg!(windows) { c"nvcuda.dll" } else { c"libcuda.so.1" };

/// On Linux, a name for the current folder that is the same in every checkout.
pub const CURRENT_FOLDER: &str = "/proc/self/cwd";

/// [`CURRENT_FOLDER`], if this system has it.
pub fn alias_of_current_folder() -> Option<&'static str> {
    let exists = cfg!(unix) && Path::new(CURRENT_FOLDER).exists();
    exists.then_some(CURRENT_FOLDER)
}

/// Where a user's caches are kept.
pub enum CacheHome {
    /// A variable names the folder.
    Named(&'static str),
    /// It is this folder in the user's home.
    InHome(&'static str),
}

/// The first of these that exists is taken.
pub const CACHE_HOMES: &[CacheHome] = if cfg!(windows) {
    &[CacheHome::Named("LOCALAPPDATA")]
} else if cfg!(target_os = "macos") {
    &[CacheHome::InHome("Library/Caches")]
} else {
    &[CacheHome::Named("XDG_CACHE_HOME"), CacheHome::InHome(".cache")]
};

/// The folder in a conda environment that holds `bin`.
pub const CONDA_ROOT: &str = if cfg!(windows) { "Library" } else { "" };

/// Where a Python environment has its packages, if the name of that does not depend on Python's version.
pub const FIXED_PYTHON_PACKAGES: Option<&str> = if cfg!(windows) { Some("Lib/site-packages") } else { None };

pub const HOME_VARIABLE: &str = if cfg!(windows) { "USERPROFILE" } else { "HOME" };

/// The name of this machine's processor, as in a target triple.
pub const PROCESSOR: &str = std::env::consts::ARCH;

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
    format!("{PROCESSOR}-{system}")
}

/// Where a program with this name would be in a folder.
pub fn program_file(folder: &Path, name: &str) -> PathBuf {
    with_program_ending(folder.join(name))
}

/// Adds Windows's `.exe`, unless the path has it.
pub fn with_program_ending(mut path: PathBuf) -> PathBuf {
    if cfg!(windows) && path.extension().is_none_or(|ending| !ending.eq_ignore_ascii_case("exe")) {
        path.as_mut_os_string().push(".exe");
    }
    path
}

/// Whether a path is that of a program with this name.
pub fn is_named(program: &Path, name: &str) -> bool {
    let expected = format!("{name}{}", std::env::consts::EXE_SUFFIX);
    program.file_name().is_some_and(|own| super::paths::is_same_name(&own.to_string_lossy(), &expected))
}

#[cfg(unix)]
pub fn is_program(path: &Path) -> bool {
    use std::os::unix::fs::MetadataExt;
    path.metadata().is_ok_and(|metadata| metadata.is_file() && metadata.mode() & 0o111 != 0)
}

#[cfg(windows)]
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
