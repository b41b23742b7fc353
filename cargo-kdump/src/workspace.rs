//! The workspace, and which recorded builds are its latest.

use std::cmp::Reverse;
use std::collections::{BTreeSet, HashSet};
use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use anyhow::{Result, bail};
use cargo_metadata::{DependencyKind, Metadata, MetadataCommand};
use kdump_build::internal::building::{Caller, SettingKey, build_folders};
use kdump_build::internal::os::RealPath;
use kdump_build::internal::records::{BuildRecord, Stamp, builds_in, is_retired};
use kdump_cache::{Kind, Store};

use crate::cargo_lock::LockFile;
use crate::context::Context;
use crate::options::Global;

/// One of the workspace's own packages.
pub struct Member {
    pub name: String,
    pub version: String,
    pub root: PathBuf,
    pub metadata: serde_json::Value,
    /// The names of the packages that its build script depends on.
    pub build_dependencies: Vec<String>,
    /// Its direct dependencies of every kind.
    pub dependencies: Vec<Dependency>,
}

pub struct Dependency {
    pub name: String,
    /// Where it is, if it is given by path.
    pub folder: Option<PathBuf>,
}

impl Member {
    fn from_package(package: &cargo_metadata::Package) -> Option<Self> {
        let root = package.manifest_path.parent()?;
        let mut build_dependencies = Vec::new();
        let mut dependencies = Vec::new();
        for dependency in &package.dependencies {
            if dependency.kind == DependencyKind::Build {
                build_dependencies.push(dependency.name.clone());
            }
            let folder = dependency.path.clone().map(PathBuf::from);
            dependencies.push(Dependency { name: dependency.name.clone(), folder });
        }
        Some(Self {
            name: package.name.to_string(),
            version: package.version.to_string(),
            root: canonical(root.as_std_path()),
            metadata: package.metadata.clone(),
            build_dependencies,
            dependencies,
        })
    }
}

/// Outside a Cargo project a workspace has no members, and its only builds are the compiles in the current folder.
#[derive(Default)]
pub struct Workspace {
    pub members: Vec<Member>,
    pub metadata: serde_json::Value,
    /// Where Cargo keeps the packages' `OUT_DIR`s.
    pub build_folder: Option<PathBuf>,
    lock_file: Option<PathBuf>,
    pub current_folder: PathBuf,
}

impl Workspace {
    /// Like [`Workspace::read`], but a manifest that Cargo cannot read is only a warning, unless the user named it.
    pub fn find(context: &Context) -> Result<Self> {
        match Self::read(context) {
            Err(cause) if context.global.manifest_path.is_none() => {
                context.terminal.warning(&format!("only this folder's own builds are considered: {cause}"));
                Ok(Self::without_project(&context.folder))
            }
            result => result,
        }
    }

    pub fn read(context: &Context) -> Result<Self> {
        let is_named = context.global.manifest_path.is_some();
        if !is_named && !is_in_cargo_project(&context.folder) {
            return Ok(Self::without_project(&context.folder));
        }
        let metadata = cargo_metadata(&context.global)?;
        Ok(Self {
            members: metadata.packages.iter().filter_map(Member::from_package).collect(),
            metadata: metadata.workspace_metadata,
            build_folder: Some(metadata.build_directory.unwrap_or(metadata.target_directory).into()),
            lock_file: Some(metadata.workspace_root.join("Cargo.lock").into()),
            current_folder: if is_named { metadata.workspace_root.into() } else { context.folder.clone() },
        })
    }

    fn without_project(folder: &Path) -> Self {
        Self { current_folder: folder.to_owned(), ..Self::default() }
    }

    /// The folder of the top manifest, or the current one outside a Cargo project.
    pub fn top_folder(&self) -> &Path {
        self.lock_file.as_deref().and_then(Path::parent).unwrap_or(&self.current_folder)
    }

    pub fn read_lock_file(&self) -> Option<LockFile> {
        LockFile::read(self.lock_file.as_ref()?)
    }

    /// The members' folders, and the current folder.
    pub fn roots(&self) -> impl Iterator<Item = &Path> {
        self.members.iter().map(|member| member.root.as_path()).chain([self.current_folder.as_path()])
    }

    /// Returns a test for whether a build is this workspace's, since other workspaces may share its build folder.
    pub fn owner(&self) -> impl Fn(&BuildRecord) -> bool {
        // Only the builds of dependencies need the lock file, which can be large.
        let lock_file = LazyLock::new(|| self.read_lock_file());
        move |build| self.is_in_own_folder(build) || self.is_of_dependency(build, lock_file.as_ref())
    }

    fn is_in_own_folder(&self, build: &BuildRecord) -> bool {
        let root = canonical(&build.request.package_dir);
        self.roots().any(|own| own == root)
    }

    fn is_of_dependency(&self, build: &BuildRecord, lock_file: Option<&LockFile>) -> bool {
        let request = &build.request;
        let is_locked = lock_file.is_some_and(|lock_file| lock_file.contains(&request.package, &request.version));
        // The lock file names the members too, but a member's build in another folder belongs to another checkout.
        let is_member =
            self.members.iter().any(|member| member.name == request.package && member.version == request.version);
        request.cargo_out_dir().is_some() && is_locked && !is_member
    }

