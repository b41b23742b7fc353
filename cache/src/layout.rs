//! Where things are on disk.
//!
//! ```text
//! CACHEDIR.TAG
//! v1/{blobs,lists,steps,units,builds,notes}/ab/ab12…   entries, named by hash
//! v1/index/cd/cd34…/units-ab12…                  sets of entries
//! v1/{locks,leases,tmp}/                         short-lived files
//! v1/usage                                       size and counters
//! ```

use std::fs;
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use crate::error::At;
use crate::{Hash, Result};

const VERSION: &str = "v1";
const TAG_FILE: &str = "CACHEDIR.TAG";
const TAG: &str = "Signature: 8a477f597d28d172789f06886806bc55\n\
                   # This folder is a kdump cache. Backups can skip it: https://bford.info/cachedir/\n";

/// What an entry is.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[non_exhaustive]
pub enum Kind {
    /// Bytes under their own hash. Kept while a unit links to them.
    Blob,
    /// The pieces of a blob that is stored in pieces, under the hash of the whole. Kept while a unit links to it.
    List,
    /// The record of one run of one tool, under the hash of its inputs. Kept while a unit links to it.
    Step,
    /// A record that links to steps and blobs. Units are what eviction chooses among.
    Unit,
    /// The record of one package's build. It keeps nothing alive.
    Build,
    /// A record that only saves time, such as the hash of a large file.
    Note,
}

impl Kind {
    /// Every kind.
    pub(crate) const ALL: [Kind; 6] = [Kind::Blob, Kind::List, Kind::Step, Kind::Unit, Kind::Build, Kind::Note];

    /// The name of the folder that holds this kind.
    #[doc(hidden)]
    pub fn folder(self) -> &'static str {
        match self {
            Kind::Blob => "blobs",
            Kind::List => "lists",
            Kind::Step => "steps",
            Kind::Unit => "units",
            Kind::Build => "builds",
            Kind::Note => "notes",
        }
    }

    pub(crate) fn from_folder(name: &str) -> Option<Self> {
        Self::ALL.into_iter().find(|kind| kind.folder() == name)
    }

    /// The name of an entry of this kind.
    pub fn link(self, hash: Hash) -> Link {
        Link { kind: self, hash }
    }
}

/// The full name of an entry.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Link {
    /// What it is.
    pub kind: Kind,
    /// Its name among its kind.
    pub hash: Hash,
}

/// An entry as a listing finds it.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct Entry {
    /// Its name.
    pub link: Link,
    /// Its length in bytes.
    pub size: u64,
    /// When it was last written or used.
    pub used: SystemTime,
}

#[derive(Debug)]
pub(crate) struct Layout {
    pub root: PathBuf,
    /// The root's mode if a group may write there. New files and folders copy it, whatever the umask.
    #[cfg_attr(not(unix), allow(dead_code))]
    shared_mode: Option<u32>,
}

impl Layout {
    pub fn new(root: &Path) -> Self {
        #[cfg(unix)]
        let mode = fs::metadata(root).ok().map(|root| std::os::unix::fs::MetadataExt::mode(&root));
        #[cfg(not(unix))]
        let mode: Option<u32> = None;
        Self { root: root.to_owned(), shared_mode: mode.filter(|mode| mode & 0o020 != 0).map(|mode| mode & 0o2775) }
    }

    pub fn place(&self, name: &str) -> PathBuf {
        self.root.join(VERSION).join(name)
    }

    pub fn shard(&self, kind: Kind, shard: u8) -> PathBuf {
        self.root.join(format!("{VERSION}/{}/{shard:02x}", kind.folder()))
    }

    pub fn entry(&self, link: Link) -> PathBuf {
        self.shard(link.kind, link.hash.shard()).join(link.hash.to_string())
    }

    pub fn is_cache(&self) -> bool {
        is_our_tag(&self.root.join(TAG_FILE))
            || is_our_tag(&self.place(TAG_FILE))
            || [Kind::Blob, Kind::Step, Kind::Unit].iter().all(|kind| self.place(kind.folder()).is_dir())
    }

    /// Makes the root, private to its user, and its tag.
    pub fn create(&self) -> Result<()> {
        if is_our_tag(&self.root.join(TAG_FILE)) {
            return Ok(());
        }
        if let Some(parent) = self.root.parent() {
            fs::create_dir_all(parent).at("create", parent)?;
        }
        let mut builder = fs::DirBuilder::new();
        #[cfg(unix)]
        std::os::unix::fs::DirBuilderExt::mode(&mut builder, 0o700);
        builder.recursive(true).create(&self.root).at("create", &self.root)?;

        for folder in Kind::ALL.map(|kind| self.place(kind.folder())) {
            self.make_folder(&folder).at("create", &folder)?;
        }

        // A tag beside someone's own files would hide them from backups.
        let foreign = |path: &PathBuf| ![VERSION, TAG_FILE, "lost+found"].iter().any(|name| path.ends_with(name));
        let tag =
            if children(&self.root).iter().any(foreign) { self.place(TAG_FILE) } else { self.root.join(TAG_FILE) };
        if is_our_tag(&tag) { Ok(()) } else { self.publish(&tag, TAG.as_bytes()) }
    }

