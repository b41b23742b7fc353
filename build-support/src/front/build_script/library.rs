//! A static library: archiving its objects, and telling Cargo what to link.

use std::fs;
use std::path::{Path, PathBuf};

use super::directive::{search_for_libraries, tell};
use super::request::variable;
use super::runtime;
use crate::Result;
use crate::driver::built::Results;
use crate::driver::prepare::Prepared;
use crate::error::{At, bail, error, utf8};
use crate::model::environment::Environment;
use crate::model::request::{Request, Setting, SettingKey};
use crate::os::files::write_if_changed;
use crate::os::platform;
use crate::routes::c::CPP;
use crate::routes::c::cc_crate::forms_of;
use crate::tools::probe::Prober;

/// The archive is made under this name, and replaces the real one only if it differs.
const FRESH_ARCHIVE: &str = "archive.new";

/// The `cc` crate finds the target's compiler and archiver, and honours the usual variables.
fn host_tools() -> cc::Build {
    let mut tools = cc::Build::new();
    tools.cpp(true).cargo_metadata(false).cargo_warnings(false);
    tools
}

/// Adds the settings for a target whose compiler nvcc would not find by itself: MSVC, or another machine's.
pub fn add_host_settings(request: &mut Request, environment: &Environment) -> Result<()> {
    let target = variable(environment, "TARGET")?;
    let host = variable(environment, "HOST")?;
    let named_by_variable = environment.text("NVCC_CCBIN").is_some();
    // Device code takes the host's types, and `char` has no sign on Arm. But it can do without the target's compiler.
    let is_cross = target != host
        && (request.wants_objects() || (is_other_cuda_host(&target, &host) && has_compiler(environment)));
    if is_cross {
        request.settings.push(Setting::new(SettingKey::HostTarget, &target));
    }
    if (is_cross || (is_msvc(&target) && is_msvc(&host))) && !named_by_variable {
        watch_forms_of("CXX", &target);
        // If there is none, nvcc says so, and a build that skips its kernels needs none.
        if let Ok(compiler) = host_tools().try_get_compiler() {
            request.settings.push(Setting::new(SettingKey::HostCompiler, utf8(compiler.path())?));
        }
    }
    if is_msvc(&target) && request.wants_objects() {
        // Microsoft's linker refuses objects that differ in their C runtime.
        let features = environment.text("CARGO_CFG_TARGET_FEATURE").unwrap_or_default();
        let runtime = if features.split(',').any(|feature| feature == "crt-static") { "-MT" } else { "-MD" };
        request.settings.push(Setting::new(SettingKey::NvccFlag, format!("-Xcompiler={runtime}")));
    }
    Ok(())
}

/// Whether the target is the other of the two kinds of Linux machine that CUDA runs on.
fn is_other_cuda_host(target: &str, host: &str) -> bool {
    [target, host].iter().all(|triple| ["aarch64-unknown-linux-gnu", "x86_64-unknown-linux-gnu"].contains(triple))
}

/// The `cc` crate names the usual compiler for a target whether or not that is installed.
fn has_compiler(environment: &Environment) -> bool {
    let Ok(compiler) = host_tools().try_get_compiler() else { return false };
    Prober::new(environment, Path::new(".")).locate(compiler.path(), &[]).is_some()
}

/// Gives the archive's path.
pub fn archive_and_link(prepared: &Prepared, results: &Results, environment: &Environment) -> Result<PathBuf> {
    let Prepared { request, sources, .. } = prepared;
    let target = variable(environment, "TARGET")?;
    let file = if is_msvc(&target) { format!("{}.lib", request.name) } else { format!("lib{}.a", request.name) };
    let archive = request.out_dir.join(file);
    write_archive(&archive, &request.delivery_folder(), results, &target)?;

    search_for_libraries(&request.out_dir)?;
    tell("rustc-link-lib", &format!("static={}", request.name));
    runtime::link_cuda(prepared, results, &target)?;
    runtime::link_hip(results)?;
    let has_cpp = sources.iter().any(|source| source.language.mixes_sides || *source.language == CPP);
    if has_cpp
        && !is_msvc(&target)
        && let Some(library) = cpp_library(environment, &target)
    {
        tell("rustc-link-lib", &library);
    }
    watch_forms_of("AR", &target);
    Ok(archive)
}

/// `folder` holds the objects.
fn write_archive(archive: &Path, folder: &Path, results: &Results, target: &str) -> Result<()> {
    let fresh = folder.join(FRESH_ARCHIVE);
    let _ = fs::remove_file(&fresh);
    let mut archiver = host_tools().try_get_archiver().map_err(|cause| error!("cannot find an archiver: {cause}"))?;
    archiver.current_dir(folder);
    // `/Brepro` and `D` leave out times and owners.
    if is_msvc(target) {
        // LLVM's librarian does so by itself, and does not know the flag.
        if platform::is_named(archiver.get_program().as_ref(), "lib") {
            archiver.arg("/Brepro");
        }
        archiver.args(["/NOLOGO", &format!("/OUT:{FRESH_ARCHIVE}")]);
    } else if target.contains("-apple-") {
        // Apple's archiver has a variable in place of the flag.
        archiver.args(["cqs", FRESH_ARCHIVE]).env("ZERO_AR_DATE", "1");
    } else {
        archiver.args(["cqsD", FRESH_ARCHIVE]);
    }
    for object in results.units.iter().flat_map(|built| &built.deliveries) {
        archiver.arg(Path::new(".").join(object.path.file_name().unwrap_or_default()));
    }
    let output = archiver.output().at("run", archiver.get_program().as_ref())?;
    if !output.status.success() {
        let said = [output.stdout, output.stderr].concat();
        bail!("cannot make {}: {}", archive.display(), String::from_utf8_lossy(&said).trim());
    }
    write_if_changed(archive, &fs::read(&fresh).at("read", &fresh)?)?;
    fs::remove_file(&fresh).at("remove", &fresh)
}

/// As in the `cc` crate, an empty `CXXSTDLIB` means none.
fn cpp_library(environment: &Environment, target: &str) -> Option<String> {
    watch_forms_of("CXXSTDLIB", target);
    match forms_of("CXXSTDLIB", target).iter().find(|name| environment.value(name).is_some()) {
        Some(name) => environment.text(name),
        None if target.contains("android") => Some("c++_shared".into()),
        None if ["apple", "freebsd", "openbsd"].iter().any(|system| target.contains(system)) => Some("c++".into()),
        None => Some("stdc++".into()),
    }
}

fn watch_forms_of(variable: &str, target: &str) {
    for name in forms_of(variable, target) {
        tell("rerun-if-env-changed", &name);
    }
}

fn is_msvc(target: &str) -> bool {
    target.ends_with("msvc")
}
