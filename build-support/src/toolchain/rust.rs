//! Finding rustc, and its libraries for a target.

use std::path::{Path, PathBuf};

use super::Prober;
use super::program::{Found, find_in};
use crate::Result;
use crate::error::{bail, error};

/// The libraries whose code can end up in a kernel.
const LIBRARIES: [&str; 4] = ["libcore-", "liballoc-", "libstd-", "libcompiler_builtins-"];

#[derive(Clone, Debug)]
pub struct Rustc {
    pub program: Found,
    pub version: String,
    pub commit: String,
    pub llvm_major: u32,
    pub sysroot: PathBuf,
}

impl Prober<'_> {
    /// The one that `RUSTC` names, as Cargo does for a build script; else the one on `PATH`.
    pub fn rustc(&mut self) -> Result<Rustc> {
        let on_path = || find_in(&self.environment.search_path(), "rustc").map(|rustc| Found::new(rustc, "on PATH"));
        let mut program =
            self.named_by("RUSTC")?.or_else(on_path).ok_or_else(|| error!("no rustc is on PATH; set RUSTC"))?;
        if is_proxy(&program.path) {
            // rustup chooses by variables and files that no step may depend on, so it is asked once.
            let mut command = self.environment.command(program.path.with_file_name("rustup"));
            let variables = ["RUSTUP_HOME", "RUSTUP_TOOLCHAIN"].map(|name| Some((name, self.environment.path(name)?)));
            command.args(["which", "rustc"]).envs(variables.into_iter().flatten());
            let answer = self.answer(command)?.text;
            let chosen = answer.lines().map(PathBuf::from).find(|path| path.is_absolute() && path.is_file());
            program.path = chosen.ok_or_else(|| error!("rustup has no rustc to offer:\n{}", answer.trim()))?;
        }
        let answer = self.ask(&program.path, &["-vV"])?.text;
        let field = |name: &str| answer.lines().find_map(|line| line.strip_prefix(name)?.strip_prefix(": "));
        let llvm_major = field("LLVM version").and_then(|version| version.split('.').next()?.parse().ok());
        let (Some(version), Some(commit), Some(llvm_major)) = (field("release"), field("commit-hash"), llvm_major)
        else {
            bail!(
                "{} ({}) is not rustc: asked for its version, it said:\n{}",
                program.path.display(),
                program.reason,
                answer.trim()
            );
        };
        let sysroot = self.ask(&program.path, &["--print", "sysroot"])?.text.trim().into();
        Ok(Rustc { program, version: version.to_owned(), commit: commit.to_owned(), llvm_major, sysroot })
    }

    /// The standard libraries that rustc would read under these flags. None if it lacks `core`.
    pub fn rust_libraries(&mut self, rustc: &Rustc, flags: &[String]) -> Result<Vec<PathBuf>> {
        let answer = self.ask(&rustc.program.path, &[flags, &["--print=target-libdir".to_owned()]].concat())?;
        if !answer.success {
            bail!("rustc {} does not accept this build's options:\n{}", rustc.version, answer.text.trim());
        }
        let folder = self.folder.join(answer.text.lines().next().unwrap_or_default());
        let is_read = |file: &PathBuf| {
            let name = file.file_name().unwrap_or_default().to_string_lossy();
            LIBRARIES.iter().any(|start| name.starts_with(start))
                && [".rlib", ".rmeta"].iter().any(|end| name.ends_with(end))
        };
        let mut files: Vec<_> =
            folder.read_dir().into_iter().flatten().flatten().map(|entry| entry.path()).filter(is_read).collect();
        files.sort();
        Ok(files)
    }
}

fn is_proxy(rustc: &Path) -> bool {
    let size = |path: &Path| path.metadata().map(|file| file.len()).ok();
    let rustup = rustc.with_file_name(format!("rustup{}", std::env::consts::EXE_SUFFIX));
    size(rustc) == size(&rustup)
}