    /// Runs `create`, making the folder that it creates in if that is missing, or was purged just now.
    pub fn within<T>(&self, folder: &Path, mut create: impl FnMut() -> io::Result<T>) -> io::Result<T> {
        for _ in 0..3 {
            match create() {
                Err(error) if matches!(error.kind(), io::ErrorKind::NotFound | io::ErrorKind::NotADirectory) => {
                    self.make_folder(folder)?;
                }
                other => return other,
            }
        }
        create()
    }

    fn make_folder(&self, folder: &Path) -> io::Result<()> {
        match folder.parent() {
            Some(parent) if folder != self.root => {
                if !parent.is_dir() {
                    self.make_folder(parent)?;
                }
            }
            _ => return Err(io::Error::new(io::ErrorKind::NotFound, "the cache folder was removed")),
        }
        // A file in the place of one of the format's own folders is damage.
        if folder.parent() != Some(&self.root) && folder.is_file() {
            fs::remove_file(folder)?;
        }
        match fs::create_dir(folder) {
            Ok(()) => self.share(folder, 0o2777),
            Err(error) if matches!(error.kind(), io::ErrorKind::AlreadyExists | io::ErrorKind::NotFound) => {}
            Err(error) => return Err(error),
        }
        Ok(())
    }

    #[cfg_attr(not(unix), allow(unused_variables))]
    fn share(&self, path: &Path, mask: u32) {
        #[cfg(unix)]
        if let Some(mode) = self.shared_mode {
            // This fails for another member's file, which that member has shared already.
            let _ = fs::set_permissions(path, std::os::unix::fs::PermissionsExt::from_mode(mode & mask));
        }
    }

    /// Opens a file whose content does not matter, creating it if need be.
    pub fn open(&self, path: &Path) -> Result<fs::File> {
        let open = || fs::OpenOptions::new().write(true).create(true).truncate(false).open(path);
        let file = self.within(path.parent().unwrap_or(&self.root), open).at("create", path)?;
        self.share(path, 0o666);
        Ok(file)
    }

    /// A new file with a random name in one of the folders for short-lived files.
    pub fn temporary(&self, folder: &str) -> Result<tempfile::NamedTempFile> {
        let folder = self.place(folder);
        let mut builder = tempfile::Builder::new();
        builder.prefix("kdump-").rand_bytes(12);
        #[cfg(unix)]
        builder.permissions(std::os::unix::fs::PermissionsExt::from_mode(0o666));
        let file = self.within(&folder, || builder.tempfile_in(&folder)).at("write in", &folder)?;
        self.share(file.path(), 0o666);
        Ok(file)
    }

    /// The files that [`Layout::temporary`] made and nobody removed.
    pub fn temporaries(&self, folder: &str) -> Vec<PathBuf> {
        let mut files = children(&self.place(folder));
        files.retain(|path| file_name(path).starts_with("kdump-"));
        files
    }

    /// Puts a whole file in place by rename. There is no sync: what a crash tears fails its hash.
    pub fn publish(&self, path: &Path, bytes: &[u8]) -> Result<()> {
        let mut file = self.temporary("tmp")?;
        file.as_file_mut().write_all(bytes).at("write", path)?;
        self.put_in_place(file, path)
    }

    pub fn put_in_place(&self, file: tempfile::NamedTempFile, path: &Path) -> Result<()> {
        let mut written = file.into_temp_path();
        if path.is_dir() {
            fs::remove_dir(path).at("replace", path)?;
        }
        self.within(path.parent().unwrap_or(&self.root), || fs::rename(&written, path)).at("write", path)?;
        written.disable_cleanup(true);
        Ok(())
    }
}

fn is_our_tag(path: &Path) -> bool {
    path.is_file() && fs::read(path).is_ok_and(|bytes| bytes == TAG.as_bytes())
}

/// What a folder holds; nothing if it cannot be read.
pub(crate) fn children(folder: &Path) -> Vec<PathBuf> {
    fs::read_dir(folder).into_iter().flatten().flatten().map(|entry| entry.path()).collect()
}

pub(crate) fn file_name(path: &Path) -> &str {
    path.file_name().and_then(|name| name.to_str()).unwrap_or_default()
}

pub(crate) fn modified(path: &Path) -> Option<SystemTime> {
    fs::symlink_metadata(path).and_then(|metadata| metadata.modified()).ok()
}

/// Sets a file's time by the file system's own clock, which any member of a sharing group may do.
#[cfg(unix)]
pub(crate) fn touch(path: &Path) -> bool {
    use std::os::unix::ffi::OsStrExt;
    let Ok(path) = std::ffi::CString::new(path.as_os_str().as_bytes()) else { return false };
    // SAFETY: the path is a C string that outlives the call, and null times mean "now".
    unsafe { libc::utimes(path.as_ptr(), std::ptr::null()) == 0 }
}

#[cfg(not(unix))]
pub(crate) fn touch(path: &Path) -> bool {
    fs::OpenOptions::new().write(true).open(path).and_then(|file| file.set_modified(SystemTime::now())).is_ok()
}
