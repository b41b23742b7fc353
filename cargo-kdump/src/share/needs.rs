//! Guessing, before any build, which of a remote's units a workspace will ask for. A wrong guess only costs time.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::path::PathBuf;

use kdump_build::internal::{Arch, Compiler, Environment, Language, Prober, words_of};
use kdump_cache::Hash;
use serde::Deserialize;

use super::offer::{FOLDERS, Offered, index_name};
use crate::select::is_toolchain;
use crate::workspace::Workspace;

/// From how many pushes the builds of the very same sources are fetched. They differ in options or generated files.
const MOST_PUSHES: usize = 4;

/// What is known of a package that may have kernels.
#[derive(Default)]
pub struct Package {
    root: Option<PathBuf>,
    versions: Vec<String>,
}

pub struct Needs {
    pub packages: BTreeMap<String, Package>,
    /// The start of the name of the toolchains that are wanted. `None` for those installed.
    toolchain: Option<String>,
}

#[derive(Deserialize)]
struct LockFile {
    package: Vec<Locked>,
}

#[derive(Deserialize)]
struct Locked {
    name: String,
    version: String,
    #[serde(default)]
    dependencies: Vec<String>,
}

impl Needs {
    pub fn of(workspace: &Workspace) -> Self {
        let mut packages: BTreeMap<String, Package> = BTreeMap::new();
        let dependencies = || workspace.members.iter().flat_map(|member| &member.dependencies);
        // The lock file names the packages of all features and platforms, and reading it downloads none.
        let text = workspace.lock_file.as_ref().and_then(|path| std::fs::read_to_string(path).ok());
        match text.and_then(|text| toml::from_str::<LockFile>(&text).ok()) {
            Some(lock) => {
                for user in users_of_kdump(&lock.package) {
                    packages.entry(user.name.clone()).or_default().versions.push(user.version.clone());
                }
            }
            None => packages.extend(dependencies().map(|(name, _)| (name.clone(), Package::default()))),
        }
        for (name, folder) in dependencies().filter(|(_, folder)| folder.is_some()) {
            packages.entry(name.clone()).and_modify(|package| package.root = folder.clone());
        }
        let here = &workspace.current_folder;
        for member in &workspace.members {
            if !member.build_dependencies.is_empty() || member.root == *here || packages.contains_key(&member.name) {
                packages.entry(member.name.clone()).or_default().root = Some(member.root.clone());
            }
        }
        if workspace.members.iter().all(|member| member.root != *here) {
            packages.entry(FOLDERS.to_owned()).or_default().root = Some(here.clone());
        }
        Self { packages, toolchain: None }
    }

    pub fn narrowed(mut self, packages: &[String], toolchain: Option<String>) -> Self {
        let named = |spec: &String| {
            let (name, version) =
                spec.split_once('@').map_or((spec.as_str(), None), |(name, version)| (name, Some(version)));
            let mut package = self.packages.remove(name).unwrap_or_default();
            version.into_iter().for_each(|version| package.versions = vec![version.to_owned()]);
            (name.to_owned(), package)
        };
        let named: BTreeMap<_, _> = packages.iter().map(named).collect();
        Self { packages: if packages.is_empty() { self.packages } else { named }, toolchain }
    }

    /// Only the compilers that have a choice of versions and large results are looked for.
    pub fn wants_toolchain(&self, name: &str, prober: &mut Prober<'_>) -> bool {
        if let Some(wanted) = &self.toolchain {
            return is_toolchain(name, wanted);
        }
        let compiler = name.split('-').next().and_then(Compiler::from_name);
        let Some(compiler) = compiler.filter(|compiler| matches!(compiler, Compiler::Nvcc | Compiler::Clang)) else {
            return true;
        };
        let installed = prober.toolchain(Language::Cuda, Some(compiler), &[]);
        installed.is_ok_and(|installed| index_name(&format!("{compiler} {}", installed.version())) == name)
    }

