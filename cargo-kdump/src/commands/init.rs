//! `cargo kdump init`.

use std::collections::BTreeMap;
use std::fs;
use std::io::Write;
use std::path::{Path, PathBuf};

use anyhow::{Context as _, Result, ensure};
use clap::Args;
use kdump_build::internal::os::RealPath;
use kdump_build::internal::os::replace;
use serde::Deserialize;
use serde::de::IgnoredAny;
use serde_json::json;
use toml_edit::Value;

use super::Verdict;
use crate::cargo_manifest::{BuildScript, CargoManifest};
use crate::context::Context;
use crate::text::terminal::Terminal;
use crate::workspace::{Member, Workspace};

const HELPER: &str = "kdump-build";
const MANIFEST_FILE: &str = "Cargo.toml";
const SCRIPT_FILE: &str = "build.rs";
const KERNEL_FILE: &str = "kernels/saxpy.cu";
const CALL: &str = r#"kdump_build::Build::new().dir("kernels").compile("kernels")"#;
const KERNEL: &str = r#"// y = a * x + y, with one element for each thread.
extern "C" __global__ void saxpy(unsigned count, float a, const float *x, float *y) {
  unsigned i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i < count) {
    y[i] = a * x[i] + y[i];
  }
}
"#;

/// Give this crate the build dependency, a build.rs and a first kernel
///
/// Nothing that is there is overwritten. The dependency comes from where this command was installed from.
#[derive(Args)]
#[command(after_help = "Examples:
  cargo kdump init
  cargo kdump init --manifest-path gpu/Cargo.toml --path ../kdump/build-support")]
pub struct Init {
    /// Take kdump-build from this folder
    #[arg(long, value_name = "DIR")]
    path: Option<PathBuf>,
    /// Take kdump-build from this git repository
    #[arg(long, value_name = "URL", conflicts_with = "path")]
    git: Option<String>,
}

impl Init {
    pub fn run(self, context: &Context) -> Result<Verdict> {
        let terminal = context.terminal;
        let workspace = Workspace::read(context)?;
        let package = current_package(&workspace, context)?;
        let manifest_path = package.root.join(MANIFEST_FILE);
        let mut manifest = CargoManifest::read(&manifest_path)?;

        let mut written = Vec::new();
        if !package.build_dependencies.iter().any(|name| name == HELPER) {
            manifest.add_build_dependency(HELPER, self.dependency_source()?)?;
            manifest.write(&manifest_path)?;
            terminal.status("Adding", &format!("{HELPER} to the build dependencies of {}", package.name));
            written.push(MANIFEST_FILE);
        }

        let script = manifest.build_script();
        if !calls_kdump(&script, &package.root) {
            written.extend(create_starter_files(&script, &package.root, terminal)?);
            if !written.contains(&SCRIPT_FILE) {
                terminal.note(&format!("the build script was left as it is; have it call\n    {CALL}?;"));
            }
            terminal.note(
                "run `cargo kdump build`. The crate gets each kernel's PTX as a constant with\n    \
                 include!(concat!(env!(\"OUT_DIR\"), \"/kernels.rs\"));",
            );
        } else if written.is_empty() {
            terminal.note(&format!("{} uses kdump already", package.name));
        }

        if context.global.json {
            terminal.json(&json!({ "package": package.name, "written": written }))?;
        }
        Ok(Verdict::Good)
    }

    /// The dependency's value in Cargo.toml.
    fn dependency_source(&self) -> Result<Value> {
        if let Some(folder) = &self.path {
            return path_source(folder);
        }
        if let Some(url) = &self.git {
            return Ok(Value::from_iter([("git", url)]));
        }
        if let Some(origin) = GitOrigin::of_this_program() {
            return Ok(Value::from_iter([("git", origin.url), ("rev", origin.revision)]));
        }
        let in_own_checkout = Path::new(env!("CARGO_MANIFEST_DIR")).with_file_name("build-support");
        Ok(path_source(&in_own_checkout).unwrap_or_else(|_| Value::from(env!("CARGO_PKG_VERSION"))))
    }
}

