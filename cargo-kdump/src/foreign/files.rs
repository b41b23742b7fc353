//! Finding the modules in a file or a folder. Files are told apart by their content, and never by their names.

use std::collections::HashMap;
use std::fs::File;
use std::io::Read;
use std::ops::Range;
use std::path::Path;

use anyhow::{Context as _, Result, bail, ensure};
use object::read::archive::ArchiveFile;
use object::{FileKind, Object, ObjectSection};

use super::embedded;
use super::image::{FileBytes, Image, Module, PTX_START, arch_of_ptx};
use crate::binary::code_object::is_code_object;
use crate::binary::cubin::is_cubin;
use crate::binary::fatbin::{self, Fatbin};
use crate::binary::offload_bundle::{self, COMPRESSED_MAGIC, is_bundle};
use kdump_build::internal::os::RealPath;

/// The largest file. NVIDIA's largest libraries have a tenth of it.
const MAX_FILE: u64 = 8 << 30;
/// The most files in a folder and below it.
const MAX_FILES: usize = 200_000;
/// The sections in which nvcc and clang put fatbins. The second is for relocatable code.
const FATBIN_SECTIONS: [&str; 2] = [".nv_fatbin", "__nv_relfatbin"];
/// The one in which clang puts HIP's bundles.
const BUNDLE_SECTION: &str = ".hip_fatbin";
/// The starts of the names of those that may hold GPU code among other data. Windows cuts a name to eight letters.
const DATA_SECTIONS: [&str; 4] = [".rodata", ".rdata", ".nv_fatb", "__nv_rel"];

#[derive(Clone, Copy, PartialEq)]
enum Kind {
    /// PTX, a cubin or a code object.
    Image,
    Fatbin,
    Bundle,
    /// An object, a shared library or a program.
    HostCode,
    StaticLibrary,
}

fn kind_of(start: &[u8]) -> Option<Kind> {
    if is_cubin(start) || is_code_object(start) {
        Some(Kind::Image)
    } else if is_bundle(start) {
        Some(Kind::Bundle)
    } else if start.starts_with(&object::elf::ELFMAG) || is_for_windows(start) {
        Some(Kind::HostCode)
    } else if start.starts_with(&fatbin::MAGIC) {
        Some(Kind::Fatbin)
    } else if start.starts_with(&object::archive::MAGIC) {
        Some(Kind::StaticLibrary)
    } else {
        arch_of_ptx(start).map(|_| Kind::Image)
    }
}

fn is_for_windows(start: &[u8]) -> bool {
    matches!(FileKind::parse(start), Ok(FileKind::Coff | FileKind::CoffBig | FileKind::Pe64))
}

/// It is an error if there are none.
pub fn modules_in(path: &Path) -> Result<Vec<Module>> {
    let metadata = path.metadata()?;
    let mut found = Found::default();
    if metadata.is_dir() {
        found.add_folder(path)?;
        ensure!(!found.modules.is_empty(), "no file in that folder has GPU code");
        return Ok(found.modules);
    }
    ensure!(metadata.is_file(), "it is not a file or a folder");
    let start = start_of(path)?;
    if kind_of(&start).is_none() {
        bail!("it has no GPU code: {}", describe_other(&start));
    }
    found.add_file(path, &stem_of(Path::new(path.file_name().unwrap_or_default())))?;
    ensure!(!found.modules.is_empty(), "it has no GPU code, only code for the host");
    Ok(found.modules)
}

fn describe_other(start: &[u8]) -> &'static str {
    match start {
        [] => "it is empty",
        [b'{', ..] => "it is JSON; a baseline that `check --save` wrote has only figures, for `check`",
        [b'P', b'K', ..] => "it is a zip, as wheels and GitHub's artifacts are; unzip it first",
        _ if start.starts_with(&object::archive::THIN_MAGIC) => {
            "it only names its members; give those, or their folder"
        }
        _ => {
            "it is no PTX, cubin, fatbin, code object, bundle, object, library or program, nor a .tar.zst that `export` wrote"
        }
    }
}

fn start_of(path: &Path) -> Result<Vec<u8>> {
    let mut start = Vec::new();
    File::open(path)?.take(PTX_START as u64).read_to_end(&mut start)?;
    Ok(start)
}

