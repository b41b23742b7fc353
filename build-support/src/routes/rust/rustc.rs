//! Finding rustc, and its libraries for a target.

use std::path::{Path, PathBuf};

use crate::Result;
use crate::error::{bail, error};
use crate::os::platform::program_file;
use crate::tools::probe::{Found, Prober};

/// The libraries whose code can end up in a kernel.
const LIBRARIES: [&str; 4] = ["libcore-", "liballoc-", "libstd-", "libcompiler_builtins-"];

pub struct Rustc {
    pub program: Found,
    pub version: String,
    pub commit: String,
    pub llvm_major: u32,
    pub sysroot: PathBuf,
}

/// The one that `RUSTC` names, as Cargo sets it for a build script. Otherwise the one on `PATH`.
pub fn find(prober: &mut Prober<'_>) -> Result<Rustc> {
    // Neither rustup nor rustc says where it looks.
    prober.trail.mark_gap();
    let mut program = match prober.named_by("RUSTC")? {
        Some(named) => named,
        None => Found::new(prober.on_path("rustc").ok_or_else(|| error!("no rustc is on PATH; set RUSTC"))?, "on PATH"),
    };
    if let Some(rustup) = rustup_behind(&program.path) {
        program.path = ask_rustup(prober, &rustup)?;
    }

    let answer = prober.ask(&program.path, &["-vV"])?.text;
    let field = |name: &str| answer.lines().find_map(|line| line.strip_prefix(name)?.strip_prefix(": "));
    let llvm_major = field("LLVM version").and_then(|version| version.split('.').next()?.parse().ok());
    let (Some(version), Some(commit), Some(llvm_major)) = (field("release"), field("commit-hash"), llvm_major) else {
        bail!(
            "{} ({}) is not rustc: asked for its version, it said:\n{}",
            program.path.display(),
            program.reason,
            answer.trim()
        );
    };
    let sysroot = prober.ask(&program.path, &["--print", "sysroot"])?.text.trim().into();
    Ok(Rustc { program, version: version.to_owned(), commit: commit.to_owned(), llvm_major, sysroot })
}

/// rustup's proxies are links to it, or copies of it.
fn rustup_behind(rustc: &Path) -> Option<PathBuf> {
    let rustup = program_file(rustc.parent()?, "rustup");
    let is_proxy = rustc.metadata().ok()?.len() == rustup.metadata().ok()?.len();
    is_proxy.then_some(rustup)
}

/// rustup chooses by variables and files that no step may depend on, so it is asked once.
fn ask_rustup(prober: &mut Prober<'_>, rustup: &Path) -> Result<PathBuf> {
    let mut command = prober.environment.command(rustup);
    command.args(["which", "rustc"]);
    for name in ["RUSTUP_HOME", "RUSTUP_TOOLCHAIN"] {
        if let Some(value) = prober.environment.path(name) {
            command.env(name, value);
        }
    }
    let answer = prober.run(command)?.text;
    let chosen = answer.lines().map(PathBuf::from).find(|path| path.is_absolute() && path.is_file());
    chosen.ok_or_else(|| error!("rustup has no rustc to offer:\n{}", answer.trim()))
}

impl Rustc {
    /// The standard libraries that it would read under these flags. There are none if it lacks `core`.
    pub fn libraries(&self, prober: &mut Prober<'_>, flags: &[String]) -> Result<Vec<PathBuf>> {
        let answer = prober.ask(&self.program.path, &[flags, &["--print=target-libdir".to_owned()]].concat())?;
        if !answer.success {
            bail!("rustc {} does not accept this build's options:\n{}", self.version, answer.text.trim());
        }
        let mut files = prober.trail.list(&prober.folder.join(answer.text.lines().next().unwrap_or_default()));
        files.retain(|file| is_read_library(&file.file_name().unwrap_or_default().to_string_lossy()));
        Ok(files)
    }
}

fn is_read_library(name: &str) -> bool {
    LIBRARIES.iter().any(|start| name.starts_with(start)) && (name.ends_with(".rlib") || name.ends_with(".rmeta"))
}
