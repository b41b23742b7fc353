//! Where things are on disk, and how files and folders are made there.
//!
//! ```text
//! CACHEDIR.TAG
//! v1/{blobs,packs,lists,steps,units,…}/ab/ab12…        entries, named by hash
//! v1/index/cd/cd34…/units-ab12…                        sets of entries
//! v1/{locks,leases,tmp}/                               short-lived files
//! v1/usage                                             size and counters
//! ```

use std::fs::{self, File};
use std::io::{self, ErrorKind, Write};
use std::path::{Path, PathBuf};

use tempfile::NamedTempFile;

use crate::error::At;
use crate::files::{children, file_name};
use crate::{Kind, Link, Result, os};

const VERSION: &str = "v1";
const TAG_FILE: &str = "CACHEDIR.TAG";
const TAG: &str = "Signature: 8a477f597d28d172789f06886806bc55\n\
                   # This folder is a kdump cache. Backups can skip it: https://bford.info/cachedir/\n";

/// Files are written here, and then renamed into place.
pub(crate) const TEMPORARY_FOLDER: &str = "tmp";
const TEMPORARY_PREFIX: &str = "kdump-";

const GROUP_MAY_WRITE: u32 = 0o020;
/// The bits of a shared root's mode that are ever copied: all but the right of others to write.
const SHARED_BITS: u32 = 0o2775;
/// Of those, folders take all and files take only the rights to read and write.
const FOLDER_BITS: u32 = 0o2777;
const FILE_BITS: u32 = 0o666;

/// How often a folder is made again, if purges keep removing it before a file can be created in it.
const FOLDER_RETRIES: u32 = 3;

#[derive(Debug)]
pub(crate) struct Layout {
    pub root: PathBuf,
    /// The root's mode if a group may write there. New files and folders copy it, whatever the umask.
    shared_mode: Option<u32>,
}

impl Layout {
    pub fn new(root: &Path) -> Self {
        let shared_mode = match os::mode(root) {
            Some(mode) if mode & GROUP_MAY_WRITE != 0 => Some(mode & SHARED_BITS),
            _ => None,
        };
        Self { root: root.to_owned(), shared_mode }
    }

    /// The path of a file or folder inside this version's folder.
    pub fn path(&self, name: &str) -> PathBuf {
        self.root.join(VERSION).join(name)
    }

    pub fn shard(&self, kind: Kind, shard: u8) -> PathBuf {
        self.root.join(format!("{VERSION}/{}/{shard:02x}", kind.folder()))
    }

    pub fn entry(&self, link: Link) -> PathBuf {
        self.shard(link.kind, link.hash.shard()).join(link.hash.to_string())
    }

    pub fn is_cache(&self) -> bool {
        if is_our_tag(&self.root.join(TAG_FILE)) || is_our_tag(&self.path(TAG_FILE)) {
            return true;
        }
        [Kind::Blob, Kind::Step, Kind::Unit].iter().all(|kind| self.path(kind.folder()).is_dir())
    }

    /// Makes the root, private to its user, with a folder for each kind of entry and the tag that backups look for.
    pub fn create(&self) -> Result<()> {
        if is_our_tag(&self.root.join(TAG_FILE)) {
            return Ok(());
        }
        if let Some(parent) = self.root.parent() {
            fs::create_dir_all(parent).at("create", parent)?;
        }
        os::create_private_folder(&self.root).at("create", &self.root)?;
        for kind in Kind::ALL {
            let folder = self.path(kind.folder());
            self.make_folder(&folder).at("create", &folder)?;
        }

        // A tag beside someone's own files would hide them from backups.
        let tag = if self.root_has_foreign_files() { self.path(TAG_FILE) } else { self.root.join(TAG_FILE) };
        if is_our_tag(&tag) {
            return Ok(());
        }
        self.publish(&tag, TAG.as_bytes())
    }

    fn root_has_foreign_files(&self) -> bool {
        let expected = [VERSION, TAG_FILE, "lost+found"];
        children(&self.root).iter().any(|path| !expected.contains(&file_name(path)))
    }

