//! Portable paths, which are the same in every checkout and on every machine.
//!
//! Tools run in the package's root, so its files have relative names. Every other folder that may move is a named
//! root. In keys and records a root stands as its name between two NUL characters, which no user's text can hold;
//! in stages and line tables it reads `$NAME`.

use std::path::{Component, Path, PathBuf};

use kdump_cache::Record;

use crate::error::utf8;
use crate::{Result, layout};

pub const CUDA: &str = "CUDA";
pub const CLANG: &str = "CLANG";
/// rustc's own sysroot.
pub const RUST: &str = "RUST";
pub const LIBCLC: &str = "LIBCLC";
pub const OUT_DIR: &str = "OUT_DIR";
/// The scratch folder of the running step.
pub const WORK: &str = "WORK";
/// Followed by a number: an include or source folder outside the package.
const OUTSIDE: &str = "DIR";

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

/// The same for a path as line tables give it.
pub fn is_system_label(path: &str) -> bool {
    let root = path.strip_prefix('$').and_then(|rest| rest.split('/').next());
    root.is_some_and(|root| [CUDA, CLANG, RUST, LIBCLC, WORK].contains(&root))
        || ["/usr/", "/rustc/"].iter().any(|folder| path.starts_with(folder))
}

/// A reported path without the `./` before it. The current folder is `.`, however it was written.
pub fn without_leading_dots(mut path: &str) -> &str {
    while let Some(rest) = path.strip_prefix("./") {
        path = Some(rest.trim_start_matches('/')).filter(|rest| !rest.is_empty()).unwrap_or(".");
    }
    path
}

/// Replaces each root in portable text.
pub fn substitute(portable: &str, value: impl Fn(&str) -> String) -> String {
    let mut text = String::new();
    for (position, piece) in portable.split('\0').enumerate() {
        if position % 2 == 0 { text.push_str(piece) } else { text.push_str(&value(piece)) }
    }
    text
}

/// Where a unit's roots are on this machine.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Roots {
    pub package: PathBuf,
    /// Where one holds another, the later wins, as with the compilers' prefix maps.
    pub named: Vec<(String, String)>,
}

impl Roots {
    pub fn new(package: &Path) -> Self {
        Self { package: package.to_owned(), named: Vec::new() }
    }

    /// Names a folder, unless it is one that compilers search unasked.
    pub fn add(&mut self, name: &str, folder: &Path) {
        let folder: PathBuf = folder.components().collect();
        let is_searched_unasked = ["/", "/usr", "/usr/local"].iter().any(|system| folder == Path::new(system))
            || ["/usr/include", "/usr/local/include", "/usr/lib/gcc"].iter().any(|system| folder.starts_with(system));
        let Some(folder) = folder.to_str().filter(|_| !is_searched_unasked) else {
            return;
        };
        if self.get(name).is_none() {
            let position = if name.starts_with(OUTSIDE) { 0 } else { self.named.len() };
            self.named.insert(position, (name.to_owned(), folder.to_owned()));
        }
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
        folders: &[PathBuf],
        cargo_out_dir: Option<&Path>,
    ) -> Result<String> {
        if path.is_relative() {
            return relative_argument(path);
        }
        let path: PathBuf = path.components().collect();
        if let Some(out_dir) = cargo_out_dir.filter(|out_dir| path.starts_with(out_dir)) {
            self.add(OUT_DIR, out_dir);
        }
        let text = utf8(&path)?;
        if self.portable(text).starts_with('\0') {
            return Ok(self.portable(text));
        }
        // Another crate's OUT_DIR may lie inside the package, under a name that changes with the profile.
        let profile_folder = cargo_out_dir.and_then(layout::profile_folder);
        if profile_folder.is_none_or(|profile| !path.starts_with(profile)) {
            let packages = [Some(self.package.clone()), self.package.canonicalize().ok()];
            if let Some(inside) = packages.iter().flatten().find_map(|package| path.strip_prefix(package).ok()) {
                return relative_argument(inside);
            }
        }
        let folder = if is_folder { &path } else { path.parent().unwrap_or(&path) };
        // Roots must not nest, or the files in both would have two names. So the outermost folder given is named.
        let is_outside = |given: &&PathBuf| given.is_absolute() && !given.starts_with(&self.package);
        let outermost = folders
            .iter()
            .filter(is_outside)
            .filter(|given| folder.starts_with(given))
            .min_by_key(|given| given.components().count());
        let name = format!("{OUTSIDE}{}", self.named.iter().filter(|(name, _)| name.starts_with(OUTSIDE)).count() + 1);
        for candidate in outermost.map(PathBuf::as_path).into_iter().chain([folder]) {
            self.add(&name, candidate);
        }
        Ok(self.portable(text))
    }

