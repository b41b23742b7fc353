//! How much memory is free, as Linux reports it.

use std::fs;
use std::path::Path;

/// The bytes that new processes can take, within the machine and every control group that holds this process.
pub fn available() -> Option<u64> {
    available_under(Path::new("/"))
}

fn available_under(root: &Path) -> Option<u64> {
    let read = |path: &Path| fs::read_to_string(path).ok();
    let field = |text: &str, name: &str| {
        text.lines().find_map(|line| line.strip_prefix(name)?.split_whitespace().next()?.parse::<u64>().ok())
    };
    let machine = read(&root.join("proc/meminfo"))
        .and_then(|text| field(&text, "MemAvailable:"))
        .map(|kib| kib.saturating_mul(1024));

    let mut limits: Vec<u64> = machine.into_iter().collect();
    for line in read(&root.join("proc/self/cgroup")).unwrap_or_default().lines() {
        let (mount, [limit, used, reclaimable], group) = match line.splitn(3, ':').collect::<Vec<_>>()[..] {
            [_, "", group] => ("sys/fs/cgroup", ["memory.max", "memory.current", "inactive_file "], group),
            [_, "memory", group] => (
                "sys/fs/cgroup/memory",
                ["memory.limit_in_bytes", "memory.usage_in_bytes", "total_inactive_file "],
                group,
            ),
            _ => continue,
        };
        // A container sees its own group at the top, whatever path this file gives.
        for folder in Path::new(group.trim_start_matches('/')).ancestors().map(|group| root.join(mount).join(group)) {
            let number = |file: &str, name: &str| field(&read(&folder.join(file))?, name);
            let held = || number(used, "").unwrap_or(0).saturating_sub(number("memory.stat", reclaimable).unwrap_or(0));
            limits.extend(number(limit, "").map(|limit| limit.saturating_sub(held())));
        }
    }
    limits.into_iter().min()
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
