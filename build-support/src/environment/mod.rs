//! The environment variables that kdump reads, and the few that its tools get to see.

mod cache;
mod credentials;

use std::collections::BTreeMap;
use std::ffi::{OsStr, OsString};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

pub use self::cache::Mode;
use self::credentials::hide_credential;
pub use self::credentials::is_hidden;
use crate::Result;
use crate::error::{bail, error};

/// Variables that change what a compiler's driver or preprocessor does. They are passed on, and keyed.
const KEYED: &[&str] = &[
    "CCC_OVERRIDE_OPTIONS",
    "CLANG_NO_DEFAULT_CONFIG",
    "COMPILER_PATH",
    "CPATH",
    "CPLUS_INCLUDE_PATH",
    "CUDAFE_FLAGS",
    "C_INCLUDE_PATH",
    "GCC_EXEC_PREFIX",
    "INCLUDE",
    "INCLUDES",
    "NVCC_APPEND_FLAGS",
    "NVCC_CCBIN",
    "NVCC_PREPEND_FLAGS",
    "NVVM_FLAGS",
    "OCG_FLAGS",
    "PTXAS_FLAGS",
    "SOURCE_DATE_EPOCH",
    "SYSTEM_INCLUDES",
];

/// Variables by which kdump chooses tools and architectures.
const CHOOSING: &[&str] = &[
    "CUDA_COMPUTE_CAP",
    "CUDA_HOME",
    "CUDA_PATH",
    "KDUMP_ARCH",
    "KDUMP_CLANG",
    "KDUMP_COMPILER",
    "KDUMP_INCREMENTAL",
    "KDUMP_PASS_ENV",
    "NVCC",
];

/// The same for the languages other than CUDA, whose builds alone depend on them.
pub const FOR_OTHER_LANGUAGES: &[&str] =
    &["CC", "CFLAGS", "CXX", "CXXFLAGS", "KDUMP_LIBCLC", "RUSTC", "RUSTC_BOOTSTRAP"];

/// Variables that leave the output alone, but whose change must run a build script again.
const STEERING: &[&str] =
    &["DOCS_RS", "KDUMP_CACHE", "KDUMP_CACHE_DIR", "KDUMP_SKIP", "KDUMP_TRACE", "KDUMP_TRACE_STAGES"];

/// Variables that say where to search for a tool that none names.
const SEARCHING: &[&str] = &["CONDA_PREFIX", "PATH", "VIRTUAL_ENV"];

/// Passed on without being keyed: Cargo puts the checkout into some, and Windows runs nothing without the others.
const UNKEYED: &[&str] = &["PATH", "LD_LIBRARY_PATH", "HOME", "TMPDIR", "SYSTEMROOT", "TEMP", "TMP", "COMSPEC"];

/// A copy of the process's variables, taken once so that a build sees one set of values.
#[derive(Clone, Debug, Default)]
pub struct Environment {
    variables: BTreeMap<String, OsString>,
}

impl Environment {
    /// These are in no step's key, but decide which tools are found.
    pub const UNKEYED_BUT_FINDING: [&str; 5] = ["CONDA_PREFIX", "HOME", "LD_LIBRARY_PATH", "PATH", "VIRTUAL_ENV"];

    pub fn capture() -> Self {
        let fold = |name: String| if cfg!(windows) { name.to_uppercase() } else { name };
        let named = |(name, value): (OsString, OsString)| Some((fold(name.into_string().ok()?), value));
        Self { variables: std::env::vars_os().filter_map(named).collect() }
    }

    /// In alphabetical order.
    pub fn names(&self) -> impl Iterator<Item = &str> {
        self.variables.keys().map(String::as_str)
    }

    pub fn set(&mut self, name: &str, value: impl Into<OsString>) {
        self.variables.insert(name.to_owned(), value.into());
    }

    pub fn unset(&mut self, name: &str) {
        self.variables.remove(name);
    }

    /// Whether tools see a variable that is no part of any key.
    pub fn is_unkeyed(name: &str) -> bool {
        UNKEYED.contains(&name)
    }

    /// A setting's value. An empty one counts as unset, as CI templates often leave them.
    pub fn path(&self, name: &str) -> Option<&Path> {
        self.variables.get(name).filter(|value| !value.is_empty()).map(Path::new)
    }

    /// The same, as text without the spaces around it.
    pub fn text(&self, name: &str) -> Option<String> {
        Some(self.path(name)?.to_string_lossy().trim().to_owned()).filter(|text| !text.is_empty())
    }