    /// All of its recorded builds, the newest first.
    pub fn builds(&self, store: &Store) -> Vec<BuildRecord> {
        let mut builds: Vec<_> = self.roots().flat_map(|root| indexed_builds(root, store)).collect();
        if self.current_folder.to_str().is_none() {
            for build in &mut builds {
                restore_non_utf8_folder(build, &self.current_folder);
            }
        }
        for folder in self.build_folders_used_by(&builds) {
            builds.extend(stamped_builds(&folder));
            builds.extend(indexed_builds(&folder, store));
        }
        builds.retain(self.owner());
        builds.sort_by_key(|build| (Reverse(build.started), build.id()));
        let mut seen = HashSet::new();
        builds.retain(|build| seen.insert(build.id()));
        builds
    }

    /// Its own build folder, and any other that these builds were given with `--target-dir`. Its dependencies were
    /// built in the same places.
    fn build_folders_used_by(&self, builds: &[BuildRecord]) -> BTreeSet<PathBuf> {
        let mut folders = BTreeSet::new();
        for build in builds {
            if let Some(out_dir) = build.request.cargo_out_dir()
                && let Some(folder) = build_folders(out_dir).next()
            {
                folders.insert(canonical(folder));
            }
        }
        if let Some(folder) = &self.build_folder {
            folders.insert(canonical(folder));
        }
        folders
    }

    /// Whether a package's build script no longer makes this build.
    pub fn has_dropped(&self, build: &BuildRecord) -> bool {
        if build.request.caller == Caller::StandIn {
            let request = &build.request;
            return request.values(SettingKey::File).any(|source| !request.working_folder().join(source).exists());
        }
        if !is_by_build_script(build) {
            return false;
        }
        if is_retired(build) {
            return true;
        }
        // Without build dependencies, a script cannot call kdump.
        let root = canonical(&build.request.package_dir);
        self.members.iter().any(|member| member.root == root && member.build_dependencies.is_empty())
    }

    /// What each package's build script did when it last ran, in whichever profile, and every compile by hand.
    pub fn latest_builds(&self, store: &Store) -> Vec<BuildRecord> {
        let mut latest: Vec<BuildRecord> = Vec::new();
        for build in self.builds(store) {
            if !self.has_dropped(&build) && !latest.iter().any(|newer| supersedes(newer, &build)) {
                latest.push(build);
            }
        }
        latest
    }
}

fn is_in_cargo_project(folder: &Path) -> bool {
    folder.ancestors().any(|ancestor| ancestor.join("Cargo.toml").is_file())
}

fn cargo_metadata(options: &Global) -> Result<Metadata> {
    let mut command = MetadataCommand::new();
    command.no_deps();
    if let Some(path) = &options.manifest_path {
        command.manifest_path(path);
    }
    // Both `--config` and `--target-dir` can move the build folder.
    let config: Vec<_> = options.cargo_config.iter().map(|value| format!("--config={value}")).collect();
    command.other_options(config);
    if let Some(folder) = &options.target_dir {
        command.env("CARGO_TARGET_DIR", folder);
    }
    match command.exec() {
        Ok(metadata) => Ok(metadata),
        Err(cargo_metadata::Error::CargoMetadata { stderr }) => {
            bail!("{}", stderr.trim().trim_start_matches("error: "))
        }
        Err(cause) => bail!("cannot ask Cargo about the workspace: {cause}"),
    }
}

/// The builds that the cache lists for a package's folder or a build folder.
fn indexed_builds(folder: &Path, store: &Store) -> Vec<BuildRecord> {
    let members = store.index(builds_in(folder)).members(Kind::Build);
    members.into_iter().filter_map(|(id, _)| BuildRecord::load(store, id)).collect()
}

/// The builds whose scripts left a stamp in this build folder. A stamp stands in for a record that the cache has lost.
fn stamped_builds(folder: &Path) -> Vec<BuildRecord> {
    let mut builds: Vec<_> = Stamp::all_in(folder).iter().filter_map(Stamp::record).collect();
    // A build folder that was copied here holds the stamps of another place.
    builds.retain(|build| canonical(&build.request.out_dir).starts_with(folder));
    builds
}

fn is_by_build_script(build: &BuildRecord) -> bool {
    build.request.caller == Caller::BuildScript
}

/// Whether `newer` is from a later run of the build script that made `older`.
fn supersedes(newer: &BuildRecord, older: &BuildRecord) -> bool {
    is_by_build_script(newer)
        && is_by_build_script(older)
        && newer.request.package_dir == older.request.package_dir
        && newer.process != older.process
}

/// Records hold paths as text, which changes a name that is not UTF-8. This puts the folder's real name back.
fn restore_non_utf8_folder(build: &mut BuildRecord, folder: &Path) {
    let recorded = PathBuf::from(folder.to_string_lossy().into_owned());
    let package_roots = build.units.iter_mut().map(|unit| &mut unit.roots.package);
    for path in package_roots.chain([&mut build.request.package_dir, &mut build.request.out_dir]) {
        if let Ok(rest) = path.strip_prefix(&recorded) {
            // Joining an empty path adds a trailing slash, which collecting the components removes.
            *path = folder.join(rest).components().collect();
        }
    }
}

/// The path with its links resolved, or as it is if it does not exist.
fn canonical(path: &Path) -> PathBuf {
    path.real_path().unwrap_or_else(|_| path.to_owned())
}
