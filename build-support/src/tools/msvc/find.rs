//! Finding cl, and giving it the variables that a developer shell would.

use std::path::{Path, PathBuf};
use std::sync::OnceLock;

use crate::Result;
use crate::error::{bail, utf8};
use crate::model::roots::{self, Roots};
use crate::os::platform;
use crate::tools::probe::Prober;

const GET_MSVC: &str = "Install Visual Studio or its Build Tools with \"Desktop development with C++\", or set \
    NVCC_CCBIN to the path of cl.exe.";

pub const INCLUDE_VARIABLE: &str = "INCLUDE";

pub struct Msvc {
    pub cl: PathBuf,
    /// The folders of its `INCLUDE`.
    include_folders: Vec<PathBuf>,
}

/// What the `cc` crate finds through Visual Studio's installer and the registry.
#[derive(Clone)]
struct Installed {
    cl: PathBuf,
    include_folders: Vec<PathBuf>,
}

impl Msvc {
    /// `named` is the program or its folder, as nvcc's `-ccbin` takes it.
    pub fn find(prober: &Prober<'_>, named: Option<&str>) -> Result<Self> {
        let cl = match named {
            Some(named) => {
                let in_folder = || prober.trail.find_program(&[prober.folder.join(named)], "cl");
                let Some(cl) = prober.locate(Path::new(named), &[]).or_else(in_folder) else {
                    bail!("the host compiler is `{named}`, which is neither a program nor the folder of cl.exe");
                };
                cl
            }
            None => match prober.on_path("cl").or_else(|| Some(installed(prober)?.cl)) {
                Some(cl) => cl,
                None => bail!("nvcc needs Microsoft's compiler, cl.exe, which was not found. {GET_MSVC}"),
            },
        };
        Ok(Self { include_folders: include_folders_for(&cl, prober), cl })
    }

    /// Names its own headers and the Windows SDK's, which are elsewhere in each edition and release.
    pub fn add_roots(&self, roots: &mut Roots) {
        if let Some(toolset) = toolset_of(&self.cl) {
            roots.add(roots::MSVC, toolset);
        }
        let mut above_headers = self.include_folders.iter().flat_map(|folder| folder.ancestors());
        if let Some(kits) = above_headers.find(|folder| folder.ends_with("Windows Kits")) {
            roots.add(roots::WINDOWS_SDK, kits);
        }
    }

    /// The keyed variables, with a portable `INCLUDE` among them.
    pub fn variables(&self, prober: &Prober<'_>, roots: &Roots) -> Result<Vec<(String, String)>> {
        let mut folders = Vec::new();
        for folder in &self.include_folders {
            folders.push(roots.portable(utf8(folder)?));
        }
        let mut variables = prober.environment.keyed()?;
        variables.retain(|(name, _)| name != INCLUDE_VARIABLE);
        variables.push((INCLUDE_VARIABLE.to_owned(), folders.join(";")));
        if let Some(libraries) = self.folder_of_libraries() {
            variables.push(("PATH".to_owned(), roots.portable(utf8(&libraries)?)));
        }
        Ok(variables)
    }

    /// A cl for another processor, such as `Hostx64/arm64/cl.exe`, loads libraries from `Hostx64/x64`.
    fn folder_of_libraries(&self) -> Option<PathBuf> {
        let own = self.cl.parent()?;
        let host = own.parent()?.file_name()?.to_str()?.to_lowercase();
        let native = host
            .strip_prefix("host")
            .filter(|native| own.file_name().is_some_and(|name| !name.eq_ignore_ascii_case(native)))?;
        Some(own.with_file_name(native))
    }

    /// A `PATH` on which nvcc finds this cl, and that is the same in every shell.
    pub fn search_path(&self, prober: &Prober<'_>) -> String {
        let system = prober.environment.path("SYSTEMROOT").unwrap_or(Path::new(r"C:\Windows")).join("System32");
        let folders = [self.cl.parent().map(Path::to_owned), self.folder_of_libraries(), Some(system)];
        folders.iter().flatten().map(|folder| folder.to_string_lossy()).collect::<Vec<_>>().join(";")
    }
}

/// A developer shell has chosen them. Anywhere else they are the compiler's own, the SDK's, and then the user's.
fn include_folders_for(cl: &Path, prober: &Prober<'_>) -> Vec<PathBuf> {
    let given = prober.environment.path(INCLUDE_VARIABLE).map(|list| folders_in(list.as_os_str())).unwrap_or_default();
    if prober.environment.path("VCINSTALLDIR").is_some() {
        return given;
    }
    let mut folders = Vec::new();
    if let Some(toolset) = toolset_of(cl) {
        folders.push(toolset.join("include"));
    }
    if let Some(installed) = installed(prober) {
        // Those of another toolset than this compiler's would not fit it.
        let other_toolset = toolset_of(&installed.cl).filter(|&toolset| Some(toolset) != toolset_of(cl));
        let fits = |folder: &&PathBuf| other_toolset.is_none_or(|other| !folder.starts_with(other));
        folders.extend(installed.include_folders.iter().filter(fits).cloned());
    }
    folders.extend(given);

    let mut distinct = Vec::new();
    for folder in folders {
        if !distinct.contains(&folder) {
            distinct.push(folder);
        }
    }
    distinct
}

/// The `TOOLSET` of `TOOLSET/bin/HOST/TARGET/cl.exe`.
fn toolset_of(cl: &Path) -> Option<&Path> {
    cl.ancestors().nth(3).filter(|bin| bin.ends_with("bin"))?.parent()
}

fn installed(prober: &Prober<'_>) -> Option<Installed> {
    let search = || {
        prober.trail.mark_gap();
        let tool = cc::windows_registry::find_tool(&platform::own_triple(), "cl.exe")?;
        let command = tool.to_command();
        let list = command.get_envs().find(|(name, _)| *name == INCLUDE_VARIABLE).and_then(|(_, list)| list);
        let include_folders = list.map(folders_in).unwrap_or_default();
        Some(Installed { cl: tool.path().to_owned(), include_folders })
    };
    prober.memos.of_type::<OnceLock<Option<Installed>>>().get_or_init(search).clone()
}

fn folders_in(list: &std::ffi::OsStr) -> Vec<PathBuf> {
    std::env::split_paths(list).filter(|folder| !folder.as_os_str().is_empty()).collect()
}
