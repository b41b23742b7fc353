//! The executor that runs tools on this machine.

use std::collections::HashMap;
use std::io;
use std::path::Path;
use std::time::Instant;

use super::executor::{Executor, Exit, Spawn, Wanted};
use crate::Result;
use crate::error::{At, bail, error, utf8};
use crate::model::environment::Environment;
use crate::model::roots::{self, Roots};
use crate::model::step::Command;
use crate::os::capture::Capture;
use crate::os::paths::with_slashes;
use crate::os::scratch::Scratch;
use crate::os::{links, platform, process, room};

pub struct LocalExecutor<'a> {
    pub environment: &'a Environment,
}

impl Executor for LocalExecutor<'_> {
    fn run(&self, spawn: Spawn<'_>) -> Result<Exit> {
        let start = Instant::now();
        let scratch = Scratch::new()?;
        let mut roots = spawn.roots.clone();
        let _links = link_awkward_roots(&mut roots)?;
        roots.named.push((roots::WORK.to_owned(), with_slashes(utf8(&scratch.path)?).into_owned()));
        for (file, bytes) in spawn.inputs {
            scratch.write(file, bytes)?;
        }

        let mut command = self.resolve(spawn.command, &roots, &scratch.path)?;
        let unheard = |cause: io::Error| error!("cannot read what {} prints: {cause}", spawn.command.tool_name());
        let stdout = Capture::begin().map_err(unheard)?;
        let stderr = Capture::begin().map_err(unheard)?;
        command.stdout(stdout.stream().map_err(unheard)?);
        command.stderr(stderr.stream().map_err(unheard)?);
        let ending = process::run(&mut command, spawn.withdrawal, || room::sample(&scratch.path))?;
        if let Some(refusal) = room::refusal(&scratch.path) {
            bail!("{refusal}");
        }

        let mut files = HashMap::new();
        let wanted = match spawn.wanted {
            Wanted::Named(names) => names.into_iter().map(str::to_owned).collect(),
            Wanted::All => scratch.names(),
        };
        for file in wanted {
            if let Some(bytes) = scratch.read(&file) {
                files.insert(file, bytes);
            }
        }
        Ok(Exit {
            ending,
            stdout: stdout.finish().map_err(unheard)?,
            stderr: stderr.finish().map_err(unheard)?,
            files,
            roots,
            was_short_of_room: room::was_short_since(start),
        })
    }
}

impl LocalExecutor<'_> {
    /// The command with this machine's paths.
    fn resolve(&self, portable: &Command, roots: &Roots, scratch: &Path) -> Result<std::process::Command> {
        let mut command = self.environment.command(roots.resolve(&portable.program));
        command.args(portable.args.iter().map(|arg| roots.resolve(arg)));
        for (name, value) in &portable.variables {
            command.env(name, roots.resolve(self.environment.reveal(name, value)?));
        }
        for name in platform::TEMPORARY_VARIABLES {
            command.env(name, scratch);
        }
        command.current_dir(if portable.in_package { &roots.package } else { scratch });
        Ok(command)
    }
}

/// A prefix map cannot express a path with `=` in it, so tools reach such a root through a symlink.
///
/// Gives the folder of the links, which must outlive the run.
fn link_awkward_roots(roots: &mut Roots) -> Result<Option<Scratch>> {
    if !platform::HAS_SYMLINKS || roots.named.iter().all(|(_, folder)| !folder.contains('=')) {
        return Ok(None);
    }
    let holder = Scratch::new()?;
    for (name, folder) in roots.named.iter_mut().filter(|(_, folder)| folder.contains('=')) {
        let link = holder.path.join(name);
        links::symlink(Path::new(folder), &link).at("create", &link)?;
        *folder = utf8(&link)?.to_owned();
    }
    Ok(Some(holder))
}
