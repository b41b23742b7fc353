//! The harness of the tests that run on any system. It needs no shell, no symlink and no preloaded library.
//!
//! `scripts/platform-check.sh` runs them. `KDUMP_TEST_CUDA_HOME` names the toolkit.

use std::ffi::OsString;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::Arc;

use kdump_build::internal::os::{RealPath, platform};
use serde_json::Value;
use tempfile::TempDir;

/// A kernel that stores `VALUE`, which `value.h` must define.
pub const KERNEL: &str =
    "#include \"value.h\"\nextern \"C\" __global__ void store(int *out) {\n  out[threadIdx.x] = VALUE;\n}\n";

pub fn toolkit() -> PathBuf {
    let named = std::env::var_os("KDUMP_TEST_CUDA_HOME").expect("KDUMP_TEST_CUDA_HOME must name a toolkit");
    Path::new(&named).real_path().unwrap()
}

/// One of the workspace's programs. Cargo puts them above the tests, and `KDUMP_TEST_PROGRAMS` may name another folder.
pub fn program(name: &str) -> PathBuf {
    let above_tests = std::env::current_exe().unwrap().ancestors().nth(2).unwrap().to_owned();
    platform::program_file(&std::env::var_os("KDUMP_TEST_PROGRAMS").map_or(above_tests, PathBuf::from), name)
}

/// A folder of sources, with a cache and a temporary folder beside it. Its path has a space.
#[derive(Clone)]
pub struct Project {
    pub root: PathBuf,
    pub cache: PathBuf,
    variables: Vec<(String, OsString)>,
    top: Arc<TempDir>,
}

impl Default for Project {
    fn default() -> Self {
        let top = Arc::new(TempDir::new().unwrap());
        let path = top.path().real_path().unwrap();
        let project = Self { root: path.join("my project"), cache: path.join("cache"), variables: Vec::new(), top };
        fs::create_dir(&project.root).unwrap();
        fs::create_dir(project.outside("temporary")).unwrap();
        project
    }
}

impl Project {
    pub fn outside(&self, name: &str) -> PathBuf {
        self.top.path().real_path().unwrap().join(name)
    }

    /// Another folder of sources, with the same cache.
    pub fn checkout(&self, name: &str) -> Self {
        Self { root: self.outside(name), ..self.clone() }
    }

    pub fn with(&self, name: &str, value: impl Into<OsString>) -> Self {
        let mut changed = self.clone();
        changed.variables.push((name.to_owned(), value.into()));
        changed
    }

    pub fn write(&self, name: impl AsRef<Path>, content: impl AsRef<[u8]>) -> &Self {
        let path = self.root.join(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, content).unwrap();
        self
    }

    pub fn define_value(&self, header: impl AsRef<Path>, value: u32) -> &Self {
        self.write(header, format!("#pragma once\n#define VALUE {value}\n"))
    }

    pub fn read(&self, name: impl AsRef<Path>) -> String {
        String::from_utf8_lossy(&fs::read(self.root.join(name)).unwrap()).into_owned()
    }

    pub fn command(&self, program: impl AsRef<Path>) -> Command {
        let mut command = Command::new(program.as_ref());
        command.current_dir(&self.root).env("KDUMP_CACHE_DIR", &self.cache).env("KDUMP_ARCH", "80");
        // Cargo sets these for the tests themselves.
        for name in ["CARGO_MANIFEST_DIR", "CARGO_PKG_NAME", "OUT_DIR"] {
            command.env_remove(name);
        }
        if std::env::var_os("KDUMP_TEST_CUDA_HOME").is_some() {
            command.env("CUDA_HOME", toolkit());
        }
        for name in platform::TEMPORARY_VARIABLES {
            command.env(name, self.outside("temporary"));
        }
        command.envs(self.variables.iter().cloned());
        command
    }

    /// The real nvcc, with the variables of a developer shell where it needs those.
    pub fn direct_nvcc(&self) -> Command {
        let mut nvcc = self.command(platform::program_file(&toolkit().join("bin"), "nvcc"));
        if let Some(cl) = cc::windows_registry::find_tool(&platform::own_triple(), "cl.exe") {
            let cl = cl.to_command();
            nvcc.arg("--use-local-env").envs(cl.get_envs().filter_map(|(name, value)| Some((name, value?))));
        }
        nvcc
    }

    /// The line is split at its spaces.
    pub fn kdump_command(&self, line: &str) -> Command {
        let mut command = self.command(program("cargo-kdump"));
        command.args(line.split_whitespace());
        command
    }

    /// Gives all that it prints. It must succeed.
    pub fn kdump(&self, line: &str) -> String {
        succeed(&mut self.kdump_command(line))
    }

    /// Compiles `k.cu`, and gives its outcome and its PTX.
    pub fn compile(&self, more: &str) -> (String, String) {
        let said = self.kdump(&format!("compile k.cu --out ../out {more}"));
        assert!(!said.contains("warning"), "{said}");
        (self.outcomes().concat(), self.read("../out/k.sm_80.ptx"))
    }

    /// Those of the latest builds in this folder.
    pub fn outcomes(&self) -> Vec<String> {
        let output = self.kdump_command("list --json").output().unwrap();
        let listed: Value = serde_json::from_slice(&output.stdout).unwrap();
        listed["units"].as_array().unwrap().iter().map(|unit| unit["outcome"].as_str().unwrap().to_owned()).collect()
    }

    pub fn left_temporary_files(&self) -> Vec<OsString> {
        fs::read_dir(self.outside("temporary")).unwrap().map(|entry| entry.unwrap().file_name()).collect()
    }
}

/// Gives both of its streams.
pub fn succeed(command: &mut Command) -> String {
    let output = command.output().unwrap();
    let said = String::from_utf8_lossy(&[output.stdout, output.stderr].concat()).into_owned();
    assert!(output.status.success(), "{command:?} ended with {}:\n{said}", output.status);
    said
}

/// The lines of PTX that are instructions.
pub fn instructions(ptx: &str) -> Vec<&str> {
    let found: Vec<_> =
        ptx.lines().map(str::trim).filter(|line| line.ends_with(';') && !line.starts_with('.')).collect();
    assert!(!found.is_empty());
    found
}
