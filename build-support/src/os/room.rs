//! Whether the temporary folder has room. Some of NVIDIA's tools report success after a write has failed.

use std::io::{self, Write};
use std::path::Path;
use std::sync::Mutex;
use std::time::Instant;

use super::threads::locked;

/// With fewer bytes free, a tool's write may have failed.
const NEARLY_FULL: u64 = 64 << 10;

/// When any step last saw the folder nearly full.
///
/// All steps share this, because one that fails frees room as it ends, and so would hide the shortage from the others.
static LAST_SHORTAGE: Mutex<Option<Instant>> = Mutex::new(None);

/// Measures the free space, and remembers if there is too little.
pub fn sample(folder: &Path) {
    if free_bytes(folder).is_some_and(|free| free < NEARLY_FULL) {
        record_shortage();
    }
}

pub fn was_short_since(start: Instant) -> bool {
    locked(&LAST_SHORTAGE).is_some_and(|seen| seen >= start)
}

/// Tries to write in a folder, and returns a message for the user if that fails. Unlike a sample, this sees quotas too.
pub fn refusal(folder: &Path) -> Option<String> {
    let Err(cause) = write_one_block(folder) else { return None };
    record_shortage();
    Some(format!(
        "cannot write in the temporary folder {}: {cause}. Make room there, or set {} to another",
        std::env::temp_dir().display(),
        super::platform::TEMPORARY_VARIABLES.join(" and ")
    ))
}

fn write_one_block(folder: &Path) -> io::Result<()> {
    let mut file = tempfile::tempfile_in(folder)?;
    file.write_all(&[0; 4096])
}

fn record_shortage() {
    *locked(&LAST_SHORTAGE) = Some(Instant::now());
}

#[cfg(unix)]
fn free_bytes(folder: &Path) -> Option<u64> {
    let path = std::ffi::CString::new(folder.as_os_str().as_encoded_bytes()).ok()?;
    // SAFETY: a zeroed `statvfs` is valid.
    let mut figures: libc::statvfs = unsafe { std::mem::zeroed() };
    // SAFETY: both pointers outlive the call.
    let status = unsafe { libc::statvfs(path.as_ptr(), &mut figures) };
    // Some file systems give no figures at all.
    if status != 0 || figures.f_blocks == 0 {
        return None;
    }
    // SAFETY: the call has no arguments.
    let is_root = unsafe { libc::geteuid() } == 0;
    // Only root may use the blocks that are kept in reserve.
    let blocks = if is_root { figures.f_bfree } else { figures.f_bavail };
    u64::try_from(u128::from(blocks) * u128::from(figures.f_frsize)).ok()
}

#[cfg(windows)]
fn free_bytes(folder: &Path) -> Option<u64> {
    use std::os::windows::ffi::OsStrExt;
    use std::ptr::null_mut;

    use windows_sys::Win32::Storage::FileSystem::GetDiskFreeSpaceExW;

    let path: Vec<u16> = folder.as_os_str().encode_wide().chain([0]).collect();
    let mut free = 0;
    // SAFETY: the path ends in a NUL, and the figures that are not wanted may be null.
    let has_answered = unsafe { GetDiskFreeSpaceExW(path.as_ptr(), &mut free, null_mut(), null_mut()) } != 0;
    has_answered.then_some(free)
}
