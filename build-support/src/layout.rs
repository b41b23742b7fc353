//! Where Cargo keeps what build scripts leave. It promises no layout, so all that kdump assumes of one stands here.
//!
//! ```text
//! BUILD-FOLDER[/TARGET]/PROFILE/build/PACKAGE-HASH/{out, output}        the older layout
//! BUILD-FOLDER[/TARGET]/PROFILE/build/PACKAGE/HASH/{out, run/stdout}    the newer
//! ```

use std::path::{Path, PathBuf};

/// `None` for a folder that Cargo did not choose.
pub fn profile_folder(out_dir: &Path) -> Option<&Path> {
    // A package may be named `build`, but a profile may not, so the outer one counts.
    out_dir.ancestors().skip(2).take(2).filter(|folder| folder.ends_with("build")).last()?.parent()
}

/// The two that may be the build folder, the inner first. It is the outer where Cargo was given a target.
pub fn build_folders(out_dir: &Path) -> impl Iterator<Item = &Path> {
    profile_folder(out_dir).into_iter().flat_map(|profile| profile.ancestors().skip(1).take(2))
}

/// Cargo's copy of what the script printed when it last ran.
pub fn script_output(out_dir: &Path) -> Option<PathBuf> {
    ["output", "run/stdout"].map(|name| out_dir.with_file_name(name)).into_iter().find(|output| output.is_file())
}

/// The `OUT_DIR`s of every package, profile and target.
pub fn out_dirs(build_folder: &Path) -> impl Iterator<Item = PathBuf> {
    let children = |folder: PathBuf| folder.read_dir().into_iter().flatten().flatten().map(|entry| entry.path());
    let with_children = move |folder: PathBuf| children(folder.clone()).chain([folder]);
    let profiles = children(build_folder.to_owned()).flat_map(with_children);
    let runs = profiles.flat_map(move |profile| children(profile.join("build"))).flat_map(with_children);
    runs.map(|run| run.join("out")).filter(|out_dir| out_dir.is_dir())
}

#[cfg(test)]
#[test]
fn the_profile_is_found_in_either_layout_whatever_is_named_build() {
    for run in ["a-12", "a/12", "build-12", "build/12"] {
        let out_dir = Path::new("/build/debug/build").join(run).join("out");
        assert_eq!(profile_folder(&out_dir), Some(Path::new("/build/debug")), "{run}");
    }
    assert_eq!(profile_folder(Path::new("/build/some/other/tool/out")), None);
}
