//! The workspace, and which recorded builds are its latest.

use std::collections::{BTreeSet, HashSet};
use std::path::{Path, PathBuf};

use anyhow::{Result, anyhow};
use cargo_metadata::{DependencyKind, MetadataCommand};
use kdump_build::internal::{BuildRecord, Caller, Stamp, build_folders, builds_in};
use kdump_cache::{Kind, Store};

use crate::context::Context;

pub struct Member {
    pub name: String,
    pub version: String,
    pub root: PathBuf,
    pub metadata: serde_json::Value,
    /// By their packages' names.
    pub build_dependencies: Vec<String>,
    /// Each by its name, with its folder if it is given by path.
    pub dependencies: Vec<(String, Option<PathBuf>)>,
}

/// Outside a Cargo project it has no members, and only the current folder's own compiles.
#[derive(Default)]
pub struct Workspace {
    pub members: Vec<Member>,
    pub metadata: serde_json::Value,
    /// Where Cargo keeps the packages' `OUT_DIR`s.
    pub build_folder: Option<PathBuf>,
    pub lock_file: Option<PathBuf>,
    pub current_folder: PathBuf,
}

impl Workspace {
    /// A manifest that Cargo cannot read is an error if it was named, and otherwise a warning.
    pub fn find(context: &Context) -> Result<Self> {
        Self::read(context).or_else(|cause| {
            if context.global.manifest_path.is_some() {
                return Err(cause);
            }
            context.terminal.warning(&format!("only this folder's own builds are considered: {cause}"));
            Ok(Self { current_folder: context.folder.clone(), ..Self::default() })
        })
    }

    pub fn read(context: &Context) -> Result<Self> {
        let (current_folder, manifest) = (context.folder.clone(), &context.global.manifest_path);
        if manifest.is_none() && !current_folder.ancestors().any(|folder| folder.join("Cargo.toml").is_file()) {
            return Ok(Self { current_folder, ..Self::default() });
        }
        let mut command = MetadataCommand::new();
        manifest.iter().fold(command.no_deps(), |command, path| command.manifest_path(path));
        let metadata = command.exec().map_err(|cause| match cause {
            cargo_metadata::Error::CargoMetadata { stderr } => {
                anyhow!("{}", stderr.trim().trim_start_matches("error: "))
            }
            other => anyhow!("cannot ask Cargo about the workspace: {other}"),
        })?;
        let member = |package: &cargo_metadata::Package| {
            let root = package.manifest_path.parent()?.as_std_path();
            let for_build = package.dependencies.iter().filter(|dependency| dependency.kind == DependencyKind::Build);
            Some(Member {
                name: package.name.to_string(),
                version: package.version.to_string(),
                root: real(root),
                metadata: package.metadata.clone(),
                build_dependencies: for_build.map(|dependency| dependency.name.clone()).collect(),
                dependencies: package
                    .dependencies
                    .iter()
                    .map(|used| (used.name.clone(), used.path.clone().map(Into::into)))
                    .collect(),
            })
        };
        Ok(Self {
            members: metadata.packages.iter().filter_map(member).collect(),
            metadata: metadata.workspace_metadata,
            build_folder: Some(metadata.build_directory.unwrap_or(metadata.target_directory).into()),
            lock_file: Some(metadata.workspace_root.join("Cargo.lock").into()),
            current_folder: if manifest.is_some() { metadata.workspace_root.into() } else { current_folder },
        })
    }

    /// The folders that stand for its own packages.
    pub fn roots(&self) -> impl Iterator<Item = &Path> {
        self.members.iter().map(|member| member.root.as_path()).chain([self.current_folder.as_path()])
    }

    /// Tells whether a build is this workspace's. Its build folder may serve others too.
    pub fn owner(&self) -> impl Fn(&BuildRecord) -> bool {
        let lock = self
            .lock_file
            .as_ref()
            .and_then(|path| std::fs::read_to_string(path).ok())
            .unwrap_or_default()
            .replace('\r', "");
        move |build| {
            let (request, root) = (&build.request, real(&build.request.root));
            let is_locked =
                || lock.contains(&format!("\nname = \"{}\"\nversion = \"{}\"\n", request.package, request.version));
            let is_namesake = || {
                self.members.iter().any(|member| member.name == request.package && member.version == request.version)
            };
            self.roots().any(|own| own == root)
                || (request.caller == Caller::BuildScript && is_locked() && !is_namesake())
        }
    }

    /// All of its recorded builds, the newest first. A build script's stamp stands in for a record that is lost.
    pub fn builds(&self, store: &Store) -> Vec<BuildRecord> {
        let indexed = |folder: &Path| {
            let ids = store.index(builds_in(folder)).members(Kind::Build);
            ids.into_iter().filter_map(|(id, _)| BuildRecord::load(store, id))
        };
        let mut builds: Vec<_> = self.roots().flat_map(indexed).collect();
        // Where its own packages were built with `--target-dir`, so were its dependencies.
        let used = builds.iter().filter_map(|build| build_folders(build.request.cargo_out_dir()?).next());
        let folders: BTreeSet<PathBuf> = used.chain(self.build_folder.as_deref()).map(real).collect();
        for folder in &folders {
            // A build folder that was copied here holds the stamps of another place.
            let is_in_place = |build: &BuildRecord| real(&build.request.out_dir).starts_with(folder);
            builds.extend(
                Stamp::all_in(folder).iter().filter_map(Stamp::record).filter(is_in_place).chain(indexed(folder)),
            );
        }
        builds.retain(self.owner());
        builds.sort_by_key(|build| (std::cmp::Reverse(build.started), build.id()));
        let mut seen = HashSet::new();
        builds.retain(|build| seen.insert(build.id()));
        builds
    }

    /// Whether a package has stopped making this build.
    pub fn has_dropped(&self, build: &BuildRecord) -> bool {
        let has_no_helper =
            |member: &Member| member.root == real(&build.request.root) && member.build_dependencies.is_empty();
        build.request.caller == Caller::BuildScript && (build.is_retired() || self.members.iter().any(has_no_helper))
    }

    /// What each package's build script did when it last ran, in whichever profile, and every compile by hand.
    pub fn latest_builds(&self, store: &Store) -> Vec<BuildRecord> {
        let mut latest: Vec<BuildRecord> = Vec::new();
        for build in self.builds(store).into_iter().filter(|build| !self.has_dropped(build)) {
            let is_script = |build: &BuildRecord| build.request.caller == Caller::BuildScript;
            let outdates = |newer: &BuildRecord| {
                is_script(newer) && newer.request.root == build.request.root && newer.process != build.process
            };
            if !is_script(&build) || !latest.iter().any(outdates) {
                latest.push(build);
            }
        }
        latest
    }
}

fn real(path: &Path) -> PathBuf {
    path.canonicalize().unwrap_or_else(|_| path.to_owned())
}
