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

#[cfg(windows)]
impl SharedLibrary {
    /// # Safety
    ///
    /// The library's initializers run, and must be sound.
    pub unsafe fn open(name: &CStr) -> Option<Self> {
        use windows_sys::Win32::System::LibraryLoader::{LOAD_LIBRARY_SEARCH_SYSTEM32, LoadLibraryExA};
        // SAFETY: the name ends in a NUL, and the caller vouches for the library.
        let handle =
            unsafe { LoadLibraryExA(name.as_ptr().cast(), std::ptr::null_mut(), LOAD_LIBRARY_SEARCH_SYSTEM32) };
        if handle.is_null() { None } else { Some(Self(handle)) }
    }

    pub fn symbol(&self, name: &CStr) -> Option<*mut c_void> {
        // SAFETY: the handle is open, and the name ends in a NUL.
        let address =
            unsafe { windows_sys::Win32::System::LibraryLoader::GetProcAddress(self.0, name.as_ptr().cast()) };
        address.map(|function| function as *mut c_void)
    }
}
