//! Loading a shared library into this process.

use std::ffi::{CStr, c_void};

/// It is never closed, because a GPU's driver starts threads.
pub struct SharedLibrary(*mut c_void);

#[cfg(unix)]
impl SharedLibrary {
    /// # Safety
    ///
    /// The library's initializers run, and must be sound.
    pub unsafe fn open(name: &CStr) -> Option<Self> {
        // SAFETY: the name ends in a NUL, and the caller vouches for the library.
        let handle = unsafe { libc::dlopen(name.as_ptr(), libc::RTLD_NOW) };
        if handle.is_null() { None } else { Some(Self(handle)) }
    }

    pub fn symbol(&self, name: &CStr) -> Option<*mut c_void> {
        // SAFETY: the handle is open, and the name ends in a NUL.
        let address = unsafe { libc::dlsym(self.0, name.as_ptr()) };
        if address.is_null() { None } else { Some(address) }
    }
}

#[cfg(not(unix))]
impl SharedLibrary {
    pub unsafe fn open(_: &CStr) -> Option<Self> {
        None
    }

    pub fn symbol(&self, _: &CStr) -> Option<*mut c_void> {
        None
    }
}
