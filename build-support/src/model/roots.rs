//! Portable paths, which are the same in every checkout and on every machine.
//!
//! Tools run in the package's root, so its files have relative names. Every other folder that may move is a named
//! root. In keys and records a root stands as its name between two NUL characters, which no user's text can hold;
//! in stages and line tables it reads `$NAME`. Slashes point forward on every system.

use std::collections::HashSet;
use std::path::{Component, Path, PathBuf};

use super::cargo_layout as layout;
use crate::Result;
use crate::error::utf8;
use crate::os::paths::{RealPath, after_folder, may_name_folder, spellings_of, with_slashes};

pub const CUDA: &str = "CUDA";
pub const ROCM: &str = "ROCM";
pub const CLANG: &str = "CLANG";
/// rustc's own sysroot.
pub const RUST: &str = "RUST";
pub const LIBCLC: &str = "LIBCLC";
/// The folder of one release of Microsoft's compiler.
pub const MSVC: &str = "MSVC";
pub const WINDOWS_SDK: &str = "WINSDK";
pub const OUT_DIR: &str = "OUT_DIR";
/// The scratch folder of the running step.
pub const WORK: &str = "WORK";
/// Followed by a number: an include or source folder outside the package.
const OUTSIDE: &str = "DIR";

/// The roots that hold none of the user's files.
const SYSTEM_ROOTS: [&str; 8] = [CUDA, ROCM, CLANG, RUST, LIBCLC, MSVC, WINDOWS_SDK, WORK];

/// The portable form of a root itself.
pub fn root(name: &str) -> String {
    format!("\0{name}\0")
}

/// The portable path of a file in a step's scratch folder.
pub fn work_file(name: &str) -> String {
    format!("\0{WORK}\0/{name}")
}

/// Portable text as people read it.
pub fn label(portable: &str) -> String {
    substitute(portable, |name| format!("${name}"))
}

/// Whether a portable path belongs to a toolchain or the system, and not to the user.
pub fn is_system(portable: &str) -> bool {
    is_system_label(&label(portable))
}

/// Whether a path, as line tables give it, belongs to a toolchain or the system.
pub fn is_system_label(path: &str) -> bool {
    match path.strip_prefix('$') {
        Some(rest) => {
            let root_name = rest.split('/').next().unwrap_or_default();
            SYSTEM_ROOTS.contains(&root_name)
        }
        None => path.starts_with("/usr/") || path.starts_with("/rustc/"),
    }
}

/// A reported path without the `./` before it. The current folder is `.`, however it was written.
pub fn without_leading_dots(mut path: &str) -> &str {
    while let Some(rest) = path.strip_prefix("./") {
        path = rest.trim_start_matches('/');
        if path.is_empty() {
            return ".";
        }
    }
    path
}

/// A part of portable text.
pub enum Segment<'a> {
    Text(&'a str),
    /// The name of a root.
    Root(&'a str),
}

/// Splits portable text into its roots and the text around them, which may be empty.
pub fn segments(portable: &str) -> impl Iterator<Item = Segment<'_>> {
    // A NUL opens a root's name and the next closes it, so every second part is such a name.
    let parts = portable.split('\0').enumerate();
    parts.map(|(index, part)| if index % 2 == 0 { Segment::Text(part) } else { Segment::Root(part) })
}

/// Replaces each root in portable text with what `value` gives for its name.
pub fn substitute(portable: &str, value: impl Fn(&str) -> String) -> String {
    let mut result = String::new();
    for segment in segments(portable) {
        match segment {
            Segment::Text(text) => result.push_str(text),
            Segment::Root(name) => result.push_str(&value(name)),
        }
    }
    result
}

/// Where a unit's roots are on this machine.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Roots {
    pub package: PathBuf,
    /// Each root's name and folder. Where one holds another, the later wins, as with the compilers' prefix maps.
    pub named: Vec<(String, String)>,
}

impl Roots {
    pub fn new(package: &Path) -> Self {
        Self { package: package.to_owned(), named: Vec::new() }
    }

    /// Names a folder, unless the name is taken or compilers search the folder by default.
    pub fn add(&mut self, name: &str, folder: &Path) {
        let folder = normalized(folder);
        if is_searched_by_default(&folder) || self.get(name).is_some() {
            return;
        }
        let Some(folder) = folder.to_str() else { return };
        // An outside folder goes first, so that it loses to any other root that it holds.
        let position = if name.starts_with(OUTSIDE) { 0 } else { self.named.len() };
        self.named.insert(position, (name.to_owned(), with_slashes(folder).into_owned()));
    }