    pub fn is_on(&self, name: &str) -> Result<bool> {
        match self.text(name).map(|text| text.to_lowercase()).as_deref() {
            None | Some("0" | "false" | "no" | "off") => Ok(false),
            Some("1" | "true" | "yes" | "on") => Ok(true),
            Some(other) => bail!("{name} is `{other}`, but must be 1 or 0"),
        }
    }

    /// `KDUMP_TRACE`, unless it is off.
    pub fn trace_setting(&self) -> Option<String> {
        self.text("KDUMP_TRACE").filter(|_| !self.is_on("KDUMP_TRACE").is_ok_and(|is_on| !is_on))
    }

    /// Whether a variable says where the CUDA toolkit is.
    pub fn names_toolkit(&self) -> bool {
        ["NVCC", "CUDA_HOME", "CUDA_PATH"].iter().any(|name| self.path(name).is_some())
    }

    /// The folders of `PATH`.
    pub fn search_path(&self) -> Vec<PathBuf> {
        let folders = self.path("PATH").into_iter().flat_map(std::env::split_paths);
        folders.filter(|folder| folder.is_absolute()).collect()
    }

    fn keyed_names(&self) -> Vec<String> {
        let extra = self.text("KDUMP_PASS_ENV").unwrap_or_default();
        let extra = extra.split(|c: char| !c.is_ascii_alphanumeric() && c != '_').filter(|name| !name.is_empty());
        KEYED.iter().copied().chain(extra).map(str::to_owned).collect()
    }

    fn deciding_names(&self) -> Vec<String> {
        let choosing = CHOOSING.iter().chain(FOR_OTHER_LANGUAGES);
        self.keyed_names().into_iter().chain(choosing.map(|&name| name.to_owned())).collect()
    }

    fn values(&self, names: Vec<String>) -> Result<Vec<(String, String)>> {
        let pair = |name: String| {
            let value = self.variables.get(&name)?.to_str().map(|value| hide_credential(&name, value));
            Some(value.ok_or_else(|| error!("{name} is not valid UTF-8")).map(|value| (name, value)))
        };
        names.into_iter().filter_map(pair).collect()
    }

    /// The value that a tool must get for one that [`Environment::keyed`] gave.
    pub fn reveal<'a>(&'a self, name: &str, value: &'a str) -> Result<&'a str> {
        let own = self.variables.get(name).and_then(|own| own.to_str());
        match own.filter(|own| hide_credential(name, own) == value) {
            None if is_hidden(value) => {
                bail!("{name} must have the value that it had in the build, which is not stored")
            }
            own => Ok(own.unwrap_or(value)),
        }
    }

    /// The keyed variables that are set, empty ones included. A credential stands as its hash.
    pub fn keyed(&self) -> Result<Vec<(String, String)>> {
        self.values(self.keyed_names())
    }

    /// The variables that decide what a build delivers, for its record.
    pub fn deciding(&self) -> Result<Vec<(String, String)>> {
        self.values(self.deciding_names())
    }

    /// This environment, deciding as that of a recorded build did.
    pub fn as_recorded(&self, deciding: &[(String, String)]) -> Self {
        let mut copy = self.clone();
        copy.variables.remove("KDUMP_PASS_ENV");
        deciding.iter().filter(|(_, value)| !is_hidden(value)).for_each(|(name, value)| copy.set(name, value));
        for name in copy.deciding_names() {
            if deciding.iter().all(|(recorded, _)| *recorded != name) {
                copy.variables.remove(&name);
            }
        }
        copy
    }

    /// The variables that Cargo must watch. Editors and shells disagree on those of a search, and would each rebuild
    /// after the other, so they count only if a tool was searched for.
    pub fn watched(&self, was_searched_for: bool) -> Vec<String> {
        let others = CHOOSING.iter().chain(STEERING).chain(SEARCHING.iter().filter(|_| was_searched_for));
        self.keyed_names().into_iter().chain(others.map(|&name| name.to_owned())).collect()
    }

    /// A command that sees only the unkeyed variables, and writes its messages in English.
    pub fn command(&self, program: impl AsRef<OsStr>) -> Command {
        let mut command = Command::new(program);
        command.env_clear().env("LC_ALL", "C.UTF-8").stdin(Stdio::null());
        command.envs(UNKEYED.iter().filter_map(|&name| Some((name, self.variables.get(name)?))));
        command
    }
}
