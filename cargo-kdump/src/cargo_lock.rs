//! The packages in `Cargo.lock`.

use std::collections::HashSet;
use std::path::Path;

use serde::Deserialize;

#[derive(Deserialize)]
pub struct LockFile {
    #[serde(rename = "package")]
    packages: Vec<LockedPackage>,
}

#[derive(Deserialize)]
pub struct LockedPackage {
    pub name: String,
    pub version: String,
    /// Each is a package's name, followed by its version and its source where the name alone is ambiguous.
    #[serde(default)]
    dependencies: Vec<String>,
}

impl LockFile {
    /// Returns `None` if the file is missing or malformed.
    pub fn read(path: &Path) -> Option<Self> {
        let text = std::fs::read_to_string(path).ok()?;
        toml::from_str(&text).ok()
    }

    pub fn contains(&self, name: &str, version: &str) -> bool {
        self.packages.iter().any(|package| package.name == name && package.version == version)
    }

    pub fn has_package(&self, name: &str) -> bool {
        self.packages.iter().any(|package| package.name == name)
    }

    /// The packages that depend directly on one of these.
    pub fn dependents_of(&self, names: &HashSet<&str>) -> Vec<&LockedPackage> {
        self.packages.iter().filter(|package| package.dependency_names().any(|name| names.contains(name))).collect()
    }
}

impl LockedPackage {
    fn dependency_names(&self) -> impl Iterator<Item = &str> {
        self.dependencies.iter().filter_map(|dependency| dependency.split(' ').next())
    }
}

#[cfg(test)]
#[test]
fn packages_are_found_by_version_and_by_dependency() {
    let text = "version = 4\r\n\
                [[package]]\r\nname = \"app\"\r\nversion = \"1.0.0\"\r\ndependencies = [\"helper 0.2.0\"]\r\n\
                [[package]]\r\nname = \"helper\"\r\nversion = \"0.2.0\"\r\n";
    let lock_file: LockFile = toml::from_str(text).unwrap();
    assert!(lock_file.contains("helper", "0.2.0"));
    assert!(!lock_file.contains("helper", "1.0.0"));

    let dependents = lock_file.dependents_of(&HashSet::from(["helper"]));
    let names: Vec<_> = dependents.iter().map(|package| &package.name).collect();
    assert_eq!(names, ["app"]);
}
