//! A file's identity: what the system says of it without its content being read.

use std::fs::Metadata;
use std::path::Path;
use std::time::{Duration, SystemTime};

/// File systems round times by up to this much, so a file changed more recently could change again unseen.
const TIME_RESOLUTION: Duration = Duration::from_secs(2);

/// Every write gives a file another identity, whatever the writer does to its modification time. That is sure only where
/// `HAS_CHANGE_TIMES` holds. Elsewhere an identity serves within one build, and never in place of reading a file.
///
/// The `Debug` output is hashed into a stored name, so the fields' names and their order must stay as they are.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Identity {
    /// The device and the inode.
    pub inode: (u64, u64),
    pub size: u64,
    modified: SystemTime,
    /// When the inode last changed. On Unix, programs cannot set it.
    changed: SystemTime,
    pub is_file: bool,
    pub is_folder: bool,
}

impl Identity {
    /// The identity of what a path leads to, or `None` if it leads to nothing.
    pub fn of(path: &Path) -> Option<Self> {
        system::identity_of(path)
    }

    pub fn from_metadata(metadata: &Metadata) -> Option<Self> {
        Some(Self {
            inode: system::device_and_inode(metadata),
            size: metadata.len(),
            modified: metadata.modified().ok()?,
            changed: system::change_time(metadata)?,
            is_file: metadata.is_file(),
            is_folder: metadata.is_dir(),
        })
    }

    /// Whether its last change was so long before `time` that any later one must give it another identity.
    pub fn was_settled_at(&self, time: SystemTime) -> bool {
        time.duration_since(self.changed).is_ok_and(|age| age > TIME_RESOLUTION)
    }

    /// The modification time in whole seconds, which is how gcc compares it.
    pub fn modified_second(&self) -> u64 {
        since_epoch(self.modified).as_secs()
    }

    /// What [`digest`] takes from it.
    fn numbers(&self) -> [u64; 5] {
        let (device, inode) = self.inode;
        let modified = since_epoch(self.modified).as_nanos() as u64;
        let changed = since_epoch(self.changed).as_nanos() as u64;
        [device, inode, self.size, modified, changed]
    }
}

/// One number for the identities of some files, any of which may be missing.
pub fn digest(identities: impl IntoIterator<Item = Option<Identity>>) -> u64 {
    /// 2^64 divided by the golden ratio, the usual multiplier for mixing bits.
    const MULTIPLIER: u64 = 0x9e37_79b9_7f4a_7c15;
    let mut hash: u64 = 1;
    for identity in identities {
        let numbers = match identity {
            Some(identity) => identity.numbers(),
            None => [0; 5],
        };
        for number in numbers {
            hash = (hash ^ number).wrapping_mul(MULTIPLIER).rotate_left(29);
        }
    }
    hash
}

fn since_epoch(time: SystemTime) -> Duration {
    time.duration_since(SystemTime::UNIX_EPOCH).unwrap_or_default()
}

#[cfg(unix)]
mod system {
    use std::fs::{self, File, Metadata};
    use std::io;
    use std::os::unix::fs::{MetadataExt, OpenOptionsExt};
    use std::path::Path;
    use std::time::{Duration, SystemTime};

    use super::Identity;
    use crate::os::local_disk::is_on_local_disk;

    pub fn identity_of(path: &Path) -> Option<Identity> {
        Identity::from_metadata(&uncached_metadata(path)?)
    }