fn path_source(folder: &Path) -> Result<Value> {
    ensure!(
        folder.join(MANIFEST_FILE).is_file(),
        "{} holds no Cargo.toml; name kdump's build-support",
        folder.display()
    );
    let path = folder.real_path()?.to_string_lossy().into_owned();
    Ok(Value::from_iter([("path", path)]))
}

/// The innermost package around the current folder, or around the manifest that was named.
fn current_package<'a>(workspace: &'a Workspace, context: &Context) -> Result<&'a Member> {
    let place = context.global.manifest_path.as_ref().unwrap_or(&context.folder).real_path()?;
    let enclosing = workspace.members.iter().filter(|member| place.starts_with(&member.root));
    enclosing
        .max_by_key(|member| member.root.as_os_str().len())
        .context("there is no package here; run this in a crate's folder")
}

fn calls_kdump(script: &BuildScript, root: &Path) -> bool {
    let file = match script {
        BuildScript::Named(file) => file,
        BuildScript::Default | BuildScript::Disabled => SCRIPT_FILE,
    };
    fs::read_to_string(root.join(file)).is_ok_and(|text| text.contains("kdump_build"))
}

/// Creates a kernel and a build script where the package has none, and returns the names of the new files.
fn create_starter_files(script: &BuildScript, root: &Path, terminal: Terminal) -> Result<Vec<&'static str>> {
    let mut created = Vec::new();
    let has_kernels = root.join("kernels").read_dir().is_ok_and(|mut files| files.next().is_some());
    if !has_kernels && !exists(&root.join(KERNEL_FILE)) {
        create(root, KERNEL_FILE, KERNEL, terminal)?;
        created.push(KERNEL_FILE);
    }
    // The script comes last, since a later run takes it as the sign that everything was done.
    if matches!(script, BuildScript::Default) && !exists(&root.join(SCRIPT_FILE)) {
        let text = format!("fn main() -> kdump_build::Result<()> {{\n    {CALL}\n}}\n");
        create(root, SCRIPT_FILE, &text, terminal)?;
        created.push(SCRIPT_FILE);
    }
    Ok(created)
}

/// Unlike [`Path::exists`], this counts a broken link, which must not be overwritten either.
fn exists(path: &Path) -> bool {
    path.symlink_metadata().is_ok()
}

fn create(root: &Path, name: &str, text: &str, terminal: Terminal) -> Result<()> {
    replace(&root.join(name), |file| file.write_all(text.as_bytes()))?;
    terminal.status("Created", name);
    Ok(())
}

/// The file `.crates.toml`, in which `cargo install` notes what it installed.
#[derive(Deserialize)]
struct InstalledCrates {
    /// Each key is a package id, of the form `NAME VERSION (SOURCE)`.
    v1: BTreeMap<String, IgnoredAny>,
}

/// The repository and the commit that a program was installed from.
#[derive(Debug, PartialEq)]
struct GitOrigin {
    url: String,
    revision: String,
}

impl GitOrigin {
    fn of_this_program() -> Option<Self> {
        let program = std::env::current_exe().ok()?;
        let bin_folder = program.parent()?;
        let text = fs::read_to_string(bin_folder.with_file_name(".crates.toml")).ok()?;
        let installed: InstalledCrates = toml::from_str(&text).ok()?;
        let package_id = installed.v1.keys().find(|id| id.starts_with("cargo-kdump "))?;
        Self::from_package_id(package_id)
    }

    /// Reads an id that ends in `(git+URL?QUERY#COMMIT)`, where the query is optional.
    fn from_package_id(id: &str) -> Option<Self> {
        let (_, source) = id.strip_suffix(')')?.split_once("(git+")?;
        let (url_and_query, revision) = source.rsplit_once('#')?;
        let url = url_and_query.split('?').next()?;
        Some(Self { url: url.to_owned(), revision: revision.to_owned() })
    }
}

#[cfg(test)]
#[test]
fn a_package_id_gives_its_repository_and_commit() {
    let origin = GitOrigin::from_package_id("cargo-kdump 0.1.0 (git+file:///kdump?branch=main#1a2b)");
    assert_eq!(origin, Some(GitOrigin { url: "file:///kdump".into(), revision: "1a2b".into() }));
    assert_eq!(GitOrigin::from_package_id("cargo-kdump 0.1.0 (path+file:///kdump)"), None);
}