    /// Opens a file whose content does not matter, creating it if need be.
    pub fn open(&self, path: &Path) -> Result<File> {
        let mut options = File::options();
        options.write(true).create(true).truncate(false);
        let file = self.create_in(self.parent_of(path), || options.open(path)).at("create", path)?;
        self.share_with_group(path, FILE_BITS);
        Ok(file)
    }

    /// A new file with a random name in one of the folders for short-lived files.
    pub fn temporary(&self, folder: &str) -> Result<NamedTempFile> {
        let folder = self.path(folder);
        let mut builder = tempfile::Builder::new();
        builder.prefix(TEMPORARY_PREFIX).rand_bytes(12);
        // The crate's own files would stay private to their owner, and marked as temporary on Windows.
        let create = || builder.make_in(&folder, |path| File::create_new(path));
        let file = self.create_in(&folder, create).at("write in", &folder)?;
        self.share_with_group(file.path(), FILE_BITS);
        Ok(file)
    }

    /// The files that [`Layout::temporary`] made and nobody removed.
    pub fn temporaries(&self, folder: &str) -> Vec<PathBuf> {
        let mut files = children(&self.path(folder));
        files.retain(|path| file_name(path).starts_with(TEMPORARY_PREFIX));
        files
    }

    /// Puts a whole file in place by rename. It is not synced: a file that a crash tears fails its hash when read.
    pub fn publish(&self, path: &Path, bytes: &[u8]) -> Result<()> {
        os::check_size_limit(bytes.len()).at("write", path)?;
        let mut file = self.temporary(TEMPORARY_FOLDER)?;
        file.as_file_mut().write_all(bytes).at("write", path)?;
        self.rename_into_place(file, path)
    }

    pub fn rename_into_place(&self, file: NamedTempFile, path: &Path) -> Result<()> {
        let mut written = file.into_temp_path();
        if path.is_dir() {
            fs::remove_dir(path).at("replace", path)?;
        }
        self.create_in(self.parent_of(path), || fs::rename(&written, path)).at("write", path)?;
        written.disable_cleanup(true);
        Ok(())
    }

    fn parent_of<'a>(&'a self, path: &'a Path) -> &'a Path {
        path.parent().unwrap_or(&self.root)
    }

    /// Runs `create`, which makes a file in `folder`. If the folder is missing, or was purged just now, it is made.
    fn create_in<T>(&self, folder: &Path, mut create: impl FnMut() -> io::Result<T>) -> io::Result<T> {
        for _ in 0..FOLDER_RETRIES {
            match os::retry_while_in_use(&mut create) {
                Err(error) if matches!(error.kind(), ErrorKind::NotFound | ErrorKind::NotADirectory) => {
                    self.make_folder(folder)?;
                }
                result => return result,
            }
        }
        create()
    }

    /// Makes a folder and those above it, but never the root.
    fn make_folder(&self, folder: &Path) -> io::Result<()> {
        let parent = match folder.parent() {
            Some(parent) if folder != self.root => parent,
            _ => return Err(io::Error::new(ErrorKind::NotFound, "the cache folder was removed")),
        };
        if !parent.is_dir() {
            self.make_folder(parent)?;
        }
        // A file in the place of one of the format's own folders is damage. Directly in the root, it may be a user's.
        if parent != self.root && folder.is_file() {
            fs::remove_file(folder)?;
        }
        match fs::create_dir(folder) {
            Ok(()) => self.share_with_group(folder, FOLDER_BITS),
            // Another process has just made the folder, or removed its parent.
            Err(error) if matches!(error.kind(), ErrorKind::AlreadyExists | ErrorKind::NotFound) => {}
            Err(error) => return Err(error),
        }
        Ok(())
    }

    /// In a cache that a group shares, gives a file or folder these bits of the root's mode.
    fn share_with_group(&self, path: &Path, bits: u32) {
        if let Some(mode) = self.shared_mode {
            // This fails for another member's file, which that member has shared already.
            let _ = os::set_mode(path, mode & bits);
        }
    }
}

fn is_our_tag(path: &Path) -> bool {
    path.is_file() && fs::read(path).is_ok_and(|bytes| bytes == TAG.as_bytes())
}
