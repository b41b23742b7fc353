//! Where Cargo keeps what build scripts leave. It promises no layout, so all that kdump assumes of one stands here.
//!
//! ```text
//! BUILD-FOLDER[/TARGET]/PROFILE/build/PACKAGE-HASH/{out, output}        the older layout
//! BUILD-FOLDER[/TARGET]/PROFILE/build/PACKAGE/HASH/{out, run/stdout}    the newer
//! ```

use std::path::{Path, PathBuf};

/// The `PROFILE` folder above an `OUT_DIR`, or `None` if Cargo did not choose that `OUT_DIR`.
pub fn profile_folder(out_dir: &Path) -> Option<&Path> {
    // `build` is three levels up in the newer layout, and two in the older.
    // A package may be named `build` too, but a profile may not, so the outer folder is tried first.
    for levels_up in [3, 2] {
        if let Some(folder) = out_dir.ancestors().nth(levels_up)
            && folder.ends_with("build")
        {
            return folder.parent();
        }
    }
    None
}

/// The two folders that may be the build folder, the inner first. It is the outer where Cargo was given a target.
pub fn build_folders(out_dir: &Path) -> impl Iterator<Item = &Path> {
    let candidates = match profile_folder(out_dir) {
        Some(profile) => profile.ancestors().skip(1).take(2).collect(),
        None => Vec::new(),
    };
    candidates.into_iter()
}

/// Cargo's copy of what the script printed when it last ran.
pub fn script_output(out_dir: &Path) -> Option<PathBuf> {
    let candidates = [out_dir.with_file_name("output"), out_dir.with_file_name("run/stdout")];
    candidates.into_iter().find(|output| output.is_file())
}

/// The `OUT_DIR`s of every package, profile and target.
pub fn out_dirs(build_folder: &Path) -> impl Iterator<Item = PathBuf> {
    let profiles = one_or_two_levels_below(build_folder.to_owned());
    let script_runs = profiles.flat_map(|profile| one_or_two_levels_below(profile.join("build")));
    script_runs.map(|run| run.join("out")).filter(|out_dir| out_dir.is_dir())
}

/// A folder's children, each after its own children. `[/TARGET]/PROFILE` and a script's folder are both this deep.
fn one_or_two_levels_below(folder: PathBuf) -> impl Iterator<Item = PathBuf> {
    children(&folder).into_iter().flat_map(|child| children(&child).into_iter().chain([child]))
}

fn children(folder: &Path) -> Vec<PathBuf> {
    let Ok(listing) = folder.read_dir() else { return Vec::new() };
    listing.flatten().map(|entry| entry.path()).collect()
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
