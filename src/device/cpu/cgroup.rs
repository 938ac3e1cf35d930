//! The limits on memory that control groups put on this process.
//!
//! Any group above the process's own may have the limit, as a batch job or a pod does, and what other processes below
//! that group use counts against it too.

use std::fs;
use std::path::{Path, PathBuf};

/// A group whose limit holds for this process.
pub struct Limit {
    folder: PathBuf,
    pub bytes: u64,
}

impl Limit {
    /// Those under `machine_bytes`, from the process's own group upwards.
    pub fn all_under(machine_bytes: u64) -> Vec<Limit> {
        // The files in /proc/self are empty or wrong once the main thread has ended.
        let read = |name| fs::read(Path::new("/proc/thread-self").join(name)).unwrap_or_default();
        let [groups, mounts] = ["cgroup", "mountinfo"].map(|name| String::from_utf8_lossy(&read(name)).into_owned());
        Limit::find(&groups, &mounts, machine_bytes)
    }

    fn find(groups: &str, mounts: &str, machine_bytes: u64) -> Vec<Limit> {
        let Some((mount_point, own)) = locate(groups, mounts) else { return Vec::new() };
        let limit = |group: &Path| {
            let folder = mount_point.join(group);
            let bytes = match fs::read_to_string(folder.join("memory.max")) {
                Ok(text) => text.trim().parse().ok()?,
                // This figure of version 1 also covers the groups above a container's, which the container cannot see.
                Err(_) => statistics(&folder, &["hierarchical_memory_limit"])?,
            };
            (bytes < machine_bytes).then_some(Limit { folder, bytes })
        };
        own.ancestors().filter_map(limit).collect()
    }

    /// What the group and those below it hold now, apart from cached files, which Linux drops to make room.
    pub fn used_bytes(&self) -> u64 {
        let version_1 = || statistics(&self.folder, &["total_rss", "total_shmem"]);
        version_1().or_else(|| statistics(&self.folder, &["anon", "shmem"])).unwrap_or(0)
    }
}

/// Where the memory controller is mounted, and the process's group below that. proc(5) has the two formats.
fn locate<'a>(groups: &'a str, mounts: &'a str) -> Option<(&'a Path, &'a Path)> {
    let names_memory = |list: &str| list.split(',').any(|name| name == "memory");
    let mut memberships = groups.lines().filter_map(|line| line.split_once(':')?.1.split_once(':'));
    let version_1 = memberships.clone().find(|(controllers, _)| names_memory(controllers));
    let (_, group) = version_1.or_else(|| memberships.find(|(controllers, _)| controllers.is_empty()))?;
    mounts.lines().find_map(|line| {
        let (place, source) = line.split_once(" - ")?;
        let [_, _, _, root, mount_point, ..] = place.split(' ').collect::<Vec<_>>()[..] else { return None };
        let is_controller = match source.split(' ').collect::<Vec<_>>()[..] {
            ["cgroup", _, options] => version_1.is_some() && names_memory(options),
            ["cgroup2", ..] => version_1.is_none(),
            _ => false,
        };
        is_controller.then_some((Path::new(mount_point), Path::new(group).strip_prefix(root).ok()?))
    })
}

/// The sum of these lines of a group's `memory.stat`, if it has any of them.
fn statistics(folder: &Path, keys: &[&str]) -> Option<u64> {
    let text = fs::read_to_string(folder.join("memory.stat")).ok()?;
    let wanted = text.lines().filter_map(|line| line.split_once(' ')).filter(|(key, _)| keys.contains(key));
    wanted.filter_map(|(_, value)| value.parse().ok()).reduce(u64::saturating_add)
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The limits under 1,000 bytes and their use, in a made-up hierarchy that is mounted from `root`.
    fn limits(groups: &str, root: &str, source: &str, files: &[(&str, &str)]) -> Vec<(u64, u64)> {
        let mounted = tempfile::tempdir().unwrap();
        for (name, text) in files {
            let path = mounted.path().join(name);
            fs::create_dir_all(path.parent().unwrap()).unwrap();
            fs::write(path, text).unwrap();
        }
        let others = "21 1 8:1 / / rw - ext4 /dev/sda1 rw\n30 21 0:5 / /cpu rw - cgroup cgroup rw,cpu";
        let mounts = format!("{others}\n31 21 0:6 {root} {} rw shared:9 - {source}\n", mounted.path().display());
        Limit::find(groups, &mounts, 1000).iter().map(|limit| (limit.bytes, limit.used_bytes())).collect()
    }

    #[test]
    fn a_parent_s_limit_counts_with_all_that_is_below_it() {
        let files = [
            ("job/memory.max", "500\n"),
            ("job/memory.stat", "anon 300\nfile 150\nshmem 20\n"),
            ("job/step/memory.max", "max\n"),
            ("job/step/memory.stat", "anon 10\nshmem 0\n"),
            // The controller is not enabled for the process's own group.
            ("job/step/task/cgroup.procs", ""),
        ];
        assert_eq!(limits("0::/job/step/task\n", "/", "cgroup2 cgroup2 rw", &files), [(500, 320)]);
    }

    #[test]
    fn a_container_of_version_1_knows_the_limit_above_it() {
        let files = [("memory.stat", "rss 5\nshmem 1\nhierarchical_memory_limit 700\ntotal_rss 40\ntotal_shmem 2\n")];
        let groups = "5:cpu:/other\n4:memory:/pod/box\n0::/\n";
        assert_eq!(limits(groups, "/pod/box", "cgroup cgroup rw,memory", &files), [(700, 42)]);
    }
}
