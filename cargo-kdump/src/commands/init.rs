use std::fs::{self, File};
use std::io::Write;
use std::path::{Path, PathBuf};

use anyhow::{Context as _, Result, bail, ensure};
use clap::Args;
use kdump_build::internal::replace;
use serde_json::json;

use super::Verdict;
use crate::context::Context;
use crate::workspace::{Member, Workspace};

const HELPER: &str = "kdump-build";
const TABLE: &str = "[build-dependencies]";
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
        let workspace = Workspace::read(context)?;
        let (package, terminal) = (current_package(&workspace, context)?, context.terminal);
        let (manifest, mut written) = (package.root.join("Cargo.toml"), Vec::new());
        let text = fs::read_to_string(&manifest).with_context(|| format!("cannot read {}", manifest.display()))?;
        let table = parse(&text)?;
        if !package.build_dependencies.iter().any(|name| name == HELPER) {
            rewrite(&manifest, &with_dependency(&text, &self.source()?)?)?;
            terminal.status("Adding", &format!("{HELPER} to the build dependencies of {}", package.name));
            written.push("Cargo.toml");
        }

        let named_script = table.get("package").and_then(|package| package.get("build"));
        let script = named_script.and_then(toml::Value::as_str).unwrap_or("build.rs");
        let is_set_up = fs::read_to_string(package.root.join(script)).is_ok_and(|text| text.contains("kdump_build"));
        let has_kernels = package.root.join("kernels").read_dir().is_ok_and(|mut files| files.next().is_some());
        let main = format!("fn main() -> kdump_build::Result<()> {{\n    {CALL}\n}}\n");
        let may_add_script = named_script.is_none_or(|value| value.as_bool() == Some(true));
        // The script is the sign that all is done, so it comes last.
        for (is_wanted, name, text) in
            [(!has_kernels, "kernels/saxpy.cu", KERNEL), (may_add_script, "build.rs", &*main)]
        {
            if is_wanted && !is_set_up && create(&package.root.join(name), text)? {
                terminal.status("Created", name);
                written.push(name);
            }
        }

        if written.is_empty() && is_set_up {
            terminal.note(&format!("{} uses kdump already", package.name));
        } else if !is_set_up {
            if !written.contains(&"build.rs") {
                terminal.note(&format!("the build script was left as it is; have it call\n    {CALL}?;"));
            }
            terminal.note(
                "run `cargo kdump build`. The crate gets each kernel's PTX as a constant with\n    \
                 include!(concat!(env!(\"OUT_DIR\"), \"/kernels.rs\"));",
            );
        }
        if context.global.json {
            terminal.json(&json!({ "package": package.name, "written": written }))?;
        }
        Ok(Verdict::Good)
    }

    /// The dependency's value in Cargo.toml.
    fn source(&self) -> Result<String> {
        let in_folder = |folder: &Path| {
            ensure!(
                folder.join("Cargo.toml").is_file(),
                "{} holds no Cargo.toml; name kdump's build-support",
                folder.display()
            );
            Ok(format!("{{ path = {} }}", quoted(&folder.canonicalize()?.to_string_lossy())))
        };
        let beside_source = Path::new(env!("CARGO_MANIFEST_DIR")).with_file_name("build-support");
        match (&self.path, &self.git, installed_from_git()) {
            (Some(folder), ..) => in_folder(folder),
            (_, Some(url), _) => Ok(format!("{{ git = {} }}", quoted(url))),
            (.., Some((url, revision))) => Ok(format!("{{ git = {}, rev = {} }}", quoted(&url), quoted(&revision))),
            _ => Ok(in_folder(&beside_source).unwrap_or_else(|_| quoted(env!("CARGO_PKG_VERSION")))),
        }
    }
}

fn current_package<'a>(workspace: &'a Workspace, context: &Context) -> Result<&'a Member> {
    let place = context.global.manifest_path.as_ref().unwrap_or(&context.folder).canonicalize()?;
    let around = workspace.members.iter().filter(|member| place.starts_with(&member.root));
    around
        .max_by_key(|member| member.root.as_os_str().len())
        .context("there is no package here; run this in a crate's folder")
}

/// The repository and the commit, as `cargo install` noted them.
fn installed_from_git() -> Option<(String, String)> {
    let notes = fs::read_to_string(std::env::current_exe().ok()?.parent()?.with_file_name(".crates.toml")).ok()?;
    let own = notes.lines().find(|line| line.starts_with("\"cargo-kdump "))?;
    let (url, revision) = own.split_once("(git+")?.1.split_once(")\"")?.0.rsplit_once('#')?;
    Some((url.split('?').next()?.to_owned(), revision.to_owned()))
}

/// JSON's strings are TOML's too.
fn quoted(text: &str) -> String {
    json!(text).to_string()
}

fn parse(manifest: &str) -> Result<toml::Table> {
    Ok(manifest.trim_start_matches('\u{feff}').parse()?)
}

/// Only a line is added, so comments, order and line endings stay as they are.
fn with_dependency(manifest: &str, source: &str) -> Result<String> {
    let (line, ending) = (format!("{HELPER} = {source}"), if manifest.contains("\r\n") { "\r\n" } else { "\n" });
    let whole = if manifest.ends_with('\n') { manifest.to_owned() } else { format!("{manifest}{ending}") };
    let mut lines: Vec<_> = whole.split_inclusive('\n').collect();
    match lines.iter().position(|line| line.replace([' ', '\t', '\u{feff}'], "").starts_with(TABLE)) {
        Some(heading) => drop(lines.splice(heading + 1..heading + 1, [&line, ending])),
        None => lines.extend([ending, TABLE, ending, &line, ending]),
    }
    let text = lines.concat();
    if !parse(&text).is_ok_and(|all| all.get("build-dependencies").is_some_and(|table| table.get(HELPER).is_some())) {
        bail!("kdump cannot extend this Cargo.toml; add `{line}` to its {TABLE}, and run this again");
    }
    Ok(text)
}

/// In one step, so that a full disk loses nothing. The file keeps its permissions, and a link to it stays one.
fn rewrite(path: &Path, text: &str) -> Result<()> {
    let old = File::options().append(true).open(path).with_context(|| format!("cannot write {}", path.display()))?;
    let permissions = old.metadata()?.permissions();
    Ok(replace(&path.canonicalize()?, |file| {
        file.set_permissions(permissions)?;
        file.write_all(text.as_bytes())
    })?)
}

/// Says whether the file was new.
fn create(path: &Path, text: &str) -> Result<bool> {
    if path.symlink_metadata().is_ok() {
        return Ok(false);
    }
    replace(path, |file| file.write_all(text.as_bytes()))?;
    Ok(true)
}

#[cfg(test)]
#[test]
fn a_manifest_gains_one_line_however_it_was_saved() {
    for (old, new) in [
        ("[package]", "[package]\n\n[build-dependencies]\nkdump-build = 1\n"),
        (
            "\u{feff}[ build-dependencies ] # A\r\ncc = 1\r\n",
            "\u{feff}[ build-dependencies ] # A\r\nkdump-build = 1\r\ncc = 1\r\n",
        ),
        (
            "[build-dependencies.cc]\na = 1\n",
            "[build-dependencies.cc]\na = 1\n\n[build-dependencies]\nkdump-build = 1\n",
        ),
    ] {
        assert_eq!(with_dependency(old, "1").unwrap(), new);
    }
    assert!(with_dependency("build-dependencies = { cc = 1 }\n", "1").is_err());
}