    /// A network file system answers `stat` from a cache that may be a minute old, but asks its server when a file is
    /// opened. So this opens the file where it can, unless that is on a local disk.
    fn uncached_metadata(path: &Path) -> Option<Metadata> {
        let is_local = |path: &Path, found: &Metadata| is_on_local_disk(path, device_and_inode(found).0);
        match fs::metadata(path) {
            Ok(found) if is_local(path, &found) => return Some(found),
            // A link in a local folder may lead to another file system.
            Err(cause) if is_not_found(&cause) && !path.is_symlink() => {
                let folder = path.parent()?;
                if fs::metadata(folder).is_ok_and(|found| is_local(folder, &found)) {
                    return None;
                }
            }
            _ => {}
        }
        let mut opened = open(path);
        if opened.as_ref().is_err_and(is_not_found) {
            // Such a file system also remembers that a name was missing, until the folder is opened.
            if open(path.parent()?).is_err() {
                return None;
            }
            opened = open(path);
        }
        match opened {
            Ok(file) => file.metadata().ok(),
            Err(cause) if is_not_found(&cause) => None,
            // A program may be run, and a folder entered, by someone who may not read it.
            Err(_) => fs::metadata(path).ok(),
        }
    }

    fn is_not_found(error: &io::Error) -> bool {
        error.kind() == io::ErrorKind::NotFound
    }

    fn open(path: &Path) -> io::Result<File> {
        // A named pipe would otherwise wait for a writer.
        File::options().read(true).custom_flags(libc::O_NONBLOCK | libc::O_NOCTTY).open(path)
    }

    pub fn device_and_inode(metadata: &Metadata) -> (u64, u64) {
        (metadata.dev(), metadata.ino())
    }

    pub fn change_time(metadata: &Metadata) -> Option<SystemTime> {
        let seconds = metadata.ctime().try_into().ok()?;
        let nanoseconds = metadata.ctime_nsec().try_into().ok()?;
        SystemTime::UNIX_EPOCH.checked_add(Duration::new(seconds, nanoseconds))
    }
}

#[cfg(windows)]
mod system {
    use std::fs::{File, Metadata};
    use std::os::windows::fs::OpenOptionsExt;
    use std::os::windows::io::AsRawHandle;
    use std::path::Path;
    use std::time::{Duration, SystemTime};

    use windows_sys::Win32::Storage::FileSystem::{
        FILE_BASIC_INFO, FILE_FLAG_BACKUP_SEMANTICS, FILE_READ_ATTRIBUTES, FileBasicInfo, GetFileInformationByHandleEx,
    };

    use super::Identity;

    /// Windows counts tenths of microseconds from 1601. This many had passed by 1970.
    const TICKS_AT_EPOCH: i64 = 116_444_736_000_000_000;

    /// Only an open file tells its number and its change time.
    pub fn identity_of(path: &Path) -> Option<Identity> {
        let mut options = File::options();
        // Without that flag, a folder cannot be opened.
        options.access_mode(FILE_READ_ATTRIBUTES).custom_flags(FILE_FLAG_BACKUP_SEMANTICS);
        let file = options.open(path).ok()?;
        let mut identity = Identity::from_metadata(&file.metadata().ok()?)?;
        identity.inode = kdump_cache::volume_and_number(&file)?;
        if let Some(changed) = recorded_change_time(&file) {
            identity.changed = identity.changed.max(changed);
        }
        Some(identity)
    }

    /// NTFS keeps one. FAT and some shares do not.
    fn recorded_change_time(file: &File) -> Option<SystemTime> {
        let mut times = FILE_BASIC_INFO::default();
        let size = size_of_val(&times) as u32;
        // SAFETY: the handle is open, and the pointer leads to a value of that class and size. A failure leaves zeros.
        unsafe { GetFileInformationByHandleEx(file.as_raw_handle(), FileBasicInfo, (&raw mut times).cast(), size) };
        let ticks = u64::try_from(times.ChangeTime.checked_sub(TICKS_AT_EPOCH)?).ok()?;
        SystemTime::UNIX_EPOCH.checked_add(Duration::from_nanos(ticks.checked_mul(100)?))
    }

    pub fn device_and_inode(_: &Metadata) -> (u64, u64) {
        (0, 0)
    }

    /// A copy keeps its original's modification time, but was created now.
    pub fn change_time(metadata: &Metadata) -> Option<SystemTime> {
        metadata.modified().ok().max(metadata.created().ok())
    }
}