/// A relative path without its endings, such as those of `a.sm_80.ptx` and `liba.so.1`.
fn stem_of(path: &Path) -> String {
    let name = path.file_name().unwrap_or_default().to_string_lossy();
    let before_marks = [".sm_", ".gfx", ".so."].iter().filter_map(|mark| name.find(mark)).min().filter(|&end| end > 0);
    let stem = before_marks.map_or_else(|| path.with_extension(""), |end| path.with_file_name(&name[..end]));
    stem.to_string_lossy().into_owned()
}

#[derive(Default)]
struct Found {
    modules: Vec<Module>,
    /// The index of the module that files of one name are gathered in, such as `a.ptx` and `a.cubin`.
    by_stem: HashMap<String, usize>,
}

/// Some bytes of a file, and the name for the modules in them.
struct Piece<'a> {
    path: &'a Path,
    file: &'a FileBytes,
    place: Range<usize>,
    name: &'a str,
}

impl Found {
    fn add_folder(&mut self, folder: &Path) -> Result<()> {
        let entries = walkdir::WalkDir::new(folder).sort_by_file_name().into_iter().take(MAX_FILES + 1);
        let entries = entries.collect::<Result<Vec<_>, _>>()?;
        ensure!(entries.len() <= MAX_FILES, "it holds over {MAX_FILES} files; name the folder with the GPU code");
        let real_folder = folder.real_path()?;
        for entry in entries.iter().filter(|entry| entry.path().is_file()) {
            let path = entry.path();
            // A shared library comes with links to it, and is to count once.
            if entry.path_is_symlink() && path.real_path()?.starts_with(&real_folder) {
                continue;
            }
            let relative = path.strip_prefix(folder)?;
            self.add_file(path, &stem_of(relative)).with_context(|| format!("in {}", relative.display()))?;
        }
        Ok(())
    }

    fn add_file(&mut self, path: &Path, name: &str) -> Result<()> {
        if kind_of(&start_of(path)?).is_none() {
            return Ok(());
        }
        ensure!(path.metadata()?.len() <= MAX_FILE, "it is past the limit of {} GiB", MAX_FILE >> 30);
        let file = FileBytes::new(std::fs::read(path)?);
        let whole = Piece { path, file: &file, place: 0..file.len(), name };
        if kind_of(&file) == Some(Kind::StaticLibrary) { self.add_members(&whole) } else { self.add_piece(&whole) }
    }

    fn add_members(&mut self, library: &Piece<'_>) -> Result<()> {
        const DAMAGED: &str = "the library is damaged";
        let bytes = library.file.as_slice();
        for member in ArchiveFile::parse(bytes).context(DAMAGED)?.members() {
            let member = member.context(DAMAGED)?;
            let length = member.data(bytes).context(DAMAGED)?.len();
            let start = member.file_range().0 as usize;
            let name = String::from_utf8_lossy(member.name());
            let piece = Piece { place: start..start + length, name: &stem_of(Path::new(&*name)), ..*library };
            self.add_piece(&piece).with_context(|| format!("in {name}"))?;
        }
        Ok(())
    }

    fn add_piece(&mut self, piece: &Piece<'_>) -> Result<()> {
        match kind_of(&piece.file[piece.place.clone()]) {
            Some(Kind::Image) => {
                if let Some(image) = Image::bare(piece.file, piece.place.clone())? {
                    self.add_bare_image(image, piece);
                }
            }
            Some(Kind::Fatbin) => self.add_fatbins(piece)?,
            Some(Kind::Bundle) => self.add_bundles(piece)?,
            Some(Kind::HostCode) => self.add_host_code(piece)?,
            Some(Kind::StaticLibrary) | None => {}
        }
        Ok(())
    }

    fn add_bare_image(&mut self, image: Image, piece: &Piece<'_>) {
        let namesake = self.by_stem.get(piece.name).map(|&index| &mut self.modules[index]);
        if let Some(module) = namesake.filter(|module| module.image(&image.member.arch, image.member.stage).is_none()) {
            module.images.push(image);
        } else {
            self.by_stem.insert(piece.name.to_owned(), self.modules.len());
            self.modules.push(Module { name: piece.name.to_owned(), path: piece.path.to_owned(), images: vec![image] });
        }
    }

    fn add_fatbins(&mut self, piece: &Piece<'_>) -> Result<()> {
        for fatbin in Fatbin::read_all(&piece.file[..piece.place.end], piece.place.start)? {
            self.add_fatbin(fatbin, piece);
        }
        Ok(())
    }