    pub fn get(&self, name: &str) -> Option<&str> {
        self.named.iter().find(|(known, _)| known == name).map(|(_, folder)| folder.as_str())
    }

    /// The portable form of a path that the user gave, naming its folder as a root if it needs one.
    /// `folders` holds the folders of all the unit's paths.
    pub fn adopt(
        &mut self,
        path: &Path,
        is_folder: bool,
        folders: &HashSet<PathBuf>,
        cargo_out_dir: Option<&Path>,
    ) -> Result<String> {
        if path.is_relative() {
            return relative_argument(path);
        }
        let path = normalized(path);
        if let Some(out_dir) = cargo_out_dir
            && path.starts_with(out_dir)
        {
            self.add(OUT_DIR, out_dir);
        }
        let text = utf8(&path)?;
        let portable = self.portable(text);
        let is_under_a_root = portable.starts_with('\0');
        if is_under_a_root {
            return Ok(portable);
        }
        // Another crate's OUT_DIR may lie inside the package, under a name that changes with the profile.
        let profile_folder = cargo_out_dir.and_then(layout::profile_folder);
        let is_in_profile_folder = profile_folder.is_some_and(|profile| path.starts_with(profile));
        if !is_in_profile_folder && let Some(relative) = self.relative_to_package(&path) {
            return relative_argument(relative);
        }
        let folder = if is_folder { &path } else { path.parent().unwrap_or(&path) };
        self.add_outside_root(folder, folders);
        Ok(self.portable(text))
    }

    /// Makes sure that a root holds an absolute folder. Unlike [`Roots::adopt`], this changes no path's spelling.
    pub fn name_folder(&mut self, folder: &Path, folders: &HashSet<PathBuf>, cargo_out_dir: Option<&Path>) {
        if let Some(out_dir) = cargo_out_dir.filter(|out_dir| folder.starts_with(out_dir)) {
            self.add(OUT_DIR, out_dir);
        }
        if !self.portable(&folder.to_string_lossy()).starts_with('\0') {
            self.add_outside_root(folder, folders);
        }
    }

    /// The rest of a path that starts with the package's folder, either as that was given or with symlinks resolved.
    fn relative_to_package<'a>(&self, path: &'a Path) -> Option<&'a Path> {
        if let Ok(relative) = path.strip_prefix(&self.package) {
            return Some(relative);
        }
        let real_package = self.package.real_path().ok()?;
        path.strip_prefix(real_package).ok()
    }

    /// Adds a numbered root that holds `folder`.
    fn add_outside_root(&mut self, folder: &Path, given_folders: &HashSet<PathBuf>) {
        let outside_count = self.named.iter().filter(|(name, _)| name.starts_with(OUTSIDE)).count();
        let name = format!("{OUTSIDE}{}", outside_count + 1);
        // Roots must not nest, or the files in both would have two names. So the outermost folder given is named.
        let is_given_outside = |above: &&Path| given_folders.contains(*above) && !above.starts_with(&self.package);
        let outermost = folder.ancestors().filter(is_given_outside).last();
        if let Some(outermost) = outermost {
            self.add(&name, outermost);
        }
        // This does nothing if the outermost folder took the name. That one may have been refused, as `/usr` is.
        self.add(&name, folder);
    }

    /// The portable form of a path that a tool reported.
    ///
    /// An absolute path into the package stays absolute: kdump passes none, so the user's own text must have named
    /// it, and would name the same file from another checkout.
    pub fn portable(&self, path: &str) -> String {
        let path = with_slashes(path);
        for (name, folder) in self.named.iter().rev() {
            if let Some(rest) = after_folder(&path, folder) {
                return root(name) + rest;
            }
        }
        path.into_owned()
    }

    /// Portable text as a tool must get it. A root that is not known stays as its label.
    pub fn resolve(&self, portable: &str) -> String {
        substitute(portable, |name| self.folder_or_label(name))
    }

    fn folder_or_label(&self, name: &str) -> String {
        match self.get(name) {
            Some(folder) => folder.to_owned(),
            None => format!("${name}"),
        }
    }

    /// The file that a portable path names.
    pub fn locate(&self, portable: &str) -> PathBuf {
        normalized(&self.package.join(self.resolve(portable)))
    }

    /// Replaces this machine's paths in a tool's messages with the roots' labels.
    pub fn conceal(&self, text: &str) -> String {
        let mut text = text.to_owned();
        // There may be thousands of roots, and a text for each. Nearly all pairs end at one of these quick tests.
        if !text.contains(['/', '\\']) {
            return text;
        }
        for (name, folder) in self.named.iter().rev() {
            if may_name_folder(&text, folder) {
                for spelling in spellings_of(folder) {
                    text = text.replace(&spelling, &format!("${name}/"));
                }
            }
        }
        text
    }

    /// Replaces the roots' labels in a tool's messages with this machine's paths.
    pub fn reveal(&self, text: &str) -> String {
        let mut text = text.to_owned();
        for (name, folder) in &self.named {
            text = text.replace(&format!("${name}/"), &format!("{folder}/"));
        }
        text
    }

    /// The flags that make gcc and clang write labels for these roots in `__FILE__` and in line tables.
    pub fn prefix_maps(&self) -> Vec<String> {
        let names = self.named.iter().map(|(name, _)| name.as_str()).chain([WORK]);
        names.map(|name| format!("-ffile-prefix-map={}/=${name}/", root(name))).collect()
    }
}

