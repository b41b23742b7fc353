//! All that differs between platforms.

#[cfg(unix)]
pub use unix::*;
#[cfg(windows)]
pub use windows::*;

#[cfg(unix)]
mod unix {
    use std::ffi::CString;
    use std::fs::{self, DirBuilder, File, Permissions};
    use std::io;
    use std::os::unix::ffi::OsStrExt;
    use std::os::unix::fs::{DirBuilderExt, MetadataExt, PermissionsExt};
    use std::path::Path;

    /// A file's permission bits.
    pub fn mode(path: &Path) -> Option<u32> {
        let metadata = fs::metadata(path).ok()?;
        Some(metadata.mode())
    }

    pub fn set_mode(path: &Path, mode: u32) -> io::Result<()> {
        fs::set_permissions(path, Permissions::from_mode(mode))
    }

    /// Creates a folder that only its owner may enter, unless the folder exists.
    pub fn create_private_folder(path: &Path) -> io::Result<()> {
        DirBuilder::new().mode(0o700).recursive(true).create(path)
    }

    /// Performs an operation on a file. Here, it does not matter who else has that open.
    pub fn retry_while_in_use<T>(mut operation: impl FnMut() -> io::Result<T>) -> io::Result<T> {
        operation()
    }

    /// Fails if a file may not be this long, as under `ulimit -f`. The system would kill a process that tried.
    pub fn check_size_limit(length: usize) -> io::Result<()> {
        let mut limit = libc::rlimit { rlim_cur: libc::RLIM_INFINITY, rlim_max: libc::RLIM_INFINITY };
        // SAFETY: the pointer outlives the call.
        unsafe { libc::getrlimit(libc::RLIMIT_FSIZE, &mut limit) };
        if length as libc::rlim_t > limit.rlim_cur {
            return Err(io::Error::from_raw_os_error(libc::EFBIG));
        }
        Ok(())
    }

    /// Sets a file's time to the present, and returns whether that worked.
    ///
    /// The time comes from the file system's own clock, and any member of a group that shares the file may set it so.
    pub fn touch(path: &Path) -> bool {
        let Ok(path) = CString::new(path.as_os_str().as_bytes()) else { return false };
        // SAFETY: the path is a C string that outlives the call, and null times mean "now".
        unsafe { libc::utimes(path.as_ptr(), std::ptr::null()) == 0 }
    }

    /// Whether a path still names the file that was opened.
    pub fn is_same_file(file: &File, path: &Path) -> bool {
        let Ok(opened) = file.metadata() else { return false };
        fs::metadata(path).is_ok_and(|named| named.ino() == opened.ino())
    }
}

#[cfg(windows)]
mod windows {
    use std::fs::{self, File};
    use std::io;
    use std::os::windows::fs::OpenOptionsExt;
    use std::os::windows::io::AsRawHandle;
    use std::path::Path;
    use std::time::{Duration, SystemTime};

    use windows_sys::Win32::Foundation::{ERROR_ACCESS_DENIED, ERROR_SHARING_VIOLATION};
    use windows_sys::Win32::Storage::FileSystem::{
        BY_HANDLE_FILE_INFORMATION, FILE_WRITE_ATTRIBUTES, GetFileInformationByHandle,
    };

    /// The pauses double up to this, and so add up to about two seconds.
    const LONGEST_PAUSE: Duration = Duration::from_millis(1024);

    /// Files take their rights from their folder here.
    pub fn mode(_path: &Path) -> Option<u32> {
        None
    }

    pub fn set_mode(_path: &Path, _mode: u32) -> io::Result<()> {
        Ok(())
    }

    pub fn create_private_folder(path: &Path) -> io::Result<()> {
        fs::create_dir_all(path)
    }

    pub fn check_size_limit(_length: usize) -> io::Result<()> {
        Ok(())
    }

    pub fn touch(path: &Path) -> bool {
        // Other readers' share modes never forbid this kind of access.
        let Ok(file) = File::options().access_mode(FILE_WRITE_ATTRIBUTES).open(path) else { return false };
        file.set_modified(SystemTime::now()).is_ok()
    }

    pub fn is_same_file(file: &File, path: &Path) -> bool {
        File::open(path).is_ok_and(|named| volume_and_number(&named) == volume_and_number(file))
    }

    /// What Unix calls a file's device and inode.
    pub fn volume_and_number(file: &File) -> Option<(u64, u64)> {
        let mut found = BY_HANDLE_FILE_INFORMATION::default();
        // SAFETY: the handle is open, and the pointer outlives the call.
        if unsafe { GetFileInformationByHandle(file.as_raw_handle(), &mut found) } == 0 {
            return None;
        }
        Some((
            found.dwVolumeSerialNumber.into(),
            u64::from(found.nFileIndexHigh) << 32 | u64::from(found.nFileIndexLow),
        ))
    }

    /// Repeats an operation while another process, such as a reader or a virus scanner, has its file open.
    pub fn retry_while_in_use<T>(mut operation: impl FnMut() -> io::Result<T>) -> io::Result<T> {
        let mut pause = Duration::from_millis(1);
        loop {
            match operation() {
                Err(cause) if is_in_use(&cause) && pause <= LONGEST_PAUSE => std::thread::sleep(pause),
                outcome => return outcome,
            }
            pause *= 2;
        }
    }

    /// Access is also denied to a file that is deleted but still open.
    fn is_in_use(error: &io::Error) -> bool {
        error.raw_os_error().is_some_and(|code| [ERROR_ACCESS_DENIED, ERROR_SHARING_VIOLATION].contains(&(code as u32)))
    }
}
