//! Finding out what a program needs in order to start.

use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use anyhow::{Context as _, Result, bail, ensure};
use object::elf::FileHeader64;
use object::read::elf::{FileHeader, ProgramHeader};
use object::{Endianness, ReadCache};

use crate::network::one_short_line;
use kdump_build::internal::os::RealPath;

pub enum FileKind {
    /// A program that names a loader.
    Dynamic {
        loader: PathBuf,
    },
    /// A program that needs no loader, or a library.
    OtherCode,
    Script,
    Data,
}

/// A shared library, as the loader finds it on this machine.
pub struct Library {
    /// The name by which it is asked for.
    pub name: String,
    pub path: PathBuf,
}

pub fn kind_of(path: &Path) -> Result<FileKind> {
    let file = std::fs::File::open(path).with_context(|| format!("cannot read {}", path.display()))?;
    let content = &ReadCache::new(file);
    if object::ReadRef::read_bytes_at(content, 0, 2) == Ok(b"#!") {
        return Ok(FileKind::Script);
    }
    let Ok(header) = FileHeader64::<Endianness>::parse(content) else { return Ok(FileKind::Data) };
    let endian = header.endian()?;
    for segment in header.program_headers(endian, content)? {
        if let Some(loader) = segment.interpreter(endian, content)? {
            return Ok(FileKind::Dynamic { loader: std::str::from_utf8(loader)?.into() });
        }
    }
    Ok(FileKind::OtherCode)
}

/// `library_path` is the value of `LD_LIBRARY_PATH`.
pub fn libraries_of(program: &Path, loader: &Path, library_path: &str) -> Result<Vec<Library>> {
    let mut command = Command::new(loader);
    // A program's own search path may start from its real folder.
    command.arg("--list").arg(program.real_path()?).stdin(Stdio::null());
    let listed = command.env_clear().env("LD_LIBRARY_PATH", library_path).output()?;
    if !listed.status.success() {
        bail!("its libraries cannot be listed: {}", one_short_line(&String::from_utf8_lossy(&listed.stderr)));
    }
    read_list(&String::from_utf8_lossy(&listed.stdout))
}

/// Reads lines such as `libc.so.6 => /lib/libc.so.6 (0x7f00)`. Those with no arrow are the loader's and the kernel's.
fn read_list(text: &str) -> Result<Vec<Library>> {
    let mut libraries = Vec::new();
    for (name, found) in text.lines().filter_map(|line| line.trim().split_once(" => ")) {
        let Some((path, _address)) = found.rsplit_once(" (") else { bail!("its library {name} is not found") };
        // The loader lists itself so if it was started by another path than the program gives.
        if !name.starts_with('/') {
            ensure!(!name.contains('/'), "it names the library {name} by a relative path");
            libraries.push(Library { name: name.to_owned(), path: path.into() });
        }
    }
    Ok(libraries)
}

#[cfg(test)]
#[test]
fn the_loader_s_list_is_read() {
    let list = "\tlinux-vdso.so.1 (0x1)\n\tlibz.so.1 => /a (b)/libz.so.1 (0x2)\n\t/lib64/ld.so => /lib/ld.so (0x3)\n";
    let libraries = read_list(list).unwrap();
    assert_eq!(libraries.len(), 1);
    assert_eq!((libraries[0].name.as_str(), libraries[0].path.as_path()), ("libz.so.1", Path::new("/a (b)/libz.so.1")));
    assert!(read_list("\tlibz.so.1 => not found\n").is_err());
}