    /// The portable form of a path that a tool reported.
    ///
    /// An absolute path into the package stays absolute: kdump passes none, so the user's own text must have named
    /// it, and would name the same file from another checkout.
    pub fn portable(&self, path: &str) -> String {
        let under = |(name, folder): &(String, String)| {
            let rest = path.strip_prefix(folder).filter(|rest| rest.is_empty() || rest.starts_with(['/', '\\']))?;
            Some(root(name) + rest)
        };
        self.named.iter().rev().find_map(under).unwrap_or_else(|| path.to_owned())
    }

    /// Portable text as a tool must get it.
    pub fn resolve(&self, portable: &str) -> String {
        substitute(portable, |name| self.get(name).map_or_else(|| format!("${name}"), str::to_owned))
    }

    /// The file that a portable path names.
    pub fn locate(&self, portable: &str) -> PathBuf {
        self.package.join(self.resolve(portable)).components().collect()
    }

    /// Takes this machine's paths out of a tool's messages.
    pub fn conceal(&self, text: &str) -> String {
        let replace =
            |text: String, (name, folder): &(String, String)| text.replace(&format!("{folder}/"), &format!("${name}/"));
        self.named.iter().rev().fold(text.to_owned(), replace)
    }

    /// Puts them back.
    pub fn reveal(&self, text: &str) -> String {
        let replace =
            |text: String, (name, folder): &(String, String)| text.replace(&format!("${name}/"), &format!("{folder}/"));
        self.named.iter().fold(text.to_owned(), replace)
    }

    /// The flags that make gcc and clang write labels for these roots in `__FILE__` and in line tables.
    pub fn prefix_maps(&self) -> Vec<String> {
        let names = self.named.iter().map(|(name, _)| name.as_str()).chain([WORK]);
        names.map(|name| format!("-ffile-prefix-map={}/=${name}/", root(name))).collect()
    }

    pub(crate) fn write(&self, record: &mut Record) {
        record.set("package-root", self.package.display());
        self.named.iter().for_each(|(name, folder)| record.push("root", [name, folder]));
    }

    pub(crate) fn read(record: &Record) -> Option<Self> {
        Some(Self { package: record.get("package-root")?.into(), named: record.pairs("root")? })
    }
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
        let mut roots = Roots::new(Path::new("/ws"));
        roots.add(CUDA, Path::new("/opt/cuda"));
        let out_dir = Path::new("/ws/target/debug/build/a-1/out");
        for (given, portable) in [
            ("./include/", "include"),
            ("/ws", "."),
            ("/ws/../common", "../common"),
            ("-odd", "./-odd"),
            ("/ws/target/debug/build/a-1/out/gen", "$OUT_DIR/gen"),
            ("/ws/target/debug/build/b-2/out", "$DIR1"),
            ("/opt/cuda/include", "$CUDA/include"),
            ("/opt/cudax/sub", "$DIR2/sub"),
            ("/opt/cudax", "$DIR2"),
            ("/usr/include/eigen3", "/usr/include/eigen3"),
        ] {
            let adopted = roots.adopt(Path::new(given), true, &["/opt/cudax".into()], Some(out_dir)).unwrap();
            assert_eq!(label(&adopted), portable);
            assert_eq!(roots.locate(&adopted), Path::new("/ws").join(given));
        }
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
