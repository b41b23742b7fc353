//! The packages whose kernels were compiled without kdump. Cargo holds them for fresh, so no build brings them in.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use kdump_build::internal::building::{DELIVERIES, out_dirs, profile_folder, script_output};
use kdump_build::internal::text::shell;
use kdump_cache::Store;
use walkdir::WalkDir;

use crate::workspace::Workspace;

/// A sentence for each profile that has such packages.
pub fn notes(workspace: &Workspace, store: &Store) -> Vec<String> {
    let mut by_profile: BTreeMap<String, BTreeSet<String>> = BTreeMap::new();
    for out_dir in workspace.build_folder.iter().flat_map(|folder| out_dirs(folder)) {
        if let Some(profile) = profile_folder(&out_dir)
            && holds_kernels_of_others(&out_dir)
            && let Some(package) = package_of(&out_dir, profile)
        {
            let name = profile.file_name().unwrap_or_default().display().to_string();
            by_profile.entry(name).or_default().insert(package);
        }
    }
    if by_profile.is_empty() {
        return Vec::new();
    }
    let seen: BTreeSet<_> = workspace.builds(store).into_iter().map(|build| build.request.package).collect();
    let lock_file = workspace.read_lock_file();
    let mut notes = Vec::new();
    for (profile, mut packages) in by_profile {
        packages.retain(|name| !seen.contains(name) && lock_file.as_ref().is_some_and(|file| file.has_package(name)));
        if !packages.is_empty() {
            notes.push(sentence(&packages, &profile));
        }
    }
    notes
}

fn sentence(packages: &BTreeSet<String>, profile_folder: &str) -> String {
    let profile = match profile_folder {
        "debug" => String::new(),
        "release" => " --release".to_owned(),
        other => format!(" --profile {}", shell::quote(other)),
    };
    let names: Vec<_> = packages.iter().map(String::as_str).collect();
    format!(
        "the kernels of {} were built without kdump. To bring them in: cargo clean{profile} -p {} && cargo kdump build{profile}",
        names.join(", "),
        names.join(" -p "),
    )
}

/// Whether a script has left GPU code, or a library that it links with CUDA's runtime.
fn holds_kernels_of_others(out_dir: &Path) -> bool {
    let has_file = |endings: &[&str]| {
        let mut files = WalkDir::new(out_dir).max_depth(2).into_iter().flatten();
        files.any(|file| file.path().extension().is_some_and(|ending| endings.iter().any(|wanted| ending == *wanted)))
    };
    let links_runtime = || {
        let printed = script_output(out_dir).and_then(|file| std::fs::read_to_string(file).ok()).unwrap_or_default();
        printed.lines().any(|line| line.contains("rustc-link-lib") && line.contains("cudart"))
    };
    !out_dir.join(DELIVERIES).exists()
        && (has_file(&["ptx", "cubin", "fatbin"]) || (has_file(&["a", "lib"]) && links_runtime()))
}

/// The script's folder is `build/PACKAGE-HASH` or `build/PACKAGE/HASH`.
fn package_of(out_dir: &Path, profile: &Path) -> Option<String> {
    let run = out_dir.parent()?.strip_prefix(profile.join("build")).ok()?.to_str()?;
    Some(run.rsplit_once(['-', '/', '\\'])?.0.to_owned())
}
