//! The workspace, and which recorded builds are its latest.

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use anyhow::{Result, anyhow};
use cargo_metadata::MetadataCommand;
use kdump_build::internal::{BuildRecord, Caller, builds_in};
use kdump_cache::{Kind, Store};

use crate::context::Context;

pub struct Member {
    pub name: String,
    pub version: String,
    pub root: PathBuf,
}

/// Outside a Cargo project it has no members, and only the current folder's own compiles.
#[derive(Default)]
pub struct Workspace {
    pub members: Vec<Member>,
    /// Where Cargo keeps the packages' `OUT_DIR`s.
    pub build_folder: Option<PathBuf>,
    lock_file: Option<PathBuf>,
    current_folder: PathBuf,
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
            Some(Member { name: package.name.to_string(), version: package.version.to_string(), root: real(root) })
        };
        Ok(Self {
            members: metadata.packages.iter().filter_map(member).collect(),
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

    /// All of its recorded builds, the newest first.
    pub fn builds(&self, store: &Store) -> Vec<BuildRecord> {
        let indexes = self.roots().chain(self.build_folder.as_deref()).map(builds_in);
        let ids: HashSet<_> =
            indexes.flat_map(|index| store.index(index).members(Kind::Build)).map(|(id, _)| id).collect();
        let mut builds: Vec<_> =
            ids.into_iter().filter_map(|id| BuildRecord::load(store, id)).filter(self.owner()).collect();
        builds.sort_by_key(|build| (std::cmp::Reverse(build.started), build.id()));
        builds
    }

    /// What each package's build script did when it last ran, in whichever profile, and every compile by hand.
    pub fn latest_builds(&self, store: &Store) -> Vec<BuildRecord> {
        let mut latest: Vec<BuildRecord> = Vec::new();
        for build in self.builds(store) {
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
