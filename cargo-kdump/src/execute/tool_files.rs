//! Laying out a step's tools in the tree that a worker gets.
//!
//! ```text
//! bin/sh, lib…        a shell, at the paths where a worker with no files of its own looks for one
//! tools/NAME/NAME     each program
//! tools/NAME/lib/     its loader and libraries, so that it uses none of the worker's
//! data/               the tools' other files, such as libdevice
//! ```

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};

use anyhow::{Context as _, Result, bail, ensure};
use kdump_build::internal::broker::Order;
use kdump_build::internal::os::RealPath;
use kdump_build::internal::os::locked;
use kdump_cache::Hash;

use super::program::{FileKind, kind_of, libraries_of};
use crate::remote_api::{Blob, Tree};

pub const SHELL: &str = "/bin/sh";
const DATA_FOLDER: &str = "data";

/// The tools of one kind of step.
#[derive(Default)]
pub struct Toolbox {
    pub tree: Tree,
    /// The words that start each program, by its path on this machine. Their paths lead from a folder in the tree's root.
    pub launchers: HashMap<String, Vec<String>>,
    /// Where each data file and its folder are, by their paths on this machine.
    pub data: HashMap<String, String>,
}

/// All that decides a toolbox.
#[derive(PartialEq, Eq, Hash)]
struct Needs {
    programs: Vec<String>,
    files: Vec<(PathBuf, Hash)>,
    library_path: String,
}

/// A file of this machine's, read once.
#[derive(Clone)]
struct LocalFile {
    blob: Blob,
    hash: Hash,
}

#[derive(Default)]
pub struct Toolboxes(Mutex<HashMap<Needs, Arc<Toolbox>>>);

impl Toolboxes {
    /// Reads and hashes the files the first time, while other steps wait.
    pub fn for_order(&self, order: &Order) -> Result<Arc<Toolbox>> {
        ensure!(!order.is_wrapped, "{} starts another program, which a worker would not have", tool_names(order));
        let needs = Needs {
            programs: order.command.in_order().map(|command| command.program.clone()).collect(),
            files: order.tool_files.clone(),
            library_path: order.library_path.clone(),
        };
        let mut known = locked(&self.0);
        if let Some(toolbox) = known.get(&needs) {
            return Ok(toolbox.clone());
        }
        let toolbox = Arc::new(Packer { needs: &needs, toolbox: Toolbox::default(), read: HashMap::new() }.pack()?);
        known.insert(needs, toolbox.clone());
        Ok(toolbox)
    }
}

/// Such as `opt and llc`.
pub fn tool_names(order: &Order) -> String {
    order.command.in_order().map(|command| command.tool_name()).collect::<Vec<_>>().join(" and ")
}

struct Packer<'a> {
    needs: &'a Needs,
    toolbox: Toolbox,
    /// By their real paths.
    read: HashMap<PathBuf, LocalFile>,
}

impl Packer<'_> {
    fn pack(mut self) -> Result<Toolbox> {
        for program in &self.needs.programs {
            self.add_program(program).with_context(|| format!("{program} cannot be sent"))?;
        }
        for (path, hash) in &self.needs.files {
            let is_packed = path.real_path().is_ok_and(|real| self.read.contains_key(&real));
            if !is_packed {
                // Other code is that of the driver which planned the step.
                let FileKind::Data = kind_of(path)? else { continue };
                self.add_data(path)?;
            }
            // What comes back is stored under a key that has this hash.
            ensure!(self.read_file(path)?.hash == *hash, "{} has changed during the build", path.display());
        }
        self.add_shell().with_context(|| format!("{SHELL} cannot be sent"))?;
        Ok(self.toolbox)
    }

    fn add_program(&mut self, program: &str) -> Result<()> {
        let path = Path::new(program);
        let name = file_name(path);
        let own_file = format!("tools/{name}/{name}");
        let mut words = Vec::new();
        match kind_of(path)? {
            FileKind::Script | FileKind::Data => bail!("it is no program for Linux"),
            FileKind::OtherCode => {}
            FileKind::Dynamic { loader } => {
                let folder = format!("tools/{name}/lib");
                for library in libraries_of(path, &loader, &self.needs.library_path)? {
                    self.add_code(&library.path, &format!("{folder}/{}", library.name))?;
                }
                let own_loader = format!("{folder}/{}", file_name(&loader));
                self.add_code(&loader, &own_loader)?;
                // The empty list matches the program, whose own search path would lead to the worker's libraries.
                let options = ["--inhibit-rpath", "", "--library-path", &format!("../{folder}")];
                words.push(format!("../{own_loader}"));
                words.extend(options.map(String::from));
            }
        }
        self.add_code(path, &own_file)?;
        words.push(format!("../{own_file}"));
        self.toolbox.launchers.insert(program.to_owned(), words);
        Ok(())
    }

    fn add_data(&mut self, path: &Path) -> Result<()> {
        let own_file = format!("{DATA_FOLDER}/{}", file_name(path));
        let blob = self.read_file(path)?.blob;
        self.toolbox.tree.add_data(&own_file, blob);
        self.toolbox.data.insert(path.display().to_string(), format!("../{own_file}"));
        if let Some(folder) = path.parent() {
            self.toolbox.data.insert(folder.display().to_string(), format!("../{DATA_FOLDER}"));
        }
        Ok(())
    }

    fn add_shell(&mut self) -> Result<()> {
        let shell = Path::new(SHELL);
        let mut files = vec![shell.to_owned()];
        if let FileKind::Dynamic { loader } = kind_of(shell)? {
            files.extend(libraries_of(shell, &loader, "")?.into_iter().map(|library| library.path));
            files.push(loader);
        }
        files.iter().try_for_each(|file| self.add_code(file, &file.display().to_string()))
    }

    fn add_code(&mut self, path: &Path, place: &str) -> Result<()> {
        let blob = self.read_file(path)?.blob;
        self.toolbox.tree.add_executable(place, blob);
        Ok(())
    }

    fn read_file(&mut self, path: &Path) -> Result<LocalFile> {
        let unreadable = || format!("cannot read {}", path.display());
        let real = path.real_path().with_context(unreadable)?;
        if let Some(file) = self.read.get(&real) {
            return Ok(file.clone());
        }
        let bytes = std::fs::read(&real).with_context(unreadable)?;
        let file = LocalFile { blob: Blob::of_file(&real, &bytes), hash: Hash::of(&bytes) };
        self.read.insert(real, file.clone());
        Ok(file)
    }
}

fn file_name(path: &Path) -> String {
    path.file_name().unwrap_or_default().display().to_string()
}
