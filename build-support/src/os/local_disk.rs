//! Which file systems no other machine can change, so that what the system remembers of their files is true.

use std::path::Path;
use std::sync::Mutex;

use super::threads::locked;

/// `device` is that of the file. When in doubt, it is not local.
pub fn is_on_local_disk(path: &Path, device: u64) -> bool {
    static KNOWN: Mutex<Vec<(u64, bool)>> = Mutex::new(Vec::new());

    let mut known = locked(&KNOWN);
    if let Some(&(_, is_local)) = known.iter().find(|(other, _)| *other == device) {
        return is_local;
    }
    let is_local = has_local_kind(path);
    known.push((device, is_local));
    is_local
}

#[cfg(all(target_os = "linux", target_env = "gnu", target_pointer_width = "64"))]
fn has_local_kind(path: &Path) -> bool {
    use std::os::unix::ffi::OsStrExt;

    // An overlay counts, since its lower layers may not change while it is mounted.
    let local = [
        libc::BTRFS_SUPER_MAGIC,
        libc::EXT4_SUPER_MAGIC,
        libc::OVERLAYFS_SUPER_MAGIC,
        libc::TMPFS_MAGIC,
        libc::XFS_SUPER_MAGIC,
    ];
    let Ok(path) = std::ffi::CString::new(path.as_os_str().as_bytes()) else { return false };
    // SAFETY: a zeroed `statfs` is valid, and both pointers outlive the call.
    unsafe {
        let mut found: libc::statfs = std::mem::zeroed();
        libc::statfs(path.as_ptr(), &mut found) == 0 && local.contains(&found.f_type)
    }
}

#[cfg(not(all(target_os = "linux", target_env = "gnu", target_pointer_width = "64")))]
fn has_local_kind(_: &Path) -> bool {
    false
}
