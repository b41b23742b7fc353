//! A static library: archiving its objects, and telling Cargo what to link.

use std::fs;
use std::path::PathBuf;

use super::directive::tell;
use super::variable;
use crate::Result;
use crate::engine::Report;
use crate::environment::Environment;
use crate::error::{At, bail, error, utf8};
use crate::files::write_if_changed;
use crate::language::Language;
use crate::request::{Compiler, Key, Options, Request, Runtime, Setting, forms_of};

/// The `cc` crate finds the target's compiler and archiver, and honours the usual variables.
fn host_tools() -> cc::Build {
    let mut tools = cc::Build::new();
    tools.cpp(true).cargo_metadata(false).cargo_warnings(false);
    tools
}

/// The settings for a target whose compiler nvcc would not find by itself: MSVC, or another machine's.
pub fn host_settings(environment: &Environment, has_host_code: bool) -> Result<Vec<Setting>> {
    let target = variable(environment, "TARGET")?;
    let is_cross = has_host_code && target != variable(environment, "HOST")?;
    let mut settings: Vec<_> = is_cross.then(|| Setting::new(Key::HostTarget, &target)).into_iter().collect();
    if (is_cross || target.ends_with("msvc")) && environment.text("NVCC_CCBIN").is_none() {
        forms_of("CXX", &target).iter().for_each(|name| _ = tell("rerun-if-env-changed", name));
        // If there is none, nvcc says so, and a build that skips its kernels needs none.
        if let Ok(compiler) = host_tools().try_get_compiler() {
            settings.push(Setting::new(Key::HostCompiler, utf8(compiler.path())?));
        }
    }
    Ok(settings)
}

/// Gives the archive's path.
pub fn archive_and_link(request: &Request, report: &Report, environment: &Environment) -> Result<PathBuf> {
    let target = variable(environment, "TARGET")?;
    let is_msvc = target.ends_with("msvc");
    let file = if is_msvc { format!("{}.lib", request.name) } else { format!("lib{}.a", request.name) };
    let (folder, archive) = (request.delivery_folder(), request.out_dir.join(file));

    let fresh = folder.join("archive.new");
    let _ = fs::remove_file(&fresh);
    let mut archiver = host_tools().try_get_archiver().map_err(|cause| error!("cannot find an archiver: {cause}"))?;
    // `D` and `/Brepro` leave out times and owners.
    archiver.current_dir(&folder).args(if is_msvc {
        &["/NOLOGO", "/Brepro", "/OUT:archive.new"][..]
    } else {
        &["cqsD", "archive.new"]
    });
    let objects = report.units.iter().flat_map(|built| &built.deliveries).filter_map(|object| object.path.file_name());
    let output = archiver
        .args(objects.map(|name| std::path::Path::new(".").join(name)))
        .output()
        .at("run", archiver.get_program().as_ref())?;
    if !output.status.success() {
        bail!("cannot make {}: {}", archive.display(), String::from_utf8_lossy(&output.stderr).trim());
    }
    write_if_changed(&archive, &fs::read(&fresh).at("read", &fresh)?)?;
    fs::remove_file(&fresh).at("remove", &fresh)?;

    search(&request.out_dir)?;
    tell("rustc-link-lib", &format!("static={}", request.name));
    if let Some(cuda) = report.sources.iter().position(|source| source.language == Language::Cuda) {
        link_runtime(request, report, report.units[cuda].unit.compiler, &target)?;
    }
    if !is_msvc && report.sources.iter().any(|source| matches!(source.language, Language::Cuda | Language::Cpp)) {
        cpp_library(environment, &target).into_iter().for_each(|name| _ = tell("rustc-link-lib", &name));
    }
    forms_of("AR", &target).iter().for_each(|name| _ = tell("rerun-if-env-changed", name));
    Ok(archive)
}

/// As in the `cc` crate, an empty `CXXSTDLIB` means none.
fn cpp_library(environment: &Environment, target: &str) -> Option<String> {
    let variables = forms_of("CXXSTDLIB", target);
    variables.iter().for_each(|name| _ = tell("rerun-if-env-changed", name));
    match variables.iter().find(|&name| environment.names().any(|set| set == name)) {
        Some(name) => environment.text(name),
        None if target.contains("android") => Some("c++_shared".into()),
        None if ["apple", "freebsd", "openbsd"].iter().any(|system| target.contains(system)) => Some("c++".into()),
        None => Some("stdc++".into()),
    }
}

fn link_runtime(request: &Request, report: &Report, compiler: Compiler, target: &str) -> Result<()> {
    let runtime = Options::for_all(&request.settings, compiler)?.runtime.unwrap_or(Runtime::Static);
    if runtime == Runtime::None {
        return Ok(());
    }
    let files = report.runtime_folders.iter().flat_map(|folder| fs::read_dir(folder).into_iter().flatten().flatten());
    let mut runtimes: Vec<_> =
        files.filter(|file| file.file_name().to_string_lossy().contains("cudart")).map(|file| file.path()).collect();
    runtimes.sort();
    // A conda environment's `lib` also holds a C++ library and much else, so the innermost folder is the safest.
    if let Some(folder) =
        runtimes.iter().filter_map(|file| file.parent()).max_by_key(|folder| folder.components().count())
    {
        search(folder)?;
    }

    // With no kind given, a library is left to the linker: it may be named twice, and is not copied into each crate.
    if report.units.len() > report.sources.len() {
        tell("rustc-link-lib", "cudadevrt");
    }
    if runtime == Runtime::Shared {
        #[cfg(unix)]
        search(&link_shared_runtime(request, &runtimes)?)?;
        tell("rustc-link-lib", "cudart");
        return Ok(());
    }
    tell("rustc-link-lib", "cudart_static");
    for needed in ["dl", "rt", "pthread"].into_iter().filter(|_| target.contains("linux")) {
        tell("rustc-link-lib", needed);
    }
    Ok(())
}

/// Makes a folder of symlinks to the shared runtime. NVIDIA's wheels lack the name without a version, and
/// `cargo run` and `cargo test` load libraries only from search folders inside the build folder.
#[cfg(unix)]
fn link_shared_runtime(request: &Request, runtimes: &[PathBuf]) -> Result<PathBuf> {
    const PLAIN: &str = "libcudart.so";
    let folder = request.delivery_folder().join("runtime");
    let _ = fs::remove_dir_all(&folder);
    fs::create_dir_all(&folder).at("create the folder", &folder)?;
    for file in runtimes {
        let name = file.file_name().and_then(|name| name.to_str()).filter(|name| name.starts_with(PLAIN));
        for link in
            name.into_iter().flat_map(|name| [folder.join(name), folder.join(PLAIN)]).filter(|link| !link.is_symlink())
        {
            std::os::unix::fs::symlink(file, &link).at("create", &link)?;
        }
    }
    Ok(folder)
}

fn search(folder: &std::path::Path) -> Result<()> {
    if !tell("rustc-link-search", &format!("native={}", utf8(folder)?)) {
        bail!("Cargo cannot be told to link from {folder:?}, because of the spaces or line breaks in that path");
    }
    Ok(())
}