/// A path without doubled slashes, a slash at its end, or `.` parts after its start.
fn normalized(path: &Path) -> PathBuf {
    path.components().collect()
}

/// Whether compilers find headers in a folder without being told of it.
fn is_searched_by_default(folder: &Path) -> bool {
    let is_prefix = ["/", "/usr", "/usr/local"].iter().any(|prefix| folder == Path::new(prefix));
    let is_in_header_folder =
        ["/usr/include", "/usr/local/include", "/usr/lib/gcc"].iter().any(|headers| folder.starts_with(headers));
    is_prefix || is_in_header_folder
}

/// A relative path without `.` parts, in a form that no tool takes for an option and no reader for a root.
fn relative_argument(path: &Path) -> Result<String> {
    let path: PathBuf = path.components().filter(|part| *part != Component::CurDir).collect();
    let text = utf8(&path)?.replace(std::path::MAIN_SEPARATOR, "/");
    Ok(match text.chars().next() {
        None => ".".to_owned(),
        Some('-' | '@' | '$' | '=') => format!("./{text}"),
        Some(_) => text,
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn given_paths_lose_what_differs_between_checkouts() {
        // On Windows this adds a drive.
        let on_disk = |path: &str| if path.starts_with('/') { std::path::absolute(path).unwrap() } else { path.into() };
        let mut roots = Roots::new(&on_disk("/ws"));
        roots.add(CUDA, &on_disk("/opt/cuda"));
        let out_dir = &on_disk("/ws/target/debug/build/a-1/out");
        for (given, portable) in [
            ("./include/", "include"),
            ("/ws", "."),
            ("-odd", "./-odd"),
            ("/ws/target/debug/build/a-1/out/gen", "$OUT_DIR/gen"),
            ("/ws/target/debug/build/b-2/out", "$DIR1"),
            ("/opt/cuda/include", "$CUDA/include"),
            ("/opt/cudax/sub", "$DIR2/sub"),
            ("/opt/cudax", "$DIR2"),
        ] {
            let adopted = roots.adopt(&on_disk(given), true, &[on_disk("/opt/cudax")].into(), Some(out_dir)).unwrap();
            assert_eq!(label(&adopted), portable);
            assert_eq!(roots.locate(&adopted), roots.package.join(on_disk(given)));
        }
        let above = roots.package.join("../common");
        assert_eq!(roots.adopt(&above, true, &HashSet::new(), None).unwrap(), "../common");
        assert!(is_searched_by_default("/usr/include/eigen3".as_ref()));
    }

    #[test]
    fn leading_dots_go_and_the_current_folder_stays() {
        assert_eq!(
            ["./a", ".//./a", "./", "././", "../a", "/a"].map(without_leading_dots),
            ["a", "a", ".", ".", "../a", "/a"]
        );
    }

    #[test]
    fn a_user_s_dollar_is_not_a_root() {
        let mut roots = Roots::new(Path::new("/ws"));
        roots.add(CUDA, Path::new("/opt/cuda"));
        assert_eq!(roots.resolve("-DX=$CUDA/a"), "-DX=$CUDA/a");
        assert_eq!(roots.portable("/ws/a.h"), "/ws/a.h");
    }
}