    /// A second image for the same architecture begins another module.
    fn add_fatbin(&mut self, fatbin: Fatbin, piece: &Piece<'_>) {
        let is_among_others = piece.place.len() < piece.file.len() && !fatbin.source.contains(' ');
        let source = Path::new(&fatbin.source).file_stem().filter(|_| is_among_others);
        let name = source.map_or(piece.name.into(), |stem| stem.to_string_lossy());
        let first = self.modules.len();
        for member in fatbin.members {
            if self.modules[first..].last().is_none_or(|module| module.image(&member.arch, member.stage).is_some()) {
                self.modules.push(Module { name: name.to_string(), path: piece.path.to_owned(), images: Vec::new() });
            }
            if let Some(module) = self.modules.last_mut() {
                module.images.push(Image::new(piece.file, member));
            }
        }
    }

    /// The linker puts the bundles of all objects into one section, with zeros between them.
    fn add_bundles(&mut self, piece: &Piece<'_>) -> Result<()> {
        let mut start = piece.place.start;
        while is_bundle(&piece.file[start..piece.place.end]) {
            let end = self.add_bundle(&Piece { place: start..piece.place.end, ..*piece })?;
            start = end + piece.file[end..piece.place.end].iter().take_while(|&&byte| byte == 0).count();
        }
        Ok(())
    }

    /// Adds the bundle with which a piece starts, and gives its end.
    fn add_bundle(&mut self, piece: &Piece<'_>) -> Result<usize> {
        let start = piece.place.start;
        if piece.file[start..].starts_with(COMPRESSED_MAGIC) {
            let unpacked = offload_bundle::unpack(&piece.file[piece.place.clone()])?;
            let file = FileBytes::new(unpacked.bytes);
            self.add_bundle(&Piece { file: &file, place: 0..file.len(), ..*piece })?;
            return Ok(start + unpacked.packed_size);
        }
        let entries = offload_bundle::entries(&piece.file[..piece.place.end], start)?;
        let mut images = Vec::new();
        for place in entries.iter().filter(|&place| is_code_object(&piece.file[place.clone()])) {
            images.extend(Image::bare(piece.file, place.clone())?);
        }
        if !images.is_empty() {
            self.modules.push(Module { name: piece.name.to_owned(), path: piece.path.to_owned(), images });
        }
        Ok(entries.iter().map(|place| place.end).fold(start + 1, usize::max))
    }

    fn add_host_code(&mut self, piece: &Piece<'_>) -> Result<()> {
        const DAMAGED: &str = "its ELF headers are damaged, or it is cut short";
        let bytes = &piece.file[piece.place.clone()];
        let file = match object::File::parse(bytes) {
            // Any file may begin with the two bytes that mark an object for Windows.
            Err(_) if is_for_windows(bytes) => return Ok(()),
            parsed => parsed.context(DAMAGED)?,
        };
        for section in file.sections() {
            let (Ok(name), Some((offset, _))) = (section.name(), section.file_range()) else { continue };
            let holds_fatbins = FATBIN_SECTIONS.contains(&name);
            if !holds_fatbins && name != BUNDLE_SECTION && !DATA_SECTIONS.iter().any(|start| name.starts_with(start)) {
                continue;
            }
            let length = section.data().context(DAMAGED)?.len();
            let start = piece.place.start.saturating_add(offset as usize).min(piece.place.end);
            let section = Piece { place: start..start + length, ..*piece };
            if holds_fatbins {
                self.add_fatbins(&section)?;
            } else if name == BUNDLE_SECTION {
                self.add_bundles(&section)?;
            } else {
                self.add_embedded(&section);
            }
        }
        Ok(())
    }

    /// Among other data, what only looks like GPU code is no error.
    fn add_embedded(&mut self, data: &Piece<'_>) {
        let bytes = &data.file[..data.place.end];
        let mut free_from = data.place.start;
        for start in embedded::starts(bytes, data.place.start) {
            if start < free_from {
                continue;
            }
            if let Ok(fatbin) = Fatbin::read(bytes, start) {
                free_from = fatbin.end;
                self.add_fatbin(fatbin, data);
            } else if is_bundle(&bytes[start..]) {
                free_from = self.add_bundle(&Piece { place: start..data.place.end, ..*data }).unwrap_or(start);
            } else if let Some(place) = embedded::image_at(bytes, start)
                && let Ok(Some(image)) = Image::bare(data.file, place.clone())
            {
                free_from = place.end;
                self.modules.push(Module {
                    name: data.name.to_owned(),
                    path: data.path.to_owned(),
                    images: vec![image],
                });
            }
        }
    }
}
