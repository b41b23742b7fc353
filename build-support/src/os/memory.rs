//! How much memory is free, as Linux and Windows report it.

use std::fs;
use std::path::Path;

/// The names under which one version of control groups gives its figures.
struct CgroupVersion {
    mount: &'static str,
    limit_file: &'static str,
    usage_file: &'static str,
    /// The line of `memory.stat` that counts cached files, which the kernel drops when it needs the memory.
    reclaimable_label: &'static str,
}

const VERSION_1: CgroupVersion = CgroupVersion {
    mount: "sys/fs/cgroup/memory",
    limit_file: "memory.limit_in_bytes",
    usage_file: "memory.usage_in_bytes",
    reclaimable_label: "total_inactive_file ",
};

const VERSION_2: CgroupVersion = CgroupVersion {
    mount: "sys/fs/cgroup",
    limit_file: "memory.max",
    usage_file: "memory.current",
    reclaimable_label: "inactive_file ",
};

/// The bytes that new processes can take, within the machine and every control group that holds this process.
pub fn available() -> Option<u64> {
    #[cfg(windows)]
    if let Some(bytes) = available_on_windows() {
        return Some(bytes);
    }
    available_under(Path::new("/"))
}

#[cfg(windows)]
fn available_on_windows() -> Option<u64> {
    use windows_sys::Win32::System::SystemInformation::{GlobalMemoryStatusEx, MEMORYSTATUSEX};
    let mut figures = MEMORYSTATUSEX { dwLength: size_of::<MEMORYSTATUSEX>() as u32, ..Default::default() };
    // SAFETY: the pointer outlives the call, and the value holds its own size.
    let has_answered = unsafe { GlobalMemoryStatusEx(&mut figures) } != 0;
    has_answered.then_some(figures.ullAvailPhys)
}

fn available_under(root: &Path) -> Option<u64> {
    let mut limits = Vec::new();
    if let Some(kibibytes) = read_labelled_number(&root.join("proc/meminfo"), "MemAvailable:") {
        limits.push(kibibytes.saturating_mul(1024));
    }
    let memberships = fs::read_to_string(root.join("proc/self/cgroup")).unwrap_or_default();
    for membership in memberships.lines().filter_map(Membership::parse) {
        let mount = root.join(membership.version.mount);
        // The groups above count too. And a container sees its own group at the top, whatever path it is told.
        for group in membership.group.ancestors() {
            if let Some(bytes) = available_in_group(&mount.join(group), membership.version) {
                limits.push(bytes);
            }
        }
    }
    limits.into_iter().min()
}

/// A control group that holds this process, and can limit its memory.
struct Membership<'a> {
    version: &'static CgroupVersion,
    /// Relative to the version's mount.
    group: &'a Path,
}

impl<'a> Membership<'a> {
    /// Reads a line of `/proc/self/cgroup`, which has the form `ID:CONTROLLERS:GROUP`.
    fn parse(line: &'a str) -> Option<Self> {
        let (_id, rest) = line.split_once(':')?;
        let (controllers, group) = rest.split_once(':')?;
        let version = match controllers {
            "memory" => &VERSION_1,
            "" => &VERSION_2,
            _ => return None,
        };
        Some(Self { version, group: Path::new(group.trim_start_matches('/')) })
    }
}

/// Returns `None` for a group that has no limit.
fn available_in_group(folder: &Path, version: &CgroupVersion) -> Option<u64> {
    let limit = read_number(&folder.join(version.limit_file))?;
    let usage = read_number(&folder.join(version.usage_file)).unwrap_or(0);
    let reclaimable = read_labelled_number(&folder.join("memory.stat"), version.reclaimable_label).unwrap_or(0);
    Some(limit.saturating_sub(usage.saturating_sub(reclaimable)))
}

fn read_number(file: &Path) -> Option<u64> {
    fs::read_to_string(file).ok()?.lines().find_map(leading_number)
}

/// The number that follows a label at the start of one of a file's lines.
fn read_labelled_number(file: &Path, label: &str) -> Option<u64> {
    let text = fs::read_to_string(file).ok()?;
    text.lines().filter_map(|line| line.strip_prefix(label)).find_map(leading_number)
}

fn leading_number(text: &str) -> Option<u64> {
    text.split_whitespace().next()?.parse().ok()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn available_with(files: &[(&str, &str)]) -> Option<u64> {
        let root = tempfile::TempDir::new().unwrap();
        for (name, text) in [("proc/meminfo", "MemTotal: 9 kB\nMemAvailable:    8 kB\n")].iter().chain(files) {
            let path = root.path().join(name);
            fs::create_dir_all(path.parent().unwrap()).unwrap();
            fs::write(path, text).unwrap();
        }
        available_under(root.path())
    }

    #[test]
    fn the_tightest_limit_counts() {
        assert_eq!(available_with(&[]), Some(8192));
        let version_2 = [
            ("proc/self/cgroup", "0::/ci/job\n"),
            ("sys/fs/cgroup/ci/job/memory.max", "max\n"),
            ("sys/fs/cgroup/ci/memory.max", "5000\n"),
            ("sys/fs/cgroup/ci/memory.current", "3000\n"),
            ("sys/fs/cgroup/ci/memory.stat", "anon 1\ninactive_file 1000\n"),
        ];
        assert_eq!(available_with(&version_2), Some(3000));
        let version_1 =
            [("proc/self/cgroup", "4:memory:/docker/1\n"), ("sys/fs/cgroup/memory/memory.limit_in_bytes", "700\n")];
        assert_eq!(available_with(&version_1), Some(700));
    }
}
