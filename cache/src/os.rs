//! All that differs between platforms.

#[cfg(not(unix))]
pub(crate) use portable::*;
#[cfg(unix)]
pub(crate) use unix::*;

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

    /// Gives temporary files the permissions of any new file. By default, only their owner could read them.
    pub fn use_ordinary_permissions(builder: &mut tempfile::Builder<'_, '_>) {
        builder.permissions(Permissions::from_mode(0o666));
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

/// The same functions, as far as the standard library alone can provide them.
#[cfg(not(unix))]
mod portable {
    use std::fs::{self, File};
    use std::io;
    use std::path::Path;
    use std::time::SystemTime;

    pub fn mode(_path: &Path) -> Option<u32> {
        None
    }

    pub fn set_mode(_path: &Path, _mode: u32) -> io::Result<()> {
        Ok(())
    }

    pub fn create_private_folder(path: &Path) -> io::Result<()> {
        fs::create_dir_all(path)
    }

    pub fn use_ordinary_permissions(_builder: &mut tempfile::Builder<'_, '_>) {}

    pub fn check_size_limit(_length: usize) -> io::Result<()> {
        Ok(())
    }

    pub fn touch(path: &Path) -> bool {
        let Ok(file) = File::options().write(true).open(path) else { return false };
        file.set_modified(SystemTime::now()).is_ok()
    }

    pub fn is_same_file(_file: &File, path: &Path) -> bool {
        path.exists()
    }
}