    /// `offers` has the newest first, each with its toolchain.
    pub fn choose<'a>(
        &self,
        package: &Package,
        offers: &[(&str, &'a [Offered])],
        environment: &Environment,
    ) -> Vec<&'a Offered> {
        let chosen_compiler =
            environment.text("KDUMP_COMPILER").filter(|name| self.toolchain.is_none() && name != "cc");
        let (mut sources, mut seen) = (BTreeMap::<_, Vec<Aged<'a>>>::new(), HashSet::new());
        for (age, &(toolchain, units)) in offers.iter().enumerate() {
            let is_by_another =
                chosen_compiler.as_ref().is_some_and(|name| !toolchain.starts_with(&name.to_lowercase()));
            for unit in
                units.iter().filter(|unit| !(is_by_another && unit.source.ends_with(".cu")) && seen.insert(unit.id))
            {
                sources.entry((&unit.name, &unit.source, toolchain)).or_default().push((age, unit));
            }
        }

        let archs = environment.text("KDUMP_ARCH").or(environment.text("CUDA_COMPUTE_CAP")).unwrap_or_default();
        let archs: Vec<_> =
            words_of(&archs).filter_map(|word| Arch::parse(word).ok()).map(|arch| arch.to_string()).collect();
        let has_arch = |(_, unit): &Aged<'_>| unit.archs.iter().any(|arch| archs.contains(arch));
        let (mut hashes, mut chosen) = (HashMap::new(), Vec::new());
        for mut versions in sources.into_values() {
            if versions.iter().any(has_arch) {
                versions.retain(has_arch);
            }
            versions.sort_by_key(|(_, unit)| &unit.archs);
            for alike in versions.chunk_by(|(_, a), (_, b)| a.archs == b.archs) {
                let exact: Vec<_> =
                    alike.iter().copied().filter(|(_, unit)| package.has_sources_of(unit, &mut hashes)).collect();
                // An edit may leave the code as it was, or only move its lines.
                let (candidates, pushes) = if exact.is_empty() { (alike, 1) } else { (&exact[..], MOST_PUSHES) };
                let units = candidates.chunk_by(|a, b| a.0 == b.0).take(pushes).flatten().map(|&(_, unit)| unit);
                chosen.extend(units.filter(|unit| package.may_have(unit)));
            }
        }
        chosen
    }
}

/// A unit, after how many offers are newer than its own.
type Aged<'a> = (usize, &'a Offered);

impl Package {
    fn may_have(&self, unit: &Offered) -> bool {
        let is_own = unit.sources.contains_key(&unit.source);
        self.root.as_ref().is_none_or(|root| !is_own || root.join(&unit.source).is_file())
    }

    /// Where the package is not at hand, its version stands for its files.
    fn has_sources_of(&self, unit: &Offered, hashes: &mut HashMap<PathBuf, Option<Hash>>) -> bool {
        let Some(root) = &self.root else { return self.versions.contains(&unit.version) };
        unit.sources.iter().all(|(name, digest)| {
            let path = root.join(name);
            path.metadata().is_ok_and(|file| file.is_file() && file.len() == digest.size)
                && *hashes.entry(path).or_insert_with_key(|path| Hash::of_file(path).ok()) == Some(digest.blake3)
        })
    }
}

/// The packages that depend on kdump-build, or on a helper that does.
fn users_of_kdump(packages: &[Locked]) -> Vec<&Locked> {
    let users_of = |names: &HashSet<&str>| -> Vec<_> {
        let is_named = |dependency: &String| dependency.split(' ').next().is_some_and(|name| names.contains(name));
        packages.iter().filter(|package| package.dependencies.iter().any(is_named)).collect()
    };
    let mut names = HashSet::from(["kdump-build"]);
    names.extend(users_of(&names).iter().map(|package| package.name.as_str()));
    users_of(&names)
}
