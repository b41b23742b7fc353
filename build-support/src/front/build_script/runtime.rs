//! Telling Cargo to link the runtime of CUDA or HIP.

use std::fs;
use std::path::PathBuf;

use super::directive::{search_for_libraries, tell, warn};
use crate::Result;
use crate::driver::built::{Built, Results};
use crate::driver::prepare::Prepared;
use crate::driver::{options, registry};
use crate::error::At;
use crate::model::options::Runtime;
use crate::model::request::{Request, SettingKey};
use crate::os::{links, platform};
use crate::routes::nvcc::CUDA;
use crate::vendors::amd::arch::is_amd;

/// The shared runtime's name without a version.
const SHARED_RUNTIME: &str = "libcudart.so";

pub fn link_hip(results: &Results) -> Result<()> {
    if !results.units.iter().any(is_for_amd) {
        return Ok(());
    }
    if let Some(folder) = results.runtime_folders.iter().find(|folder| folder.join("libamdhip64.so").exists()) {
        search_for_libraries(folder)?;
    }
    tell("rustc-link-lib", "amdhip64");
    Ok(())
}

fn is_for_amd(built: &Built) -> bool {
    built.unit.archs.iter().any(|arch| is_amd(arch))
}

pub fn link_cuda(prepared: &Prepared, results: &Results, target: &str) -> Result<()> {
    let runtime = wanted_runtime(prepared, results)?;
    if runtime == Runtime::None {
        return Ok(());
    }
    let files = runtime_files(&results.runtime_folders);
    // A conda environment's `lib` also holds a C++ library and much else, so the innermost folder is the safest.
    let folders = files.iter().filter_map(|file| file.parent());
    if let Some(innermost) = folders.max_by_key(|folder| folder.components().count()) {
        search_for_libraries(innermost)?;
    } else if prepared.request.values(SettingKey::HostTarget).next().is_some() {
        warn(&format!(
            "the CUDA toolkit has no runtime for {target} in its `targets` folder. Install NVIDIA's cross package (cuda-cross-sbsa for Arm \
             servers, cuda-cross-aarch64 for Jetson), or give the linker the runtime's folder with -L"
        ));
    }

    // With no kind given, a library is left to the linker. It may then be named twice, and is not copied into each crate.
    let has_device_link = results.units.len() > prepared.sources.len();
    if has_device_link {
        tell("rustc-link-lib", "cudadevrt");
    }
    if runtime == Runtime::Shared {
        if platform::HAS_SYMLINKS {
            search_for_libraries(&link_shared_runtime(&prepared.request, &files)?)?;
        }
        tell("rustc-link-lib", "cudart");
    } else {
        tell("rustc-link-lib", "cudart_static");
        if target.contains("linux") {
            for needed in ["dl", "rt", "pthread"] {
                tell("rustc-link-lib", needed);
            }
        }
    }
    Ok(())
}

/// A raw flag may choose it, so the settings are read as the compiler of the CUDA sources read them.
fn wanted_runtime(prepared: &Prepared, results: &Results) -> Result<Runtime> {
    let mut units = prepared.sources.iter().zip(&results.units);
    let compiler = units
        .find(|(source, built)| *source.language == CUDA && !is_for_amd(built))
        .map(|(_, built)| built.unit.compiler);
    match registry::routes_of(&CUDA).find(|route| Some(route.compiler) == compiler) {
        Some(route) => {
            Ok(options::of_all_sources(&prepared.request.settings, route)?.gpu.runtime.unwrap_or(Runtime::Static))
        }
        None => Ok(Runtime::None),
    }
}

fn runtime_files(folders: &[PathBuf]) -> Vec<PathBuf> {
    let entries = folders.iter().filter_map(|folder| fs::read_dir(folder).ok()).flatten().flatten();
    let runtimes = entries.filter(|entry| entry.file_name().to_string_lossy().contains("cudart"));
    let mut files: Vec<_> = runtimes.map(|entry| entry.path()).collect();
    files.sort();
    files
}

/// Makes a folder of symlinks to the shared runtime. NVIDIA's wheels lack the name without a version, and `cargo run`
/// and `cargo test` load libraries only from search folders inside the build folder.
fn link_shared_runtime(request: &Request, files: &[PathBuf]) -> Result<PathBuf> {
    let folder = request.delivery_folder().join("runtime");
    let _ = fs::remove_dir_all(&folder);
    fs::create_dir_all(&folder).at("create the folder", &folder)?;
    for file in files {
        let name = file.file_name().unwrap_or_default().to_string_lossy();
        if !name.starts_with(SHARED_RUNTIME) {
            continue;
        }
        for link in [folder.join(&*name), folder.join(SHARED_RUNTIME)] {
            if !link.is_symlink() {
                links::symlink(file, &link).at("create", &link)?;
            }
        }
    }
    Ok(folder)
}
